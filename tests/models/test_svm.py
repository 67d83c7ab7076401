import numpy as np
import pytest
from sklearn.svm import SVC

from dartboard.errors import DartboardError
from dartboard.models.svm import KernelSVC


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"C": 10, "gamma": 0.05},
        {"kernel": "poly"},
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


def test_a_fit_that_would_take_hours_is_refused():
    with pytest.raises(DartboardError, match="limit is 100,000"):
        KernelSVC().fit(np.zeros((100_001, 1)), np.zeros(100_001))
