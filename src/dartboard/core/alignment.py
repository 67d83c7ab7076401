"""Which row of an outside signal speaks of each sample: by id, by text, or as the latest in time."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from dartboard.data.reading.table import Reading
from dartboard.errors import DartboardError
from dartboard.labels.timing import BEFORE_ENTRY, CLOSE, TIMED, end_of_day
from dartboard.market.layout import Calendar, calendar_of
from dartboard.tasks import Task

DAY, TICK = np.timedelta64(1, "D"), np.timedelta64(1, "us")
LATE, LAPSE = 1.5, 0.75
"""A score lasts until the signal's next date. If that is over `LATE` usual gaps away, `LAPSE` of one."""
_KEYS = ("sample_id", "symbol", "time", "text")
_PLACE = ("sheet", "line")
_CLOSES = {"krx": timedelta(hours=CLOSE.hour, minutes=CLOSE.minute), "other": timedelta(hours=16)}


@dataclass(frozen=True)
class Matched:
    table: pl.DataFrame
    """The signal's values, in order of `sample`, which is a row of the samples' table."""
    by: str
    """What they were matched by, in words."""
    carried: float = 0.0
    """The share of them that date from an earlier bar than their sample's."""
    oldest: int = 0
    """The most days by which one precedes its sample."""


def align(reading: Reading, task: Task, max_age: float | None = None, by_id: bool = False) -> Matched:
    """By the most exact key that finds any sample. A bar's id holds its time, so there times go first.

    `by_id` is for the table of a run whose folds were shuffled, and may each have scored the same sample.
    """
    signal, table = reading.table, task.samples.table.with_row_index("sample")
    has = set(signal.columns)
    in_time = "time" in has and task.samples.dated and ("symbol" in has or "text" not in table.columns)
    if "sample_id" in has and (by_id or "text" in table.columns or not (in_time and "symbol" in has)):
        folds = ["fold"] * (by_id and "fold" in has)
        found = table.select("sample", "sample_id").join(
            _distinct(reading, signal, ["sample_id", *folds]), "sample_id"
        )
        if found.height:
            return Matched(_values(found).sort(*folds, "sample", maintain_order=True), "id")
    if "text" in has and "text" in table.columns and (found := _by_text(signal, table)).height:
        return Matched(_values(found), "text")
    if in_time and (matched := _in_time(reading, task, max_age)).table.height:
        return matched
    raise DartboardError(
        f"{reading.places[0]}: none of its rows is about a sample. It has {_described(signal)}, and the "
        f"samples have {_described(table.rename({'known_at': 'time'}), has)}. Check the dataset, its data, "
        "and that both spell their keys alike."
    )


def _by_text(signal: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """By the whole text or else its first line, a filing's title. As in a dataset, a repeat is left out."""
    keys = [pl.col("text").str.normalize("NFKC").str.replace_all(r"\s+", "")]
    if {"symbol", "time"} <= {*signal.columns} and table["symbol"].count():
        keys += [pl.col("symbol"), pl.col("time").dt.date()]
    names = [key.meta.output_name() for key in keys]
    signal = signal.with_columns(keys).unique(names, keep="first", maintain_order=True)
    table = table.with_columns(time="known_at")
    titles = table.with_columns(pl.col("text").str.extract(r"^(.*)"))
    found = pl.concat(own.select("sample", *keys).join(signal, names) for own in (table, titles))
    return found.unique("sample", keep="first")


def _in_time(reading: Reading, task: Task, max_age: float | None) -> Matched:
    """Each sample takes its symbol's latest score that was in time for it, unless that has expired."""
    signal, samples = reading.table, task.samples
    by = ["symbol"] * ("symbol" in signal.columns)
    signal = _distinct(reading, signal.drop("sample_id", "text", strict=False), [*by, "time"])
    instants, deadlines, closing = _timetable(task)
    # Among bars of an hour, a midnight is just that, unless nearly all the signal's times are midnights.
    dated = ~signal.select(TIMED).to_series().to_numpy()
    dates_only = dated.mean() > 0.75
    dated &= dates_only or closing is not None
    moments = signal["time"].to_numpy() + dated * (DAY - TICK if closing is None else closing)
    in_period = moments >= instants[0] - DAY * (closing is None)
    signal, moments = signal.filter(in_period), moments[in_period]
    wanted = samples.table.select("symbol", time="known_at").with_row_index("sample")
    if "text" in samples.table.columns:
        entry = BEFORE_ENTRY if dates_only else pl.col("time")
        deadline = wanted.select(end_of_day(entry) + timedelta(microseconds=999_999)).to_series().to_numpy()
    else:
        deadline = deadlines[np.searchsorted(instants, wanted["time"].to_numpy())]
    calendar = Calendar(pl.Series(moments))
    slots = np.searchsorted(deadlines, calendar.instants.to_numpy())
    sample, row = _latest(signal.select(by), calendar, wanted.select(by), deadline)
    spoken, slot = np.unique(slots), slots[calendar.positions[row]]
    age = np.searchsorted(deadlines, deadline[sample]) - slot
    days = (wanted["time"].to_numpy()[sample].astype("M8[D]") - moments[row].astype("M8[D]")).astype(int)
    if not task.scores_last or not len(spoken):
        fresh = age == 0
    elif max_age is not None:
        fresh = days <= max_age
    else:
        fresh = age < _lifetimes(spoken)[np.searchsorted(spoken, slot)]
    found = signal[row[fresh]].insert_column(0, wanted["sample"].gather(sample[fresh]))
    carried = float((age[fresh] > 0).mean()) if fresh.any() else 0.0
    key = "symbol and date" if by else "date"
    return Matched(_values(found), key, carried, int(days[fresh].max(initial=0)))


def _latest(
    said: pl.DataFrame, moments: Calendar, wanted: pl.DataFrame, deadlines: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a `wanted` row and a row that was `said` last by its deadline, of its symbol if it has one."""
    count, keys, first = len(moments.instants), moments.positions, np.zeros(len(deadlines), int)
    if said.width:
        names = wanted["symbol"].drop_nulls().unique().sort()
        own, theirs = (
            table["symbol"].cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int64).fill_null(unknown)
            for table, unknown in ((said, -1), (wanted, -2))
        )
        keys, first = (own * count).to_numpy() + keys, (theirs * count).to_numpy()
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    stops = np.searchsorted(keys, first + np.searchsorted(moments.instants.to_numpy(), deadlines, "right"))
    found = np.flatnonzero(stops > np.searchsorted(keys, first))
    # A forecast has a row for each horizon.
    sizes = stops[found] - np.searchsorted(keys, keys[stops[found] - 1])
    return np.repeat(found, sizes), order[
        np.repeat(stops[found] - sizes.cumsum(), sizes) + np.arange(sizes.sum())
    ]


def _timetable(task: Task) -> tuple[np.ndarray, np.ndarray, np.timedelta64 | None]:
    """Each bar's time, the last moment that is in time for it, and the day's close: None for shorter bars."""
    samples, events = task.samples, "text" in task.samples.table.columns
    times = samples.table["known_at"].dt.truncate("1d") if events else samples.table["known_at"]
    if samples.bars is not None:
        of_bars = calendar_of(samples.bars).instants
        times = of_bars if events else pl.concat([of_bars, times.unique()])
    instants = times.unique().sort().to_numpy()
    if (instants != instants.astype("datetime64[D]")).any():
        return instants, instants, None
    close = _CLOSES.get(samples.market.name) if samples.market else None
    closing = DAY - TICK if close is None else np.timedelta64(close)
    if not (events or task.starts_at_next_open):
        return instants, instants + closing, closing
    # A longer bar may be stamped with any day of its span, and the next may open long before its stamp.
    daily = len(instants) > 1 and np.median(np.diff(instants)) == DAY
    return (
        instants,
        (np.append(instants[1:], instants[-1] + DAY) if daily else instants + DAY) - TICK,
        closing,
    )


def _lifetimes(spoken: np.ndarray) -> np.ndarray:
    """For each bar on which the signal speaks, for how many bars that holds."""
    gaps = np.diff(spoken)
    usual = np.median(gaps) if len(gaps) else 1
    return np.append(np.where(gaps <= LATE * usual, gaps, LAPSE * usual), LAPSE * usual)


def _distinct(reading: Reading, signal: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Less exact repeats. Two rows that say different things of one sample are refused."""
    keys = [*keys, *["horizon"] * ("horizon" in signal.columns)]
    hashes = np.sort(signal.select(keys).hash_rows().to_numpy())
    if (hashes[1:] != hashes[:-1]).all():
        return signal
    signal = signal.unique(
        [*keys, *(k for k in signal.columns if k not in (*_KEYS, *_PLACE))], maintain_order=True
    )
    if (twins := signal.filter(signal.select(keys).is_duplicated()).sort(*keys, *_PLACE)).height:
        first, second = twins.head(2).iter_rows(named=True)
        raise DartboardError(
            f"{reading.at(second)}: gives {' at '.join(_shown(second[key]) for key in keys)} another score "
            f"than {reading.at(first)}. Remove one, or add the symbol, time or receipt number that tells "
            "them apart."
        )
    return signal


def _values(found: pl.DataFrame) -> pl.DataFrame:
    order = [name for name in ("sample", "horizon") if name in found.columns]
    return found.drop(*_KEYS, *_PLACE, strict=False).sort(order)


def _described(table: pl.DataFrame, among: set[str] | None = None) -> str:
    keys = [name for name in _KEYS if name in table.columns and table[name].count()]
    words = [
        f"dates from {_shown(table[name].min())} to {_shown(table[name].max())}"
        if name == "time"
        else f"{name.removeprefix('sample_')}s such as {table[name].drop_nulls()[0][:30]!r}"
        for name in [name for name in keys if among is None or name in among] or keys
    ]
    return " and ".join(words)


def _shown(value: object) -> str:
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
