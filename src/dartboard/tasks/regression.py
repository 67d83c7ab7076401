"""Predicting one number for each sample."""

from typing import Any

import numpy as np
import polars as pl

from dartboard.metrics.errors import MAE, RMSE
from dartboard.models.protocol import input_kind
from dartboard.models.scaling import Scaled
from dartboard.tasks.base import Task
from dartboard.tasks.history import History


class ScaledTarget(Scaled):
    """Also standardises the target, so that a model's default settings suit it whatever its units."""

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> "ScaledTarget":
        self.centre_, self.unit_ = np.mean(y), np.std(y) or 1.0
        super().fit(X, (y - self.centre_) / self.unit_, known_at, label_end)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.ravel(super().predict(X)) * self.unit_ + self.centre_


class Regression(Task):
    """`prediction` and `score` are the same number.

    Its own baselines are the best `constant` in hindsight and, for dated samples, each symbol's `own_mean`.
    """

    name = "regression"
    metrics = (RMSE, MAE)

    @property
    def baselines(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*super().baselines, "constant", *["own_mean"] * self.samples.dated]))

    def prepare(self, model: Any) -> Any:
        if input_kind(model) in ("table", "sequence"):
            return ScaledTarget(model, self.scaling, self.samples.feature_names)
        return model

    def predict(self, model: Any, rows: np.ndarray) -> pl.DataFrame:
        said = np.asarray(model.predict(self.inputs(model, rows)), float).ravel()
        return self.frame(rows).with_columns(prediction=said, score=said)

    def with_baselines(self, predictions: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
        history = History.of(
            self.samples, lambda: self.samples.table.select("target").to_numpy().astype(float)
        )
        constant = pl.col("target").median() if self.headline == MAE else pl.col("target").mean()
        for name in self.baselines:
            if name == "constant":
                said = constant
            elif (column := f"baseline_{name}_score") in predictions.columns:
                said = pl.col(column).fill_nan(None).fill_null(constant)
            else:
                said = pl.lit(history.rule("base_rate" if name == "own_mean" else name)[rows, 0])
            predictions = predictions.with_columns(
                said.alias(f"baseline_{name}_{k}") for k in ("score", "prediction")
            )
        return predictions

    def files(self, predictions: pl.DataFrame) -> dict[str, bytes]:
        from dartboard.tasks.plots import regression_plot

        return {"regression.png": regression_plot(predictions, self.baselines[0], self.samples.simulated)}
