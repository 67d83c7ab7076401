"""How far an order moves the price against itself: the square-root law. NumPy only."""

import numpy as np

WINDOW = 20
"""Volatility and traded value are taken over this many bars before the order's."""
MOST = 0.3
"""No order moves its price further than this, which is a Korean stock's daily limit."""


def thinness(moves: np.ndarray, values: np.ndarray) -> np.ndarray:
    """At each of one asset's bars, its volatility over the root of its mean traded value, from earlier bars.

    An order of `amount` then moves the price by about `thinness * sqrt(amount)`. The ratio does not depend on
    the length of a bar, and halted bars do not change it.

    Parameters
    ----------
    moves, values
        Each bar's log return, and the money traded in it, or 0 where that is unknown.

    Returns
    -------
    numpy.ndarray
        Where nothing traded in the whole window, the last figure stands. Before the first trade it is 0.

    Examples
    --------
    >>> thinness(np.array([0.02, -0.02, 0.5]), np.array([1e4, 1e4, 1.0]))
    array([0.    , 0.0002, 0.0002])
    """
    sums = np.zeros((2, len(moves) + WINDOW))
    np.cumsum(moves[:-1] ** 2, out=sums[0, WINDOW + 1 :])
    np.cumsum(values[:-1], out=sums[1, WINDOW + 1 :])
    variance, value = sums[:, WINDOW:] - sums[:, :-WINDOW]
    known = value > 0
    ratio = np.divide(variance, value, out=np.zeros(len(value)), where=known)
    return np.sqrt(ratio if known[1:].all() else ratio[np.maximum.accumulate(np.arange(len(known)) * known)])


def moved(impact: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """The share of each amount that is lost to its own impact, which for an amount of 1 is `impact`."""
    rates = np.sqrt(amounts)
    rates *= impact
    return np.minimum(rates, MOST, out=rates)
