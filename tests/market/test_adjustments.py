from datetime import datetime
from itertools import pairwise

import polars as pl
import pytest
from market_tables import ABSENT, HALT, bars, prices

from dartboard.datasets.source import Data


def moves(*tables, symbol="005930"):
    traded = bars(*tables).filter("traded", symbol=symbol)
    assert not traded["fault"].any()
    return (traded["close"] / traded["close"].shift() - 1).to_list()[1:]


def test_the_rounding_of_a_whole_number_adj_close_is_no_dividend():
    closes = [10_000, 10_050, 10_150, 10_100]
    assert (
        bars(prices(closes, adj_close=[round(close / 97) for close in closes]))["factor"].to_list() == [1] * 4
    )


def test_an_ex_rights_day_counts_when_the_stock_rose():
    assert moves(prices([10_950, 11_000], adj_close=[8480, 11_000])) == pytest.approx([0.2972], abs=1e-4)


def test_a_plunge_that_the_adjusted_close_and_the_shares_confirm_is_no_fault():
    table = prices([5000, 5000, 500, *[500] * 9], adj_close=[5000, 5000, *[500] * 10])
    assert bars(table)["fault"].any()
    assert moves(table.with_columns(shares=1e6))[1] == pytest.approx(-0.9)


@pytest.mark.parametrize("halt", [HALT, ABSENT])
@pytest.mark.parametrize(
    ("days", "price", "is_fault"), [(40, 3000, 0), (40, 450, 0), (3, 3000, 0), (3, 2100, 1)]
)
def test_a_fall_after_a_halt_is_real_unless_a_split_could_explain_it(halt, days, price, is_fault):
    clean = bars(prices([10_000, *[halt] * days, *[price] * 9]), prices([500] * (days + 10), "000660"))
    assert clean["fault"].sum() == is_fault


def test_a_base_price_alone_adjusts():
    table = prices([10_000, 10_000, 8080, 8160], base_price=[9900, 10_000, 8000, 8080])
    assert moves(table) == pytest.approx([0, 0.01, 8160 / 8080 - 1])


def test_a_base_price_does_not_erase_the_moves_of_days_that_the_file_lacks():
    table = prices([10_000, ABSENT, 9500, *[ABSENT] * 30, 7000], base_price=[10_000, 9400, 7100])
    assert moves(table) == pytest.approx([-0.05, 7000 / 9500 - 1])


def test_a_change_column_on_another_scale_than_the_closes_is_ignored():
    closes = [1000, 1010, 1000, 1020, 1010, 1030, 1020]
    bases = [None, *(now - 5 * (now - then) for then, now in pairwise(closes))]
    assert bars(prices(closes, base_price=bases))["close"].to_list() == closes


@pytest.mark.parametrize("count", ["shares", "market_cap"])
@pytest.mark.parametrize("chained", [False, True], ids=["change column", "download"])
@pytest.mark.parametrize(
    ("shares", "base", "expected"),
    [(100, 5000, -0.5), (100, 14_000, 0.4), (500, 1000, -0.5), (5000, 200, 0), (610, 1100, 0)],
    ids=["half", "more", "same price", "split", "spin-off"],
)
def test_only_the_ratio_of_a_reduction_is_an_adjustment(count, chained, shares, base, expected):
    table = prices(
        [1000, HALT, HALT, base], base_price=[1000, 1000, 1000, base], shares=[1000] * 3 + [shares]
    )
    if count == "market_cap":
        table = table.with_columns(market_cap=pl.col("shares") * pl.col("close")).drop("shares")
    assert moves(table.with_columns(adj_close=1000.0) if chained else table) == pytest.approx([expected])


def test_a_reduction_shows_in_the_share_count_alone():
    assert moves(prices([1000, HALT, HALT, 5000], shares=[1000, 1000, 100, 100])) == pytest.approx([-0.5])


def test_an_auction_with_no_change_in_shares_is_real_though_the_vendor_adjusts_for_it():
    table = prices([4000, *[ABSENT] * 40, 2000], adj_close=[2000, 2000], shares=[1e6, 1e6])
    assert moves(table) == [-0.5]


def test_a_base_price_outlives_resampling():
    table = prices([10_000] * 6 + [8000] * 4, base_price=[10_000] * 6 + [8000] * 4)
    assert Data(prices=table, interval="1w").bars["close"].to_list() == pytest.approx([10_000, 10_000])


@pytest.mark.parametrize(
    ("symbol", "date", "expected"),
    [("155960", "2018-09-28", -0.938), ("192410", "2018-09-28", -0.931), ("128540", "2022-06-13", 0.297)],
)
def test_real_plunges_and_ex_rights_days(real_data, symbol, date, expected):
    clean = Data(prices=real_data / f"krx/whole-market/{date[:4]}.parquet", symbols=[symbol]).bars
    day = clean.with_columns(move=pl.col("close").pct_change()).filter(time=datetime.fromisoformat(date))
    assert day.select("move", "fault").row(0) == (pytest.approx(expected, abs=1e-3), False)
