"""Where each symbol and each instant lie in a table that is ordered by symbol and time."""

from __future__ import annotations

from collections import deque
from functools import cached_property

import numpy as np
import polars as pl


def edges(bars: pl.DataFrame) -> np.ndarray:
    """Each symbol's first row, and then the number of rows."""
    return np.append(0, bars["symbol"].rle().struct.field("len").to_numpy().cumsum(dtype=np.int64))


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


_recent: deque[Calendar] = deque(maxlen=2)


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
