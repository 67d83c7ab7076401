"""What keeps a ledger of hundreds of portfolios quick: it works only on what changes. NumPy only."""

from __future__ import annotations

from typing import Any

import numpy as np

from dartboard.market.fills import Quotes

SPARSE = 0.35
"""Where fewer of the cells have an order, listing them is quicker than working on whole rows."""
AHEAD = 12
"""Holdings are valued for this many bars at a time."""


class Cells:
    """The cells that are `wanted`, in some rows of tables with a row per asset and a column per portfolio.

    Values come as the whole rows or, if few are wanted, as a list of those. Arithmetic is the same on both.
    """

    def __init__(self, wanted: np.ndarray) -> None:
        self.height, self.width = wanted.shape
        self.listed = np.count_nonzero(wanted) < SPARSE * wanted.size
        self._rows: Any = (slice(None), None)
        self._columns: Any = None
        if self.listed:
            self._places = np.flatnonzero(wanted)
            self._rows = self._places // self.width
            self._columns = self._places - self._rows * self.width
            self._own = np.flatnonzero(self._columns == 0)

    def of(self, rows: np.ndarray) -> np.ndarray:
        return rows.take(self._places) if self.listed else rows

    def of_assets(self, values: np.ndarray) -> np.ndarray:
        return values[self._rows]

    def of_portfolios(self, values: np.ndarray) -> np.ndarray:
        return values[self._columns]

    def spread(self, values: np.ndarray, rest: float = 0.0) -> np.ndarray:
        """As whole rows, with `rest` in the cells that are not listed."""
        if not self.listed:
            return values
        rows = np.full((self.height, self.width), rest)
        rows.ravel()[self._places] = values
        return rows

    def first(self, values: np.ndarray) -> np.ndarray:
        """The first portfolio's, for each row."""
        if not self.listed:
            return values[:, 0].copy()
        return np.bincount(self._rows[self._own], values[self._own], self.height)

    def total(self, values: np.ndarray, rates: np.ndarray | None = None) -> np.ndarray:
        """Each portfolio's sum of `values`, each times its rate."""
        if self.listed:
            return np.bincount(self._columns, values if rates is None else values * rates, self.width)
        if rates is None or rates.shape[1] == 1:
            return (np.ones(len(values)) if rates is None else rates[:, 0]) @ values
        return np.einsum("ij,ij->j", values, rates)


class Worth:
    """What each portfolio's `shares` are worth at an open or a close. Tell it of every change to them."""

    def __init__(self, quotes: Quotes, shares: np.ndarray) -> None:
        self._quotes, self._shares = quotes, shares
        self._start = self._end = 0

    def at(self, bar: int) -> np.ndarray:
        """A row for the open, and one for the close."""
        if not self._start <= bar < self._end:
            self._start, self._end = bar, bar + AHEAD
            self._values = self._priced(bar, slice(None), self._shares)
        return self._values[bar - self._start]

    def changed(self, bar: int, assets: np.ndarray, added: np.ndarray) -> None:
        if 2 * len(assets) > len(self._shares):
            self._end = 0
        elif bar < self._end:
            self._values[bar - self._start :] += self._priced(bar, assets, added)

    def _priced(self, bar: int, assets: Any, shares: np.ndarray) -> np.ndarray:
        bars = slice(bar, self._end)
        prices = np.stack([self._quotes.open[bars, assets], self._quotes.close[bars, assets]], axis=1)
        return (prices.reshape(-1, len(shares)) @ shares).reshape(len(prices), 2, -1)
