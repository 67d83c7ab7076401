"""A market's hours: when a bar has closed, which comes next, and by when a prediction must be recorded."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from dartboard.data.reading.times import SEOUL
from dartboard.market.adjustments import LONGEST_CLOSURE

DAY = timedelta(days=1)
HOURS = {"krx": (9.0, 15.5), "other": (9.5, 16.0)}
LEAST_GRACE = timedelta(minutes=2)


def now() -> datetime:
    """In UTC."""
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0)


@dataclass(frozen=True)
class Clock:
    """No list of holidays is kept, so every weekday is expected to trade.

    Times are those of the bars, except where a method says UTC.
    """

    seconds: float
    """A bar's length."""
    zone: str | None
    """None is this computer's."""
    weekends: bool
    """Whether the market trades on them, and so never closes."""
    opens: float
    closes: float
    """In hours of the day."""

    @classmethod
    def of(cls, calendar: pl.Series, market: str, zone: str | None) -> Clock:
        recent = calendar.tail(2000)
        step = (
            float(np.median(np.diff(recent.to_numpy()) / np.timedelta64(1, "s")))
            if len(recent) > 1
            else 86400
        )
        if market == "crypto" or (market != "krx" and (recent.dt.weekday() > 5).sum() > 0.2 * len(recent)):
            return cls(step, zone or "UTC", True, 0, 24)
        opens, closes = HOURS[market]
        if step < DAY.total_seconds():
            hours = (recent - recent.dt.truncate("1d")).dt.total_seconds().to_numpy() / 3600
            opens, closes = float(hours.min()), float(np.quantile(hours, 0.99, method="higher") + step / 3600)
        return cls(step, zone or (SEOUL if market == "krx" else None), False, opens, closes)

    @property
    def step(self) -> timedelta:
        return timedelta(seconds=self.seconds)

    def following(self, bar: datetime) -> datetime:
        """The next bar, unless there is a holiday."""
        later, midnight = bar + self.step, _midnight(bar)
        if self.weekends or self.step > DAY:
            return later
        if self.step < DAY and later < midnight + timedelta(hours=self.closes):
            return later
        return self._first_from(midnight + DAY)

    def closed(self, bar: datetime) -> datetime:
        """When it was complete, in UTC."""
        if self.step < DAY:
            return self._utc(bar + self.step)
        last = bar + self.step - DAY
        while not self.weekends and last.weekday() > 4:
            last -= DAY
        return self._utc(_midnight(last) + timedelta(hours=self.closes))

    def deadline(self, bar: datetime) -> datetime:
        """The next open in UTC. Where that is the close itself, a short while is allowed for the update."""
        following = self.following(bar)
        opens = self._utc(following + timedelta(hours=self.opens) * (self.step >= DAY))
        grace = min(max(min(self.step, DAY) / 24, LEAST_GRACE), self.step / 5)
        return max(opens, self.closed(bar) + grace)

    def ends(self, bar: datetime, period: str | None) -> bool:
        """Whether the next bar is expected in another `period`, such as `1w`. With none, each bar is one."""
        return period is None or not same_period(bar, self.following(bar), period)

    def after_holidays(self, bar: datetime, period: str) -> datetime | None:
        """The next period's first bar, if a run of holidays could make it the next."""
        later = self._first_from(pl.Series([bar]).dt.truncate(period).dt.offset_by(period).item())
        near = np.busday_count(bar.date(), later.date()) - 1 <= LONGEST_CLOSURE
        return later if near and not self.weekends else None

    def _first_from(self, day: datetime) -> datetime:
        while not self.weekends and day.weekday() > 4:
            day += DAY
        return day + timedelta(hours=self.opens) * (self.step < DAY)

    def _utc(self, time: datetime) -> datetime:
        local = time.replace(tzinfo=ZoneInfo(self.zone)) if self.zone else time
        return local.astimezone(UTC).replace(tzinfo=None)


def same_period(one: datetime, other: datetime, period: str) -> bool:
    return pl.Series([one, other]).dt.truncate(period).n_unique() == 1


def shown(time: datetime) -> str:
    """A day, with its time if it has one."""
    return f"{time:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def _midnight(time: datetime) -> datetime:
    return time.replace(hour=0, minute=0, second=0, microsecond=0)
