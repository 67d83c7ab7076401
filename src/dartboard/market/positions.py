"""Accounts that want to be all in or all out of one asset, where an open fills only so much. NumPy only."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dartboard.market.fills import Quotes, fills, held_before, hold, step_growth, step_trades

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
    bought, costs
        The first account's purchase at each open, negative for a sale, and what it cost, in units of the
        starting cash.
    ordered, filled
        In the same units: the value of its orders, and how much of that filled at the open that
        they were meant for. Orders that met a halt or a locked limit are not counted.
    """

    equity: np.ndarray
    position: np.ndarray
    bought: np.ndarray
    costs: np.ndarray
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


def follow(wanted: np.ndarray, quotes: Quotes, room: np.ndarray, steps: int = 0) -> Trail:
    """Trade towards the positions wanted, as far as each open allows. What is left is tried at the next.

    Parameters
    ----------
    wanted
        A row per account, and a column per bar: true to be long from that bar's open. All start in cash.
    quotes
        One asset's terms of trade.
    room
        The most that an account can trade at each open, in units of its starting cash.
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
    offered = np.where(quotes.can_buy | quotes.can_sell, room, np.inf)
    if steps < WORTH_LOADING and offered.min() >= 1:  # Whole orders need no loop.
        held = hold(wanted, quotes)
        equity = np.cumprod(step_growth(held_before(held), held, quotes), axis=1)
        if (np.append(1, equity.max(axis=0)[:-1]) * np.maximum(gap, 1) <= offered).all():
            traded = step_trades(held[0], quotes)[0] * np.append(1, equity[0, :-1])
            bought = np.where(held[0], traded, -traded)
            return _trail(wanted[0], quotes, room, equity, equity[0] * held[0], bought)

    from dartboard.market.partial_fills import walk

    equity, holding, bought = walk(
        np.ascontiguousarray(wanted.T),
        gap,
        quotes.close / quotes.open,
        np.where(quotes.can_buy, room, 0.0),
        np.where(quotes.can_sell, room, 0.0),
        1.0 + quotes.buy_cost,
        1.0 - quotes.sell_cost,
    )
    return _trail(wanted[0], quotes, room, equity.T, holding, bought)


def _trail(
    wanted: np.ndarray,
    quotes: Quotes,
    room: np.ndarray,
    equity: np.ndarray,
    holding: np.ndarray,
    bought: np.ndarray,
) -> Trail:
    """Adds the first account's costs, and its orders: one at each change of mind."""
    costs = bought * np.where(bought > 0, quotes.buy_cost, -quotes.sell_cost)
    cash, held = np.append(1, (equity[0] - holding)[:-1]), held_before(holding)
    sizes = np.where(wanted, cash, held * quotes.open / quotes.previous_close)
    ordered = sizes * (wanted != held_before(wanted)) * fills(wanted, quotes.can_buy, quotes.can_sell)
    position = holding / np.maximum(equity[0], np.finfo(float).tiny)
    return Trail(
        equity, position, bought, costs, float(ordered.sum()), float(np.minimum(ordered, room).sum())
    )
