"""Rank correlations and quantile means of many columns on one date, each column being sorted only once."""

import numba
import numpy as np


@numba.njit(cache=True, error_model="numpy")
def relate_date(
    factors: np.ndarray, factor_orders: np.ndarray, outcomes: np.ndarray, orders: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out[factor, outcome]` from the rows that have both. Infinity stands for a missing value.

    It gets Spearman's correlation, that figure's variance under shuffling, the mean outcome, and the mean
    outcome of each quantile. Quantiles are cut as `pandas.qcut` cuts them, so equal values share one.
    """
    size, quantiles = factors.shape[1], out.shape[2] - 3
    own, other, below = np.empty(size), np.empty(size), np.empty(size)
    sums, counts = np.empty(quantiles), np.empty(quantiles)
    for f in range(len(factors)):
        for o in range(len(outcomes)):
            x, y = factors[f], outcomes[o]
            _rank(y, orders[o], x, other, below)
            count = _rank(x, factor_orders[f], y, own, below)
            if count < 2:
                continue
            sums[:], counts[:] = 0, 0
            middle, xx, yy, xy = (count - 1) / 2, 0.0, 0.0, 0.0
            for row in range(size):
                if x[row] < np.inf and y[row] < np.inf:
                    a, b = own[row] - middle, other[row] - middle
                    xx, yy, xy = xx + a * a, yy + b * b, xy + a * b
                    quantile = max(int(np.ceil(below[row] * quantiles / (count - 1))) - 1, 0)
                    sums[quantile] += y[row]
                    counts[quantile] += 1
            varies = xx > 0 and yy > 0
            out[f, o, 0] = xy / np.sqrt(xx * yy) if varies else 0.0
            out[f, o, 1] = 1 / (count - 1) if varies else 0.0
            out[f, o, 2] = sums.sum() / count
            for quantile in range(quantiles if xx > 0 else 0):
                out[f, o, 3 + quantile] = sums[quantile] / counts[quantile]


@numba.njit(cache=True)
def _rank(
    values: np.ndarray, order: np.ndarray, other: np.ndarray, ranks: np.ndarray, below: np.ndarray
) -> int:
    """Among rows that have `other` too: each one's mean rank, and how many are below it. Counts them."""
    count, start = 0, 0
    while start < len(order) and values[order[start]] < np.inf:
        value, stop, equal = values[order[start]], start, 0
        while stop < len(order) and values[order[stop]] == value:
            equal += other[order[stop]] < np.inf
            stop += 1
        for place in range(start, stop):
            ranks[order[place]], below[order[place]] = count + (equal - 1) / 2, count
        count, start = count + equal, stop
    return count
