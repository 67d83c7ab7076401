"""Stretches of time: what a user asked for, and what a download already holds."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import polars as pl

DAY = timedelta(days=1)
EARLIEST = datetime(1970, 1, 1)
LATEST = datetime(3000, 1, 1)


class Span(NamedTuple):
    """From `start` up to but not including `end`. The default is all there is."""

    start: datetime = EARLIEST
    end: datetime = LATEST

    @property
    def empty(self) -> bool:
        return self.start >= self.end

    def before(self, end: datetime) -> "Span":
        return Span(self.start, min(self.end, end))

    def holds_time(self) -> pl.Expr:
        return pl.col("time").is_between(self.start, self.end, closed="left")

    def days(self) -> list[datetime]:
        return [self.start + n * DAY for n in range((self.end - self.start).days)]

    def months(self) -> Iterator["Span"]:
        """Cut at the first of each month."""
        start = self.start
        while start < self.end:
            following = (start.replace(day=1) + 32 * DAY).replace(day=1)
            yield Span(start, min(following, self.end))
            start = following


def union(spans: Iterable[Span]) -> list[Span]:
    """The same instants as the fewest spans, oldest first."""
    merged: list[Span] = []
    for span in sorted(span for span in spans if not span.empty):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def without(span: Span, held: Iterable[Span]) -> list[Span]:
    """The parts of `span` that none of `held` covers, oldest first."""
    gaps, start = [], span.start
    for part in union(held):
        gaps.append(Span(start, min(part.start, span.end)))
        start = max(start, part.end)
    return union([*gaps, Span(start, span.end)])


def now() -> datetime:
    """The time in UTC, to the second."""
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0)


def today_in_seoul() -> datetime:
    return (now() + timedelta(hours=9)).replace(hour=0, minute=0, second=0)
