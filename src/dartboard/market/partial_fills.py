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
    """Every account's returns, and the first one's positions and purchases. Amounts are shares of `value`."""
    returns = np.empty(wanted.shape)
    position, bought = np.empty(wanted.shape[1]), np.empty(wanted.shape[1])
    for account in range(len(wanted)):
        value, held = 1.0, 0.0
        for bar in range(wanted.shape[1]):
            cash, held, amount = 1.0 - held, held * to_open[bar], 0.0
            if wanted[account, bar] and cash > 0 and buy_room[bar] > 0:
                amount = cash / paid[bar]
                if amount * value <= buy_room[bar]:
                    cash = 0.0
                else:
                    amount = buy_room[bar] / value
                    cash -= amount * paid[bar]
            elif not wanted[account, bar] and held > 0 and sell_room[bar] > 0:
                amount = -held if held * value <= sell_room[bar] else -sell_room[bar] / value
                cash -= amount * received[bar]
            held = (held + amount) * to_close[bar]
            growth = cash + held
            value, held = value * growth, held / growth if growth > 0 else 0.0
            returns[account, bar] = growth - 1
            if account == 0:
                position[bar], bought[bar] = held, amount
    return returns, position, bought
