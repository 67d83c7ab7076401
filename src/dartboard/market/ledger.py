"""Cash and holdings of many portfolios at once, under the rules of `fills`. NumPy only."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dartboard.market.fills import Quotes, fills


class Order(NamedTuple):
    """From the open of `bar`, bring each of `assets` to a share of the portfolio's value.

    `weights` has a row per asset and a column per portfolio. NaN leaves that holding as it is.
    """

    bar: int
    assets: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class History:
    """A row per bar and a column per portfolio, in units of the starting cash."""

    equity: np.ndarray
    """Cash plus holdings at the close."""
    traded: np.ndarray
    """The value of purchases plus that of sales."""
    costs: np.ndarray

    @property
    def equity_before(self) -> np.ndarray:
        return np.vstack([np.ones_like(self.equity[:1]), self.equity[:-1]])


class Ledger:
    """Portfolios that each start with a cash balance of 1, and never borrow.

    `delisted_at` is the bar at which each asset has gone, or any later number. A holding is then sold at
    `delisting_value` times its last close, with a sale's usual costs.
    """

    def __init__(
        self, quotes: Quotes, n_portfolios: int, delisted_at: np.ndarray, delisting_value: float = 1.0
    ) -> None:
        self.quotes, self.delisted_at, self.delisting_value = quotes, delisted_at, delisting_value
        self.cash = np.ones(n_portfolios)
        self.shares = np.zeros((quotes.close.shape[1], n_portfolios))
        self.history = History(*np.zeros((3, len(quotes), n_portfolios)))
        self.blocked = np.zeros(n_portfolios, int)
        """How many orders could not fill at the open that they were meant for."""
        self.delistings = np.zeros(n_portfolios, int)
        self._targets = np.full_like(self.shares, np.nan)
        self._waiting = np.zeros(len(self.shares), bool)

    def run(self, orders: Iterable[Order]) -> History:
        """Step through every bar. `orders` come oldest first, at most one a bar."""
        queue = iter(orders)
        order = next(queue, None)
        for bar in range(len(self.quotes)):
            if order is not None and order.bar == bar:
                self.step(bar, order)
                order = next(queue, None)
            else:
                self.step(bar)
        return self.history

    def step(self, bar: int, order: Order | None = None) -> None:
        """Close delisted holdings, fill what can fill at the open, and value the rest at the close."""
        now = self.quotes[bar]
        if len(gone := np.flatnonzero(self.delisted_at == bar)):
            self._close_out(bar, now, gone)
        due = self._waiting & (now.can_buy | now.can_sell)
        if order is not None:
            standing = self._targets[order.assets]
            self._targets[order.assets] = np.where(np.isnan(order.weights), standing, order.weights)
            due[order.assets] = True
        if due.any():
            self._trade(bar, now, np.flatnonzero(due))
        if order is not None:
            stuck = self._waiting[order.assets]
            unfilled = self._targets[order.assets[stuck]] + order.weights[stuck]
            self.blocked += np.isfinite(unfilled).sum(axis=0)
        self.history.equity[bar] = self.cash + now.close @ self.shares

    def _trade(self, bar: int, now: Quotes, assets: np.ndarray) -> None:
        """Sell first. Purchases shrink in proportion if the cash does not cover them and their costs."""
        terms = now[assets, None]
        targets, shares = self._targets[assets], self.shares[assets]
        change = targets * (self.cash + now.open @ self.shares) - shares * terms.open
        change[np.isnan(change)] = 0
        done = fills(change > 0, terms.can_buy, terms.can_sell) | (change == 0)
        change *= done
        purchases, sales = np.maximum(change, 0), np.maximum(-change, 0)

        self._book_sales(bar, sales, terms.sell_cost[:, 0])
        amount, costs = purchases.sum(axis=0), terms.buy_cost[:, 0] @ purchases
        short = amount + costs > self.cash
        afford = np.divide(self.cash, amount + costs, out=np.ones_like(amount), where=short)
        self.cash = np.where(short, 0.0, self.cash - amount - costs)
        self.history.traded[bar] += amount * afford
        self.history.costs[bar] += costs * afford

        shares += (purchases * afford - sales) / terms.open
        shares *= ~(done & (targets == 0))  # Leaves no rounding dust to count as a holding.
        targets[done] = np.nan
        self.shares[assets], self._targets[assets] = shares, targets
        self._waiting[assets] = ~done.all(axis=1)

    def _close_out(self, bar: int, now: Quotes, gone: np.ndarray) -> None:
        proceeds = self.shares[gone] * now.previous_close[gone, None] * self.delisting_value
        self._book_sales(bar, proceeds, now.sell_cost[gone])
        self.delistings += (self.shares[gone] > 0).sum(axis=0)
        self.shares[gone], self._targets[gone], self._waiting[gone] = 0, np.nan, False

    def _book_sales(self, bar: int, sales: np.ndarray, rates: np.ndarray) -> None:
        amount, costs = sales.sum(axis=0), rates @ sales
        self.cash += amount - costs
        self.history.traded[bar] += amount
        self.history.costs[bar] += costs
