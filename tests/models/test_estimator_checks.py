"""scikit-learn's own checks, on every shipped estimator that takes numbers. Each exception has its reason."""

import importlib
import inspect
import pkgutil

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import check_array, get_tags
from sklearn.utils.estimator_checks import check_estimator

import dartboard.models
import dartboard.validation
from dartboard.errors import DartboardError
from dartboard.models.architectures import GRU, MLP
from dartboard.models.neural import NeuralNet
from dartboard.models.scaling import Scaled, Scaler
from dartboard.models.sequence.estimators import LSTM, Seq2Seq
from dartboard.models.sequence.paths import Calibrated, PricePaths
from dartboard.models.sequence.reliance import Probed
from dartboard.models.sequence.trader import PolicyTrader
from dartboard.models.svm import KernelSVC
from dartboard.models.threshold import TunedThreshold
from dartboard.validation import ReverseWalkForwardSearch


class FromTables:
    """The checks make only tables, and skip an estimator of windows. This turns their data into its kind."""

    def fit(self, X, y):
        return super().fit(self.windows(X), None if y is None else self.targets(np.asarray(y, float)))

    def predict(self, X):
        return super().predict(self.windows(X))

    def transform(self, X):
        return super().transform(self.windows(X))

    def windows(self, X):
        X = check_array(X, allow_nd=True, ensure_all_finite=False)
        return X[:, None] if X.ndim == 2 else X

    def targets(self, y):
        return np.exp(y / (1 + np.abs(y).max())).reshape(len(y), -1)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags


class PathsOfTables(FromTables, PricePaths):
    pass


class CalibratedOfTables(FromTables, Calibrated):
    transform = property()


class TraderOfTables(FromTables, PolicyTrader):
    transform = property()

    def targets(self, y):
        close, one = np.append(1, np.exp(np.tanh(y).cumsum() / 100)), np.ones(len(y))
        return np.column_stack([close[:-1], close[:-1], close[1:], one, one, 0 * one, 0 * one])


QUICK = {"epochs": 2, "learning_rate": 0.08, "valid_size": None}
AUTO = {
    "check_classifiers_regression_target": "a y with fractions is regressed on, and not refused",
    "check_classifier_multioutput": "a 2-D y is a forecast's values, and not several classes",
}
BY_NAME = "the check sets with_mean on any class that is called Scaler"
CUT = "decision_function is compared with threshold_, not 0, as in scikit-learn's TunedThresholdClassifierCV"
RATIOS = {"check_regressors_train": "it forecasts price ratios, which the check's targets are not"}
ROUNDING = {"check_methods_subset_invariance", "check_methods_sample_order_invariance"}
"""Networks may fail these: they allow 1e-7, and float32 rounds differently in batches of another size."""
UNSCALED = {"check_fit_check_is_fitted", "check_fit_idempotent", "check_n_features_in"}
"""Their features are near 100. At a cubic kernel of 1e12 the SVM may stop, where libsvm runs on."""
CHECKED = [
    (KernelSVC(), {}),
    (KernelSVC("poly"), {}),
    (Scaler(), dict.fromkeys(["check_estimator_sparse_array", "check_estimator_sparse_matrix"], BY_NAME)),
    (Scaled(LogisticRegression()), {}),
    (Scaled(Ridge(), "robust"), {}),
    (
        TunedThreshold(LogisticRegression()),
        dict.fromkeys(["check_classifiers_classes", "check_classifiers_train"], CUT),
    ),
    (ReverseWalkForwardSearch(LogisticRegression(), min_train=0.5), {}),
    (ReverseWalkForwardSearch(Ridge(), min_train=0.5), {}),
    (NeuralNet(MLP, objective="classification", **QUICK), {}),
    (NeuralNet(GRU, window=1, objective="regression", **QUICK), {}),
    (NeuralNet(MLP, **QUICK), AUTO),
    (LSTM(**QUICK), AUTO),
    (Seq2Seq(**QUICK), {}),
    (PathsOfTables(Ridge()), RATIOS),
    (CalibratedOfTables(PricePaths(Ridge())), RATIOS),
    (TraderOfTables(layers=(2,), epochs=1, updates=1, episode_length=2), {}),
]
WINDOWS_ONLY = [PricePaths(Ridge()), Calibrated(PricePaths(Ridge())), PolicyTrader(), Probed(PolicyTrader())]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "exceptions"), CHECKED, ids=[type(each).__name__ for each, _ in CHECKED]
)
def test_it_fails_only_the_listed_checks(estimator, exceptions):
    results = check_estimator(estimator, on_fail=None)
    failed = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    allowed = ROUNDING if isinstance(estimator, NeuralNet) else set()
    allowed = UNSCALED if getattr(estimator, "kernel", None) == "poly" else allowed
    assert len(results) > 40 and failed.keys() - allowed == exceptions.keys(), failed


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", WINDOWS_ONLY, ids=lambda each: type(each).__name__)
def test_an_estimator_of_windows_says_so_and_refuses_a_table(estimator):
    check_estimator(estimator)
    assert not get_tags(estimator).input_tags.two_d_array
    with pytest.raises(DartboardError, match="Give windows"):
        estimator.fit(np.ones((9, 2)), np.ones(9))


def test_no_estimator_is_left_out():
    names = [
        found.name
        for package in (dartboard.models, dartboard.validation)
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        if not found.name.startswith("dartboard.models.text")
    ]
    shipped = {
        kind
        for module in map(importlib.import_module, names)
        for name, kind in inspect.getmembers(module, inspect.isclass)
        if kind.__module__ in names
        and issubclass(kind, BaseEstimator)
        and name[0] != "_"
        and name not in ("Wrapper", "ScaledLogistic")  # The second only scores windows within a search.
    }
    assert shipped <= {type(each) for each in [*WINDOWS_ONLY, *(each for each, _ in CHECKED)]}
