import pytest
from market_tables import ABSENT, HALT, bars, day, prices

from dartboard.market.endings import endings
from dartboard.market.survivors import survivors_only


def ending(closes, *others):
    clean = bars(prices(closes), prices([500] * 40, "900000"), *others)
    return endings(clean).filter(symbol="005930").select("ending", "gone").row(0)


@pytest.mark.parametrize(
    ("closes", "expected"),
    [
        ([1000] * 40, ("trading", None)),
        ([1000] * 10 + [HALT] * 30, ("halted", None)),
        ([1000] * 10, ("merged", day(10))),
        ([1000] * 10 + [HALT] * 10, ("merged", day(20))),
        ([1000] * 10 + [HALT] * 5 + [100] * 7, ("liquidated", day(22))),
        ([1000] * 10 + [ABSENT] * 5 + [950] * 7, ("liquidated", day(22))),
    ],
)
def test_how_a_stock_ends(closes, expected):
    assert ending(closes) == expected


def test_where_halts_have_no_rows_a_stock_is_gone_once_it_outlasts_the_longest_so_far():
    came_back = prices([500, *[ABSENT] * 14, *[500] * 25], "000660")
    assert ending([1000] * 20, came_back) == ("merged", day(35))
    assert ending([1000] * 30, came_back) == ("halted", None)


@pytest.mark.parametrize(("days", "expected"), [(300, True), (299, True), (295, True), (200, False)])
def test_a_stock_that_ends_a_little_early_is_no_sign_of_delistings(days, expected):
    assert survivors_only(bars(prices([500] * 300, "000660"), prices([500] * days))) == expected


def test_one_delisting_among_hundreds_of_stocks_is_too_few_for_a_real_market():
    stocks = [prices([500] * 260, f"{100_000 + number}") for number in range(400)]
    assert survivors_only(bars(*stocks, prices([500] * 100)))
