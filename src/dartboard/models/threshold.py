"""Decision thresholds for rare classes, where a cut at 0.5 flags almost nothing."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone

from dartboard.models.protocol import class_scores
from dartboard.models.wrapper import Wrapper
from dartboard.outputs import Outputs
from dartboard.validation.timeline import Timeline, fit_with_times, take


def best_threshold(scores: np.ndarray, y: np.ndarray) -> float:
    """The cut with the highest F1 for `scores > cut`: midway between two scores, or below all of them."""
    values, groups = np.unique(np.nan_to_num(scores, nan=-np.inf, neginf=-np.inf), return_inverse=True)
    flagged = np.bincount(groups)[::-1].cumsum()[::-1]
    hits = np.bincount(groups, weights=y)[::-1].cumsum()[::-1]
    lowest = int(np.argmax(2 * hits / (flagged + hits[0])))
    return float(values[lowest - 1] + values[lowest]) / 2 if lowest else -np.inf


class TunedThreshold(Wrapper):
    """A classifier of 0 and 1 whose cut is chosen for F1 on the latest `valid_size` of its training data.

    It is then refitted on everything, unless it is `costly`. If that split leaves either side with one class,
    the cut is chosen on the training rows themselves.
    """

    def __init__(self, estimator: Any, valid_size: float = 0.2) -> None:
        self.estimator = estimator
        self.valid_size = valid_size

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> TunedThreshold:
        y = np.asarray(y)

        def fitted(rows: np.ndarray) -> Any:
            return fit_with_times(
                clone(self.estimator), *(take(v, rows) for v in (X, y, known_at, label_end))
            )

        everything = np.arange(len(y))
        train, valid = Timeline(len(y), known_at, label_end).tail(self.valid_size)
        if len(set(y[train])) < 2 or len(set(y[valid])) < 2:
            train = valid = everything
        self.estimator_ = fitted(train)
        self.threshold_ = best_threshold(self.decision_function(take(X, valid)), y[valid])
        if len(train) < len(y) and not getattr(self, "costly", False):
            self.estimator_ = fitted(everything)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The inner model's score for class 1, to be compared with `threshold_`."""
        return class_scores(self.estimator_, X)[:, 1]

    def predict(self, X: Any) -> np.ndarray:
        return (self.decision_function(X) > self.threshold_).astype(int)

    @property
    def outputs_(self) -> Outputs:
        return self._inner_outputs() | Outputs(metrics={"threshold": self.threshold_})
