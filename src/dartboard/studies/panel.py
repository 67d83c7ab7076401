"""Daily bars as matrices of stocks by days."""

from __future__ import annotations

import numpy as np
import polars as pl

from dartboard.labels.outcome import require_daily


class Panel:
    """`close` is the last traded price on each of the market's `days`, and NaN before a stock's listing.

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

    def returns(self, span: int) -> np.ndarray:
        """From each day's close to the close `span` days on; NaN across a fault."""
        real = self.faults[:, span:] == self.faults[:, :-span]
        return np.where(real, self.close[:, span:] / self.close[:, :-span] - 1, np.nan)

    def rows(self, symbols: pl.Series) -> np.ndarray:
        """Each symbol's row, or -1 if it has no prices."""
        return (
            symbols.replace_strict(self.symbols, range(len(self.symbols)), default=-1)
            .fill_null(-1)
            .to_numpy()
        )
