from datetime import datetime

import numpy as np
import polars as pl
import pytest

from dartboard.market.layout import calendar_of, edges


@pytest.mark.parametrize("longest", [1, 3, 33, 200])
def test_edges_are_where_the_symbol_changes(longest):
    rng = np.random.default_rng(longest)
    for count in range(12):
        lengths = rng.integers(1, longest + 1, count)
        bars = pl.DataFrame({"symbol": np.repeat(np.arange(count), lengths)}).cast(pl.String)
        assert edges(bars).tolist() == [0, *lengths.cumsum()]


def test_a_calendar_is_shared_only_by_tables_with_the_same_times():
    bars = pl.DataFrame({"time": [datetime(2024, 1, day) for day in (3, 5, 2, 3)]})
    assert calendar_of(bars).positions.tolist() == [1, 2, 0, 1]
    assert calendar_of(bars.with_columns(close=1.0)) is calendar_of(bars)
    assert calendar_of(bars.head(2)).positions.tolist() == [0, 1]
    bars[0, "time"] = datetime(2024, 1, 9)
    assert calendar_of(bars).positions.tolist() == [3, 2, 0, 1]
