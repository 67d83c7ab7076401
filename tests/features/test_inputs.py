from datetime import datetime

import numpy as np
import polars as pl
import pytest
from market_tables import bars, day, prices

from dartboard.datasets import direction
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet


def values(name, table, **reports):
    fundamentals = pl.DataFrame({"symbol": "005930", **reports}) if reports else None
    return FeatureSet(extra={"x": name})(bars(table), fundamentals)["x"].to_list()


def test_a_split_changes_neither_traded_value_nor_per():
    split = prices([50_000, 50_000, 1_000, 1_000]).with_columns(
        adj_close=1_000.0, volume=pl.Series([100.0, 100, 5_000, 5_000])
    )
    assert values("value", split) == [5e6] * 4
    assert values("per", split, time=[day(0)], eps=[5_000.0]) == [None, 10, 10, 10]


def test_a_file_that_lacks_a_figure_does_not_erase_it_but_a_report_without_it_does():
    reports = {"time": [day(0), day(1), day(2)], "roe": [12, np.nan, None], "per": [np.nan, 10, 11]}
    reports = {name: pl.Series(column, strict=False) for name, column in reports.items()}
    assert values("roe", prices([100] * 4), **reports) == [None, 12, 12, None]
    assert values("per", prices([100] * 4), **reports) == [None, None, 10, 11]


def test_a_ratio_follows_the_price_from_its_periods_end():
    rising = prices([100, 120, 150, 180])
    assert values("per", rising, time=[day(2)], period_end=[day(0)], per=[10.0]) == [None, None, None, 18]


def test_fundamentals_of_no_priced_symbol_are_refused():
    reports = pl.DataFrame({"symbol": "000660", "time": [datetime(2021, 1, 4)], "eps": 1.0})
    with pytest.raises(DartboardError, match="share no symbol"):
        direction.build(Data(prices=prices([100] * 3), fundamentals=reports), FeatureSet(["factors"]))
