import re

import numpy as np
import polars as pl
import pytest

from dartboard.data import read_prices
from dartboard.datasets import winner_loser
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet
from dartboard.market.evidence import HOLIDAYS, market_of

WEEKDAYS = np.busday_offset("2021-01-04", np.arange(600))
YEARS = (2021, 2022, 2023)
CALENDARS = {
    "seoul": np.setdiff1d(
        WEEKDAYS, np.array([f"{y}-{m:02}-{d:02}" for y in YEARS for m, d in HOLIDAYS], "M8[D]")
    ),
    "abroad": np.delete(WEEKDAYS, np.arange(7, 600, 29)),
    "weekdays": WEEKDAYS,
    "always": np.datetime64("2021-01-04") + np.arange(600),
}


def walk(symbol, calendar, level, tick):
    random, days = np.random.default_rng(0), CALENDARS[calendar]
    close = np.round(level * np.exp(random.normal(0, 0.01, len(days)).cumsum()) / tick) * tick * 1.0
    columns = dict.fromkeys(("open", "high", "low", "close"), close)
    volume = random.integers(1000, 99_000, len(days)) * 1.0
    return pl.DataFrame({"symbol": symbol, "time": days.astype("M8[us]"), **columns, "volume": volume})


@pytest.mark.parametrize(
    ("symbol", "calendar", "level", "tick", "expected"),
    [
        ("카카오", "seoul", 90_000, 1, "krx"),
        ("KAKAO", "seoul", 90_000, 1, "krx"),
        ("카카오", "weekdays", 90_000, 1, "krx"),
        ("FRAME", "weekdays", 90_000, 100, "krx"),
        ("FRAME", "weekdays", 90_000, 1, "other"),
        ("FRAME", "weekdays", 100, 1e-9, "other"),
        ("테슬라", "abroad", 200, 0.01, "other"),
        ("도요타", "abroad", 2000, 1, "other"),
        ("BBCA", "abroad", 90_000, 100, "other"),
        ("도지코인", "always", 90_000, 100, "other"),
        ("코스피", "seoul", 2500, 0.01, "other"),
        ("FRAME", "seoul", 2500, 0.01, "other"),
    ],
)
def test_the_bars_settle_the_market_where_the_symbol_does_not(symbol, calendar, level, tick, expected):
    assert market_of(walk(symbol, calendar, level, tick)).name == expected


def test_an_open_case_is_refused_until_the_market_is_given():
    table = walk("카카오", "seoul", 90_000, 1e-3)
    with pytest.raises(DartboardError, match=r"Set data\.market"):
        _ = Data(prices=table).bars
    assert Data(prices=table, market="krx").market.name == "krx"


def test_a_real_file_gives_the_same_bars_under_any_name(real_data, tmp_path):
    file = real_data / "as-saved/naver-unadjusted-split_005930.csv"
    expected = Data(prices=file).bars.drop("symbol")
    for name in ("삼성전자.csv", "prices.csv"):
        (tmp_path / name).write_bytes(file.read_bytes())
        assert Data(prices=tmp_path / name).bars.drop("symbol").equals(expected)
    assert Data(prices=read_prices(file).drop("symbol")).bars.drop("symbol").equals(expected)


@pytest.mark.parametrize(
    ("symbol", "tick", "settings", "tax", "limit"),
    [
        ("990010", 100, {}, 0.0023, 0.3),
        ("990010", 5, {}, 0, 0.3),
        ("122630", 100, {}, 0, 0.6),
        ("KODEX 레버리지", 100, {}, 0, 0.6),
        ("990010", 100, {"instruments": "konex"}, 0.001, 0.15),
        ("990010", 100, {"instruments": {"etf_2x": ["990010"]}}, 0, 0.6),
        ("122630", 100, {"instruments": "stock"}, 0.0023, 0.3),
    ],
)
def test_an_instrument_is_known_by_its_tick_code_or_name_or_is_given(symbol, tick, settings, tax, limit):
    rules = Data(prices=walk(symbol, "seoul", 30_000, tick), **settings).market.of(symbol)
    assert (rules.sales_tax("2021-06-01"), rules.price_limit("2021-06-01")) == (tax, limit)


def test_a_leveraged_fund_may_move_by_twice_the_limit():
    table = walk("990010", "seoul", 30_000, 100).head(30)
    table = table.with_columns(pl.col("open", "high", "low", "close") * pl.Series([1.0] * 9 + [1.5] * 21))
    assert Data(prices=table).bars["fault"].any()
    assert not Data(prices=table, instruments="etf_2x").bars["fault"].any()


@pytest.mark.parametrize(
    ("calendar", "tick", "has_value"), [("seoul", 100, True), ("seoul", 1, False), ("weekdays", 1, True)]
)
def test_real_prices_off_the_ticks_give_no_traded_value(calendar, tick, has_value):
    data = Data(prices=walk("990010", calendar, 90_000, tick))
    assert ("liquidity20" in FeatureSet("factors")(data.bars).columns) == has_value


@pytest.mark.parametrize("screen", ["min_price", "min_value", "most_liquid"])
def test_restated_prices_choose_no_stocks_by_their_level(screen):
    with pytest.raises(DartboardError, match=f"dataset.{screen} needs"):
        winner_loser.build(
            Data(prices=walk("990010", "seoul", 90_000, 1)), FeatureSet("chart"), **{screen: 5}
        )


@pytest.mark.parametrize("last_day", ["20170101", "20270101"])
def test_navers_adjusted_prices_are_never_multiplied_by_its_raw_volumes(real_data, last_day):
    items = re.findall(rb'data="([^"]*)"', (real_data / "recorded/naver-005930.xml").read_bytes())
    rows = [item.decode().split("|") for item in items if item.decode() < last_day]
    table = pl.DataFrame(rows, ["date", "open", "high", "low", "close", "volume"], orient="row")
    with pytest.raises(DartboardError, match="rescaled these prices"):
        FeatureSet(extra={"traded": "value"})(Data(prices=table).bars)
