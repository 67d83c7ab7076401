import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import RobustScaler, StandardScaler

from dartboard.models.scaling import Scaled, Scaler
from dartboard.models.threshold import TunedThreshold, best_threshold


@pytest.mark.parametrize(("method", "peer"), [("standard", StandardScaler), ("robust", RobustScaler)])
def test_scaling_matches_scikit_learn_and_imputes_the_centre(method, peer):
    X = np.random.default_rng(0).normal([0, 1000], [1, 50], size=(100, 2))
    X[3, 1] = np.nan
    np.testing.assert_allclose(Scaler(method).fit_transform(X), np.nan_to_num(peer().fit_transform(X)))


def test_outliers_are_clipped_and_features_without_a_past_are_silenced():
    scaler = Scaler().fit(np.array([[0, 7, np.nan], [2, 7, np.nan]]))
    assert scaler.transform(np.array([[1e6, 9, 4]])).tolist() == [[5, 0, 0]]


def test_windows_are_scaled_by_their_newest_steps():
    windows = np.array([[[9.0], [0.0]], [[0.0], [2.0]]])
    assert Scaler().fit_transform(windows).tolist() == [[[5], [-1]], [[-1], [1]]]


def test_the_spread_before_and_after_is_logged():
    X = np.array([[0, 0], [2, 2000]] * 5, dtype=float)
    outputs = Scaled(LogisticRegression(), "standard", ["price", "volume"]).fit(X, [0, 1] * 5).outputs_
    assert outputs.metrics == {"spread_ratio_before": 1000, "spread_ratio_after": 1}
    assert json.loads(outputs.files["feature_spread.json"])["volume"] == {"before": 1000, "after": 1}


@given(st.lists(st.tuples(st.integers(0, 8), st.booleans()), min_size=1, max_size=30))
def test_no_cut_has_a_higher_f1_than_the_chosen_one(pairs):
    scores, y = np.array(pairs, dtype=float).T

    def f1(cut):
        return 2 * y[scores > cut].sum() / max((scores > cut).sum() + y.sum(), 1)

    assert f1(best_threshold(scores, y)) == pytest.approx(max(f1(cut - 0.5) for cut in range(9)))


def test_a_rare_class_is_found_where_a_cut_at_one_half_finds_nothing():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 1))
    y = (0.4 * X[:, 0] + rng.normal(size=8000) > 1.27).astype(int)
    plain, tuned = (
        f1_score(y[4000:], model.fit(X[:4000], y[:4000]).predict(X[4000:]))
        for model in (LogisticRegression(), TunedThreshold(LogisticRegression()))
    )
    assert plain < 0.05
    assert tuned > f1_score(y[4000:], np.ones(4000)) + 0.05


class Remembers(ClassifierMixin, BaseEstimator):
    costly = True

    def fit(self, X, y, label_end=None):
        self.classes_, self.last_label_ = np.array([0, 1]), label_end.max()
        return self

    def decision_function(self, X):
        return X[:, 0]

    def predict(self, X):
        return (X[:, 0] > 0).astype(int)


def test_the_threshold_is_chosen_under_the_leakage_rule():
    known_at = np.arange(100)
    tuned = TunedThreshold(Remembers()).fit(known_at[:, None], known_at % 2, known_at, known_at + 10)
    assert tuned.estimator_.last_label_ == 80
