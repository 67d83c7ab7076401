"""A model bound to its samples, so that any task can be fitted and scored by row numbers alone."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from dartboard.tasks import Task
from dartboard.tasks.base import beside
from dartboard.validation.fits import Fit
from dartboard.validation.timeline import take


class RowModel(BaseEstimator):
    """An estimator whose `X` is row numbers of the task's samples, and which predicts a whole table."""

    def __init__(self, task: Task, model: Any) -> None:
        self.task = task
        self.model = model

    def fit(self, rows: np.ndarray, y: Any = None) -> RowModel:
        self.rows_ = self.task.samples.trainable(rows)
        self.model_ = self.planned(rows).run()
        return self

    def planned(self, rows: np.ndarray) -> Fit:
        """What `fit` runs."""
        task, model, rows = self.task, self.model, self.task.samples.trainable(rows)
        times = (take(values, rows) for values in task.samples.times)
        return Fit(model, task.inputs(model, rows), task.targets(model, rows), *times)

    def predict(self, rows: np.ndarray, fold: int = 0) -> pl.DataFrame:
        table = self.task.predict(self.model_, rows)
        return beside(table, {"fold": np.full(table.height, fold, np.int32)})

    def __sklearn_clone__(self) -> RowModel:
        return RowModel(self.task, self.model)  # The default would copy the samples.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if self.task.samples.classes else None
        return tags
