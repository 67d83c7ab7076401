"""Scaled logistic regression for RWFV's search, whose many small fits are otherwise mostly overhead."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression

from dartboard.models.scaling import Scaled, Scaler
from dartboard.models.threshold import TunedThreshold

MAX_FEATURES = 200
"""Each step forms a matrix of every pair of features, which stops paying with many more."""
CLOSE_CALL = 2e-5
"""A margin this near 0 could fall on the other side by rounding, so scikit-learn's own fit settles it."""
_FOLLOWED = ("C", "l1_ratio", "solver", "tol", "max_iter", "random_state")


def quicker(model: Any, compiled: bool) -> Any:
    """A prepared model, or one that scores as it does in less time. Without `compiled`, none loads Numba."""
    if type(model) is TunedThreshold:
        return TunedThreshold(quicker(model.estimator, compiled), model.valid_size)
    if type(model) is not Scaled or type(model.estimator) is not LogisticRegression:
        return model
    given, usual = model.estimator.get_params(), LogisticRegression().get_params()
    solvers = [("newton-cholesky", 0)]
    if compiled and type(given["random_state"]) is int:
        solvers.append(("liblinear", 1))
    followed = (
        (given["solver"], given["l1_ratio"]) in solvers
        and all(given[name] == usual[name] for name in usual.keys() - _FOLLOWED)
        and all(isinstance(given[name], int | float) and 0 < given[name] < 1e6 for name in ("C", "tol"))
        and type(given["max_iter"]) is int
    )
    return ScaledLogistic(model.estimator, model.method) if followed else model


class ScaledLogistic(ClassifierMixin, BaseEstimator):
    """`Scaled(estimator, method)`, to within rounding: it takes the steps that the estimator's solver would.

    Wherever those are not plain full steps on two classes, the estimator itself is fitted.
    """

    input_kind = "table"
    predicts_likeliest = True

    def __init__(self, estimator: LogisticRegression, method: str) -> None:
        self.estimator = estimator
        self.method = method

    def fit(self, X: np.ndarray, y: np.ndarray) -> ScaledLogistic:
        self.classes_, self._data, self.weights_ = np.unique(y), (X, y), None
        if len(self.classes_) == 2 and X.shape[1] <= min(MAX_FEATURES, len(X)):
            X = np.asfortranarray(X)  # NumPy is slow along short rows.
            self.scaler_ = Scaler(self.method).fit(X)
            columns = np.ones((X.shape[1] + 1, len(X)))
            columns[:-1] = self.scaler_.transform(X).T
            solve = _newton if self.estimator.solver == "newton-cholesky" else _sparse_newton
            with np.errstate(all="ignore"):  # A loss that overflows is no step forward.
                self.weights_ = solve(columns, y == self.classes_[1], self.estimator)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        if self.weights_ is not None:
            margins = self.scaler_.transform(X) @ self.weights_[:-1] + self.weights_[-1]
            if not self.weights_.any() or np.abs(margins).min() > CLOSE_CALL:
                return expit(margins[:, None] * (-1, 1))
        if not hasattr(self, "own_"):
            self.own_ = Scaled(clone(self.estimator), self.method).fit(*self._data)
        return self.own_.predict_proba(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def __sklearn_clone__(self) -> ScaledLogistic:
        return ScaledLogistic(self.estimator, self.method)  # The estimator itself is never fitted.


def _at(
    weights: np.ndarray, columns: np.ndarray, negatives: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The summed log loss, its gradient, and each sample's curvature. `negatives` sums class 0's columns."""
    odds = np.exp(-weights @ columns)
    chances = 1 / (1 + odds)
    against = odds * chances
    return weights @ negatives - np.log(chances).sum(), negatives - columns @ against, chances * against


def _newton(columns: np.ndarray, y: np.ndarray, settings: LogisticRegression) -> np.ndarray | None:
    """Newton's method from zero under an L2 penalty, with the stopping rule of `newton-cholesky`."""
    penalty = np.append(np.full(len(columns) - 1, 1 / settings.C), 0)
    weights, tolerance, negatives = np.zeros(len(columns)), settings.tol * len(y), columns @ ~y
    loss, gradient, curvature = len(y) * np.log(2), columns @ (0.5 - y), np.full(len(y), 0.25)
    for _ in range(settings.max_iter):
        hessian = (columns * curvature) @ columns.T + np.diag(penalty)
        root, step, failed = dposv(hessian, -gradient)
        # scikit-learn turns to another solver where single precision cannot tell the features apart.
        if failed or root.diagonal().min() ** 2 < 1e-4 * hessian.diagonal().max():
            return None
        weights, before, promised = weights + step, loss, -gradient @ step
        loss, gradient, curvature = _at(weights, columns, negatives)
        loss, gradient = loss + penalty @ weights**2 / 2, gradient + penalty * weights
        if not loss <= before - promised / 2048:
            return None
        if max(np.abs(gradient).max(), promised / 2) <= tolerance:
            return weights
    return None


def _sparse_newton(columns: np.ndarray, y: np.ndarray, settings: LogisticRegression) -> np.ndarray | None:
    """Newton's method under an L1 penalty, as `liblinear` takes it."""
    from dartboard.models.descent import Descent  # Numba takes a while to load.

    C, weights, negatives = settings.C, np.zeros(len(columns)), columns @ ~y
    loss, gradient, curvature = len(y) * np.log(2), columns @ (0.5 - y), np.full(len(y), 0.25)
    descent = Descent(len(columns), len(y), settings.random_state)
    tolerance = settings.tol * min(y.sum(), len(y) - y.sum()) / len(y)
    for _ in range(settings.max_iter):
        if descent.settled(weights, slopes := C * gradient, tolerance):
            return weights
        if (moved := descent.step(weights, slopes, (columns * (C * curvature)) @ columns.T)) is None:
            return None
        grown, before = np.abs(moved).sum() - np.abs(weights).sum(), loss
        promised = slopes @ (moved - weights) + grown
        weights, (loss, gradient, curvature) = moved, _at(moved, columns, negatives)
        if not C * (loss - before) + grown <= promised / 100:
            return None
    return None
