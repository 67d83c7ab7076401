import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

from dartboard.models.sequence.paths import Calibrated, PricePaths


def test_smoothing_starts_at_the_first_value():
    X, y = np.zeros((3, 2, 1)), np.tile([1.0, 2.0, 4.0], (3, 1))
    model = PricePaths(DummyRegressor(), smoothing=0.3).fit(X, y)
    assert_allclose(model.predict(X)[0], [1, 0.3 + 1.4, 0.3 * 1.7 + 2.8])


def test_levels_are_scaled_by_the_training_range_alone():
    X, y = np.array([[[1.0], [2.0]], [[2.0], [4.0]]]), np.array([[2.0], [1.25]])
    model = PricePaths(LinearRegression(), levels=True).fit(X, y)
    later = np.array([[[1.0], [5.0]], [[3.0], [9.0]]])
    assert_allclose(model.transform(later), [[1, -1], [3, 0]])
    assert model.out_of_range(later).tolist() == [False, True]
    assert_allclose(model.predict(X), y)


def walks(n, seed):
    """Windows of (return, volatility), and the next three closes, at volatilities five times apart."""
    random = np.random.default_rng(seed)
    volatility = random.choice([0.01, 0.05], size=(n, 1))
    steps = random.normal(size=(n, 5)) * volatility
    return np.dstack([steps[:, :2], volatility.repeat(2, 1)]), np.exp(steps[:, 2:].cumsum(axis=1))


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_at_every_horizon_and_volatility(coverage):
    model = Calibrated(PricePaths(DummyRegressor()), coverage).fit(*walks(8000, 0))
    X, y = walks(8000, 1)
    inside = np.abs(np.log(y / model.predict(X))) <= np.log(model.margins(X))
    for calm in (True, False):
        assert_allclose(inside[(X[:, -1, -1] < 0.02) == calm].mean(axis=0), coverage, atol=0.04)


def test_too_few_past_errors_give_no_interval():
    X, y = walks(12, 0)
    assert np.isnan(Calibrated(PricePaths(DummyRegressor()), 0.9).fit(X, y).margins(X)).all()
