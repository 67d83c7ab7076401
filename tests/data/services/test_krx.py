from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from stand_in_prices import DAY, trading_days
from stand_in_server import Answer

from dartboard.data import read_prices
from dartboard.data.services import krx as krx_client
from dartboard.data.stored import read_notes, write_table
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError

MAY = "--start 2024-05-01 --end 2024-05-31"
ALL, SAMSUNG = Path("data/krx.parquet"), Path("data/005930.parquet")


def factors(path, symbol="005930"):
    rows = pl.read_parquet(path).filter(symbol=symbol)
    return dict(zip(rows["time"], rows["adj_close"] / rows["close"], strict=True))


def test_both_boards_arrive_with_halts_and_delisted_stocks(krx, fetch):
    fetch(f"krx {MAY}")
    prices = read_prices(ALL)
    assert dict(prices["symbol"].value_counts().rows()) == {
        "005930": 21,
        "00104K": 21,
        "035720": 21,
        "0126Z0": 5,
    }
    halted = prices.filter(symbol="005930", time=krx.HALT[0]).row(0, named=True)
    close = 50 * krx.worth("005930", datetime(2024, 5, 8))
    assert [halted[name] for name in ("open", "close", "volume", "value")] == [0, close, 0, None]
    assert halted["market_cap"] == close * 100_000
    assert len(krx.requests) == 2 * 23


def test_adj_close_removes_the_split_and_nothing_else(krx, fetch):
    fetch(f"krx {MAY}")
    for symbol, time, adjusted in read_prices(ALL).select("symbol", "time", "adj_close").rows():
        assert adjusted == pytest.approx(krx.worth(symbol, time) * (50 if symbol == "005930" else 1))


def test_pieces_fetched_in_any_order_end_as_one_fetch(krx, fetch):
    fetch("krx 005930 --start 2024-05-13 --end 2024-05-20")
    fetch("krx 005930 --start 2024-05-01 --end 2024-05-07")
    fetch(f"krx 005930 {MAY}")
    assert len(krx.requests) == 2 * 23
    fetch(f"krx 005930 {MAY} --out fresh.parquet")
    assert SAMSUNG.read_bytes() == Path("fresh.parquet").read_bytes()


@pytest.mark.parametrize("symbols", ["035720", ""])
def test_the_move_across_days_never_fetched_is_not_taken_for_a_split(krx, fetch, symbols):
    fetch(f"krx {symbols} --start 2024-04-01 --end 2024-04-03 --out holed.parquet")
    fetch(f"krx {symbols} --start 2024-04-15 --end 2024-04-17 --out holed.parquet")
    assert set(factors("holed.parquet", "035720").values()) == {1}


def test_a_base_price_that_the_percentage_contradicts_is_not_used(krx, fetch):
    krx.edit = lambda row: row | {"CMPPREVDD_PRC": row["CMPPREVDD_PRC"].lstrip("-")}
    fetch(f"krx 035720 {MAY} --out unsigned.parquet")
    assert set(factors("unsigned.parquet", "035720").values()) == {1}


def test_a_collapse_on_reopening_is_not_adjusted_away(krx, fetch):
    krx.edit = lambda row: row | {"MKTCAP": str(int(row["TDD_CLSPRC"]) * 100_000), "LIST_SHRS": "100000"}
    fetch(f"krx 005930 {MAY}")
    assert set(factors(SAMSUNG).values()) == {1}


def test_a_day_not_yet_published_is_not_taken_for_a_holiday(krx, fetch):
    krx.delay = 3 * DAY
    fetch("krx --start 2024-06-03")
    assert pl.read_parquet(ALL)["time"].max() == datetime(2024, 6, 7)
    krx.delay = DAY
    krx.requests.clear()
    fetch("krx")
    assert [query["basDd"] for query in krx.asked("stk_bydd_trd")] == ["20240610", "20240611"]
    days = pl.read_parquet(ALL)["time"].unique().sort().to_list()
    assert days == trading_days(datetime(2024, 6, 3), datetime(2024, 6, 11))


def test_a_holiday_answered_with_old_or_blank_rows_adds_none(krx, fetch):
    old, blank = krx.row("005930", datetime(2024, 5, 3)), krx.row("035720", datetime(2024, 5, 6))
    rows = [old, blank | {"TDD_CLSPRC": "-"}]
    krx.intercept = lambda request: request.query["basDd"] == "20240506" and Answer({"OutBlock_1": rows})
    fetch(f"krx {MAY}")
    assert datetime(2024, 5, 6) not in pl.read_parquet(ALL)["time"].to_list()


def test_a_spent_quota_resumes(krx, fetch):
    krx.quota = 20
    with pytest.raises(DartboardError, match="10,000 requests a day"):
        fetch(f"krx {MAY}")
    krx.quota = 2 * 23 - 20
    fetch(f"krx {MAY}")
    assert pl.read_parquet(ALL).height == 68


@pytest.mark.parametrize("status", [200, 401])
def test_a_refused_key_stops_at_once(krx, fetch, status):
    krx.faults[0] = Answer({"respCode": "401", "respMsg": "Unauthorized"}, status)
    with pytest.raises(DartboardError, match="Check KRX_API_KEY"):
        fetch(f"krx {MAY}")
    assert len(krx.requests) == 1


def test_losing_the_key_does_not_mix_naver_into_the_table(krx, naver, fetch, monkeypatch):
    fetch(f"krx 005930 {MAY}")
    monkeypatch.delenv("KRX_API_KEY")
    with pytest.raises(DartboardError, match="came from KRX Open API, which cannot be mixed with Naver"):
        fetch("krx 005930")
    assert not naver.requests


def test_samsungs_real_split_is_found_from_its_base_prices(real_data, krx, fetch):
    saved = pl.read_csv(real_data / "as-saved" / "naver-unadjusted-split_005930.csv")
    real = {day.replace(".", ""): (close, change) for day, close, change in saved[:, :3].rows()}

    def replay(request):
        day = request.query["basDd"]
        if day not in real or "ksq" in request.path:
            return Answer({"OutBlock_1": []})
        close, change = real[day]
        numbers = {"TDD_CLSPRC": f"{close:,.0f}", "CMPPREVDD_PRC": f"{change:,.0f}", "FLUC_RT": "-"}
        return Answer({"OutBlock_1": [krx.row("005930", krx.SPLIT) | numbers | {"BAS_DD": day}]})

    krx.intercept = replay
    fetch("krx 005930 --start 2018-03-01 --end 2018-06-30")
    found = factors(SAMSUNG)
    assert len(found) > 70
    assert found == pytest.approx({day: 50 if day >= datetime(2018, 5, 4) else 1 for day in found})


def test_no_day_before_the_history_begins_is_asked_for(krx, fetch, capsys):
    with pytest.raises(DartboardError, match="begins on 2010-01-04"):
        fetch("krx --start 2005-01-01 --end 2009-12-31")
    fetch("krx --start 2005-01-01 --end 2010-01-05")
    assert [query["basDd"] for query in krx.asked("stk_bydd_trd")] == ["20100104", "20100105"]
    assert "begins on 2010-01-04" in capsys.readouterr().out
    fetch("krx --end 2010-01-05 --out default.parquet")
    assert len(krx.requests) == 8


def reduce_capital(krx, ratio, worth, counted_from):
    """005930 closes at 1,000 until its halt. `ratio` shares become one, which reopens at `worth`."""

    def edit(row):
        day = datetime.fromisoformat(row["BAS_DD"])
        close = round(1000 * ratio * worth) if day >= krx.SPLIT else 1000
        shares, trade = round(9e6 / ratio if day >= counted_from else 9e6), day not in krx.HALT
        numbers = dict.fromkeys(["TDD_OPNPRC", "TDD_HGPRC", "TDD_LWPRC"], close * trade) | {
            "TDD_CLSPRC": close, "CMPPREVDD_PRC": 0, "FLUC_RT": 0, "ACC_TRDVAL": 1000 * close * trade,
            "LIST_SHRS": shares, "MKTCAP": shares * close,
        }  # fmt: skip
        return row | {name: str(number) for name, number in numbers.items()}

    krx.edit = edit


def holders_return(path):
    close = Data(prices=path).bars["close"]
    return close[-1] / close[0] - 1


@pytest.mark.parametrize("counted_in_halt", [False, True])
@pytest.mark.parametrize(("ratio", "worth"), [(10, 0.5), (2, 0.5), (5, 1.5), (3, 0.8), (7.5, 0.5), (1, 0.5)])
def test_reopening_at_half_the_value_is_a_loss_of_half(krx, fetch, ratio, worth, counted_in_halt):
    reduce_capital(krx, ratio, worth, krx.HALT[1] if counted_in_halt else krx.SPLIT)
    fetch("krx 005930 --start 2024-05-02 --end 2024-05-14")
    assert holders_return(SAMSUNG) == pytest.approx(worth - 1)
    if ratio % 1 == 0:
        assert pl.read_parquet(SAMSUNG)["adj_close"][-1] == pytest.approx(1000 * worth)


def test_a_download_without_the_newer_columns_opens_and_resumes(krx, fetch, monkeypatch):
    """Version 0.1 stored no shares, name or board, and took the whole auction for an adjustment."""
    reduce_capital(krx, 10, 0.5, krx.SPLIT)
    newer = ["shares", "name", "board"]
    fetch("krx 005930 --start 2024-05-02 --end 2024-05-14")
    old = pl.read_parquet(SAMSUNG).drop(newer).with_columns(adj_close=1000.0)
    write_table(old, SAMSUNG, **read_notes(SAMSUNG))
    assert holders_return(SAMSUNG) == pytest.approx(-0.5)

    with monkeypatch.context() as patched:
        patched.setattr(krx_client, "SCHEMA", old.drop("adj_close").schema)
        krx.quota = 4
        with pytest.raises(DartboardError, match="10,000 requests"):
            fetch(f"krx 005930 {MAY}")
    krx.quota = 2 * 23 - 2 * 9 - 4
    fetch(f"krx 005930 {MAY}")
    krx.quota = 100
    fetch(f"krx 005930 {MAY} --out fresh.parquet")
    resumed, fresh = pl.read_parquet(SAMSUNG), pl.read_parquet("fresh.parquet")
    assert resumed.drop("name", "board").equals(fresh.drop("name", "board"))
    assert resumed.row(-1) == fresh.row(-1) and resumed["board"][-1] == "KOSPI"
