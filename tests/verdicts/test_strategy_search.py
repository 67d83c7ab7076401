from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from dartboard.verdicts.strategies import deflated_sharpe, overfitting_probability, slice_sums


def sums(returns):
    return np.array([slice_sums(strategy) for strategy in returns])


def test_the_deflated_sharpe_ratio_follows_its_formula():
    returns = np.random.default_rng(0).gamma(2, 0.01, size=(30, 500)) - 0.019
    sharpe = returns.mean(axis=1) / returns.std(axis=1)
    quantile = 0.4228 * stats.norm.ppf(1 - 1 / 30) + 0.5772 * stats.norm.ppf(1 - 1 / (30 * np.e))
    skew, kurtosis = stats.skew(returns, axis=1), stats.kurtosis(returns, axis=1, fisher=False)
    error = np.sqrt((1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2) / 499)
    expected = stats.norm.cdf((sharpe - sharpe.std(ddof=1) * quantile) / error)
    assert deflated_sharpe(sums(returns)) == pytest.approx(expected, abs=1e-4)


def test_the_luckiest_of_many_looks_good_only_alone():
    returns = np.random.default_rng(0).normal(0, 0.01, size=(200, 500))
    best = returns.mean(axis=1).argmax()
    assert deflated_sharpe(sums(returns[[best]]))[0] > 0.99 and deflated_sharpe(sums(returns))[best] < 0.8


def test_a_strategy_that_stays_in_cash_is_a_toss_up():
    assert deflated_sharpe(sums(np.zeros((1, 64)))).tolist() == [0.5]


def test_overfitting_matches_a_plain_loop():
    returns = np.random.default_rng(1).normal(0, 0.01, size=(5, 16, 4))
    overfit = []
    for chosen in combinations(range(16), 8):
        train, test = returns[:, chosen], np.delete(returns, chosen, axis=1)
        best = (train.mean(axis=(1, 2)) / train.std(axis=(1, 2))).argmax()
        later = test.mean(axis=(1, 2)) / test.std(axis=(1, 2))
        overfit.append(later[best] <= np.sort(later)[2])
    assert overfitting_probability(sums(returns.reshape(5, 64))) == pytest.approx(np.mean(overfit))


def test_a_real_edge_is_not_overfitting():
    returns = np.random.default_rng(0).normal(0, 0.01, size=(20, 800))
    assert overfitting_probability(sums(returns)) > 0.2
    returns[3] += 0.003
    assert overfitting_probability(sums(returns)) < 0.01
