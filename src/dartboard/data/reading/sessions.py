"""Checks of sorted bars against the clock and the calendar."""

from collections.abc import Callable
from datetime import datetime, time, timedelta

import numpy as np
import polars as pl

from dartboard.data.reading.symbols import is_korean
from dartboard.data.reading.table import Reading
from dartboard.data.resample import bar_length
from dartboard.errors import DartboardError

DAY = 86_400_000_000
STAMPS = ("start", "end")
ENOUGH = 5
_SEOUL_HOURS, _NEW_YORK_HOURS = (time(9), time(15, 30)), (time(9, 30), time(16))
_LAST_SATURDAY = np.datetime64("1998-12-05")
"""The last on which the Korea Exchange opened."""
_HOLIDAYS = ["01-01", "03-01", "05-01", "05-05", "06-06", "08-15", "10-03", "12-25", "12-31"]
_SAME_SYMBOL = pl.col("symbol") == pl.col("symbol").shift()
_SAME_DAY = (_SAME_SYMBOL & (pl.col("time").dt.date() == pl.col("time").dt.date().shift())).fill_null(False)


def is_daily(times: pl.Series) -> bool:
    return bool((times.to_physical() % DAY == 0).all())


def on_seoul_clock(bars: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Korean bars that keep to the exchange's hours only if they are in UTC, with no zone to say so."""
    clock, last = bars["time"].dt.time(), time(7, 30)  # On some days the exchange closes an hour late.
    if (clock > last).any() or not is_korean(bars["symbol"]):
        return bars
    if bars["time"].dt.date().n_unique() == 1 and not time(5, 50) <= clock.max() <= time(6, 30):  # type: ignore[operator]
        return bars
    reading.note("time", "UTC, going by the exchange's hours")
    return bars.with_columns(pl.col("time") + timedelta(hours=9))


def stamped_at_start(bars: pl.DataFrame, stamps: str | None, reading: Reading) -> pl.DataFrame:
    """Intraday bars by their start. They bear their end if each day's first is one bar after the open."""
    length = None if stamps == "start" else bar_length(bars)
    if length is None or length >= timedelta(days=1):
        return bars
    clock = bars["time"].dt.time()
    first = clock.min()
    opening = (datetime.combine(datetime(2000, 1, 2), first) - length).time()  # type: ignore[arg-type]
    last_second = length >= timedelta(minutes=1) and (clock.dt.second() == 59).all()
    if not (stamps == "end" or last_second or _starts_a_bar_late(bars, opening, length, reading)):
        return bars
    reading.note("time", "each bar's end, less its length")
    if last_second:
        ends = pl.col("time").dt.truncate("1m") + timedelta(minutes=1)
        return bars.with_columns(time=ends - length)
    # A day's last bar may be a short one, so bars are counted from the open.
    grid = datetime.combine(datetime.min, opening) - datetime.min
    starts = (pl.col("time") - grid - timedelta(microseconds=1)).dt.truncate(length) + grid
    return bars.with_columns(
        time=starts if timedelta(days=1) % length == timedelta(0) else pl.col("time") - length
    )


def _starts_a_bar_late(bars: pl.DataFrame, opening: time, length: timedelta, reading: Reading) -> bool:
    clock = bars["time"].dt.time()
    if bars.height < ENOUGH or length > timedelta(hours=1) or length < timedelta(minutes=1):
        return False
    if (opening, clock.max()) in (_SEOUL_HOURS, _NEW_YORK_HOURS):
        return True
    korean = is_korean(bars["symbol"]) or reading.korean is not None
    # Trading stops at 15:20 for the closing auction, so no minute's bar starts then.
    stamped = set(clock.unique())
    if (
        korean
        and {time(15, 19), time(15, 20), time(15, 30)} <= stamped
        and not {time(9), time(15, 21)} & stamped
    ):
        return True
    several_days = bars["time"].dt.date().n_unique() > 1
    exchange_hours = max(stamped) <= time(18)
    return (
        korean and opening == time(9) and exchange_hours and (several_days or length < timedelta(minutes=30))
    )


def per_bar(bars: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Each intraday bar's own volume and value, where the file has the day's total so far."""
    for name in ("volume", "value"):
        if name not in bars.columns or not _is_running_total(bars, name, reading):
            continue
        reading.note(name, "a running total, less the bar before")
        # A day's first row holds all that came before it, which is one bar only at the open.
        clock = pl.col("time").dt.time()
        at_open = clock <= pl.max_horizontal(
            pl.lit(time(9, 1)),
            pl.when(clock.filter(~_SAME_DAY).n_unique() < (~_SAME_DAY).sum()).then(clock.min()),
        )
        if name == "value" and bars["volume"].count():
            at_open = (pl.col("value") / (pl.col("close") * pl.col("volume"))).is_between(0.7, 1.4)
        own = pl.when(_SAME_DAY).then(pl.col(name).diff()).when(at_open).then(name)
        bars = bars.with_columns(own.alias(name))
    return bars


def _is_running_total(bars: pl.DataFrame, name: str, reading: Reading) -> bool:
    total, step = pl.col(name), pl.col(name).diff()
    if (bars.head(1000).select(step.filter(_SAME_DAY).min()).item() or 0) < 0:
        return False
    steps = bars.select(step.filter(_SAME_DAY)).to_series().drop_nulls()
    rises = int((steps > 0).sum())
    if not rises or (steps < 0).any():
        return False
    if name == "value" and bars["volume"].count():
        traded = pl.col("close") * pl.col("volume")
        among = _SAME_DAY & (traded > 0)
        own, whole = bars.select(
            own=(step / traded).filter(among).median(), whole=(total / traded).filter(among).median()
        ).row(0)
        if own is not None and (0.9 < own < 1.1) != (0.9 < whole < 1.1):
            return 0.9 < own < 1.1
    if any(_says_total(header) for header in reading.mapped.get(name, ())):
        return True
    days = bars.group_by("symbol", pl.col("time").dt.date()).agg(grew=total.last() >= 2 * total.first())
    starts_anew = bars.select((step < 0).filter(_SAME_SYMBOL).any()).item()
    return (
        rises >= ENOUGH
        and 2 * int(days["grew"].sum()) > days.height
        and (starts_anew or steps.n_unique() > 2)
    )


def _says_total(header: str) -> bool:
    name = header.casefold()
    return "candle" not in name and any(word in name for word in ("누적", "acml", "acc_", "cum"))


def _are_weekend(days: np.ndarray) -> np.ndarray:
    return ~np.is_busday(days, "1111110") | (~np.is_busday(days) & (days > _LAST_SATURDAY))


def _are_holidays(days: np.ndarray) -> np.ndarray:
    """Those with a fixed date. The others show only in a table of many stocks, none of which moved."""
    return np.isin([str(day)[5:] for day in days], _HOLIDAYS) & (days > _LAST_SATURDAY)


def check_snapshot_day(place: str, keys: pl.DataFrame) -> None:
    """Refuse one day's table of Korean stocks whose name gives a day with no market."""
    days = keys["time"].head(1).to_numpy().astype("datetime64[D]")
    if (_are_weekend(days) | _are_holidays(days)).any() and is_korean(keys["symbol"]):
        raise DartboardError(
            f"{place}: is named for {days[0].item():%A %Y-%m-%d}, when the Korea Exchange was shut. "
            "Rename the file to the trading day that it shows, or remove it."
        )


def on_open_days(bars: pl.DataFrame, reading: Reading, where: Callable[[str, datetime], str]) -> pl.DataFrame:
    """Daily Korean bars, less the copies with which a vendor or a spreadsheet fills the days with no market.

    Any other bar on a weekend is refused, unless the table has no weekends, as simulated ones may not.
    """
    numbers = bars["time"].to_physical().to_numpy() // DAY
    first = numbers.min()
    numbers -= first
    rows = np.bincount(numbers)
    days = np.arange(first, first + len(rows)).astype("datetime64[D]")
    weekend = _are_weekend(days)
    if not (rows[~weekend] > 0).sum() >= 0.7 * (~weekend).sum() > 0:
        return bars  # Weekly and monthly bars bear any day of their span.
    repeats = bars.select((pl.col("close") == pl.col("close").shift()).fill_null(False)).to_series()
    unmoved = np.bincount(numbers[repeats.to_numpy()], minlength=len(rows)) == rows
    suspect = (rows > 0) & (weekend | unmoved)
    if not suspect.any() or not is_korean(bars["symbol"]):
        return bars

    same = [pl.col(name).eq_missing(pl.col(name).shift()) for name in ("open", "high", "low", "volume")]
    copied, idle = pl.all_horizontal(same), pl.col("volume").fill_null(0) == 0
    shut = pl.Series((weekend | (unmoved & (rows >= ENOUGH)))[numbers])
    # A lone stock's holiday with a volume of 0 can stay, as the cleaning takes it for a halt.
    shut |= pl.Series(_are_holidays(days)[numbers]) & bars["volume"].ne_missing(0)
    fills = (repeats & _SAME_SYMBOL & shut & (copied | idle)).fill_null(False)
    filler = bars.select(fills).to_series()
    # A table may start on a filled day, with nothing before it to be a copy of.
    if filler.any():
        filler |= bars.select(pl.Series(weekend[numbers]) & ~_SAME_SYMBOL.fill_null(False)).to_series()
    moved = (~unmoved & ~weekend).sum()
    if moved < 3 or moved <= 2 * (unmoved & ~weekend & (rows > 0)).sum():
        filler = filler.clear(len(filler)).fill_null(False)  # Prices that hardly ever move show nothing.
    stray = pl.Series(weekend[numbers]) & ~filler
    if stray.any() and len(set(numbers[stray.to_numpy()])) <= 0.6 * weekend.sum():
        symbol, day = bars.select("symbol", "time").row(stray.arg_true()[0])
        raise DartboardError(
            f"{where(symbol, day)}: {symbol} has a bar on {day:%A %Y-%m-%d}, when the Korea Exchange "
            "was shut. Remove the row. If all the dates are a day off, export them with their time zone."
        )
    return reading.drop(bars, filler, "rows that repeat the last close on a day with no market")
