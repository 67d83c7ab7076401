import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.svm import SVR

from dartboard.models.sequence.paths import Calibrated, PricePaths
from dartboard.outputs import Outputs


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


class Timed(RegressorMixin, BaseEstimator):
    def fit(self, X, y, known_at=None, label_end=None):
        assert y.ndim == 1
        self.outputs_ = Outputs({"lag": float((label_end - known_at).mean()), "first": float(known_at[0])})
        return self

    def predict(self, X):
        return np.zeros(len(X))


def test_a_single_output_regressor_keeps_its_times_and_outputs_at_every_horizon():
    X, y = walks(50, 0)
    X[0, 0, 0] = np.nan
    model = Calibrated(PricePaths(Timed())).fit(X, y, np.arange(50), np.arange(50) + 3)
    logged = model.outputs_.metrics
    assert [logged[name] for name in ("lag", "first", "horizon_2_lag", "horizon_3_first")] == [3, 1, 3, 1]


def test_a_single_output_regressor_forecasts_as_under_scikit_learns_wrapper():
    X, y = walks(80, 0)
    ours, theirs = (PricePaths(model).fit(X, y).predict(X) for model in (SVR(), MultiOutputRegressor(SVR())))
    assert_allclose(ours, theirs)


def test_a_stored_model_that_did_not_count_its_features_still_predicts():
    X, y = walks(50, 0)
    model = Calibrated(PricePaths(LinearRegression())).fit(X, y)
    expected = model.predict(X)
    del model.n_features_in_, model.estimator_.n_features_in_, model.estimator_.scaler_.n_features_in_
    assert_allclose(model.predict(X), expected)
