from datetime import datetime

import numpy as np
import polars as pl
import pytest
from scipy import stats

from dartboard.studies.intervals import Clusters


def sample(rng, size=600):
    """Values with a mean of 0 that share a shock with their quarter and with their company."""
    quarter, company = rng.integers(24, size=size), rng.integers(30, size=size)
    values = rng.normal(size=24)[quarter] + rng.normal(size=30)[company] + rng.normal(size=size)
    times = [datetime(2016 + number // 4, 1 + number % 4 * 3, 15) for number in quarter]
    return Clusters(pl.DataFrame({"time": times, "symbol": company.astype(str)})), values, (quarter, company)


def test_the_margin_matches_two_way_clustering_in_statsmodels():
    from statsmodels.regression.linear_model import OLS

    clusters, values, groups = sample(np.random.default_rng(0))
    fitted = OLS(values, np.ones(len(values))).fit(
        cov_type="cluster", cov_kwds={"groups": np.column_stack(groups)}
    )
    mean, margin = clusters.mean(values, np.ones(len(values), bool))
    assert (mean, margin) == pytest.approx((fitted.params[0], fitted.bse[0] * stats.t.ppf(0.975, 23)))


def test_intervals_cover_the_truth_about_95_times_in_100():
    rng, covered = np.random.default_rng(1), []
    for _ in range(300):
        clusters, values, (_, company) = sample(rng, 300)
        everyone = np.ones(len(values), bool)
        estimates = clusters.mean(values, everyone), clusters.lift(values, company < 12, everyone)
        covered.append([abs(estimate) < margin for estimate, margin in estimates])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)


def test_too_few_quarters_give_no_interval():
    clusters, values, (quarter, _) = sample(np.random.default_rng(0))
    assert clusters.mean(values, quarter < 4)[1] is None
    assert clusters.mean(values, quarter < 0) == (None, None)
