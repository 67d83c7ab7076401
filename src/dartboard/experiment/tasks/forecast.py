"""Forecasting closes, beside repeating the last one."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from dartboard.datasets.samples import Samples
from dartboard.evaluation.forecast import forecast_metrics, forecast_outputs
from dartboard.experiment.tasks.base import Task
from dartboard.models.protocol import input_kind
from dartboard.models.sequence.paths import Calibrated, PricePaths
from dartboard.outputs import Outputs


class Forecast(Task):
    """Predictions have a row per sample and `horizon`. `score` is the forecast return from the last close."""

    def prepare(self, model: Any) -> Calibrated:
        single_output = input_kind(model) == "table" and not get_tags(model).target_tags.multi_output
        if single_output and self._horizon > 1:
            model = MultiOutputRegressor(model)
        names = self.samples.feature_names
        paths = PricePaths(model, self.config["scaling"], names, self.samples.levels, self.samples.smoothing)
        return Calibrated(paths, self.samples.coverage)

    def prepare_for_search(self, model: Any, metric: str) -> Calibrated:
        return self.prepare(model).set_params(coverage=None)

    def inputs(self, model: Any, rows: np.ndarray) -> np.ndarray:
        """Windows of the series, the other features and volatility. None looks across a price fault."""
        window = getattr(model, "window", self.samples.lags)
        series, volatility, segment = np.moveaxis(self._unscaled.inputs("sequence", rows, window), -1, 0)
        windows = np.dstack([series, self.samples.inputs("sequence", rows, window)[..., 1:], volatility])
        windows[segment != segment[:, -1:]] = np.nan
        return windows

    def targets(self, model: Any, rows: np.ndarray) -> np.ndarray:
        table = self.samples.table[rows]
        return table["target"].to_numpy() / table["last_close"].to_numpy()[:, None]

    def predict(self, model: Any, rows: np.ndarray) -> pl.DataFrame:
        X, table = self.inputs(model, rows), self.frame(rows)
        runs = model.predict_runs(X) * table["last_close"].to_numpy()[:, None]
        mean, margins = runs.mean(axis=0), model.margins(X)
        paths = {"prediction": mean, "lower": mean / margins, "upper": mean * margins}
        paths |= {f"run_{number}": run for number, run in enumerate(runs) if len(runs) > 1}
        if self.samples.levels:
            table = table.with_columns(out_of_range=model.estimator_.out_of_range(X))
        return (
            table.drop("target")[np.arange(len(rows)).repeat(self._horizon)]
            .with_columns(
                *(pl.Series(name, path.ravel(), nan_to_null=True) for name, path in paths.items()),
                target=pl.Series(table["target"].to_numpy().ravel(), nan_to_null=True),
                horizon=np.tile(np.arange(1, self._horizon + 1), len(rows)),
            )
            .with_columns(score=pl.col("prediction") / pl.col("last_close") - 1)
        )

    def add_baselines(self, predictions: pl.DataFrame, train: np.ndarray) -> pl.DataFrame:
        return predictions.with_columns(
            baseline_last_close_prediction="last_close",
            baseline_last_close_score=0.0,
            baseline_recent_moves_prediction="last_close",
            baseline_recent_moves_score=0.0,
        )

    def metrics(self, predictions: pl.DataFrame) -> dict[str, float]:
        return forecast_metrics(predictions)

    def outputs(self, predictions: pl.DataFrame, trained_on: list[np.ndarray]) -> Outputs:
        bars = self.samples.bars
        assert bars is not None
        closes = bars.select("symbol", "time", pl.col("close") / pl.col("factor"))
        outputs = forecast_outputs(predictions, closes, self.samples.simulated)
        if self.samples.coverage is not None and predictions["lower"].has_nulls():
            outputs.tags["caveat_intervals"] = (
                "Some forecasts have no interval: too few past errors were known."
            )
        if self.samples.levels and (share := predictions["out_of_range"].to_numpy().mean()):
            outputs.tags["caveat_levels"] = (
                f"{share:.0%} of the forecasts start from a price outside the training range, which a model "
                "of levels has never seen. Use dataset.series=returns."
            )
        return outputs

    @property
    def _horizon(self) -> int:
        return self.samples.horizon

    @cached_property
    def _unscaled(self) -> Samples:
        """The series as it is, whatever `scaling=rolling` has done to the features."""
        return replace(self.samples, features=self.samples.series)
