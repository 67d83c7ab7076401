"""The one join of slower tables to bars: each bar sees the latest row that was public by then."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

KEYS = ("symbol", "time", "period_end")
PACES = {5: 11, 10: 14, 45: 62, 135: 190}
"""For rows that come at most this many days apart, for how many days one is fresh. 11 spans any holiday."""
YEARLY = 456
FOR_EVER = 1_000_000
_DAY = 86_400_000_000


@dataclass(frozen=True, eq=False)
class Table:
    """Rows that formulas read as of each bar.

    Parameters
    ----------
    rows
        `symbol`, `time` or both, in that order and sorted by them, and columns of floats or of `Enum`. A
        blank is no news, unless a `period_end` shows that the row is a whole report.
    lag_days
        A date may mean after that day's close, so by default a row counts from the next day. A row that has
        a time of day counts from then, and a lag of more than 1 delays it by the rest.
    expiry_days
        For how many days a row counts. By default that follows how often rows have come until then.
    features
        The columns that are features as they stand. By default all are, unless a formula reads the table.
    fresh_days
        For how long a stock's first row is taken to be fresh, when it has no pace yet.
    kind
        `figures` hold until the next row, and grow stale. `events` hold too, but none is ever overdue.
        `totals` are running sums, of which a bar sees what is new since the last bar.

    Examples
    --------
    >>> from datetime import datetime
    >>> days = [datetime(2024, 1, day) for day in (2, 3, 4)]
    >>> rate = Table(pl.DataFrame({"time": days, "usdkrw": [1300.0, 1310.0, 1320.0]}))
    >>> rate.at(pl.DataFrame({"symbol": "005930", "time": days}), ["usdkrw"])[0]["usdkrw"].to_list()
    [None, 1300.0, 1310.0]
    """

    rows: pl.DataFrame
    lag_days: int = 1
    expiry_days: int | None = None
    features: tuple[str, ...] | None = None
    fresh_days: int = YEARLY
    kind: str = "figures"

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows.columns if name not in KEYS]

    @property
    def pace(self) -> int:
        """For how many days its latest rows are fresh."""
        if "time" not in self.rows.columns or self.rows.is_empty():
            return self.fresh_days
        return self.freshness(self.rows).gather(self.rows["time"].arg_max() or 0).item()

    def categories(self, column: str) -> list[str] | None:
        kind = self.rows.schema[column]
        return kind.categories.to_list() if isinstance(kind, pl.Enum) else None

    def at(self, bars: pl.DataFrame, columns: Iterable[str]) -> tuple[dict[str, pl.Series], pl.Series]:
        """These columns with a value for each bar, and whether any of them is stale there."""
        found, stale = {}, pl.repeat(False, bars.height, eager=True)
        reports = "period_end" in self.rows.columns
        for rows, names in together(self.rows, columns, lambda column: column.is_null() & (not reports)):
            place, age, fresh = self.latest(bars, rows)
            for name in names:
                limit = fresh
                if self.categories(name) is not None:  # A sector that is seldom restated still stands.
                    limit = fresh.replace(YEARLY, FOR_EVER)
                lasts = within(age, limit if self.expiry_days is None else self.expiry_days)
                found[name] = rows[name].gather(place.set(~lasts, None))
                if self.kind == "totals":
                    found[name] = self._new(bars, found[name])
                if self.kind == "figures":
                    stale |= place.is_not_null() & ~(lasts & within(age, limit))
        if self.kind == "totals":  # One stock may well be quiet, but not the whole list.
            _, age, fresh = self.latest(bars, self.rows.select(pl.col("time").unique().sort()))
            stale = age.is_not_null() & ~within(age, fresh)
        return found, stale

    def latest(self, bars: pl.DataFrame, rows: pl.DataFrame) -> tuple[pl.Series, pl.Series, pl.Series]:
        """For each bar: the number of the latest public one of `rows`, its age, and its days of freshness."""
        by = ["symbol"] if "symbol" in rows.columns else []
        keys = (
            rows.select(*by).with_row_index("place") if by else rows.with_row_index("place").select("place")
        )
        if "time" not in rows.columns:
            keys = keys.with_columns(age=pl.duration(microseconds=0), fresh=pl.lit(FOR_EVER, pl.Int64))
            joined = bars.select(by).join(keys, on=by, how="left", maintain_order="left")
            return joined["place"], joined["age"], joined["fresh"]
        keys = keys.hstack(rows.select(public=self.public)).with_columns(fresh=self.freshness(rows))
        # A date alone is public later than a time on that day, and on the next morning.
        keys = keys.sort(*by, "public", "place")
        joined = keys.drop(by).select(pl.all().gather(last_rows(bars, keys.rename({"public": "time"}))))
        return joined["place"], bars["time"] - joined["public"], joined["fresh"]

    @property
    def public(self) -> pl.Expr:
        time = pl.col("time")
        timed = time + timedelta(days=max(self.lag_days - 1, 0))
        return (
            pl.when(time == time.dt.truncate("1d"))
            .then(time + timedelta(days=self.lag_days))
            .otherwise(timed)
        )

    def freshness(self, rows: pl.DataFrame) -> pl.Series:
        """For each row, the days that suit the median gap between rows up to its time, and none later."""
        gap = pl.col("time").diff().dt.total_days()
        if "symbol" in rows.columns:
            gap = pl.when(pl.col("symbol") == pl.col("symbol").shift()).then(gap)
        own = pl.coalesce(*(pl.when(gap <= most).then(days) for most, days in PACES.items()))
        own = pl.when(gap.is_null()).then(self.fresh_days).otherwise(own.fill_null(YEARLY))
        counts = (
            rows.select("time", own=own)
            .group_by("time")
            .agg(pl.len(), *((pl.col("own") <= days).sum().alias(str(days)) for days in PACES.values()))
            .sort("time")
        )
        so_far = pl.col("len").cum_sum()
        usual = (pl.when(2 * pl.col(str(days)).cum_sum() >= so_far).then(days) for days in PACES.values())
        paces = counts.select("time", fresh=pl.coalesce(*usual, YEARLY).cast(pl.Int64))
        return rows.select("time").join(paces, on="time", how="left", maintain_order="left")["fresh"]

    def _new(self, bars: pl.DataFrame, totals: pl.Series) -> pl.Series:
        """Nothing is known of the time before the table's first row, or before a stock's first bar."""
        begun = bars["time"] >= self.rows.select(self.public.min()).item()
        return (
            totals.fill_null(0)
            .diff()
            .set(~(begun & (bars["symbol"] == bars["symbol"].shift())).fill_null(False), None)
        )


def last_rows(asked: pl.DataFrame, among: pl.DataFrame) -> pl.Series:
    """For each `symbol` and `time` asked, the number of the last row `among` the others up to then, or null.

    Those are sorted by symbol, if they have one, and by time. A search in each run is faster than a join.
    """
    times, theirs = (table["time"].dt.epoch().to_numpy() for table in (asked, among))
    if "symbol" not in among.columns:
        return pl.Series(np.searchsorted(theirs, times, "right") - 1).replace(-1, None)
    found, spans = np.full(asked.height, -1), dict(_runs(among["symbol"]))
    for symbol, own in _runs(asked["symbol"]):
        if span := spans.get(symbol):
            count = np.searchsorted(theirs[span], times[own], "right")
            found[own] = np.where(count > 0, count + (span.start - 1), -1)
    return pl.Series(found).replace(-1, None)


def _runs(symbols: pl.Series) -> Iterator[tuple[str, slice]]:
    runs = symbols.rle().struct.unnest()
    for symbol, length, end in zip(runs["value"], runs["len"], runs["len"].cum_sum(), strict=True):
        yield symbol, slice(end - length, end)


def within(age: pl.Series, days: pl.Series | int) -> pl.Series:
    """Whether a row of this age is in its first `days` days."""
    return (age.dt.total_microseconds() <= (days - 1) * _DAY).fill_null(False)


def together(
    rows: pl.DataFrame, names: Iterable[str], absent: Callable[[pl.Series], pl.Series]
) -> Iterator[tuple[pl.DataFrame, list[str]]]:
    """Columns that are given in the same rows, with those rows. Where one is `absent`, it erases nothing."""
    keys = [name for name in KEYS if name in rows.columns]
    groups: dict[bytes, list[str]] = defaultdict(list)
    for name in names:
        groups[absent(rows[name]).to_numpy().tobytes()].append(name)
    for lacking, own in groups.items():
        yield pl.DataFrame([rows[name] for name in (*keys, *own)]).filter(~np.frombuffer(lacking, bool)), own
