"""The compiled loop under `positions.follow`. Loading it takes about half a second."""

import numba
import numpy as np


@numba.njit(cache=True, error_model="numpy")
def walk(
    wanted: np.ndarray,
    to_open: np.ndarray,
    to_close: np.ndarray,
    buy_room: np.ndarray,
    sell_room: np.ndarray,
    paid: np.ndarray,
    received: np.ndarray,
    impact: np.ndarray,
    most: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Every account's value at each close, and the first one's holding, purchases and rates of impact.

    A row is a bar.
    """
    bars, accounts = wanted.shape
    equity, holding, bought, moved = (
        np.empty((bars, accounts)),
        np.empty(bars),
        np.empty(bars),
        np.empty(bars),
    )
    cash, held, traded, rates = np.ones(accounts), np.zeros(accounts), np.empty(accounts), np.empty(accounts)
    for bar in range(bars):
        gap, move, most_in, most_out = to_open[bar], to_close[bar], buy_room[bar], sell_room[bar]
        price, proceeds, thin, per_cash = paid[bar], received[bar], impact[bar], 1 / paid[bar]
        # With no branch to take, the compiler works on several accounts at once.
        for account in range(accounts):
            long, at_open = wanted[bar, account], held[account] * gap
            sale = min(at_open, most_out) * (not long)
            rate = min(thin * np.sqrt(abs(min(cash[account] * per_cash, most_in) * long + sale)), most)
            affordable = cash[account] / (price + rate)
            purchase = min(affordable, most_in) * long
            left = (cash[account] - purchase * (price + rate)) * (purchase < affordable)
            cash[account] = left + sale * (proceeds - rate)
            traded[account], rates[account] = purchase - sale, rate
            held[account] = (at_open + traded[account]) * move
            equity[bar, account] = cash[account] + held[account]
        holding[bar], bought[bar], moved[bar] = held[0], traded[0], rates[0]
    return equity, holding, bought, moved
