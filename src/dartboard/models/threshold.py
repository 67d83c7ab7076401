"""Decision thresholds for rare classes, where a cut at 0.5 flags almost nothing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils import ClassifierTags, Tags, indexable
from sklearn.utils.validation import check_is_fitted

from dartboard.errors import DartboardError
from dartboard.models import checks
from dartboard.models.protocol import class_scores, scores_and_classes
from dartboard.models.wrapper import Wrapper
from dartboard.outputs import Outputs
from dartboard.validation.fits import Fit
from dartboard.validation.search import DECLARED, OF_THE_INPUTS
from dartboard.validation.timeline import Timeline, take

_CUTTING = (FixedThresholdClassifier, TunedThresholdClassifierCV)


def best_threshold(scores: np.ndarray, y: np.ndarray) -> float:
    """The cut with the highest F1 for `scores > cut`: midway between two scores, or below all of them.

    Examples
    --------
    >>> best_threshold(np.array([1.0, 2.0, 4.0]), np.array([0, 0, 1]))
    3.0
    """
    values, groups = np.unique(np.nan_to_num(scores, nan=-np.inf, neginf=-np.inf), return_inverse=True)
    flagged = np.bincount(groups)[::-1].cumsum()[::-1]
    hits = np.bincount(groups, weights=y)[::-1].cumsum()[::-1]
    lowest = int(np.argmax(2 * hits / (flagged + hits[0])))
    return float(values[lowest - 1] + values[lowest]) / 2 if lowest else -np.inf


class TunedThreshold(Wrapper):
    """A classifier of two classes whose cut is chosen for the second one's F1, on its latest training data.

    It is then refitted on everything, unless it is `costly`. If the split leaves either side with one class,
    the cut is chosen on the training rows themselves. A classifier that has a cut of its own, such as
    scikit-learn's `FixedThresholdClassifier`, keeps it, and `threshold_` is then NaN.

    Parameters
    ----------
    estimator
        The classifier whose scores are cut.
    valid_size
        How many of the latest instants choose the cut, or below 1 their share.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = np.tile(np.linspace(0, 1, 10), 5)[:, None]
    >>> rare = X[:, 0] == 1
    >>> int(LogisticRegression().fit(X, rare).predict(X).sum())
    0
    >>> int(TunedThreshold(LogisticRegression()).fit(X, rare).predict(X).sum())
    5
    """

    _shown = DECLARED + OF_THE_INPUTS

    def __init__(self, estimator: Any, valid_size: float = 0.2) -> None:
        self.estimator = estimator
        self.valid_size = valid_size

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> TunedThreshold:
        X, y = indexable(X, checks.classes(X, y))
        if len(set(y)) > 2:
            raise DartboardError(f"Only binary classification is supported, and y has {len(set(y))} classes.")
        whole = Fit(self.estimator, X, y, known_at, label_end)
        (train, *again), valid = self._rows(y, known_at, label_end)
        self.estimator_ = whole.on(train).run()
        scores, own = scores_and_classes(self.estimator_, X_valid := take(X, valid))
        self.threshold_ = best_threshold(scores[:, 1], y[valid] == self.classes_[1])
        if _has_own_cut(self.estimator_, X_valid, scores, own == self.classes_[1]):
            self.threshold_ = np.nan
        for rows in again:
            self.estimator_ = whole.on(rows).run()
        return self

    def inner_fits(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> Iterator[Fit]:
        """The one or two fits that `fit` runs."""
        return map(Fit(self.estimator, X, y, known_at, label_end).on, self._rows(y, known_at, label_end)[0])

    def _rows(self, y: np.ndarray, known_at: Any, label_end: Any) -> tuple[list[np.ndarray], np.ndarray]:
        """Those of each fit, and those that choose the cut."""
        everything = np.arange(len(y))
        train, valid = Timeline(len(y), known_at, label_end).tail(self.valid_size)
        if len(set(y[train])) < 2 or len(set(y[valid])) < 2:
            return [everything], everything
        return [train] if getattr(self, "costly", False) else [train, everything], valid

    def decision_function(self, X: Any) -> np.ndarray:
        """The inner model's score for the second class, to be compared with `threshold_`."""
        check_is_fitted(self)
        return class_scores(self.estimator_, X)[:, 1]

    def predict(self, X: Any) -> np.ndarray:
        return self.scores_and_classes(X)[1]

    def scores_and_classes(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The inner model's `class_scores`, and `predict`, in one pass."""
        check_is_fitted(self)
        if np.isnan(self.threshold_):
            return scores_and_classes(self.estimator_, X)
        scores = class_scores(self.estimator_, X)
        return scores, self.classes_[(scores[:, 1] > self.threshold_).astype(int)]

    def __sklearn_tags__(self) -> Tags:
        return replace(super().__sklearn_tags__(), classifier_tags=ClassifierTags(multi_class=False))

    @property
    def outputs_(self) -> Outputs:
        return self._inner_outputs() | Outputs(metrics={"threshold": self.threshold_})


def _has_own_cut(model: Any, X: Any, scores: np.ndarray, flagged: np.ndarray) -> bool:
    """Whether it holds a classifier made to cut, or its `predict` follows neither of its kinds of score."""
    if any(isinstance(part, _CUTTING) for part in (model, *model.get_params().values())):
        return True
    if (flagged == (scores[:, 1] > scores[:, 0])).all():
        return False
    return not (hasattr(model, "decision_function") and (flagged == (model.decision_function(X) > 0)).all())
