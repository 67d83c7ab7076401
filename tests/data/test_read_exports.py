"""Exports whose columns are not what they seem. Each gives the bars that it was made from, or is refused."""

import json
import pickle
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from saved_files import saved

from dartboard.data import read_prices
from dartboard.data.resample import bar_length, resample
from dartboard.data.stored import write_table
from dartboard.errors import DartboardError

OHLCV = ["open", "high", "low", "close", "volume"]
DAYS = pd.bdate_range("2024-03-04", periods=12, name="Date")
MINUTES = pd.date_range("2024-03-04 09:00", periods=12, freq="min", name="Date")


def made_bars(seed=0):
    rng = np.random.default_rng(seed)
    close = 7000 + 10 * rng.integers(-20, 20, 12).cumsum()
    opens = np.r_[7000, close[:-1]] + 10 * rng.integers(-1, 2, 12)
    volume = rng.integers(1000, 9000, 12)
    high, low = np.maximum(opens, close) + 50, np.minimum(opens, close) - 60
    return pd.DataFrame(
        dict(zip([*OHLCV, "value"], [opens, high, low, close, volume, volume * (close - 7)], strict=True)),
        DAYS,
    )


BARS = made_bars()


def read(frame, name="005930.csv", **options):
    return read_prices(saved(frame.to_csv(), name), **options)


def assert_bars(table, expected=BARS, names=OHLCV):
    assert table["time"].to_list() == list(expected.index)
    np.testing.assert_allclose(table.select(names), expected[names])
    assert read_prices(table).equals(table)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(
    "order",
    [
        "open close high low volume",
        "low high open close volume",
        "close open high low volume",
        "close high low open volume",
        "open close high low volume value",
        "value close high low open volume",
    ],
)
def test_the_order_of_unnamed_columns_shows_in_the_bars(order, newest_first, seed):
    bars = made_bars(seed)
    rows = [[int(day.timestamp()), *map(str, row)] for day, row in bars[order.split()].iterrows()]
    reply = json.dumps({"status": "0000", "data": rows[:: -1 if newest_first else 1]})
    table = read_prices(saved(reply, "ccxt_ETH_BTC-1d.json"))
    assert_bars(table, bars, order.split())
    assert table["symbol"][0] == "ETH_BTC"


@pytest.mark.parametrize(
    ("frame", "name", "message"),
    [
        (
            BARS[["open", "close", "high", "low"]].set_axis(OHLCV[:4], axis=1),
            "a.csv",
            "line 2: the low .* above",
        ),
        (BARS.assign(close=BARS.close * 0.9), "a.csv", "only some are adjusted"),
        (BARS[OHLCV] / -7, "QQZ.csv", "line 2.*below 0"),
        (BARS[["close"]] / -7, "005930.KS.csv", "line 2.*below 0"),
        (BARS.set_axis(DAYS - timedelta(days=1)), "005930.csv", "line 2.*Sunday 2024-03-03"),
        (BARS.rename({DAYS[4]: DAYS[4] + timedelta(days=1)}), "005930.csv", "line 6.*Saturday"),
        (
            BARS.set_axis([f"{int(day):.5E}" for day in DAYS.strftime("%Y%m%d")]).rename_axis("Date"),
            "a.csv",
            "line 2",
        ),
        (pd.DataFrame({"종가": [7000]}, ["005930"]), "data_4821_20240308.csv", "day of the download"),
        (pd.DataFrame({"종가": [7000]}, ["005930"]), "2024-03-10.csv", "Sunday 2024-03-10"),
    ],
)
def test_what_cannot_be_right_is_refused(frame, name, message):
    with pytest.raises(DartboardError, match=message):
        read(frame, name)


def test_a_brokers_minus_is_a_mark():
    assert_bars(read(BARS.assign(close=-BARS.close, low=-BARS.low), "samsung.csv"))


def test_dates_in_a_spreadsheets_exponent_form():
    assert_bars(read(BARS.set_axis([f"{int(day):.7E}" for day in DAYS.strftime("%Y%m%d")])))


@pytest.mark.parametrize(
    ("scales", "title"),
    [
        ({"value": 1e3}, ""),
        ({"value": 1e6, "market_cap": 1e8}, ""),
        ({"market_cap": 1e8, "shares": 1e3}, ""),
        ({"volume": 1e3}, ""),
        ({"volume": 1e3, "shares": 1e3, "value": 1e6, "market_cap": 1e6}, "(단위: 원, 천주, 백만원)\n"),
    ],
)
def test_units_show_in_price_times_quantity(scales, title):
    bars = BARS.assign(shares=12e6, market_cap=BARS.close * 12e6)
    scaled = bars.assign(**{name: bars[name] / scale for name, scale in scales.items()})
    assert_bars(read_prices(saved(title + scaled.to_csv(), "005930.csv")), bars, list(bars))


def test_an_amount_in_a_unit_that_cannot_be_told_is_left_out(caplog):
    table = read(BARS.assign(value=0.4, market_cap=BARS.close / 8))
    assert table.columns == ["symbol", "time", *OHLCV]
    assert "State its unit" in caplog.text


def test_adjusted_prices_beside_raw_quantities_are_no_other_unit():
    before = np.where(np.arange(12) < 9, 50, 1)
    bars = BARS.assign(volume=BARS.volume / before, shares=1e8 / before, market_cap=BARS.close * 1e8)
    assert_bars(read(bars), bars, list(bars))


def test_quantity_and_money_under_each_others_names():
    table = read(BARS.rename(columns={"volume": "amount", "value": "vol"}), "BTCUSDT.csv")
    assert_bars(table, names=list(BARS))


def test_ticks_are_the_volume_only_where_there_is_no_other():
    assert_bars(read(BARS[OHLCV].assign(tick_volume=BARS.volume, volume=0)))
    assert_bars(read(BARS[OHLCV].assign(tick_volume=5)))


@pytest.mark.parametrize("totals", [["volume"], ["value"], ["volume", "value"]])
def test_running_totals_become_each_bars_own(totals):
    bars = BARS.set_axis(MINUTES[:6].append(MINUTES[:6] + timedelta(days=1)))
    running = bars.assign(**bars[totals].groupby(bars.index.date).cumsum())
    assert_bars(read(running), bars, list(bars))


def test_a_running_total_that_starts_in_mid_day_has_no_first_bar():
    bars = (
        BARS[OHLCV[:4]].assign(acml_vol=BARS.volume.cumsum() + 10**6).set_axis(MINUTES + timedelta(hours=2))
    )
    assert read(bars)["volume"].to_list() == [None, *BARS.volume[1:]]


@pytest.mark.parametrize("minutes", [1, 5])
def test_bars_stamped_at_their_end(minutes):
    starts = pd.date_range("2024-03-04 09:00", periods=12, freq=f"{minutes}min", name="Date")
    bars, ends = BARS.set_axis(starts), starts + timedelta(minutes=minutes)
    assert_bars(read(bars), bars)
    assert_bars(read(bars.set_axis(ends)), bars)
    assert_bars(read(bars.set_axis([f"{end:%Y%m%d}{end.hour}{end:%M}" for end in ends])), bars)
    assert_bars(read(bars.set_axis(ends - timedelta(milliseconds=1)), "BTCUSDT.csv"), bars)
    assert_bars(read(bars.set_axis(ends), "BTCUSDT.csv", stamps="end"), bars)
    assert_bars(read(bars.set_axis(ends), stamps="start"), bars.set_axis(ends))


def test_korean_hours_in_unmarked_utc():
    bars = BARS.set_axis(MINUTES[:6].append(MINUTES[:6] + timedelta(days=1)))
    assert_bars(read(bars.shift(-9, "h")), bars)


def test_days_filled_in_from_the_last_are_left_out():
    assert_bars(read(BARS.asfreq("D").ffill()))
    holiday = BARS.drop(DAYS[6])
    panel = pd.concat({f"00001{n}": holiday.reindex(DAYS).ffill() for n in range(5)})
    assert_bars(read_prices(panel).filter(symbol="000010"), holiday)


def test_a_stored_table_opens_as_it_was_stored():
    table = read(BARS).with_columns(pl.col("time") - timedelta(days=1), pl.col("value") / 1e6)
    write_table(table, Path("stored.parquet"))
    assert read_prices("stored.parquet").equals(table)


def test_weeks_and_coins_may_fall_on_a_sunday():
    assert read(BARS.resample("W").last()).height == 3
    assert read(BARS.set_axis(DAYS - timedelta(days=1)), "KRW-BTC.csv").height == 12


def test_a_stray_row_sets_no_interval():
    hours = pd.date_range("2024-03-04", periods=12, freq="h", name="Date")
    table = read(BARS.set_axis(hours).rename({hours[2]: hours[2] + timedelta(minutes=5)}), "BTCUSD.csv")
    assert bar_length(table) == timedelta(hours=1)
    assert resample(table, "4h")["close"].to_list() == list(BARS.close[3::4])
    assert_bars(read(BARS.rename({DAYS[3]: DAYS[3] + timedelta(hours=15)})))


EX_RIGHTS = BARS[["close"]].assign(close=np.where(np.arange(12) < 7, BARS.close + 2000, BARS.close))
BASE = EX_RIGHTS.close.shift(fill_value=9000).where(np.arange(12) != 7, 6500)
CHANGE = EX_RIGHTS.close - BASE


@pytest.mark.parametrize(
    "written",
    [
        {"대비": CHANGE},
        {"Change": CHANGE, "Change %": (100 * CHANGE / BASE).round(2)},
        {"Change": CHANGE / BASE},
        {"등락률": (100 * CHANGE / BASE).round(2)},
        {"기준가": BASE},
        {"전일비": [f"{'▼' if change < 0 else '▲'}{abs(change):,}" for change in CHANGE]},
        {"전일비": [f"{'하락' if change < 0 else '상승'} {abs(change):,}" for change in CHANGE]},
        {"전일대비": CHANGE.abs(), "대비기호": np.where(CHANGE < 0, 5, 2)},
        {"CMPPREVDD_PRC": CHANGE.abs(), "FLUC_TP_CD": np.where(CHANGE < 0, 2, 1)},
    ],
    ids=" and ".join,
)
def test_a_change_column_gives_the_base_price(written):
    table = read(EX_RIGHTS.assign(**written))
    assert table["base_price"].to_list()[1:] == list(BASE[1:])
    weeks = resample(table.slice(1), "1w")
    assert (weeks["close"] / weeks["base_price"]).product() == pytest.approx(
        (EX_RIGHTS.close / BASE)[1:].prod()
    )


@pytest.mark.parametrize(
    "written",
    [
        {"대비": CHANGE * 50},
        {"대비": "see note"},
        {"등락률": (100 * CHANGE / BASE).round()},
        {"Change": EX_RIGHTS.close.pct_change()},
    ],
    ids=["another scale", "no numbers", "too coarse", "from the closes"],
)
def test_a_change_column_that_tells_nothing_sure_is_ignored(written):
    assert "base_price" not in read(EX_RIGHTS.assign(**written)).columns


def test_a_code_or_date_written_once_holds_for_its_rows():
    both = pd.concat({"000660": BARS * 2, "005930": BARS}, names=["Code", "Date"])
    for frame in (both, both.swaplevel().sort_index()):
        frame.to_excel("merged.xlsx")
        assert_bars(read_prices("merged.xlsx", symbols=["005930"]))


def test_names_and_boards_stay_with_korean_codes():
    frame = BARS.assign(종목명="가상 200", 시장구분="KONEX")
    assert read(frame).select("name", "board").row(0) == ("가상 200", "KONEX")
    assert "name" not in read(frame, "AAPL.csv").columns


def test_feather_and_sqlite():
    BARS.reset_index().to_feather("005930.feather")
    assert_bars(read_prices("005930.feather"))
    with closing(sqlite3.connect("my #1.db")) as database:
        BARS.to_sql("A005930", database)
        BARS.head(1).to_sql('000660 "daily"', database)
        database.executescript("CREATE TABLE notes (x); CREATE VIEW twice AS SELECT * FROM A005930;")
    table = read_prices("my #1.db")
    assert table["symbol"].value_counts(sort=True).rows() == [("005930", 12), ("000660", 1)]
    assert_bars(table.filter(symbol="005930"))


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("loaded"),)


def test_a_pickle_is_never_loaded():
    with pytest.raises(DartboardError, match="pickle"):
        read_prices(saved(pickle.dumps(Touches()), "prices.csv"))
    assert not Path("loaded").exists()


def test_the_exchanges_change_on_real_bars(real_data):
    path = real_data / "krx" / "all-listed-2023-01.parquet"
    table, raw = read_prices(path), pl.read_parquet(path).sort("Code", "Date")
    assert table["base_price"].to_list() == (raw["Close"] - raw["Changes"]).to_list()
    day = read_prices(raw.drop("Changes")).filter(symbol="095700", time=datetime(2023, 1, 11))
    assert day["base_price"].item() == 14600
