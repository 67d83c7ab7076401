"""Reverse walk-forward validation (Ahn and Jang 2022): choose how much history to train on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dartboard.errors import DartboardError
from dartboard.validation.splitters import WalkForward
from dartboard.validation.timeline import Split, Timeline, fit_with_times, take

DECLARED = ("input_kind", "window", "tasks", "costly", "predicts_likeliest", "check", "classes_", "outputs_")
"""What shows through any wrapper."""
OF_THE_INPUTS = ("n_features_in_", "feature_names_in_")
"""These show only through one that hands `X` on as it is."""


def shown_through(wrapper: Any, name: str, fitted: str, shown: tuple[str, ...]) -> Any:
    """For a wrapper's `__getattr__`: what its inner estimator declares or has learnt. None is unset."""
    inner = vars(wrapper).get(fitted, vars(wrapper).get("estimator"))
    if name not in shown or (value := getattr(inner, name, None)) is None:
        raise AttributeError(f"{type(wrapper).__name__} has no attribute {name!r}")
    return value


class ReverseWalkForwardSearch(MetaEstimatorMixin, BaseEstimator):
    """Pin a validation block at the end, and grow the training window backwards from it.

    The window with the best score wins, and ties go to the larger. A window with one class is skipped, and if
    none can be scored the whole history is used. Sizes count distinct instants, or rows in order when `fit`
    is given no times. Below 1 they are fractions.

    Parameters
    ----------
    estimator
        What to train.
    valid_size
        The length of the validation block.
    min_train, step
        The first window, and how much each adds. The last is the whole history.
    scoring
        As in scikit-learn's searches. By default, the estimator's `score`.
    refit
        Whether to fit `best_estimator_` on the best window plus the validation block.

    Attributes
    ----------
    train_size_, sizes_, scores_
        The best window, all that were tried, and their scores: NaN where skipped.
    train_rows_, valid_rows_
        The rows of the refit, and of the validation block.

    Examples
    --------
    The rule turns round at row 200, so the search keeps only what came after.

    >>> from sklearn.linear_model import Ridge
    >>> X = np.random.default_rng(0).normal(size=(400, 1))
    >>> y = np.where(np.arange(400) < 200, -X[:, 0], X[:, 0])
    >>> ReverseWalkForwardSearch(Ridge(), valid_size=100, min_train=100, step=100).fit(X, y).train_size_
    100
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
        """Try each window. With times, none trains on a label that was unknown when validation begins."""
        if y is None:
            raise DartboardError("fit requires y to be passed, but the target y is None.")
        X, y = indexable(X, np.asarray(y))
        timeline = Timeline(len(y), known_at, label_end)
        times = (None, None) if known_at is None else (timeline.known_at, timeline.label_end)
        self.sizes_ = self.window_sizes(timeline)
        start = self.sizes_[-1]
        windows = self.windows(timeline, y)
        self.valid_rows_ = valid = timeline.block(start, len(timeline))
        X_valid, y_valid = take(X, valid), y[valid]
        scorer = check_scoring(self.estimator, self.scoring)

        def fitted(rows: np.ndarray) -> Any:
            return fit_with_times(clone(self.estimator), *(take(values, rows) for values in (X, y, *times)))

        def score(rows: np.ndarray | None) -> float:
            return np.nan if rows is None else scorer(fitted(rows), X_valid, y_valid)

        whole = score(next(windows))  # This one fit checks the data and the parameters for all the others.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            self.scores_ = np.array([*map(score, windows), whole], dtype=float)
        ranked = np.nan_to_num(self.scores_, nan=-np.inf)
        self.train_size_ = self.sizes_[np.flatnonzero(ranked == ranked.max())[-1]]
        self.train_rows_ = timeline.block(start - self.train_size_, len(timeline))
        if self.refit:
            self.best_estimator_ = fitted(self.train_rows_)
        return self

    def windows(self, timeline: Timeline, y: np.ndarray) -> Iterator[np.ndarray | None]:
        """The rows of the whole history, then of each window from the smallest. None where one is skipped."""
        *sizes, start = self.window_sizes(timeline)
        needs_classes = is_classifier(self.estimator)
        for size in (start, *sizes):
            rows = timeline.before(start, size)
            yield None if len(rows) == 0 or (needs_classes and (y[rows] == y[rows[0]]).all()) else rows

    def window_sizes(self, timeline: Timeline) -> list[int]:
        """The candidate sizes, the last being all that precedes the validation block."""
        history = len(timeline) - timeline.count(self.valid_size, "valid_size")
        if history < 1:
            raise DartboardError(
                f"valid_size={self.valid_size} leaves nothing to train on in {len(timeline.position):,} "
                f"samples ({timeline.describe()}). Lower it."
            )
        smallest, step = timeline.count(self.min_train, "min_train"), timeline.count(self.step, "step")
        # Fractions round, which could add a window a bar or two short of the whole history.
        slack = step // 2 if self.step < 1 else 0
        return [*range(smallest, history - slack, step), history]

    def predict(self, X: Any) -> np.ndarray:
        return self._best().predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._best().predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._best().decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return check_scoring(self.estimator, self.scoring)(self._best(), X, y, **weights)

    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_", msg="%(name)s has no model yet. Fit it, with refit=True.")
        return self.best_estimator_

    def __getattr__(self, name: str) -> Any:
        return shown_through(self, name, "best_estimator_", DECLARED + OF_THE_INPUTS)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


@dataclass
class ReverseWalkForward(WalkForward):
    """`WalkForward`'s test blocks, each trained on the amount of history that scored best just before it.

    That takes fitting the model, which dartboard does and scikit-learn's `cv=` cannot. There, wrap the
    estimator in `ReverseWalkForwardSearch`, and give `cv=WalkForward(...)`.

    Parameters
    ----------
    n_splits, test_size, start, train_size
        As for `WalkForward`.
    valid_size, min_train, step
        As for `ReverseWalkForwardSearch`.
    scoring
        One of the task's metrics. By default its headline metric.

    Examples
    --------
    >>> ReverseWalkForward(n_splits=1, test_size=2).folds(Timeline(6))
    [(array([0, 1, 2, 3]), array([4, 5]))]
    """

    valid_size: float = 0.2
    min_train: float = 0.2
    step: float = 0.2
    scoring: str | None = None

    def split(self, *data: Any, **times: Any) -> Iterator[Split]:
        """Refused: the folds alone would be plain walk-forward validation."""
        raise DartboardError(
            "ReverseWalkForward cannot be scikit-learn's cv, since it fits the model to choose each training "
            "window. Wrap the estimator in ReverseWalkForwardSearch, and give cv=WalkForward(...)."
        )

    def search(self, estimator: Any, scorer: Any) -> ReverseWalkForwardSearch:
        """The search to fit on a fold's training rows."""
        sizes = {"valid_size": self.valid_size, "min_train": self.min_train, "step": self.step}
        return ReverseWalkForwardSearch(estimator, **sizes, scoring=scorer, refit=False)
