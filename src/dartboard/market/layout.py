"""Where each symbol and each instant lie in a table that is ordered by symbol and time."""

from __future__ import annotations

from collections import deque
from functools import cached_property

import numpy as np
import polars as pl

STRETCH = 32


def edges(bars: pl.DataFrame) -> np.ndarray:
    """Each symbol's first row, and then the number of rows."""
    symbols, last = bars["symbol"], bars.height - 1
    if last < 0:
        return np.zeros(1, int)

    def changes(rows: np.ndarray) -> np.ndarray:
        """Of rows in order along the last axis, those with another symbol than the one before."""
        read = symbols.gather(rows.ravel())
        new = read.ne_missing(read.shift()).to_numpy().reshape(rows.shape)
        return rows[..., 1:][new[..., 1:]]

    # A symbol's rows are together, so most stretches need only their ends looked at.
    ends = changes(np.append(np.arange(0, last, STRETCH), last))
    begins = (ends - 1) // STRETCH * STRETCH
    return np.concatenate(
        [[0], changes(np.minimum(begins[:, None] + np.arange(STRETCH + 1), last)), [last + 1]]
    )


def spread(values: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    """For each of `size` rows, the value at the last of `rows` up to it. The first of `rows` is 0."""
    return np.repeat(values, np.diff(rows, append=size))


class Calendar:
    """The `instants` of a column of times, in order, and the `positions` of its rows among them."""

    def __init__(self, times: pl.Series) -> None:
        self.times = times.to_numpy()
        self.instants = times.unique().sort()

    @cached_property
    def days(self) -> np.ndarray:
        return np.unique(self.instants.to_numpy().astype("M8[D]"))

    @cached_property
    def positions(self) -> np.ndarray:
        found = np.searchsorted(self.instants.to_physical().to_numpy(), self.times.view(np.int64))
        found.flags.writeable = False
        return found


_recent: deque[Calendar] = deque(maxlen=3)


def calendar_of(bars: pl.DataFrame) -> Calendar:
    """Tables that share their column of times, as prices and their bars do, share the work too."""
    times = bars["time"]
    if times.n_chunks() > 1 or times.has_nulls():
        return Calendar(times)
    # Polars never changes or frees a buffer that an array still views, so its address tells it.
    place = times.to_numpy().__array_interface__
    for calendar in list(_recent):
        if calendar.times.__array_interface__ == place:
            return calendar
    _recent.append(calendar := Calendar(times))
    return calendar
