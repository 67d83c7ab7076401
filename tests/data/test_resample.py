from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dartboard.data.resample import resample
from dartboard.errors import DartboardError

MONDAY = datetime(2024, 1, 1)
SCHEMA = {
    "symbol": pl.String,
    "time": pl.Datetime("us"),
    **dict.fromkeys(["open", "high", "low", "close", "volume"], pl.Float64),
}


def table(rows):
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")


@given(
    st.dictionaries(st.integers(2, 300), st.integers(2, 99)),
    st.sampled_from([("15m", "15min"), ("1h", "1h")]),
)
def test_agrees_with_pandas_and_invents_no_bars(prices, intervals):
    prices = {0: 5, 1: 6, **prices}
    bars = table(
        [("A", MONDAY + timedelta(minutes=m), p, p + 2, p - 1, p + 1, m) for m, p in sorted(prices.items())]
    )
    rules = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    expected = bars.to_pandas().resample(intervals[1], on="time").agg(rules).dropna()
    assert resample(bars, intervals[0]).drop("symbol").rows() == list(expected.itertuples(name=None))


def test_a_halt_sets_no_price_and_a_missing_volume_stays_missing():
    days = [MONDAY + timedelta(days=n) for n in (0, 1, 7)]
    bars = table(
        [
            ("A", days[0], 0, 0, 0, 9, 0),
            ("A", days[1], 10, 12, 8, 11, 5),
            ("A", days[2], 0, 0, 0, 11, 0),
            ("B", days[1], None, None, None, 3, None),
        ]
    )
    assert resample(bars, "1w").rows() == [
        ("A", MONDAY, 10, 12, 8, 11, 5),
        ("A", days[2], 0, 0, 0, 11, 0),
        ("B", MONDAY, None, None, None, 3, None),
    ]


@pytest.mark.parametrize("interval", ["5m", "20m", "0m", "1M", "often"])
def test_intervals_that_cannot_be_made_are_refused(interval):
    bars = table([("A", MONDAY + timedelta(minutes=m), 1, 1, 1, 1, 1) for m in (0, 15)])
    with pytest.raises(DartboardError, match=r"data\.interval"):
        resample(bars, interval)


def test_the_coarsest_symbol_decides_what_can_be_made():
    steps = {"A": 1, "B": 15}
    bars = table(
        [(s, MONDAY + timedelta(minutes=n * m), 1, 1, 1, 1, 1) for s, m in steps.items() for n in range(120)]
    )
    assert resample(bars, "15m").height == 8 + 120
    with pytest.raises(DartboardError, match="0:15:00 apart"):
        resample(bars, "5m")
