import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from dartboard.errors import DartboardError
from dartboard.models.smo import solve
from dartboard.models.svm import KernelSVC


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"C": 10, "gamma": 0.05},
        {"kernel": "poly"},
        {"kernel": "poly", "C": 5},
        {"C": 0.001},
        {"class_weight": {0: 3, 1: 0.5}},
        {"kernel": "linear"},
        {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": "auto"},
    ],
)
def test_it_is_scikit_learns_svc(settings):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 5)) * 2
    y = (X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=2500) > 0).astype(int)
    ours, peer = (model(**settings).fit(X[:300], y[:300]) for model in (KernelSVC, SVC))
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=0.01, rtol=0.01)
    assert (ours.predict(X) == peer.predict(X)).mean() > 0.998


@given(st.integers(0, 1000), st.integers(2, 80), st.sampled_from([0.01, 1, 100]))
def test_the_solution_is_feasible_and_as_good_as_libsvms(seed, n, C):
    rng = np.random.default_rng(seed)
    X, sign = rng.integers(3, size=(n, 2)), np.r_[1.0, -1.0, rng.choice([1.0, -1.0], n - 2)]  # Many twins.
    kernel = rbf_kernel(X).astype(np.float32)
    weights, _ = solve(kernel, sign, np.full(n, float(C)))
    peer = SVC(kernel="precomputed", C=C).fit(kernel, sign)
    theirs = np.bincount(peer.support_, peer.dual_coef_[0], n)
    assert weights.sum() == pytest.approx(0, abs=1e-9)
    assert (weights * sign >= 0).all() and (abs(weights) <= C).all()
    ours, best = (w @ sign - w @ kernel @ w / 2 for w in (weights, theirs))
    assert ours == pytest.approx(best, rel=1e-3)


def test_a_fit_that_would_take_hours_is_refused():
    with pytest.raises(DartboardError, match="limit is 100,000"):
        KernelSVC().fit(np.zeros((100_001, 1)), np.zeros(100_001))
