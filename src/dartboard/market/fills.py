"""When an order can fill and what it costs. NumPy only, so that models can use it.

A decision made at one bar's close is an order for the next bar's open. If it cannot fill there, it stands
until it can or until a later decision replaces it. Shares are divisible.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from dartboard.market.rules import Market

TICK = 0.01
"""A limit price is rounded inwards to a tick, so a move this close to the limit is at it."""


@dataclass(frozen=True)
class Quotes:
    """The terms of trade at each bar's open. Time is the first axis; a second, if any, is the asset.

    Prices are never missing: a bar with no trade carries the last close. Costs are fractions of the amount
    traded, so a purchase takes `amount * (1 + buy_cost)` and a sale brings `amount * (1 - sell_cost)`.
    """

    previous_close: np.ndarray
    open: np.ndarray
    close: np.ndarray
    can_buy: np.ndarray
    can_sell: np.ndarray
    buy_cost: np.ndarray
    sell_cost: np.ndarray

    def __len__(self) -> int:
        return len(self.close)

    def __getitem__(self, index: Any) -> Quotes:
        return Quotes(*(getattr(self, field.name)[index] for field in fields(self)))


def quote(
    market: Market,
    time: np.ndarray,
    open: np.ndarray,
    high: np.ndarray,
    low: np.ndarray,
    close: np.ndarray,
    traded: np.ndarray,
    fault: np.ndarray,
    symbols: Iterable[str] | None = None,
) -> Quotes:
    """Apply a market's rules to the columns of `clean_prices`, for one asset or a column per asset.

    Nothing trades on a halt. Nothing is bought on a bar that stays locked at the upper limit, or sold on one
    locked at the lower. A bar with no open fills at its close, unless that is at the limit. A `fault` bar
    cannot be traded, and its jump is taken out of all later prices: it is no gain and no loss.

    Parameters
    ----------
    market
        Whose costs, taxes and limits apply.
    time
        When each bar starts.
    open, high, low, close, traded, fault
        A row per bar. A missing price is NaN.
    symbols
        The columns' symbols, for rules that go by instrument. Without them, every asset is a stock.

    Returns
    -------
    Quotes

    Examples
    --------
    >>> from dartboard.market.rules import MARKETS
    >>> time, price = np.array(["2024-01-02", "2024-01-03"], "datetime64[us]"), np.array([100.0, 130.0])
    >>> quote(MARKETS["krx"], time, price, price, price, price, price > 0, price < 0).can_buy.tolist()
    [True, False]
    """
    per_bar = (len(time), -1)[: close.ndim]
    close = _carry(close, ~np.isnan(close))
    previous = np.concatenate([close[:1], close[:-1]])
    tradable = traded & ~fault
    at_close = np.isnan(open)
    open = np.where(tradable & ~at_close, open, close)

    day = time.astype("datetime64[D]")
    move = open / previous[np.searchsorted(day, day)] - 1
    limit = market.price_limit(time, symbols).reshape(per_bar) - TICK
    locked = at_close | np.where(np.isnan(high - low), open == close, high <= low)

    fault = fault & ~np.isnan(previous)
    splice = np.cumprod(np.where(fault, previous / close, 1.0), axis=0) if fault.any() else 1.0
    open, close = np.nan_to_num(open * splice, nan=1.0), np.nan_to_num(close * splice, nan=1.0)
    cost = market.fee + market.slippage
    return Quotes(
        previous_close=np.concatenate([close[:1], close[:-1]]),
        open=open,
        close=close,
        can_buy=tradable & ~(locked & (move >= limit)),
        can_sell=tradable & ~(locked & (move <= -limit)),
        buy_cost=np.broadcast_to(cost, close.shape),
        sell_cost=np.broadcast_to(cost + market.sales_tax(time, symbols).reshape(per_bar), close.shape),
    )


def fills(buying: np.ndarray, can_buy: np.ndarray, can_sell: np.ndarray) -> np.ndarray:
    """Whether each order goes through."""
    return (buying & can_buy) | (~buying & can_sell)


def hold(wanted: np.ndarray, quotes: Quotes) -> np.ndarray:
    """Whether one asset is held after each bar's open, starting flat.

    `wanted[..., t]` is true to be long from the open of bar `t`, as decided at the close before it. Time is
    the last axis, so a batch of agents may share one series of quotes.
    """
    wanted = np.asarray(wanted, dtype=bool)
    if quotes.can_buy.all() and quotes.can_sell.all():
        return wanted
    filled = fills(wanted, quotes.can_buy, quotes.can_sell)
    return _carry((wanted & filled).T, filled.T).T


def step_returns(held: np.ndarray, quotes: Quotes) -> np.ndarray:
    """Each bar's return after costs, from the previous close to its own, for positions from `hold`."""
    return step_growth(held_before(held), held, quotes) - 1


def step_trades(held: np.ndarray, quotes: Quotes) -> np.ndarray:
    """Two rows: the amount traded at each open and its costs, over the value at the previous close."""
    before = held_before(held)
    sales = (before & ~held) * quotes.open / quotes.previous_close
    purchases = (held & ~before) / (1 + quotes.buy_cost)
    return np.stack([sales + purchases, sales * quotes.sell_cost + purchases * quotes.buy_cost])


def step_growth(before: np.ndarray, after: np.ndarray, quotes: Quotes) -> np.ndarray:
    """What an all-or-nothing account is multiplied by over a bar, given its position around the open."""
    kept = quotes.close / quotes.previous_close
    sold = quotes.open / quotes.previous_close * (1 - quotes.sell_cost)
    bought = quotes.close / quotes.open / (1 + quotes.buy_cost)
    return np.where(before, np.where(after, kept, sold), np.where(after, bought, 1.0))


def held_before(held: np.ndarray) -> np.ndarray:
    """Each bar's position as the bar before left it."""
    before = np.zeros_like(held)
    before[..., 1:] = held[..., :-1]
    return before


def _carry(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each value, or the last known one before it on the first axis."""
    rows = np.arange(len(values)).reshape((-1,) + (1,) * (values.ndim - 1))
    return np.take_along_axis(values, np.maximum.accumulate(rows * known, axis=0), axis=0)
