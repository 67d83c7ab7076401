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
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every account's value at each close, and the first one's holding and purchases. A row is a bar."""
    bars, accounts = wanted.shape
    equity, holding, bought = np.empty((bars, accounts)), np.empty(bars), np.empty(bars)
    cash, held, traded = np.ones(accounts), np.zeros(accounts), np.empty(accounts)
    for bar in range(bars):
        gap, move, most_in, most_out = to_open[bar], to_close[bar], buy_room[bar], sell_room[bar]
        price, proceeds = paid[bar], received[bar]
        # With no branch to take, the compiler works on several accounts at once.
        for account in range(accounts):
            long, at_open, affordable = wanted[bar, account], held[account] * gap, cash[account] / price
            purchase, sale = min(affordable, most_in) * long, min(at_open, most_out) * (not long)
            cash[account] = (cash[account] - purchase * price) * (purchase < affordable) + sale * proceeds
            traded[account] = purchase - sale
            held[account] = (at_open + traded[account]) * move
            equity[bar, account] = cash[account] + held[account]
        holding[bar], bought[bar] = held[0], traded[0]
    return equity, holding, bought
