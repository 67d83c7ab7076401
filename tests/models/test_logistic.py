"""RWFV's quick logistic regression against scikit-learn's own."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import dartboard
from dartboard.core import evaluation
from dartboard.models.logistic import ScaledLogistic, quicker
from dartboard.models.scaling import Scaled
from dartboard.models.threshold import TunedThreshold
from dartboard.validation import ReverseWalkForward

L2 = {"solver": "newton-cholesky"}
L1 = {"solver": "liblinear", "l1_ratio": 1, "random_state": 3}
pytestmark = pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning", "ignore:.*onverge")


def problem(seed):
    """Correlated features with gaps and heavy tails. Some are separable, constant, repeated or rare."""
    rng = np.random.default_rng(seed)
    rows, width = rng.integers(40, 600), rng.integers(2, 20)
    X = rng.standard_t(3, (rows, width)) + rng.normal(size=(rows, 1))
    y = X[:, 0] + rng.choice([0, 1, 20]) * rng.normal(size=rows) > rng.choice([0, 2])
    X[:, 1] = [X[:, 1], X[:, 1], X[:, 0], 7][seed % 4]
    X[rng.random(X.shape) < 0.02] = np.nan
    y[:2] = True, False
    return X.astype([np.float32, np.float64][seed % 3 == 0]), y.astype(int), rng


@pytest.mark.parametrize("solver", [L1, L2])
def test_its_chances_are_scikit_learns(solver):
    own = 0
    for seed in range(40):
        X, y, rng = problem(seed)
        settings = {"C": 10 ** rng.uniform(-3, 3), "tol": rng.choice([1e-4, 1e-2]), "max_iter": 100}
        method = rng.choice(["standard", "robust", "none"])
        model = Scaled(LogisticRegression(**solver, **settings), method)
        quick = clone(quicker(model, compiled=True)).fit(X[:-9], y[:-9])
        model.fit(X[:-9], y[:-9])
        np.testing.assert_allclose(quick.predict_proba(X[-9:]), model.predict_proba(X[-9:]), atol=1e-4)
        assert quick.predict(X[-9:]).tolist() == model.predict(X[-9:]).tolist()
        own += quick.weights_ is not None
    assert own >= 25


def test_it_stands_in_only_for_what_it_follows():
    class Own(LogisticRegression):
        pass

    others = [{}, L2 | {"class_weight": "balanced"}, L2 | {"fit_intercept": False}, L2 | {"C": -1}]
    others += [L2 | {"C": np.inf}, L1 | {"l1_ratio": 0}, L1 | {"random_state": None}]
    for model in [Own(**L2), *(LogisticRegression(**settings) for settings in others)]:
        assert type(quicker(Scaled(model), compiled=True)) is Scaled
    assert type(quicker(Scaled(LogisticRegression(**L1)), compiled=False)) is Scaled
    assert type(quicker(TunedThreshold(Scaled(LogisticRegression(**L2))), False).estimator) is ScaledLogistic

    X, three = problem(0)[0][:39], np.arange(39) % 3
    model = Scaled(LogisticRegression(**L2))
    found = quicker(model, False).fit(X, three).predict_proba(X)
    np.testing.assert_array_equal(found, model.fit(X, three).predict_proba(X))


@pytest.mark.parametrize("solver", [L1, L2])
def test_rwfv_gives_the_same_scores_and_predictions_without_it(solver, monkeypatch):
    samples = dartboard.make_samples("direction", start="2015-01-01")
    cv = ReverseWalkForward(2, 60, valid_size=60, min_train=100, step=100)
    monkeypatch.setattr(evaluation, "_WORTH_COMPILING", 0)
    quick = dartboard.evaluate(LogisticRegression(**solver), samples, cv)
    monkeypatch.setattr(evaluation, "quicker", lambda model, compiled: model)
    plain = dartboard.evaluate(LogisticRegression(**solver), samples, cv)
    assert quick.predictions.equals(plain.predictions)
    for one, other in zip(quick.folds, plain.folds, strict=True):
        assert one.search.scores.tolist() == other.search.scores.tolist()
