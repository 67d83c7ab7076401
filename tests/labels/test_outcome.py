from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from market_tables import ABSENT, HALT, bars, day, filings, prices

from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.labels.outcome import Outcome, forward_return


def first(closes, horizon, days=20, **columns):
    """The label of day 0, in a market that has `days` days."""
    clean = bars(prices(closes, **columns), prices([500] * days, "900000"))
    return forward_return(clean, horizon).row(0)


def test_the_return_runs_from_the_next_open_to_the_close_at_the_horizon():
    row = first([1000, 1100, 1200, 990, 800], 3, open=[1000, 900, 1200, 990, 800])
    assert row == (pytest.approx(0.1), day(3), None)


@pytest.mark.parametrize("halt", [HALT, ABSENT])
def test_a_stock_halted_at_the_horizon_is_sold_at_the_first_close_after_the_halt(halt):
    assert first([1000, 1000, 1000, *[halt] * 5, 750, 700], 5) == (-0.25, day(8), None)


def test_a_merged_stock_is_worth_its_last_price_once_it_has_gone():
    assert first([1000, 1000, 750], 5) == (-0.25, day(5), None)
    assert first([1000, 1000, 750, *[HALT] * 5], 5) == (-0.25, day(8), None)


def test_a_stock_still_halted_when_the_data_ends_has_no_label():
    assert first([1000, 1000, 750, *[HALT] * 17], 5) == (None, None, "still_halted")


def test_each_label_says_how_the_stock_was_sold():
    stocks = {
        "horizon": [1000] * 12,
        "reopening": [1000, 1000, HALT, HALT, HALT, HALT, 900, *[900] * 5],
        "merger": [1000, 1000, 1000],
        "liquidation": [1000, 1000, HALT, 100],
        None: [1000, 1000, *[HALT] * 10],
    }
    clean = bars(*(prices(closes, f"00000{number}") for number, closes in enumerate(stocks.values())))
    labels = Outcome(horizon=5)(filings(*({"symbol": f"00000{number}"} for number in range(5))), clean)
    assert labels["sold"].to_list() == list(stocks)


@pytest.mark.parametrize(
    ("symbol", "clock", "expected"),
    [("005930", 8.5, 0.25), ("005930", 11, 0.1), ("005930", 17, 0.1), ("005930", 0, 0.1), ("AAPL", 8.5, 0.1)],
)
def test_only_a_filing_before_the_korean_open_enters_on_its_own_day(symbol, clock, expected):
    clean = bars(prices([800, 1000, 1100], symbol, open=[800, 800, 1000]))
    filed = filings({"symbol": symbol, "time": day(1) + timedelta(hours=clock)})
    assert Outcome(horizon=1)(filed, clean)["forward_return"][0] == pytest.approx(expected)


def test_a_halt_does_not_stretch_the_horizon():
    assert first([1000, 1000, ABSENT, ABSENT, 900, 700], 4) == (pytest.approx(-0.1), day(4), None)


def test_the_entry_waits_for_a_halt_to_end():
    assert first([1000, HALT, 800, 720], 3)[0] == pytest.approx(-0.1)


def test_a_halt_from_the_next_day_on_catches_the_holder_at_the_last_close():
    table = forward_return(bars(prices([1000, HALT, HALT, HALT, HALT, 800])), 3)
    assert table.rows()[:2] == [(pytest.approx(-0.2), day(5), None), (None, None, "no_entry")]


def test_a_fault_is_crossed_by_no_label_but_spoils_none_that_avoid_it():
    table = forward_return(bars(prices([5000, 5000, 5000, 100, 110, 121])), 2)
    assert table["left_out"].to_list() == [None, "fault", None, None, "unfinished", "unfinished"]
    assert table["forward_return"].to_list() == pytest.approx([0, None, 0.1, 0.1, None, None])


def test_a_pre_delisting_crash_counts_and_is_known_once_the_stock_has_gone():
    assert first([1000, 1000, HALT, 100, 90, 80, 70], 3) == (pytest.approx(-0.9), day(7), None)


def test_a_file_with_no_opens_enters_at_the_next_close():
    assert first([500, 600, 660], 2, open=[None] * 3)[0] == pytest.approx(0.1)
    assert first([500, 600, 660], 1, open=[None] * 3)[2] == "no_entry"


@given(st.lists(st.sampled_from([HALT, ABSENT, 900, 1000, 1100]), max_size=12), st.integers(1, 6))
def test_returns_match_a_plain_loop(closes, horizon):
    closes = [1000, *closes, 1000]
    expected = []
    for today in (number for number, close in enumerate(closes) if close != ABSENT):
        trades = {number: close for number, close in enumerate(closes) if close not in (HALT, ABSENT)}
        buys = [close for number, close in trades.items() if today < number <= today + horizon]
        buys = buys or [closes[today]] * (closes[today] != HALT)
        sales = [close for number, close in trades.items() if number >= today + horizon] or [1000]
        expected.append(sales[0] / buys[0] - 1 if buys and today + horizon < 40 else None)
    clean = bars(prices([500] * 40, "000660"), prices(closes))
    assert forward_return(clean, horizon)["forward_return"][40:].to_list() == pytest.approx(expected)


@given(
    st.lists(st.sampled_from([HALT, ABSENT, 50, 900, 1000]), max_size=12),
    st.integers(1, 6),
    st.integers(1, 19),
)
def test_a_label_is_already_there_when_the_data_stops_at_its_end(closes, horizon, cut):
    tables = prices([1000, *closes]), prices([500] * 20, "900000")
    whole = forward_return(bars(*tables), horizon).head(tables[0].height)
    early = forward_return(bars(*(table.filter(pl.col("time") <= day(cut)) for table in tables)), horizon)
    known = (whole["label_end"] <= day(cut)).arg_true()
    assert early[known].equals(whole[known])


def test_filings_are_labelled_down_stay_or_up_with_the_threshold_included():
    moves = {"000001": 900, "000002": 901, "000003": 1100}
    clean = bars(*(prices([1000, 1000, close], symbol) for symbol, close in moves.items()))
    labels = Outcome(horizon=2)(filings(*({"symbol": symbol} for symbol in moves)), clean)
    assert labels["label"].to_list() == ["Down", "Stay", "Up"]


def test_a_weekend_filing_enters_on_monday():
    clean = bars(prices([1000] * 5 + [800, 1000]))
    labels = Outcome(horizon=2)(filings({"time": day(4) + timedelta(days=1)}), clean)
    assert labels.select("forward_return", "label_end").row(0) == (0.25, day(6))


def test_filings_with_no_label_say_why():
    asked = filings(
        {"symbol": None}, {"symbol": "123456"}, {"time": day(-1)}, {"time": day(2)}, {"time": day(50)}
    )
    labels = Outcome(horizon=2)(asked, bars(prices([1000] * 4)))
    assert labels["left_out"].to_list() == ["no_prices"] * 3 + ["unfinished"] * 2
    assert labels["label"].is_null().all()


def test_an_excess_return_subtracts_the_index_between_the_same_prices():
    clean, index = bars(prices([1000, 1000, 850, 850])), prices([210, 200, 180], "KOSPI")
    labels = Outcome(horizon=2, excess=True)(filings({}, {"time": day(1)}), clean, index)
    assert labels.select("label", "forward_return", "left_out").rows() == [
        ("Stay", pytest.approx(-0.05), None),
        (None, None, "no_index"),
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": 0}, "whole number"),
        ({"horizon": 2.5}, "whole number"),
        ({"threshold": 10}, "0.1 for 10%"),
        ({"excess": True}, "data.index"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(DartboardError, match=message):
        Outcome(**settings)(filings({}), bars(prices([1000] * 30)))


@pytest.mark.parametrize(("step", "message"), [("1h", "data.interval=1d"), ("1w", "weekly")])
def test_bars_that_could_straddle_a_filing_are_refused(step, message):
    times = pl.datetime_range(day(0), day(200), step, eager=True).head(10)
    with pytest.raises(DartboardError, match=message):
        Outcome()(filings({}), bars(prices([1000] * 10).with_columns(time=times)))


def test_no_label_reaches_across_a_hole_in_the_prices():
    table = pl.concat([prices([100] * 5), prices([90, 80, 70], start="2023-01-02")])
    reasons = forward_return(bars(table), 2)["left_out"].to_list()
    assert reasons == [None] * 3 + ["no_prices"] * 2 + [None] + ["unfinished"] * 2


def test_a_plunge_behind_a_real_halt_is_labelled_down(real_data):
    market = Data(prices=real_data / "krx/whole-market", symbols=["005450", "005930"])
    labels = Outcome()(filings({"symbol": "005450", "time": datetime(2019, 2, 8)}), market.bars)
    assert labels.select("label", "sold").row(0) == ("Down", "reopening")
    assert labels["forward_return"][0] == pytest.approx(-0.66, abs=0.01)
