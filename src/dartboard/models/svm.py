"""scikit-learn's SVC, with the kernel matrix made by BLAS and not one pair of rows at a time."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC

from dartboard.errors import DartboardError

MAX_MATRIX_ROWS = 6_000
"""Up to here the whole matrix fits in 290 MB. Beyond it, libsvm computes what it needs."""
MAX_ROWS = 100_000
_BLOCK = 32  # Rows at a time, so that each block stays in the processor's cache.


class KernelSVC(ClassifierMixin, BaseEstimator):
    """The same model as `SVC` with these parameters, within its solver's tolerance."""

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
        X = np.asarray(X, dtype=float)
        if len(X) > MAX_ROWS:
            raise DartboardError(
                f"A kernel SVM on {len(X):,} samples would take hours, and the limit is {MAX_ROWS:,}. "
                "Set validation.train_size, or choose another model."
            )
        self.svc_ = SVC(**self.get_params())
        if self.kernel in ("rbf", "poly") and len(X) <= MAX_MATRIX_ROWS:
            rules = {"scale": 1 / (X.shape[1] * X.var() or 1), "auto": 1 / X.shape[1]}
            gamma = rules.get(str(self.gamma), self.gamma)
            poly = partial(_poly, gamma=gamma, degree=self.degree, coef0=self.coef0)
            self.svc_.set_params(kernel=partial(_rbf, gamma=gamma) if self.kernel == "rbf" else poly)
        self.classes_ = self.svc_.fit(X, y).classes_
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return self._in_batches(self.svc_.decision_function, X)

    def predict(self, X: Any) -> np.ndarray:
        return self._in_batches(self.svc_.predict, X)

    @staticmethod
    def _in_batches(method: Any, X: Any) -> np.ndarray:
        X = np.asarray(X, dtype=float)
        return np.concatenate([method(X[start : start + 2048]) for start in range(0, len(X), 2048)])


def _rbf(A: np.ndarray, B: np.ndarray, gamma: float) -> np.ndarray:
    # Two extra columns fold both squared norms into the one product.
    left = np.column_stack([2 * gamma * A, -gamma * (A * A).sum(axis=1), np.ones(len(A))])
    right = np.vstack([B.T, np.ones(len(B)), -gamma * (B * B).sum(axis=1)])
    matrix = np.empty((len(A), len(B)))
    for start in range(0, len(A), _BLOCK):
        rows = slice(start, start + _BLOCK)
        matrix[rows] = np.exp((left[rows] @ right).astype(np.float32))  # libsvm keeps single precision too.
    return matrix


def _poly(A: np.ndarray, B: np.ndarray, gamma: float, degree: int, coef0: float) -> np.ndarray:
    left, right = np.column_stack([gamma * A, np.full(len(A), coef0)]), np.vstack([B.T, np.ones(len(B))])
    matrix = np.ones((len(A), len(B)))
    for start in range(0, len(A), _BLOCK):
        products = left[start : start + _BLOCK] @ right
        for _ in range(degree):  # Many times faster than a power.
            matrix[start : start + _BLOCK] *= products
    return matrix
