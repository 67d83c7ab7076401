from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from stand_in_prices import DAY, trading_days
from stand_in_server import Answer

from dartboard.data import read_prices
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError

YOUNG, OLD = Path("data/00104K.parquet"), Path("data/005930.parquet")


def assert_on_todays_scale(naver, path):
    rows = pl.read_parquet(path)
    assert rows["close"].to_list() == pytest.approx(
        [naver.close(*row) for row in rows["symbol", "time"].rows()]
    )
    assert rows["volume"].unique().to_list() == [1000]


def test_without_a_key_prices_come_from_naver_less_todays_bar(naver, fetch, capsys):
    fetch("krx 00104K")
    assert read_prices(YOUNG)["time"].to_list() == trading_days(datetime(2024, 1, 2), datetime(2024, 6, 11))
    assert_on_todays_scale(naver, YOUNG)
    assert "From Naver" in capsys.readouterr().out


def test_later_runs_ask_for_a_few_bars_or_none(naver, fetch, clock):
    fetch("krx 00104K")
    fetch("krx 00104K")
    clock.start += 7 * DAY
    fetch("krx 00104K")
    assert [query["count"] for query in naver.asked("sise.nhn")] == ["3000", "18"]
    fetch("krx 00104K --out fresh.parquet")
    assert YOUNG.read_bytes() == Path("fresh.parquet").read_bytes()


def test_after_a_split_days_that_naver_no_longer_serves_are_rescaled(naver, fetch, clock, capsys):
    fetch("krx 005930")
    assert "only the last 3,000" in capsys.readouterr().out
    first = pl.read_parquet(OLD)["time"][0]
    clock.start += 60 * DAY
    naver.split = 50
    fetch("krx 005930")
    assert pl.read_parquet(OLD)["time"].to_list() == trading_days(first, datetime(2024, 8, 10))
    assert_on_todays_scale(naver, OLD)


def test_a_split_also_restates_stored_days_outside_the_range_asked(naver, fetch):
    fetch("krx 00104K --start 2024-05-01")
    naver.split = 10
    fetch("krx 00104K --start 2024-01-01 --end 2024-01-31")
    assert pl.read_parquet(YOUNG)["time"].dt.month().unique().to_list() == [1, 5, 6]
    assert_on_todays_scale(naver, YOUNG)


def test_a_revised_volume_is_not_taken_for_a_split(naver, fetch, clock):
    fetch("krx 00104K")
    clock.start += DAY
    naver.intercept = lambda request: Answer(naver.answer(request).body.replace(b'|1000"', b'|1100"'))
    fetch("krx 00104K")
    assert pl.read_parquet(YOUNG)["volume"][0] == 1000


def test_a_split_between_a_stop_and_its_resumption_leaves_one_scale(naver, fetch, clock):
    naver.faults[1] = Answer(status=403)
    with pytest.raises(DartboardError, match="HTTP 403"):
        fetch("krx 000100 000101")
    clock.start += 2 * DAY
    naver.split = 5
    fetch("krx 000100 000101")
    assert_on_todays_scale(naver, "data/krx.parquet")


def test_a_history_with_nothing_left_to_join_on_is_refused(naver, fetch, clock):
    fetch("krx 00104K")
    clock.start += 13 * 365 * DAY
    with pytest.raises(DartboardError, match="no longer serves any stored day of 00104K"):
        fetch("krx 00104K")


def test_an_unknown_code_is_named_and_a_web_page_is_not_taken_for_one(naver, fetch, capsys):
    naver.faults[0] = Answer(b"<html><body>busy</body></html>")
    fetch("krx 00104K 999999")
    assert "no prices for 999999:" in capsys.readouterr().out
    with pytest.raises(DartboardError, match="Naver has nothing for these arguments"):
        fetch("krx 999999")


def test_after_market_closes_are_pointed_out(naver, fetch, clock, capsys):
    clock.start = datetime(2026, 9, 16)
    fetch("krx 00104K --end 2026-09-11")
    assert "after-market" not in capsys.readouterr().out
    fetch("krx 00104K")
    assert "after-market" in capsys.readouterr().out


def test_a_funds_name_spares_it_a_stocks_tax(naver, fetch):
    name = "KODEX 가상레버리지".encode("cp949")
    naver.intercept = lambda request: Answer(
        naver.answer(request).body.replace("가상S&T".encode("cp949"), name)
    )
    fetch("krx 00104K")
    rules = Data(prices=YOUNG).market.of("00104K")
    assert (rules.sales_tax("2024-01-02"), rules.price_limit("2024-01-02")) == (0, 0.6)
