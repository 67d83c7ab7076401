"""Two measures of how far a sweep's best backtest owes its place to the search.

Both work from `slice_sums`, so that a thousand strategies need not be held in memory bar by bar.
"""

from itertools import combinations
from statistics import NormalDist

import numpy as np

SLICES = 16
MIN_BARS = 2 * SLICES


def slice_sums(returns: np.ndarray) -> np.ndarray:
    """For each of `SLICES` equal stretches of time, the sums of the returns' powers 0 to 4.

    With too few returns there are none.
    """
    if len(returns) < MIN_BARS:
        return np.zeros(0)
    starts = np.arange(SLICES) * len(returns) // SLICES
    return np.add.reduceat(np.vander(returns.astype(float), 5, increasing=True), starts)


def deflated_sharpe(sums: np.ndarray) -> np.ndarray:
    """The probability that each strategy's Sharpe ratio is above what the luckiest of so many would show.

    Bailey and López de Prado (2014). `sums` is strategies × slices × powers.
    """
    totals = sums.sum(axis=1)
    bars = totals[:, 0]
    mean, second, third, fourth = (totals[:, 1:] / bars[:, None]).T
    sharpe = _sharpe(*totals.T[:3])
    variance = np.where(sharpe == 0, 1.0, second - mean**2)
    skew = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
    normal, tries, luckiest = NormalDist(), len(sums), 0.0
    if tries > 1:
        quantiles = normal.inv_cdf(1 - 1 / tries), normal.inv_cdf(1 - 1 / (tries * np.e))
        luckiest = sharpe.std(ddof=1) * np.dot([1 - np.euler_gamma, np.euler_gamma], quantiles)
    error = np.sqrt((1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2) / (bars - 1))
    return np.array([normal.cdf(z) for z in (sharpe - luckiest) / error])


def overfitting_probability(sums: np.ndarray) -> float:
    """How often the best strategy on half of the slices is no better than the median on the other half.

    Bailey, Borwein, López de Prado and Zhu's combinatorially symmetric cross-validation, by Sharpe ratio.
    """
    chosen = np.array(list(combinations(range(SLICES), SLICES // 2)))
    halves = np.eye(SLICES)[chosen].sum(axis=1)
    powers, overfit = np.ascontiguousarray(sums.T[:3]), []
    for train in np.array_split(halves, 32):
        best = _sharpe(*(train @ powers)).argmax(axis=1)
        later = _sharpe(*((1 - train) @ powers))
        own = np.take_along_axis(later, best[:, None], axis=1)
        overfit.append((later < own).sum(axis=1) <= (later > own).sum(axis=1))
    return float(np.concatenate(overfit).mean())


def _sharpe(bars: np.ndarray, total: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Per bar. A strategy that never moves has 0."""
    spread = np.sqrt(np.maximum(squares * bars - total**2, 0))
    return np.divide(total, spread, out=np.zeros_like(total), where=spread > 1e-12)
