from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from market_tables import ABSENT, HALT, bars, prices
from polars.testing import assert_frame_equal

from dartboard.data import read_prices


def faults(table, symbol="005930"):
    return table.filter(symbol=symbol)["fault"].arg_true().to_list()


def survivor(days):
    return prices([500] * days, "000660")


def test_a_halt_is_not_a_price_of_zero():
    clean = bars(prices([1000, HALT, HALT, 1100]))
    assert clean["traded"].to_list() == [True, False, False, True]
    assert clean["open"].to_list() == clean["low"].to_list() == [1000, None, None, 1100]
    assert clean["close"].to_list() == [1000, 1000, 1000, 1100]
    assert faults(clean) == []


def test_flat_prices_with_no_volume_are_a_halt_only_for_korean_stocks():
    table = prices([1000, 1000, 1050], volume=[5, 0, 5])
    assert bars(table)["traded"].to_list() == [True, False, True]
    assert bars(table, market="crypto")["traded"].all()


def test_a_bar_that_moved_was_traded_whatever_its_volume_says():
    assert bars(prices([1000, 1010], volume=[0, None], high=[1020, 1010]))["traded"].all()


@pytest.mark.parametrize("market", ["krx", "crypto", "other"])
@pytest.mark.parametrize("missing", [0, None, float("nan"), -1])
def test_a_missing_close_is_carried_and_not_traded(market, missing):
    clean = bars(prices([1000, 1000, 1100], close=[1000, missing, 1100]), market=market)
    assert clean.select("close", "traded").rows() == [(1000, True), (1000, False), (1100, True)]


def test_a_stock_never_borrows_the_close_of_the_one_before_it():
    clean = bars(prices([500, 500], "000660"), prices([1, 9000], close=[None, 9000]))
    assert clean["close"].to_list() == [500, 500, None, 9000]
    assert not clean["fault"].any()


def test_a_split_with_no_evidence_is_marked_and_not_adjusted():
    clean = bars(prices([2_650_000, HALT, HALT, HALT, 51_900, 52_600]))
    assert faults(clean) == [4]
    assert clean["segment"].to_list() == [0, 0, 0, 0, 1, 1]
    assert clean["close"][-1] == 52_600


@pytest.mark.parametrize("market", ["krx", "other"])
@pytest.mark.parametrize(
    "evidence", [{"adj_close": [1000, 1020, 1020, 1030]}, {"market_cap": [5e6, 5.1e6, 5.1e6, 5.15e6]}]
)
def test_a_split_is_adjusted_forward_on_evidence(market, evidence):
    clean = bars(prices([50_000, 51_000, 1020, 1030], **evidence), market=market)
    assert clean["close"].to_list() == pytest.approx([50_000, 51_000, 51_000, 51_500])
    assert clean["factor"].to_list() == pytest.approx([1, 1, 50, 50])
    assert clean["volume"].to_list() == pytest.approx([1000, 1000, 20, 20])
    assert clean["segment"].sum() == 0
    assert "adj_close" not in clean.columns


def test_a_dividend_corrects_the_return_and_rounding_in_adj_close_does_not():
    clean = bars(prices([1000, 1000, 980, 980], adj_close=[980.01, 979.99, 980, 980.01]))
    assert clean["close"][0] == clean["close"][1] == 1000
    assert clean["close"][2] == clean["close"][3] == pytest.approx(1000, abs=0.02)


def test_an_adj_close_that_the_price_contradicts_is_believed_only_for_splits():
    clean = bars(prices([1000, 1000, 1000, 100], adj_close=[50, 60, 62, 62]))
    assert clean["close"].to_list() == pytest.approx([1000] * 4)


@pytest.mark.parametrize("caps", [[1e6, 1.1e6, 2e5], [1e6, 1e6, 1e6]], ids=["falls too", "is stale"])
def test_a_market_cap_does_not_explain_a_real_crash(caps):
    assert bars(prices([1000, 1100, 200], market_cap=caps), market="other")["close"][-1] == 200


def test_in_an_unknown_market_only_a_tenfold_gap_on_a_quiet_day_is_a_fault():
    table = prices([100_000, 2000, 400, 20], high=[100_000, 2050, 400, 35])
    assert faults(bars(table, market="other")) == [1]


def test_a_coin_can_crash_by_any_amount():
    clean = bars(prices([80, 0.5, 0.001], "LUNA", market_cap=[2e10, 2e10, 2e10]), market="crypto")
    assert clean.select("close", "segment", "fault").rows() == [
        (80, 0, False),
        (0.5, 0, False),
        (0.001, 0, False),
    ]


@pytest.mark.parametrize(
    ("start", "closes", "expected"),
    [
        ("2021-01-04", [1000, 700, 490, 637], []),
        ("2021-01-04", [195, 254], []),  # 30.3%, from rounding adjusted prices
        ("2021-01-04", [1000, 660], [1]),
        ("2021-01-04", [1000, 10_000, 1000], [1, 2]),
        ("2014-01-06", [1000, 850, 977], []),
        ("2014-01-06", [1000, 750], [1]),
    ],
)
def test_jumps_are_judged_by_the_limit_of_their_day(start, closes, expected):
    assert faults(bars(prices(closes, start=start))) == expected


def test_pre_delisting_trading_is_a_break_but_no_fault():
    clean = bars(prices([1000, HALT, HALT, 150, 60, 100, 50, 45, 40, 30]), survivor(15))
    assert faults(clean) == []
    assert clean.filter(symbol="005930")["segment"].to_list() == [0, 0, 0, 1, 2, 3, 4, 4, 4, 4]


def test_a_jump_long_before_delisting_or_at_the_end_of_the_data_is_a_fault():
    assert faults(bars(prices([1000, *[200] * 8]), survivor(15))) == [1]
    assert faults(bars(prices([1000, 1000, 200]), survivor(3))) == [2]


@pytest.mark.parametrize(
    ("halt", "opening", "close", "is_fault"),
    [(35, 500, 360, False), (35, 2000, 2500, False), (35, 200, 210, True), (3, 500, 500, True)],
)
def test_only_a_long_halt_lets_the_price_reopen_at_half_or_double(halt, opening, close, is_fault):
    table = prices([1000, *[HALT] * halt, close], open=[1000, *[0] * halt, opening])
    assert bars(table)["fault"][-1] == is_fault


def test_a_missing_day_widens_the_limit_but_a_gap_as_long_as_a_split_does_not():
    assert faults(bars(prices([1000, ABSENT, 500, *[500] * 9]), survivor(12))) == []
    assert faults(bars(prices([1000, ABSENT, ABSENT, ABSENT, *[500] * 8]), survivor(12))) == [1]


def test_monthly_bars_may_move_by_more_than_a_day_allows():
    months = pl.datetime_range(datetime(2020, 1, 1), datetime(2020, 4, 1), "1mo", eager=True)
    assert faults(bars(prices([1000, 1600, 900, 950]).with_columns(time=months))) == []


def test_intraday_bars_may_swing_from_limit_to_limit_and_freely_on_listing_day():
    times = [datetime(2024, 1, day, 9) + timedelta(hours=hour) for day in (2, 3, 4) for hour in (0, 1)]
    clean = bars(prices([1000, 3000, 2100, 3900, 780, 790]).with_columns(time=pl.Series(times)))
    assert faults(clean) == [4]


@given(st.lists(st.sampled_from([HALT, ABSENT, 20, 1000, 1200, 700, 5000]), max_size=25), st.data())
def test_later_data_changes_nothing_before_it_but_the_verdict_on_a_jump(closes, data):
    table = prices([1000, *closes])
    shares = data.draw(st.lists(st.sampled_from([1, 1, 5, 50]), min_size=len(table), max_size=len(table)))
    table = table.with_columns(market_cap=pl.col("close") * pl.Series(shares))
    known = data.draw(st.integers(1, len(table)))
    whole = bars(table)
    assert_frame_equal(bars(table.head(known)).drop("fault"), whole.head(known).drop("fault"))
    assert (whole["close"] > 0).all()


def test_samsungs_split_is_the_only_adjustment_or_else_the_only_fault_in_sixteen_years(real_data):
    table = read_prices(real_data / "as-saved" / "naver-unadjusted-split_005930.csv")
    assert bars(table).select("factor", "fault").unique().sort("factor").rows() == [(1, False), (50, False)]
    clean = bars(table.drop("base_price"))
    assert clean.filter("fault")["time"].to_list() == [datetime(2018, 5, 4)]


def test_a_corrupt_adj_close_does_not_multiply_samsungs_price(real_data):
    clean = bars(read_prices(real_data / "as-saved" / "pandas-datareader_005930.xlsx"))
    assert clean["factor"].max() < 1.05
    assert not clean["fault"].any()


def test_the_exchanges_base_price_is_believed_when_the_stock_rallies_on_a_bonus_issue():
    table = prices([15_000, 13_000]).with_columns(
        adj_close=pl.Series([15_000.0, 19_500]), base_price=pl.Series([15_000.0, 10_000])
    )
    assert bars(table)["close"].to_list() == [15_000, 19_500]
