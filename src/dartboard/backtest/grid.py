"""Bars laid out as a grid of times and stocks, which is what the ledger steps through."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from dartboard.backtest.exchange import QUOTED, Exchange
from dartboard.backtest.performance import Backtest, report
from dartboard.backtest.records import Positions, Records, month_ends
from dartboard.errors import DartboardError
from dartboard.market.ledger import Ledger, Lending, Order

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
        times = bars["time"].to_numpy()
        inside = np.flatnonzero((times >= time[0]) & (times <= time[-1]))
        rows = np.full((len(time), len(self.symbols)), -1)
        rows[np.searchsorted(time, times[inside]), exchange.assets[inside]] = inside
        grids = [
            self._laid_out(rows, name, False if bars[name].dtype == pl.Boolean else np.nan) for name in QUOTED
        ]
        self.quotes = exchange.grid_quotes(time, self.symbols, grids)[lead:]
        self._rows = rows[lead:]
        self._last_close = self.quotes.close[-1].copy()
        self._halts = exchange.after_halts(time[-1].item())
        self.quotes.close[-1] = self._valued(self._halts)

    @property
    def room(self) -> np.ndarray:
        return self._laid_out(self._rows, "room", 0.0)

    def _laid_out(self, rows: np.ndarray, name: str, missing: float | bool) -> np.ndarray:
        values = self.exchange.bars[name].to_numpy().take(rows)
        values[rows < 0] = missing
        return values

    def _valued(self, halts: dict[str, float]) -> np.ndarray:
        prices = self._last_close.copy()
        prices[self.assets(pl.Series(list(halts), dtype=pl.String))] *= list(halts.values())
        return prices

    def assets(self, symbols: pl.Series) -> np.ndarray:
        return symbols.cast(pl.Enum(self.symbols)).to_physical().to_numpy().astype(np.int64)

    def next_bar(self, times: pl.Series) -> np.ndarray:
        """The bar at whose open a decision made at each time is acted on."""
        return np.searchsorted(self.time, times.to_numpy(), side="right")

    def ledger(self, portfolios: int, lending: Lending | None = None) -> Ledger:
        """For so many portfolios and the darts."""
        impact = self._laid_out(self._rows, "impact", 0.0)
        terms = self.delisted_at, self.settings.delisting_value, self.room, impact, lending
        return Ledger(self.quotes, portfolios + self.exchange.darts, *terms)

    def trade(
        self,
        orders: Callable[[TradingGrid], Iterable[Order]],
        names: Sequence[str],
        index: pl.DataFrame | None = None,
        shown: np.ndarray | None = None,
        lending: Lending | None = None,
    ) -> Backtest:
        """Run the portfolios in `names`, the strategy first. The orders' further columns are the darts.

        The strategy's holdings are recorded at the bars `shown`, or else monthly, and at the end.
        """
        exchange, ledger = self.exchange, self.ledger(len(names), lending)
        history, halts, last = ledger.run(orders(self)), self._halts, len(self.time) - 1
        bars = np.union1d(month_ends(self.time) if shown is None else shown[shown < last], last)
        values = ledger.held[bars] * self.quotes.close[bars]
        if lending:
            theirs = exchange.after_halts(self.time[-1].item(), short=True)
            owed = (self._valued(theirs) - self.quotes.close[-1])[:, None] * np.minimum(ledger.shares, 0)
            history.equity[-1], values[-1] = (
                np.maximum(history.equity[-1] + owed.sum(axis=0), 0),
                values[-1] + owed[:, 0],
            )
            halts = halts | {name: theirs[name] for name in self.symbols.filter(owed[:, 0] != 0)}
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
            darts_traded=traded[:, len(names) :].sum(axis=1) / max(1, exchange.darts),
            survivors=self.exchange.survivors_only,
        )
        backtest.metrics["blocked_orders"] = int(ledger.blocked[0])
        backtest.metrics["delisted_holdings"] = int(ledger.delistings[0])
        backtest.tags["delisting_value"] = f"{self.settings.delisting_value:.0%} of the last close"
        if lending:
            short = history.short[1:, 0] / np.maximum(history.equity[1:, 0], np.finfo(float).tiny)
            backtest.metrics["short_exposure"] = float(short.mean())
        when, asset = np.nonzero(values)
        records = Records(
            exchange, self.time, ledger.fills, [Positions(bars[when], asset, values[when, asset])], halts
        )
        again = partial(self._trade_with, orders=orders, names=names, shown=shown, lending=lending)
        return exchange.annotate(backtest, ledger.ordered, ledger.filled, records, again)

    def _trade_with(self, capital: float, **how: Any) -> Backtest:
        other = copy.copy(self)
        other.exchange = self.exchange.with_capital(capital)
        return other.trade(**how)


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
