"""What the runner asks of a model: be a scikit-learn estimator. Everything here is optional.

Attributes:

- `input_kind`: what `X` is. `table` (the default) is a 2-D array of numbers, imputed and scaled per fold.
  `sequence` is an array of (samples, `window`, features), oldest step first, prepared likewise. `text` is a
  1-D array of strings. `text_table` is a pandas frame of a `text` column and raw numbers.
- `tasks`: which tasks it can do. By default a classifier does `classification` and `ranking`, and a
  regressor does `ranking` and `forecast`.
- `costly`: true if a fit takes minutes. It is then not refitted after its decision threshold is chosen.
- `outputs_`: after `fit`, an `Outputs` of training curves and other values to log.

Methods and parameters:

- `fit(X, y, known_at=None, label_end=None)` is given the times if it names them. Make inner splits with
  `Timeline`.
- `check(first_test)` raises `DartboardError` before any work starts if the model cannot run, or must not be
  scored from that time on (a `numpy.datetime64`, or `None` for undated samples).
- Every `random_state` parameter left at `None`, nested ones included, is set to the cell's seed.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np
from sklearn.base import is_regressor

epoch_listener: ContextVar[Callable[[int, float], None] | None] = ContextVar("epoch_listener", default=None)
"""Told each epoch's number and loss by the training loop. It may raise to stop the fit, as tuning does."""


def input_kind(model: Any) -> str:
    return getattr(model, "input_kind", "table")


def tasks_of(model: Any) -> tuple[str, ...]:
    if hasattr(model, "tasks"):
        return model.tasks
    return ("ranking", "forecast") if is_regressor(model) else ("classification", "ranking")


def class_scores(model: Any, X: Any) -> np.ndarray:
    """A column per entry of `model.classes_`, higher for likelier: probabilities if it has them."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), dtype=float)
    if hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(X), dtype=float)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    return (np.asarray(model.predict(X))[:, None] == model.classes_).astype(float)
