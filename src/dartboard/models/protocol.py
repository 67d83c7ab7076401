"""What the runner asks of a model: be a scikit-learn estimator. Everything here is optional.

Attributes:

- `input_kind`: what `X` is. `table` (the default) is a 2-D array of numbers, imputed and scaled per fold.
  `sequence` is an array of (samples, `window`, features), oldest step first, prepared likewise. `text` is a
  1-D array of strings, as a Pipeline that starts with a text vectoriser gets. `text_table` is a pandas frame
  of a `text` column and raw numbers.
- `tasks`: which tasks it can do. By default a classifier does `classification` and `ranking`, and a
  regressor does `ranking`, `forecast` and `regression`.
- `costly`: true if a fit takes minutes. It is then not refitted after its decision threshold is chosen.
- `predicts_likeliest`: true if `predict` merely names the class with the highest score, which saves a pass.
- `outputs_`: after `fit`, an `Outputs` of training curves and other values to log.

Methods and parameters:

- `fit(X, y, known_at=None, label_end=None)` is given the times if it names them, also inside a Pipeline or
  another of scikit-learn's wrappers. Make inner splits with `Timeline`.
- `check(first_test)` raises `DartboardError` before any work starts if the model cannot run, or must not be
  scored from that time on (a `numpy.datetime64`, or `None` for undated samples).
- `without_text()`, on a `text_table` model, returns an unfitted estimator that takes the same `X` and reads
  no text. It is fitted as the baseline that shows what the text adds. Without this method, the baseline is
  the model itself, refitted with every text replaced by one constant string.
- Every `random_state` parameter left at `None`, nested ones included, is set to the cell's seed.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

epoch_listener: ContextVar[Callable[[int, float], None] | None] = ContextVar("epoch_listener", default=None)
"""Told each epoch's number and loss by the training loop. It may raise to stop the fit, as tuning does."""


def input_kind(model: Any) -> str:
    """What the model takes as `X`: `table`, `sequence`, `text` or `text_table`.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> input_kind(Ridge())
    'table'
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> from sklearn.pipeline import make_pipeline
    >>> input_kind(make_pipeline(TfidfVectorizer(), Ridge()))
    'text'
    """
    if hasattr(model, "input_kind"):
        return model.input_kind
    first = model
    while (
        inner := first[0] if isinstance(first, Pipeline) else getattr(first, "estimator", None)
    ) is not None:
        first = inner
    takes = get_tags(first).input_tags if isinstance(first, BaseEstimator) else None
    return "text" if takes and takes.string and not takes.two_d_array else "table"


def tasks_of(model: Any) -> tuple[str, ...]:
    """The names of the tasks that the model can do.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> tasks_of(SVC())
    ('classification', 'ranking')
    """
    if hasattr(model, "tasks"):
        return model.tasks
    return ("ranking", "forecast", "regression") if is_regressor(model) else ("classification", "ranking")


def class_scores(model: Any, X: Any) -> np.ndarray:
    """A column per entry of `model.classes_`, higher for likelier: probabilities if it has them.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> class_scores(DummyClassifier().fit([[0]] * 4, [0, 0, 0, 1]), [[0]]).tolist()
    [[0.75, 0.25]]
    """
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), dtype=float)
    if hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(X), dtype=float)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    return (np.asarray(model.predict(X))[:, None] == model.classes_).astype(float)


def scores_and_classes(model: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """`class_scores`, and the classes that the model's own `predict` names.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> scores_and_classes(DummyClassifier().fit([[0], [0], [0], [0]], [0, 1, 1, 1]), [[0]])
    (array([[0.25, 0.75]]), array([1]))
    """
    if hasattr(model, "scores_and_classes"):
        return model.scores_and_classes(X)
    scores = class_scores(model, X)
    if getattr(model, "predicts_likeliest", False):
        return scores, model.classes_[scores.argmax(axis=1)]
    return scores, np.ravel(model.predict(X))
