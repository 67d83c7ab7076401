"""Daily bars as matrices of stocks by days."""

from __future__ import annotations

import numpy as np
import polars as pl

from dartboard.labels.outcome import require_daily
from dartboard.market.endings import endings


class DailyGrid:
    """`close` is the last traded price on each of the market's `days`, and NaN before a stock's listing.

    `sale` is the first day from each day on when the stock traded. With none, it is the same day if the stock
    has been delisted, and -1 if it is still halted when the data ends.
    `faults` counts a stock's price faults up to each day: a return is real if both its ends have one count.
    """

    def __init__(self, bars: pl.DataFrame) -> None:
        require_daily(bars, "data.prices")
        self.days = bars["time"].unique().sort().to_numpy()
        self.symbols = bars["symbol"].unique(maintain_order=True)
        shape = (len(self.symbols), len(self.days))
        place = (bars["symbol"].rle_id().to_numpy(), np.searchsorted(self.days, bars["time"].to_numpy()))
        close, self.traded, fault = np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape, bool)
        close[place], self.traded[place], fault[place] = bars["close"], bars["traded"], bars["fault"]
        last_known = np.maximum.accumulate(np.arange(shape[1]) * np.isfinite(close), axis=1)
        self.close = np.take_along_axis(close, last_known, axis=1)
        self.faults = fault.cumsum(axis=1, dtype=np.int32)
        day = np.arange(shape[1], dtype=np.int32)
        trade = np.minimum.accumulate(np.where(self.traded, day, shape[1])[:, ::-1], axis=1)[:, ::-1]
        gone = endings(bars)["gone"].is_not_null().to_numpy()[:, None]
        self.sale = np.where(trade < shape[1], trade, np.where(gone, day, -1))

    def daily_returns(self) -> np.ndarray:
        """From each day's close to the next; NaN across a fault."""
        real = self.faults[:, 1:] == self.faults[:, :-1]
        return np.where(real, self.close[:, 1:] / self.close[:, :-1] - 1, np.nan)

    def held(self, rows: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """From the close of day `start` to the sale due on day `end`; NaN across a fault or with no sale."""
        sale = self.sale[rows, end]
        real = (sale >= 0) & (self.faults[rows, sale] == self.faults[rows, start])
        return np.where(real, self.close[rows, sale] / self.close[rows, start] - 1, np.nan)

    def rows(self, symbols: pl.Series) -> np.ndarray:
        """Each symbol's row, or -1 if it has no prices."""
        return (
            symbols.replace_strict(self.symbols, range(len(self.symbols)), default=-1)
            .fill_null(-1)
            .to_numpy()
        )
