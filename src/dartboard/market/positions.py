"""Accounts that want to be all in or all out of one asset, where an open fills only so much. NumPy only."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dartboard.market.fills import Quotes, fills, held_before, hold, step_growth, step_trades
from dartboard.market.impact import MOST, moved

WORTH_LOADING = 10_000_000
"""From this many steps on, the compiled loop saves more time than it takes to load."""


@dataclass(frozen=True)
class Trail:
    """What became of some accounts. Time is the last axis.

    Attributes
    ----------
    equity
        A row per account: its value at each close, from a start of 1.
    position
        The share of the first account that is in the asset at each close.
    bought, costs, impact
        The first account's purchase at each open, negative for a sale, what it cost, and the part of that
        which its own impact made, in units of the starting cash.
    ordered, filled
        In the same units: the value of its orders, and how much of that filled at the open that
        they were meant for. Orders that met a halt or a locked limit are not counted.
    """

    equity: np.ndarray
    position: np.ndarray
    bought: np.ndarray
    costs: np.ndarray
    impact: np.ndarray
    ordered: float
    filled: float

    @property
    def before(self) -> np.ndarray:
        """Each account's value at the close before each bar, kept above 0 so that it can divide."""
        return np.maximum(np.insert(self.equity[:, :-1], 0, 1.0, axis=1), np.finfo(float).tiny)

    @property
    def returns(self) -> np.ndarray:
        """Each account's return in each bar, after costs."""
        return self.equity / self.before - 1


def follow(
    wanted: np.ndarray, quotes: Quotes, room: np.ndarray, impact: np.ndarray | None = None, steps: int = 0
) -> Trail:
    """Trade towards the positions wanted, as far as each open allows. What is left is tried at the next.

    Parameters
    ----------
    wanted
        A row per account, and a column per bar: true to be long from that bar's open. All start in cash.
    quotes
        One asset's terms of trade.
    room
        The most that an account can trade at each open, in units of its starting cash.
    impact
        How far a trade of the starting cash would move the price at each open. By default 0.
    steps
        How many accounts times bars the caller has to follow in all. It only chooses the quicker method.

    Returns
    -------
    Trail

    Examples
    --------
    >>> price, yes, free = np.full(3, 100.0), np.ones(3, bool), np.zeros(3)
    >>> quotes = Quotes(price, price, price, yes, yes, free, free)
    >>> follow(np.ones((1, 3), bool), quotes, room=np.full(3, 0.4)).position
    array([0.4, 0.8, 1. ])
    """
    wanted, gap = np.asarray(wanted, bool), quotes.open / quotes.previous_close
    impact = np.zeros(len(quotes)) if impact is None else impact
    offered = np.where(quotes.can_buy | quotes.can_sell, room, np.inf)
    if steps < WORTH_LOADING and offered.min() >= 1:  # Whole orders need no loop over the bars.
        held = hold(wanted, quotes)
        equity = np.cumprod(step_growth(held_before(held), held, quotes), axis=1)
        rates = _wear_down(equity, held, quotes, impact) if impact.any() else np.zeros(len(quotes))
        if (np.append(1, equity.max(axis=0)[:-1]) * np.maximum(gap, 1) <= offered).all():
            traded = step_trades(held[0], quotes)[0] * np.append(1, equity[0, :-1])
            bought = np.where(held[0], traded / (1 + rates / (1 + quotes.buy_cost)), -traded)
            return _trail(wanted[0], quotes, room, equity, equity[0] * held[0], bought, rates)

    from dartboard.market.partial_fills import walk

    equity, holding, bought, rates = walk(
        np.ascontiguousarray(wanted.T),
        gap,
        quotes.close / quotes.open,
        np.where(quotes.can_buy, room, 0.0),
        np.where(quotes.can_sell, room, 0.0),
        1.0 + quotes.buy_cost,
        1.0 - quotes.sell_cost,
        np.array(impact, float),
        MOST,
    )
    return _trail(wanted[0], quotes, room, equity.T, holding, bought, rates)


def _wear_down(equity: np.ndarray, held: np.ndarray, quotes: Quotes, impact: np.ndarray) -> np.ndarray:
    """Take the impact of whole orders out of `equity`. Returns the first account's rate at each open."""
    trades = held != held_before(held)
    so_far = np.cumsum(trades, axis=1, dtype=np.int32)
    account, bar = np.nonzero(trades)
    number, buying = so_far[account, bar] - 1, held[account, bar]
    net = np.where(buying, 1 + quotes.buy_cost[bar], 1 - quotes.sell_cost[bar])
    sizes = np.where(buying, 1 / net, (quotes.open / quotes.previous_close)[bar])
    sizes *= np.where(bar > 0, equity[account, bar - 1], 1)
    # A row for all accounts' first trade, one for their second, and so on: purchases and sales in turn.
    rates, nets, left = np.ones((3, so_far[:, -1].max() + 1, len(held)))
    rates[number, account], nets[number, account] = impact[bar] * np.sqrt(sizes), net
    for turn in range(len(left) - 1):
        rates[turn] = rate = moved(rates[turn], left[turn])
        lost = rate / nets[turn]
        left[turn + 1] = left[turn] * (1 - lost) if turn % 2 else left[turn] / (1 + lost)
    equity *= np.take_along_axis(left.T, so_far, axis=1)
    return rates[so_far[0] - 1, 0] * trades[0]


def _trail(
    wanted: np.ndarray,
    quotes: Quotes,
    room: np.ndarray,
    equity: np.ndarray,
    holding: np.ndarray,
    bought: np.ndarray,
    rates: np.ndarray,
) -> Trail:
    """Adds the first account's costs, and its orders: one at each change of mind."""
    impact = np.abs(bought) * rates
    costs = bought * np.where(bought > 0, quotes.buy_cost, -quotes.sell_cost) + impact
    cash, held = np.append(1, (equity[0] - holding)[:-1]), held_before(holding)
    sizes = np.where(wanted, cash, held * quotes.open / quotes.previous_close)
    ordered = sizes * (wanted != held_before(wanted)) * fills(wanted, quotes.can_buy, quotes.can_sell)
    position = holding / np.maximum(equity[0], np.finfo(float).tiny)
    return Trail(
        equity, position, bought, costs, impact, float(ordered.sum()), float(np.minimum(ordered, room).sum())
    )
