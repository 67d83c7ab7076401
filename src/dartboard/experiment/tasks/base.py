"""The part of a cell that differs between classifying, ranking, forecasting and trading."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import polars as pl

from dartboard.datasets.samples import INPUT_COLUMNS, Samples
from dartboard.models.protocol import input_kind
from dartboard.models.scaling import Scaled
from dartboard.outputs import Outputs


class Task(ABC):
    """Turns a fitted model into rows of the predictions table, and that table into results.

    `config` is the cell's resolved config. `rows` are always row numbers of `samples.table`.
    """

    def __init__(self, samples: Samples, config: dict[str, Any]) -> None:
        self.samples = samples
        self.config = config

    def prepare(self, model: Any) -> Any:
        """The estimator to fit: the model, behind imputation and scaling if it takes numbers."""
        if input_kind(model) in ("table", "sequence"):
            return Scaled(model, self.config["scaling"], self.samples.feature_names)
        return model

    def prepare_for_search(self, model: Any, metric: str) -> Any:
        """As `prepare`, less any step that cannot change `metric`."""
        return self.prepare(model)

    def inputs(self, model: Any, rows: np.ndarray) -> Any:
        return self.samples.inputs(input_kind(model), rows, getattr(model, "window", 1))

    def targets(self, model: Any, rows: np.ndarray) -> np.ndarray:
        return self.samples.table["target"].gather(rows).to_numpy()

    def frame(self, rows: np.ndarray) -> pl.DataFrame:
        """The rows' share of the predictions table, before any model has spoken."""
        return self.samples.table.drop(*INPUT_COLUMNS, "trainable", strict=False)[rows]

    @abstractmethod
    def predict(self, model: Any, rows: np.ndarray) -> pl.DataFrame:
        """`frame(rows)` with `prediction` and `score`. Must also work where the target is null."""

    @abstractmethod
    def add_baselines(self, predictions: pl.DataFrame, train: np.ndarray) -> pl.DataFrame:
        """One fold's predictions, with `baseline_<name>_score` and `_prediction` for every baseline."""

    def combine(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """The folds' predictions as one record, for tasks whose state runs on from fold to fold."""
        return predictions

    @abstractmethod
    def metrics(self, predictions: pl.DataFrame) -> dict[str, float]:
        """Scores of any part of the table: a fold, a validation block, all of it, or a baseline's view.

        Called often, so keep it cheap. The table has a `fold` column. An undefined score is NaN.
        """

    def outputs(self, predictions: pl.DataFrame, trained_on: list[np.ndarray]) -> Outputs:
        """Plots, backtests and whatever else is made once per cell. `trained_on` has each fold's rows."""
        return Outputs()
