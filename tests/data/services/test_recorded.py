"""Real replies, played back by the stand-ins."""

import json
from datetime import datetime

import polars as pl
import pytest
from stand_in_server import Answer

from dartboard.data import read_filings, read_prices
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet


@pytest.fixture
def samsung(real_data, naver, clock):
    clock.start = datetime(2026, 1, 24)
    reply = Answer((real_data / "recorded" / "naver-005930.xml").read_bytes())
    naver.intercept = lambda request: reply


def test_navers_chart_is_read_whole_and_known_to_be_cut_short(samsung, fetch, capsys):
    fetch("krx 005930")
    prices = read_prices("data/005930.parquet").select("time", "open", "high", "low", "close", "volume")
    assert prices.height == 2832
    assert prices.row(0) == (datetime(2014, 7, 11), 26000, 26040, 25640, 25680, 215592)
    assert prices.filter(time=datetime(2018, 5, 2)).row(0)[1:] == (0, 0, 0, 53000, 0)
    assert "005930 on 2014-07-11. Naver serves only the last" in capsys.readouterr().out


@pytest.mark.parametrize("period", ["", "--end 2018-04-27", "--start 2017-01-01 --end 2019-01-01"])
def test_no_traded_value_is_made_of_navers_two_scales(samsung, fetch, period):
    """Before the split, close times volume is 50 times too small."""
    fetch(f"krx 005930 {period}")
    stored, bars = pl.read_parquet("data/005930.parquet"), Data(prices="data/005930.parquet").bars
    assert "value" not in stored.columns and stored["name"].unique().to_list() == ["삼성전자"]
    assert not bars["fault"].any()
    with pytest.raises(DartboardError, match="rescaled"):
        FeatureSet(extra={"money": "mean(value, 20)"})(bars)


def test_days_before_navers_chart_are_refused_with_its_first_day(samsung, fetch):
    with pytest.raises(DartboardError, match="begins for 005930 on 2014-07-11"):
        fetch("krx 005930 --start 2010-01-01 --end 2012-12-31")


def test_upbits_candles_are_timed_by_their_start_in_utc(real_data, upbit, fetch, capsys):
    candles = json.loads((real_data / "recorded" / "upbit-KRW-BTC-1m.json").read_bytes())

    def replay(request):
        older = [c for c in candles if c["candle_date_time_utc"] < request.query["to"].rstrip("Z")]
        return Answer(older[: min(70, int(request.query["count"]))])

    upbit.intercept = replay
    fetch("upbit KRW-BTC --interval 1m --start 2020-02-01 --end 2020-02-20")
    prices = read_prices("data/KRW-BTC_1m.parquet")
    assert prices.height == 200 and prices["time"][0] == datetime(2020, 2, 20, 8)
    last = (datetime(2020, 2, 20, 11, 19), 11509e3, 11511e3, 11489e3, 11498e3, 2.63267824, 30279009.54681)
    assert prices.row(-1)[1:] == last
    assert prices.select((pl.col("value") / pl.col("volume")).is_between("low", "high").all()).item()
    assert "history of KRW-BTC begins on 2020-02-20" in capsys.readouterr().out


def test_opendarts_list_is_read_and_held_to_its_own_count(real_data, dart, fetch):
    recorded = (real_data / "recorded" / "dart-list.json").read_bytes()
    command = "dart --categories I --start 2024-01-31 --end 2024-01-31"
    dart.intercept = lambda request: request.query["page_no"] == "1" and Answer(recorded)
    with pytest.raises(DartboardError, match="did not add up"):  # It is one page of eight.
        fetch(command)
    dart.intercept = lambda request: Answer(recorded)
    dart.requests.clear()
    fetch(command)
    assert [query["page_no"] for query in dart.asked("list.json")] == list("12345678")
    assert read_filings("data/dart").select("filing_id", "symbol", "time", "company", "title").rows() == [
        ("20240131000326", "005930", datetime(2024, 1, 31), "삼성전자", "특수관계인과의내부거래"),
        ("20240131800110", "005930", datetime(2024, 1, 31), "삼성전자", "수시공시의무관련사항(공정공시)"),
    ]
