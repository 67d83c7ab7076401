"""95% intervals for filings, which are far from independent."""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy import stats

MIN_CLUSTERS = 5


class Clusters:
    """Filings of one calendar quarter share a market, and those of one company share its habits.

    Errors are clustered by both at once (Cameron, Gelbach and Miller, 2011), and never taken to be smaller
    than by either alone.
    """

    def __init__(self, filings: pl.DataFrame) -> None:
        quarter = pl.col("time").dt.truncate("1q")
        keys = filings.select(quarter, "symbol", both=pl.struct(quarter, "symbol"))
        self.codes = keys.select(pl.all().rank("dense").cast(pl.Int64) - 1).to_numpy().T

    def margin(self, influence: np.ndarray, members: np.ndarray) -> float | None:
        """Half the interval of an estimate whose error is the sum of each filing's `influence`.

        None if `members`, the filings that the estimate is about, span too few quarters to tell.
        """
        variances, sizes = [], []
        for codes in self.codes:
            sizes.append(size := np.count_nonzero(np.bincount(codes[members])))
            variances.append(np.square(np.bincount(codes, influence)).sum() * size / max(size - 1, 1))
        (quarters, companies, _), (by_quarter, by_company, by_both) = sizes, variances
        if quarters < MIN_CLUSTERS:
            return None
        variance, clusters = by_quarter, quarters
        if companies >= MIN_CLUSTERS:
            variance = max(by_quarter + by_company - by_both, by_quarter, by_company)
            clusters = min(quarters, companies)
        return float(stats.t.ppf(0.975, clusters - 1) * np.sqrt(variance))

    def mean(self, values: np.ndarray, members: np.ndarray) -> tuple[float | None, float | None]:
        """The members' mean, and its margin."""
        if not members.any():
            return None, None
        return float(values[members].mean()), self.margin(_influence(values, members), members)

    def lift(
        self, values: np.ndarray, members: np.ndarray, base: np.ndarray
    ) -> tuple[float | None, float | None]:
        """The members' mean less that of `base`, which includes them, and its margin."""
        if not members.any():
            return None, None
        influence = _influence(values, members) - _influence(values, base)
        return float(values[members].mean() - values[base].mean()), self.margin(influence, members)


def _influence(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    return members * (values - values[members].mean()) / members.sum()
