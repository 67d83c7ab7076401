"""Imputation and scaling, learnt from each training fold alone."""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from dartboard.models import checks
from dartboard.models.wrapper import Wrapper
from dartboard.outputs import Outputs
from dartboard.validation.timeline import fit_with_times

METHODS = ("none", "standard", "robust", "rolling")
LIMIT = 5.0
"""Scaled values are clipped here: a volume ratio can be thousands of deviations out."""


class Scaler(TransformerMixin, BaseEstimator):
    """Scale the last axis of rows or of windows, and put the training centre in place of missing values.

    Parameters
    ----------
    method
        `standard` uses the mean and standard deviation, and `robust` the median and interquartile range. Both
        clip at ±5. `none` only imputes. So does `rolling`, whose features have been scaled by their own past
        before they get here.

    Examples
    --------
    >>> Scaler().fit([[0.0], [2.0]]).transform([[3.0], [np.nan], [100.0]]).ravel().tolist()
    [2.0, 0.0, 5.0]
    """

    def __init__(self, method: str = "standard") -> None:
        self.method = method

    def fit(self, X: Any, y: Any = None) -> Scaler:
        checks.one_of("scaling", self.method, *METHODS)
        rows = _latest(checks.floats(self, X, fitting=True))
        centre, spread = _moments(rows)
        if self.method == "robust":
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # All-missing columns.
                low, centre, high = np.nanquantile(rows, [0.25, 0.5, 0.75], axis=0)
            spread = np.where(high > low, high - low, spread)
        self.centre_ = np.nan_to_num(centre)
        # A feature that never varied in training says nothing, however it varies later.
        self.spread_ = np.where(spread > 1e-12 * np.abs(self.centre_), spread, np.inf)
        return self

    def transform(self, X: Any) -> np.ndarray:
        X = checks.floats(self, X)
        dtype = X.dtype
        if self.method in ("none", "rolling"):
            return np.where(np.isnan(X), self.centre_.astype(dtype), X)
        scaled = X - self.centre_.astype(dtype)
        scaled /= self.spread_.astype(dtype)
        scaled[np.isnan(scaled)] = 0
        return np.clip(scaled, -LIMIT, LIMIT, out=scaled)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


class Scaled(TransformerMixin, Wrapper):
    """An estimator behind a `Scaler`. It takes windows too, and logs each feature's spread.

    Parameters
    ----------
    estimator
        What to fit on the scaled numbers. It gets the samples' times if it asks for them.
    method
        As for `Scaler`.
    feature_names
        For `feature_spread.json` in `outputs_`.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> Scaled(LogisticRegression()).fit([[1e6], [np.nan], [3e6]], [0, 0, 1]).predict([[9e6]]).tolist()
    [1]
    """

    def __init__(self, estimator: Any, method: str = "standard", feature_names: Sequence[str] = ()) -> None:
        self.estimator = estimator
        self.method = method
        self.feature_names = feature_names

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> Scaled:
        X = checks.floats(self, X, fitting=True)
        self.scaler_ = Scaler(self.method).fit(X)
        scaled = self._scale(X)
        self.spreads_ = {"before": _moments(_latest(X))[1], "after": _latest(scaled).std(axis=0)}
        self.estimator_ = fit_with_times(self._unfitted(y), scaled, y, known_at, label_end)
        return self

    def _unfitted(self, y: Any) -> Any:
        return clone(self.estimator)

    def _scale(self, X: np.ndarray) -> np.ndarray:
        return self.scaler_.transform(X)

    def transform(self, X: Any) -> np.ndarray:
        """What the inner estimator is given."""
        return self._scale(checks.floats(self, X))

    def predict(self, X: Any) -> Any:
        return self._ask("predict", X)

    @available_if(lambda self: hasattr(self._inner, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._ask("predict_proba", X)

    @available_if(lambda self: hasattr(self._inner, "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._ask("decision_function", X)

    def _ask(self, method: str, X: Any) -> Any:
        scaled = self.transform(X)
        return getattr(self.estimator_, method)(scaled)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, False
        return tags

    @property
    def outputs_(self) -> Outputs:
        """Adds each feature's standard deviation before and after, and the widest over the narrowest."""
        ratios = {
            f"spread_ratio_{when}": float(varying.max() / varying.min())
            for when, spread in self.spreads_.items()
            if len(varying := spread[spread > 0])
        }
        names = self.feature_names or map(str, range(len(self.scaler_.centre_)))
        spreads = {
            name: {when: round(float(spread[column]), 8) for when, spread in self.spreads_.items()}
            for column, name in enumerate(names)
        }
        files = {"feature_spread.json": json.dumps(spreads, indent=1, ensure_ascii=False).encode()}
        return self._inner_outputs() | Outputs(metrics=ratios, files=files)


def _latest(X: np.ndarray) -> np.ndarray:
    """One row per sample: the newest step of a window."""
    return X[:, -1] if X.ndim == 3 else X


def _moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean and standard deviation of each column's present values; 0 and 0 if it has none."""
    gaps = (missing := np.isnan(rows)).any()
    count = np.maximum(len(rows) - (missing.sum(axis=0) if gaps else 0), 1)
    mean = (np.where(missing, 0, rows) if gaps else rows).sum(axis=0, dtype=float) / count
    deviations = rows - mean.astype(np.result_type(rows.dtype, np.float32))
    if gaps:
        deviations[missing] = 0
    return mean, np.sqrt(np.einsum("ij,ij->j", deviations, deviations, dtype=float) / count)
