"""Reverse walk-forward validation (Ahn and Jang 2022): choose how much history to train on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from dartboard.errors import DartboardError
from dartboard.validation.splitters import WalkForward
from dartboard.validation.timeline import Timeline, fit_with_times, take


class ReverseWalkForwardSearch(MetaEstimatorMixin, BaseEstimator):
    """Pin a validation block at the end, and grow the training window backwards from it.

    Windows start at `min_train` and grow by `step`; the last is the whole history. The best score wins, and
    ties go to the larger window. The estimator is then refitted on that window plus the validation block.
    A window with one class is skipped, and if none can be scored the whole history is used. Sizes count
    distinct instants, or rows in order when no times are given; below 1 they are fractions.

    After `fit`: `train_size_`, `train_rows_` (those of the refit), `valid_rows_`, `sizes_`, `scores_` (NaN
    where skipped) and, unless `refit` is false, `best_estimator_`.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        valid_size: float = 0.2,
        min_train: float = 0.2,
        step: float = 0.2,
        scoring: Any = None,
        refit: bool = True,
    ) -> None:
        self.estimator = estimator
        self.valid_size = valid_size
        self.min_train = min_train
        self.step = step
        self.scoring = scoring
        self.refit = refit

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> ReverseWalkForwardSearch:
        timeline = Timeline(len(y), known_at, label_end)
        times = (None, None) if known_at is None else (timeline.known_at, timeline.label_end)
        y = np.asarray(y)
        self.sizes_ = self.window_sizes(timeline)
        start = self.sizes_[-1]
        self.valid_rows_ = valid = timeline.block(start, len(timeline))
        X_valid, y_valid = take(X, valid), y[valid]
        scorer = check_scoring(self.estimator, self.scoring)
        needs_classes = is_classifier(self.estimator)

        def fitted(rows: np.ndarray) -> Any:
            return fit_with_times(clone(self.estimator), *(take(values, rows) for values in (X, y, *times)))

        def score(size: int) -> float:
            rows = timeline.before(start, size)
            if len(rows) == 0 or (needs_classes and (y[rows] == y[rows[0]]).all()):
                return np.nan
            return scorer(fitted(rows), X_valid, y_valid)

        whole = score(start)  # This one fit checks the data and the parameters for all the others.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            self.scores_ = np.array([*map(score, self.sizes_[:-1]), whole], dtype=float)
        ranked = np.nan_to_num(self.scores_, nan=-np.inf)
        self.train_size_ = self.sizes_[np.flatnonzero(ranked == ranked.max())[-1]]
        self.train_rows_ = timeline.block(start - self.train_size_, len(timeline))
        if self.refit:
            self.best_estimator_ = fitted(self.train_rows_)
        return self

    def window_sizes(self, timeline: Timeline) -> list[int]:
        """The candidate sizes, the last being all that precedes the validation block."""
        history = len(timeline) - timeline.count(self.valid_size, "valid_size")
        if history < 1:
            raise DartboardError(
                f"valid_size={self.valid_size} leaves nothing to train on in {timeline.describe()}. Lower it."
            )
        smallest, step = timeline.count(self.min_train, "min_train"), timeline.count(self.step, "step")
        # Fractions round, which could add a window a bar or two short of the whole history.
        slack = step // 2 if self.step < 1 else 0
        return [*range(smallest, history - slack, step), history]

    @property
    def classes_(self) -> np.ndarray:
        return self.best_estimator_.classes_

    def predict(self, X: Any) -> np.ndarray:
        return self.best_estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.best_estimator_.predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self.best_estimator_.decision_function(X)

    def score(self, X: Any, y: Any) -> float:
        return check_scoring(self.estimator, self.scoring)(self.best_estimator_, X, y)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


@dataclass
class ReverseWalkForward(WalkForward):
    """`WalkForward`'s test blocks, with the settings of the search that the runner makes before each.

    `scoring` names one of the task's metrics, and is its headline metric by default.
    """

    valid_size: float = 0.2
    min_train: float = 0.2
    step: float = 0.2
    scoring: str | None = None

    def search(self, estimator: Any, scorer: Any) -> ReverseWalkForwardSearch:
        sizes = {"valid_size": self.valid_size, "min_train": self.min_train, "step": self.step}
        return ReverseWalkForwardSearch(estimator, **sizes, scoring=scorer, refit=False)
