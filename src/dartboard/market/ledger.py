"""Cash and holdings of many portfolios at once, under the rules of `fills`. NumPy only."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dartboard.market.cells import Cells, Worth
from dartboard.market.fills import Quotes, fills
from dartboard.market.impact import moved

SHORTFALL = 0.01
"""Purchases wait for the proceeds of slow sales while they lack more than this share of the portfolio."""
RUIN = 1e-12
"""A portfolio that keeps no more than this share of its value over a bar is closed, and is worth 0."""


class Order(NamedTuple):
    """From the open of `bar`, bring each of `assets` to a share of the portfolio's value.

    `weights` has a row per asset and a column per portfolio. NaN leaves that holding as it is, and a
    weight below 0 is a short position.
    """

    bar: int
    assets: np.ndarray
    weights: np.ndarray


class Lending(NamedTuple):
    """The terms of short sales, with a value for each bar."""

    allowed: np.ndarray
    """Whether a short position may be opened or added to. If not, that part of an order lapses."""
    fee: np.ndarray
    """The share of the short positions' value at the previous close that is paid for holding them since."""


class Fills(NamedTuple):
    """Some of the first portfolio's trades, in units of the starting cash. A sale's `amount` is below 0."""

    bar: np.ndarray
    asset: np.ndarray
    amount: np.ndarray
    costs: np.ndarray
    impact: np.ndarray
    """The part of `costs` that the order's own impact made."""


@dataclass(frozen=True)
class Balances:
    """A row per bar and a column per portfolio, in units of the starting cash."""

    equity: np.ndarray
    """Cash plus holdings at the close."""
    traded: np.ndarray
    """The value of purchases plus that of sales."""
    costs: np.ndarray
    """Fees, slippage, tax and impact, and the cost of borrowing shares."""
    short: np.ndarray
    """The value of the short positions at the close."""

    @property
    def equity_before(self) -> np.ndarray:
        return np.vstack([np.ones_like(self.equity[:1]), self.equity[:-1]])


class Ledger:
    """Portfolios that each start with a cash balance of 1, and never borrow money.

    What a short sale brings is kept as collateral, so long positions never add up to more than a portfolio's
    value when they are bought.

    Parameters
    ----------
    quotes
        A row per bar and a column per asset.
    n_portfolios
        How many portfolios to keep. They do not compete for `room`.
    delisted_at
        The bar at which each asset has gone, or any later number.
    delisting_value
        A holding is then sold whole at this many times its last close, with a sale's usual costs. A short
        position is covered at the last close itself.
    room
        Shaped like the quotes: the most that a portfolio can trade at an open, in units of the starting cash.
        The rest of an order stands. By default there is no limit.
    impact
        Shaped like the quotes: how far a trade of the starting cash would move the price. By default 0.
    lending
        Needed for any weight below 0.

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
        impact: np.ndarray | None = None,
        lending: Lending | None = None,
    ) -> None:
        self.quotes, self.delisted_at, self.delisting_value = quotes, delisted_at, delisting_value
        self.room = np.broadcast_to(np.inf, quotes.close.shape) if room is None else room
        self.impact = np.broadcast_to(0.0, quotes.close.shape) if impact is None else impact
        self.lending = lending
        self.cash = np.ones(n_portfolios)
        self.shares = np.zeros((quotes.close.shape[1], n_portfolios))
        self.history = Balances(*np.zeros((4, len(quotes), n_portfolios)))
        self.held = np.zeros(quotes.close.shape)
        """The first portfolio's shares at each close."""
        self.fills: list[Fills] = []
        self.blocked = np.zeros(n_portfolios, int)
        """How many orders met a halt or a locked limit at the open that they were meant for."""
        self.ordered, self.filled = 0.0, 0.0
        """The value of the first portfolio's other orders, and how much of it filled at that open."""
        self.delistings = np.zeros(n_portfolios, int)
        self._targets = np.full_like(self.shares, np.nan)
        self._waiting = np.zeros(len(self.shares), bool)
        self._borrowed = np.zeros_like(self.shares)
        self._worth, self._owed = Worth(quotes, self.shares), Worth(quotes, self._borrowed)

    def run(self, orders: Iterable[Order], bars: range | None = None) -> Balances:
        """Step through `bars`, or all. `orders` come oldest first, at most one a bar."""
        queue = iter(orders)
        order = next(queue, None)
        for bar in range(len(self.quotes)) if bars is None else bars:
            if order is not None and order.bar == bar:
                self.step(bar, order)
                order = next(queue, None)
            else:
                self.step(bar)
        return self.history

    def saved(self, bar: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """After stepping `bar`: cash, equity and short value; the holdings' values; and standing orders."""
        money = np.stack([self.cash, self.history.equity[bar], self.history.short[bar]])
        return money, self.shares * self.quotes.close[bar][:, None], self._targets.copy()

    def resume(self, bar: int, money: np.ndarray, values: np.ndarray, targets: np.ndarray) -> None:
        """Take up what was `saved` as the close of `bar`. The prices may be on another scale by now."""
        self.cash[:], self.history.equity[bar], self.history.short[bar] = money
        self.shares[:] = values / self.quotes.close[bar][:, None]
        self._borrowed[:] = np.maximum(-self.shares, 0)
        self._targets[:], self._waiting[:] = targets, ~np.isnan(targets).all(axis=1)

    def step(self, bar: int, order: Order | None = None) -> None:
        """Close delisted holdings, fill what can fill at the open, and value the rest at the close."""
        now, history = self.quotes[bar], self.history
        before = history.equity[bar - 1] if bar else np.ones(len(self.cash))
        if self.lending and bar:
            history.costs[bar] = self.lending.fee[bar] * history.short[bar - 1]
            self.cash -= history.costs[bar]
        if len(gone := np.flatnonzero(self.delisted_at == bar)):
            self._close_out(bar, now, gone)
        due = self._waiting & (now.can_buy | now.can_sell) & (self.room[bar] > 0)
        if order is not None:
            due[order.assets] = True
        if due.any():
            value = np.maximum(self.cash + self._worth.at(bar)[0], 0) * (before > 0)
            if order is not None:
                self._place(bar, now, order, value)
            self._trade(bar, now, np.flatnonzero(due), value)
        equity = self.cash + self._worth.at(bar)[1]
        ruined = (equity <= RUIN * before) | (before == 0)
        if (ruined & (before > 0)).any():
            self.cash[ruined] = 0
            self._hold(bar, np.arange(len(self.shares)), self.shares * ~ruined, -self.shares * ruined)
        history.equity[bar], self.held[bar] = equity * ~ruined, self.shares[:, 0]
        if self.lending:
            history.short[bar] = self._owed.at(bar)[1]

    def _place(self, bar: int, now: Quotes, order: Order, value: np.ndarray) -> None:
        """Replace the standing orders, and note how much of the new ones this open can take."""
        assets, weights = order.assets, order.weights
        standing = np.flatnonzero(self._waiting[assets])
        kept = np.where(np.isnan(weights[standing]), self._targets[assets[standing]], weights[standing])
        self._targets[assets] = weights
        self._targets[assets[standing]] = kept
        price, can_buy, can_sell = now.open[assets], now.can_buy[assets], now.can_sell[assets]
        if len(shut := np.flatnonzero(~(can_buy & can_sell))):
            change = self._change(bar, weights[shut] * value, self.shares[assets[shut]] * price[shut, None])
            passed = fills(change > 0, can_buy[shut, None], can_sell[shut, None])
            self.blocked += ((change != 0) & ~passed).sum(axis=0)

        first = self._change(bar, weights[:, 0] * value[0], self.shares[assets, 0] * price)
        first = np.abs(first) * fills(first > 0, can_buy, can_sell)
        self.ordered += first.sum()
        self.filled += np.minimum(first, self.room[bar, assets]).sum()

    def _change(self, bar: int, wanted: np.ndarray, held: np.ndarray) -> np.ndarray:
        """What to buy to turn the value `held` into that `wanted`, which is overwritten."""
        if self.lending and not self.lending.allowed[bar]:
            np.maximum(wanted, np.minimum(held, 0), out=wanted)
        wanted -= held
        wanted[np.isnan(wanted)] = 0
        return wanted

    def _trade(self, bar: int, now: Quotes, assets: np.ndarray, value: np.ndarray) -> None:
        """Sell and cover first. Purchases shrink in proportion if cash lacks for them and their costs."""
        all_targets, all_shares = self._targets[assets], self.shares[assets]
        cells, room = Cells(~np.isnan(all_targets)), self.room[bar, assets]
        most_in, most_out = (np.where(can[assets], room, 0) for can in (now.can_buy, now.can_sell))
        price, buy_cost, sell_cost, impact = (
            cells.of_assets(row[assets]) for row in (now.open, now.buy_cost, now.sell_cost, self.impact[bar])
        )
        targets, shares = cells.of(all_targets), cells.of(all_shares)
        held = shares * price
        change = self._change(bar, targets * cells.of_portfolios(value), held)
        amounts = np.minimum(change, cells.of_assets(most_in))
        np.maximum(amounts, cells.of_assets(-most_out), out=amounts)
        done = amounts == change
        purchases = np.maximum(amounts, 0, out=change)
        sure = sales = np.subtract(purchases, amounts, out=amounts)

        sold, fees = cells.total(sales), cells.total(sales, sell_cost)
        brought, traded, collateral = sold, sold, 0.0
        if self.lending:
            covers = np.clip(-held, 0, purchases)
            purchases -= covers
            covered, sure = cells.total(covers), sales + covers
            shorted = cells.total(np.maximum(sales - np.maximum(held, 0), 0))
            brought, traded, fees = sold - covered, sold + covered, fees + cells.total(covers, buy_cost)
            collateral = self._owed.at(bar)[0] + shorted - covered
        free = self.cash + brought - fees - collateral
        amount, costs = cells.total(purchases), cells.total(purchases, buy_cost)
        sizes = np.multiply(purchases, cells.of_portfolios(_afforded(free, amount + costs)), out=held)
        rates = moved(impact, np.add(sizes, sure, out=sizes))
        lost, costs = cells.total(sure, rates), costs + cells.total(purchases, rates)
        afford = _afforded(free - lost, amount + costs)
        self.cash = collateral + np.where(
            afford < 1, np.minimum(free - lost, 0), free - lost - amount - costs
        )
        self.history.traded[bar] += traded + amount * afford
        self.history.costs[bar] += fees + lost + costs * afford

        if (lacking := amount + costs + lost - free > SHORTFALL * value).any():
            selling = cells.total(sales * ~done) > 0
            done &= ~((purchases > 0) & cells.of_portfolios(lacking & selling))
        purchases *= cells.of_portfolios(afford)
        purchases -= sales
        if self.lending:
            purchases += covers
        self._record(bar, now, assets, cells.first(purchases), cells.first(rates))
        added = np.divide(purchases, price, out=purchases)
        np.negative(shares, out=added, where=done & (targets == 0))  # Leaves no dust to count as a holding.
        added = cells.spread(added)
        self._hold(bar, assets, np.add(all_shares, added, out=all_shares), added)
        np.putmask(targets, done, np.nan)
        self._targets[assets] = all_targets = cells.spread(targets, np.nan)
        self._waiting[assets] = ~np.isnan(all_targets).all(axis=1)

    def _close_out(self, bar: int, now: Quotes, gone: np.ndarray) -> None:
        shares = self.shares[gone]
        amounts = -shares * now.previous_close[gone, None] * np.where(shares > 0, self.delisting_value, 1)
        costs = now.buy_cost[gone] @ np.maximum(amounts, 0) - now.sell_cost[gone] @ np.minimum(amounts, 0)
        self.cash -= amounts.sum(axis=0) + costs
        self.history.traded[bar] += np.abs(amounts).sum(axis=0)
        self.history.costs[bar] += costs
        self.delistings += (shares != 0).sum(axis=0)
        self._record(bar, now, gone, amounts[:, 0], np.zeros(len(gone)))
        self._hold(bar, gone, np.zeros_like(shares), -shares)
        self._targets[gone], self._waiting[gone] = np.nan, False

    def _hold(self, bar: int, assets: np.ndarray, shares: np.ndarray, added: np.ndarray) -> None:
        self.shares[assets] = shares
        self._worth.changed(bar, assets, added)
        if self.lending:
            borrowed = np.maximum(-shares, 0)
            self._owed.changed(bar, assets, borrowed - self._borrowed[assets])
            self._borrowed[assets] = borrowed

    def _record(
        self, bar: int, now: Quotes, assets: np.ndarray, amounts: np.ndarray, rates: np.ndarray
    ) -> None:
        if len(made := np.flatnonzero(amounts)):
            assets, amounts, impact = assets[made], amounts[made], np.abs(amounts[made]) * rates[made]
            costs = amounts * np.where(amounts > 0, now.buy_cost[assets], -now.sell_cost[assets]) + impact
            self.fills.append(Fills(np.full(len(made), bar), assets, amounts, costs, impact))


def _afforded(cash: np.ndarray, needed: np.ndarray) -> np.ndarray:
    cash = np.maximum(cash, 0)
    return np.divide(cash, needed, out=np.ones_like(cash), where=needed > cash)
