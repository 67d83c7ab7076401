"""scikit-learn's SVC, several times faster on the few thousand noisy samples of a price history."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dartboard.errors import DartboardError
from dartboard.models import checks

MAX_MATRIX_ROWS = 6_000
"""Up to here the matrix fits in 144 MB. Beyond it, and for more classes or other kernels, libsvm works."""
MAX_ROWS = 100_000
_BLOCK = 32  # Rows at a time, so that each block stays in the processor's cache.


class KernelSVC(ClassifierMixin, BaseEstimator):
    """The same model as scikit-learn's `SVC`, within its solver's tolerance, and faster on noisy data.

    Parameters
    ----------
    kernel, C, gamma, degree, coef0, class_weight
        As for `sklearn.svm.SVC`. The gain is for `rbf` and `poly`, two classes and up to 6,000 samples.

    Examples
    --------
    >>> KernelSVC().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"]).predict([[4.5]]).tolist()
    ['high']
    """

    def __init__(
        self,
        kernel: str = "rbf",
        C: float = 1.0,
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: Any = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any) -> KernelSVC:
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        if len(X) > MAX_ROWS:
            raise DartboardError(
                f"A kernel SVM on {len(X):,} samples would take hours, and the limit is {MAX_ROWS:,}. "
                "Set validation.train_size, or choose another model."
            )
        self.classes_, codes = np.unique(y, return_inverse=True)
        if self.kernel not in ("rbf", "poly") or len(self.classes_) != 2 or len(X) > MAX_MATRIX_ROWS:
            self.svc_ = SVC(**self.get_params()).fit(X, y)
            return self
        from dartboard.models.smo import LANES, solve  # Numba takes a while to load.

        self.check()
        rules = {"scale": 1 / (X.shape[1] * X.var() or 1), "auto": 1 / X.shape[1]}
        self.svc_, self.gamma_ = None, rules.get(str(self.gamma), self.gamma)
        bounds = self.C * compute_sample_weight(self.class_weight, y)
        # libsvm keeps its kernel in single precision too.
        kernel = self._matrix(X, np.concatenate([X, np.zeros((-len(X) % LANES, X.shape[1]))]), np.float32)
        weights, self.intercept_ = solve(kernel, 2.0 * codes - 1, bounds)
        self.support_vectors_, self.weights_ = X[weights != 0], weights[weights != 0]
        return self

    @property
    def predicts_likeliest(self) -> bool:
        """Among more classes, libsvm's votes can tie."""
        return len(self.classes_) == 2

    def check(self, first_test: Any = None) -> None:
        checks.within("model.C", self.C, 1e-12, 1e12)
        checks.whole("model.degree", self.degree, 20)
        if self.gamma not in ("scale", "auto"):
            checks.within("model.gamma", self.gamma, 0, 1e12)

    def decision_function(self, X: Any) -> np.ndarray:
        X = checks.numbers(self, X, dtype=float)
        if self.svc_ is not None:
            return self.svc_.decision_function(X)
        batches = np.split(X, range(1024, len(X), 1024))
        sums = [self._matrix(batch, self.support_vectors_, np.float64) @ self.weights_ for batch in batches]
        return np.concatenate(sums) + self.intercept_

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self.svc_ is not None:
            return self.svc_.predict(checks.numbers(self, X, dtype=float))
        return self.classes_[(self.decision_function(X) > 0).astype(int)]

    def _matrix(self, A: np.ndarray, B: np.ndarray, dtype: type) -> np.ndarray:
        """The kernel of every pair. Extra columns fold its constant terms into the one matrix product."""
        gamma, ones = self.gamma_, np.ones(len(B))
        if self.kernel == "rbf":
            left = np.column_stack([2 * gamma * A, -gamma * (A * A).sum(axis=1), np.ones(len(A))])
            right = np.vstack([B.T, ones, -gamma * (B * B).sum(axis=1)])
        else:
            left, right = np.column_stack([gamma * A, np.full(len(A), self.coef0)]), np.vstack([B.T, ones])
        matrix: np.ndarray = np.empty((len(A), len(B)), dtype)
        for start in range(0, len(A), _BLOCK):
            products, block = left[start : start + _BLOCK] @ right, matrix[start : start + _BLOCK]
            if self.kernel == "rbf":
                np.exp(products, out=block, dtype=dtype, casting="same_kind")
            else:
                lower = reduce(np.multiply, [products] * (self.degree - 1) or [1.0])  # A power is far slower.
                np.multiply(lower, products, out=block, casting="same_kind")
        return matrix
