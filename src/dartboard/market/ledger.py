"""Cash and holdings of many portfolios at once, under the rules of `fills`. NumPy only."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dartboard.market.fills import Quotes, fills

SHORTFALL = 0.01
"""Purchases wait for the proceeds of slow sales while they lack more than this share of the portfolio."""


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

    Parameters
    ----------
    quotes
        A row per bar and a column per asset.
    n_portfolios
        How many portfolios to keep. They do not compete for `room`.
    delisted_at
        The bar at which each asset has gone, or any later number.
    delisting_value
        A holding is then sold whole at this many times its last close, with a sale's usual costs.
    room
        Shaped like the quotes: the most that a portfolio can trade at an open, in units of the starting cash.
        The rest of an order stands. By default there is no limit.

    Examples
    --------
    >>> price, yes, free = np.full((3, 1), 100.0), np.ones((3, 1), bool), np.zeros((3, 1))
    >>> quotes = Quotes(price, price, price, yes, yes, free, free)
    >>> ledger = Ledger(quotes, 1, delisted_at=np.array([3]), room=np.full((3, 1), 0.4))
    >>> ledger.run([Order(0, np.array([0]), np.ones((1, 1)))]).traded.ravel()
    array([0.4, 0.4, 0.2])
    """

    def __init__(
        self,
        quotes: Quotes,
        n_portfolios: int,
        delisted_at: np.ndarray,
        delisting_value: float = 1.0,
        room: np.ndarray | None = None,
    ) -> None:
        self.quotes, self.delisted_at, self.delisting_value = quotes, delisted_at, delisting_value
        self.room = np.broadcast_to(np.inf, quotes.close.shape) if room is None else room
        self.cash = np.ones(n_portfolios)
        self.shares = np.zeros((quotes.close.shape[1], n_portfolios))
        self.history = History(*np.zeros((3, len(quotes), n_portfolios)))
        self.blocked = np.zeros(n_portfolios, int)
        """How many orders met a halt or a locked limit at the open that they were meant for."""
        self.ordered, self.filled = 0.0, 0.0
        """The value of the first portfolio's other orders, and how much of it filled at that open."""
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
        due = self._waiting & (now.can_buy | now.can_sell) & (self.room[bar] > 0)
        if order is not None:
            due[order.assets] = True
        if due.any():
            value = self.cash + now.open @ self.shares
            if order is not None:
                self._place(bar, now, order, value)
            self._trade(bar, now, np.flatnonzero(due), value)
        self.history.equity[bar] = self.cash + now.close @ self.shares

    def _place(self, bar: int, now: Quotes, order: Order, value: np.ndarray) -> None:
        """Replace the standing orders, and note how much of the new ones this open can take."""
        assets, weights = order.assets, order.weights
        left = np.isnan(weights)
        self._targets[assets] = np.where(left, self._targets[assets], weights) if left.any() else weights
        terms = now[assets]
        shut = ~(terms.can_buy & terms.can_sell)
        change = weights[shut] * value - self.shares[assets[shut]] * terms.open[shut, None]
        passed = fills(change > 0, terms.can_buy[shut, None], terms.can_sell[shut, None])
        self.blocked += ((np.abs(change) > 0) & ~passed).sum(axis=0)

        first = np.nan_to_num(weights[:, 0] * value[0] - self.shares[assets, 0] * terms.open)
        first = np.abs(first) * fills(first > 0, terms.can_buy, terms.can_sell)
        self.ordered += first.sum()
        self.filled += np.minimum(first, self.room[bar, assets]).sum()

    def _trade(self, bar: int, now: Quotes, assets: np.ndarray, value: np.ndarray) -> None:
        """Sell first. Purchases shrink in proportion if the cash does not cover them and their costs."""
        terms, room = now[assets, None], self.room[bar, assets, None]
        targets, shares = self._targets[assets], self.shares[assets]
        change = targets * value
        change -= shares * terms.open
        change[np.isnan(change)] = 0
        most_in, most_out = np.where(terms.can_buy, room, 0), np.where(terms.can_sell, room, 0)
        done = (change <= most_in) & (change >= -most_out)
        purchases = np.clip(change, 0, most_in)
        sales = np.clip(np.negative(change, out=change), 0, most_out, out=change)

        self._book_sales(bar, sales, terms.sell_cost[:, 0])
        amount, costs = purchases.sum(axis=0), terms.buy_cost[:, 0] @ purchases
        lacking = amount + costs - self.cash
        afford = np.divide(self.cash, amount + costs, out=np.ones_like(amount), where=lacking > 0)
        self.cash = np.maximum(-lacking, 0.0)
        self.history.traded[bar] += amount * afford
        self.history.costs[bar] += costs * afford

        if (short := lacking > SHORTFALL * value).any():
            selling = (~done & (sales > 0)).any(axis=0)
            done &= ~((purchases > 0) & short & selling)
        purchases *= afford
        purchases -= sales
        shares += np.divide(purchases, terms.open, out=purchases)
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
