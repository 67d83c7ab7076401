"""Bars laid out as a grid of times and stocks, which is what the ledger steps through."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime

import numpy as np
import polars as pl

from dartboard.backtest.exchange import QUOTED, Exchange
from dartboard.backtest.performance import Backtest, report
from dartboard.errors import DartboardError
from dartboard.market.ledger import Ledger, Order

MAX_CELLS = 200_000_000


class TradingGrid:
    """The bars from `start`, when the first decision is made, to `end`. A missing row counts as a halt."""

    def __init__(self, exchange: Exchange, start: datetime, end: datetime) -> None:
        self.exchange, self.settings = exchange, exchange.settings
        bars, calendar = exchange.bars, exchange.calendar
        first = max(0, int(calendar.search_sorted(start, side="right")) - 1)
        self.time = calendar[first : calendar.search_sorted(end, side="right")].to_numpy()
        self.symbols = exchange.symbols
        if len(self.time) * len(self.symbols) > MAX_CELLS:
            raise DartboardError(
                f"A backtest of {len(self.symbols):,} symbols over {len(self.time):,} bars is past the limit "
                f"of {MAX_CELLS:,} in all. Set data.interval or data.symbols."
            )
        self.delisted_at = self.next_bar(exchange.last_times)

        # From the day before, since price limits are measured from its close.
        lead = first - max(0, int(calendar.dt.date().search_sorted(calendar[first].date())) - 1)
        time = calendar[first - lead : first + len(self.time)].to_numpy()
        inside = bars.filter(pl.col("time").is_between(time[0], time[-1]))
        cells = np.searchsorted(time, inside["time"].to_numpy()), self.assets(inside["symbol"])

        def grid(name: str, missing: float | bool) -> np.ndarray:
            values = np.full((len(time), len(self.symbols)), missing)
            values[cells] = inside[name].to_numpy()
            return values

        grids = [grid(name, False if inside[name].dtype == pl.Boolean else np.nan) for name in QUOTED]
        self.quotes = exchange.grid_quotes(time, self.symbols, grids)[lead:]
        self.room = grid("room", 0.0)[lead:]
        halts = exchange.after_halts(time[-1].item())
        self.quotes.close[-1, self.assets(pl.Series(list(halts), dtype=pl.String))] *= list(halts.values())

    def assets(self, symbols: pl.Series) -> np.ndarray:
        return symbols.cast(pl.Enum(self.symbols)).to_physical().to_numpy().astype(np.int64)

    def next_bar(self, times: pl.Series) -> np.ndarray:
        """The bar at whose open a decision made at each time is acted on."""
        return np.searchsorted(self.time, times.to_numpy(), side="right")

    def trade(
        self, orders: Iterable[Order], names: Sequence[str], index: pl.DataFrame | None = None
    ) -> Backtest:
        """Run the portfolios in `names`, the strategy first. The orders' further columns are the darts."""
        portfolios = len(names) + self.settings.darts
        ledger = Ledger(self.quotes, portfolios, self.delisted_at, self.settings.delisting_value, self.room)
        history = ledger.run(orders)
        before = history.equity_before
        returns = (np.divide(history.equity, before, out=np.ones_like(before), where=before > 0) - 1)[1:].T
        named = dict(zip(names, returns, strict=False))
        if index is not None:
            named["index"] = _index_returns(index, self.time)
        traded, costs = (
            np.divide(amount, before, out=np.zeros_like(before), where=before > 0)[1:]
            for amount in (history.traded, history.costs)
        )
        backtest = report(
            self.time[1:],
            named,
            returns[len(names) :],
            traded=traded[:, 0],
            costs=costs[:, 0],
            darts_traded=traded[:, len(names) :].mean(axis=1),
            survivors=self.exchange.survivors_only,
        )
        backtest.metrics["blocked_orders"] = int(ledger.blocked[0])
        backtest.metrics["delisted_holdings"] = int(ledger.delistings[0])
        backtest.tags["delisting_value"] = f"{self.settings.delisting_value:.0%} of the last close"
        return self.exchange.annotate(backtest, ledger.ordered, ledger.filled)


def _index_returns(index: pl.DataFrame, time: np.ndarray) -> np.ndarray:
    levels = index.filter(pl.col("close") > 0)
    if levels["symbol"].n_unique() != 1:
        raise DartboardError(f"data.index holds {levels['symbol'].n_unique()} series. Give a file with one.")
    times = levels["time"].to_numpy()
    if times[0] > time[0] or times[-1] < time[-1] - np.timedelta64(7, "D"):
        spans = [" to ".join(np.datetime_as_string(series[[0, -1]], "D")) for series in (times, time)]
        raise DartboardError(
            f"data.index runs from {spans[0]}, but the backtest from {spans[1]}. Give a longer one, or none."
        )
    level = levels["close"].to_numpy()[np.searchsorted(times, time, side="right") - 1]
    return level[1:] / level[:-1] - 1
