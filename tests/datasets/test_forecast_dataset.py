import numpy as np
import polars as pl
import pytest
from market_tables import HALT, day, prices
from numpy.testing import assert_allclose
from planted_series import price_table

from dartboard.datasets.forecast import build
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet

CLOSE = FeatureSet(extra={"close": "close"})


def test_a_sample_holds_the_next_closes_and_ends_with_the_last():
    prices = price_table([10, 11, 13, 12])
    samples = build(Data(prices=prices), CLOSE, horizon=2)
    assert samples.table["target"].to_list() == [[11, 13], [13, 12], None, None]
    assert samples.table["label_end"].to_list() == [*prices["time"][2:], None, None]
    assert samples.table["naive_error"].to_list()[1:3] == [1, 1.5]
    assert samples.feature_names == ["returns"]


def test_dividends_stay_in_the_closes_and_splits_are_restated():
    prices = price_table([100, 98, 50, 51]).with_columns(adj_close=pl.Series([49.0, 49, 50, 51]))
    table = build(Data(prices=prices), CLOSE, horizon=1).labelled().table
    assert_allclose(table["last_close"], [100, 98, 50])
    assert_allclose(table["target"].to_numpy()[:, 0], [98, 100, 51])


def test_no_target_crosses_a_fault_or_another_symbol():
    closes = np.array([1000, 1010, 1020, 5000, 5010, 5020])
    prices = pl.concat([price_table(closes, symbol="000010"), price_table(closes[:3], symbol="000020")])
    samples = build(Data(prices=prices.with_columns(open="close")), CLOSE, horizon=2).labelled()
    assert samples.table["target"].to_list() == [[1010, 1020], [1010, 1020], [5010, 5020]]
    assert samples.outputs.metrics["left_out_price_fault"] == 2


def test_a_plunge_before_delisting_is_known_only_once_the_stock_has_gone():
    staying = price_table(np.full(8, 1000), symbol="000020")
    prices = pl.concat([price_table([1000, 1010, 300, 290], symbol="000010"), staying])
    table = build(Data(prices=prices), CLOSE, horizon=1).labelled().table.filter(symbol="000010")
    assert table["label_end"].to_list() == staying["time"][[1, 4, 3]].to_list()


def test_a_level_does_not_depend_on_where_the_file_starts():
    prices = price_table([10, 11, 13, 12])
    assert build(Data(prices=prices[1:]), CLOSE, 1, "levels").features["levels"].to_list() == [11, 13, 12]
    with pytest.raises(DartboardError, match="takes one symbol"):
        build(Data(prices=pl.concat([prices, prices.with_columns(symbol=pl.lit("Z"))])), CLOSE, 1, "levels")


@pytest.mark.parametrize(
    "option", [{"horizon": 0}, {"horizon": 9}, {"series": "logs"}, {"coverage": 80}, {"smoothing": 1}]
)
def test_bad_options_are_refused_by_name(option):
    with pytest.raises(DartboardError, match=f"dataset.{next(iter(option))}="):
        build(Data(prices=price_table(np.arange(1, 9))), CLOSE, **option)


def test_a_halted_bars_close_is_the_first_one_after_the_halt():
    built = build(Data(prices=prices([100, 100, HALT, HALT, 80, 90, HALT, HALT])), CLOSE, horizon=2)
    assert built.table["target"].to_list() == [[100, 80], [80, 80], None, None]
    assert built.table["label_end"].to_list() == [day(4), day(4), None, None]
    assert built.outputs.metrics["left_out_still_halted"] == 2
