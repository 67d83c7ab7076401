from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from stand_in_prices import DAY
from stand_in_server import Answer

from dartboard.data import read_prices
from dartboard.data.services import spans
from dartboard.errors import DartboardError

BTC = Path("data/KRW-BTC.parquet")


def test_one_word_fetches_all_closed_days(upbit, fetch, capsys):
    assert fetch("upbit KRW-BTC") == 0
    days = pl.datetime_range(datetime(2022, 9, 25), datetime(2024, 6, 11), "1d", eager=True).to_list()
    closes = [upbit.close("KRW-BTC", day) for day in days]
    expected = [
        ("KRW-BTC", d, c - 1, c + 2, c - 3, c, 1.5, c * 1.5) for d, c in zip(days, closes, strict=True)
    ]
    assert read_prices(BTC).rows() == expected
    printed = capsys.readouterr()
    assert "dartboard run dataset=direction data.prices=data/KRW-BTC.parquet" in printed.out
    assert "KRW-BTC: 626 bars" in printed.err
    assert "back to 2022-09-25" in printed.err
    assert list(Path("data").iterdir()) == [BTC]


def test_minutes_are_in_utc_with_gaps_and_no_forming_bar(upbit, fetch):
    fetch("upbit KRW-BTC --interval 1m --start 2024-06-11")
    minutes = (datetime(2024, 6, 11) + timedelta(minutes=n) for n in range(27 * 60 + 7))
    times = pl.read_parquet("data/KRW-BTC_1m.parquet")["time"]
    assert times.to_list() == [minute for minute in minutes if minute.minute % 10 != 7]


def test_a_short_page_does_not_end_the_history(upbit, fetch):
    upbit.most = 70
    fetch("upbit KRW-ETH")
    assert pl.read_parquet("data/KRW-ETH.parquet")["time"][0] == datetime(2024, 1, 1)


def test_later_runs_ask_only_for_new_bars_and_end_as_a_fresh_one(upbit, fetch, clock):
    fetch("upbit KRW-BTC")
    clock.start += 3 * DAY
    upbit.requests.clear()
    fetch("upbit KRW-BTC")
    assert [query["count"] for query in upbit.asked("days")] == ["5"]
    fetch("upbit KRW-BTC --out fresh.parquet")
    assert BTC.read_bytes() == Path("fresh.parquet").read_bytes()


def test_with_no_new_bar_the_file_is_untouched(upbit, fetch, clock):
    fetch("upbit KRW-BTC")
    before = BTC.stat()
    clock.start += timedelta(hours=5)
    fetch("upbit KRW-BTC")
    assert (BTC.stat().st_ino, BTC.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_an_earlier_start_fetches_only_the_earlier_bars(upbit, fetch):
    fetch("upbit KRW-BTC --start 2024-02-01 --end 2024-03-31")
    upbit.requests.clear()
    fetch("upbit KRW-BTC --start 2024-01-01 --end 2024-03-31")
    assert upbit.asked("days") == [{"market": "KRW-BTC", "count": "31", "to": "2024-02-01T00:00:00Z"}]
    fetch("upbit KRW-BTC --start 2024-01-01 --end 2024-03-31 --out fresh.parquet")
    assert BTC.read_bytes() == Path("fresh.parquet").read_bytes()
    assert pl.read_parquet(BTC).height == 31 + 29 + 31


def test_a_bar_stored_early_by_a_fast_clock_is_corrected(upbit, fetch, clock, monkeypatch):
    monkeypatch.setattr(spans, "now", lambda: clock.now() + timedelta(minutes=10))
    command = "upbit KRW-BTC --interval 15m --start 2024-06-12 --out bars.parquet"
    fetch(command)
    assert pl.read_parquet("bars.parquet")["close"][-1] == 1
    clock.start += timedelta(minutes=10)
    fetch(command)
    assert pl.read_parquet("bars.parquet")["close"].min() >= 50_000


def test_a_slow_run_does_not_lose_the_bar_that_was_forming(upbit, fetch, clock):
    fetch("upbit KRW-BTC --start 2024-01-01")
    upbit.most = 10
    upbit.intercept = lambda request: clock.sleep(200)
    fetch("upbit KRW-BTC")
    clock.start += 2 * DAY
    fetch("upbit KRW-BTC")
    assert pl.read_parquet(BTC)["time"].diff().max() == DAY


def test_it_keeps_under_ten_requests_a_second_and_waits_when_none_remain(upbit, fetch):
    upbit.most = 20
    upbit.faults[3] = Answer(b"slow down", 400)
    with pytest.raises(DartboardError, match="HTTP 400"):
        fetch("upbit KRW-BTC")
    upbit.requests.clear()
    upbit.faults.clear()

    def spent_at_the_fifth(request):
        answer = upbit.answer(request)
        assert answer.status == 200
        if len(upbit.requests) == 5:
            answer.headers["Remaining-Req"] = "group=candles; min=600; sec=0"
        return answer

    upbit.intercept = spent_at_the_fifth
    fetch("upbit KRW-BTC")
    waits = pl.Series([request.second for request in upbit.requests]).diff()
    assert waits.min() > 0.1
    assert waits[5] >= 1


def test_a_block_stops_at_once_and_the_next_run_goes_on(upbit, fetch):
    upbit.faults[2] = Answer(status=418)
    with pytest.raises(DartboardError, match="blocked"):
        fetch("upbit KRW-BTC --end 2024-06-01")
    assert (len(upbit.requests), BTC.exists()) == (3, False)
    fetch("upbit KRW-BTC --end 2024-06-01")
    assert upbit.requests[3].query == upbit.requests[2].query
    assert pl.read_parquet(BTC).height == 616


def test_an_unknown_market_is_named_and_leaves_nothing(upbit, fetch):
    with pytest.raises(DartboardError, match="no market BTC-KRW"):
        fetch("upbit BTC-KRW")
    assert not list(Path("data").iterdir())


def test_a_service_that_ignores_to_does_not_loop_forever(upbit, fetch):
    upbit.intercept = lambda request: upbit.answer(upbit.requests[0])
    with pytest.raises(DartboardError, match="does not go back"):
        fetch("upbit KRW-BTC")
