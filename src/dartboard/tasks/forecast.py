"""Forecasting closes, beside repeating the last one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from dartboard.datasets.forecast import ForecastSamples
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.metrics import Metric, errors, measure
from dartboard.models.sequence.paths import Calibrated, PricePaths
from dartboard.outputs import Outputs
from dartboard.tasks.base import MetricLike, Task
from dartboard.tasks.history import History
from dartboard.tasks.knowledge import Knowledge
from dartboard.tasks.predictions import as_baseline
from dartboard.tasks.signals import Said

_COVERAGE = pl.col("target").is_between("lower", "upper").mean()
_POOLED = {errors.RMSE: errors.RELATIVE_RMSE, errors.MAE: errors.RELATIVE_MAE}


class Forecast(Task):
    """Predictions have a row per sample and `horizon`. `score` is the forecast return from the last close.

    Its own baselines are the best constant `drift` in hindsight, each symbol's `own_drift`, and the
    `last_move`, repeated or reversed as far as did best.
    """

    name = "forecast"
    samples: ForecastSamples
    metrics = (*_POOLED, *_POOLED.values(), errors.MASE, errors.DIRECTION_ACCURACY, errors.SOURCE_ACCURACY)
    scores_last = False
    own_baselines = ("last_close", "drift", "own_drift", "last_move")
    columns: ClassVar = {"horizon": "long"} | dict.fromkeys(
        ("last_close", "prediction", "lower", "upper", "score"), "double"
    )

    def metric(self, wanted: MetricLike, setting: str = "metric") -> Metric:
        """Errors in money would let the symbol with the largest numbers decide for all."""
        metric = super().metric(wanted, setting)
        return _POOLED.get(metric, metric) if self.samples.table["symbol"].n_unique() > 1 else metric

    def prepare(self, model: Any) -> Calibrated:
        samples = self.samples
        paths = PricePaths(model, self.scaling, samples.feature_names, samples.levels, samples.smoothing)
        return Calibrated(paths, samples.coverage)

    def prepare_for_search(self, model: Any, metric: Metric) -> Calibrated:
        return self.prepare(model).set_params(coverage=None)

    def window(self, model: Any) -> int:
        return getattr(model, "window", self.samples.lags)

    def inputs(self, model: Any, rows: np.ndarray) -> np.ndarray:
        """Windows of the series, the other features and volatility. None looks across a price fault."""
        window = self.window(model)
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
            paths["out_of_range"] = model.estimator_.out_of_range(X).repeat(self.samples.horizon)
        return (
            self.laid_out(rows)
            .with_columns(pl.Series(name, path.ravel(), nan_to_null=True) for name, path in paths.items())
            .with_columns(score=pl.col("prediction") / pl.col("last_close") - 1)
        )

    def adopt(self, said: Said) -> pl.DataFrame:
        """From prices or from returns, which their size tells apart. A path that lacks a step is left out."""
        said.refuse_threshold()
        steps, given = self.samples.horizon, said.table.with_columns(sample=said.rows)
        if "horizon" not in given.columns and steps > 1:
            raise DartboardError(
                f"The dataset forecasts {steps} bars ahead, and the signal gives one number for each date. "
                f"Set dataset.horizon=1, or add a column horizon with a row for each of 1 to {steps}."
            )
        if "horizon" in given.columns:
            given = given.filter(pl.col("horizon").is_in(range(1, steps + 1))).sort("sample", "horizon")
        if (given := given.filter(pl.len().over("sample") == steps)).is_empty():
            raise DartboardError(f"No forecast has every horizon from 1 to {steps}. Lower dataset.horizon.")
        said = Said(given, given["sample"].to_numpy()[::steps])
        table, values = self.laid_out(said.rows), said.required("prediction", "score")
        last = table["last_close"].to_numpy()
        are_prices = 2 / 3 < np.median(values / last) < 1.5
        if not are_prices and (np.median(np.abs(values)) > 0.25 or values.min() <= -1):
            raise DartboardError(
                f"The forecasts, such as {values[0]:g} after a close of {last[0]:g}, are neither prices nor "
                "returns. Give prices in the units of data.prices, or returns as fractions: 0.01 for 1%."
            )
        paths = {"prediction": values, "lower": said.numbers("lower"), "upper": said.numbers("upper")}
        for name, path in paths.items():
            path = np.full(len(last), np.nan) if path is None else path if are_prices else last * (1 + path)
            table = table.with_columns(pl.Series(name, path, nan_to_null=True))
        return table.with_columns(score=pl.col("prediction") / pl.col("last_close") - 1)

    def constant_share(self, predictions: pl.DataFrame) -> float:
        first = predictions.filter(horizon=1)
        return super().constant_share(first.select("fold", pl.col("score").round(12)))

    def laid_out(self, rows: np.ndarray) -> pl.DataFrame:
        table, steps = self.frame(rows), self.samples.horizon
        return table.drop("target")[np.arange(len(rows)).repeat(steps)].with_columns(
            target=pl.Series(table["target"].to_numpy().ravel(), nan_to_null=True),
            horizon=np.tile(np.arange(1, steps + 1), len(rows)),
        )

    def rows_of(self, predictions: pl.DataFrame) -> np.ndarray:
        return super().rows_of(predictions.filter(horizon=1))

    def with_baselines(self, predictions: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
        table = self.samples.table
        history = History.of(self.samples, lambda: self.targets(None, np.arange(len(table))) - 1)
        returns = history.outcomes[rows]
        # The sample before ends its first step at this one's close, and so holds the last move.
        first_step = table.select("symbol", step=history.outcomes[:, 0])
        last = first_step.select(pl.col("step").shift().over("symbol").fill_null(0)).to_numpy()[rows]
        own = {
            "last_close": lambda: np.zeros_like(returns),
            "drift": lambda: np.tile(self._centre(returns), (len(rows), 1)),
            "own_drift": lambda: history.rule("base_rate", together=True)[rows],
            "last_move": lambda: last * (last.T @ returns) / ((last**2).sum() or 1),
        }
        for name in self.baselines:
            score = pl.Series((own[name]() if name in own else history.rule(name)[rows]).ravel())
            columns = {"score": score, "prediction": predictions["last_close"] * (1 + score)}
            predictions = predictions.with_columns(**{f"baseline_{name}_{k}": v for k, v in columns.items()})
        return predictions

    def knowledge(self, predictions: pl.DataFrame, baselines: Sequence[str]) -> Knowledge | None:
        """A path counts as its mean step, each scaled by how far a random walk strays by then."""
        steps, weight = predictions["horizon"].n_unique(), pl.col("horizon").pow(-0.5)
        paths = predictions.select(
            weight.alias("weight"),
            pl.col("score", "^baseline_.*_score$"),
            target=pl.col("target") / pl.col("last_close") - 1,
        )
        weights, *columns = (column.to_numpy().reshape(-1, steps) for column in paths)
        means = {
            name: (weights * column).mean(axis=1)
            for name, column in zip(paths.columns[1:], columns, strict=True)
        }
        rows = np.flatnonzero(predictions["horizon"] == 1)
        found = super().knowledge(predictions[rows].with_columns(**means), baselines)
        return found and replace(found, rows=rows)

    def details(self, predictions: pl.DataFrame) -> Outputs:
        """Errors by horizon, the intervals' coverage, and each seeded run's own scores."""
        outputs = Outputs(curves=self._by_horizon(predictions))
        bounded = predictions.drop_nulls("lower")
        if bounded.height:
            width = (pl.col("upper") - pl.col("lower")) / pl.col("last_close")
            outputs.metrics |= bounded.select(coverage=_COVERAGE, interval_width=width.mean()).row(
                0, named=True
            )
            by_horizon = bounded.group_by("horizon").agg(coverage=_COVERAGE).sort("horizon")
            outputs.curves["horizon_coverage"] = by_horizon["coverage"].to_list()
        for metric in (errors.RMSE, errors.SOURCE_ACCURACY):
            if values := [
                metric(predictions.with_columns(prediction=run)) for run in predictions.select(r"^run_\d+$")
            ]:
                outputs.curves[f"run_{metric.name}"] = values
                outputs.metrics[f"mean_run_{metric.name}"] = float(np.mean(values))
        if self.samples.coverage is not None and bounded.height < predictions.height:
            outputs.tags["caveat_intervals"] = (
                "Some forecasts have no interval: too few past errors were known, or a signal gave none."
            )
        if "out_of_range" in predictions.columns and (share := predictions["out_of_range"].to_numpy().mean()):
            outputs.tags["caveat_levels"] = (
                f"{share:.0%} of the forecasts start from a price outside the training range, which a model "
                "of levels has never seen. Use dataset.series=returns."
            )
        return outputs

    def files(self, predictions: pl.DataFrame) -> dict[str, bytes]:
        from dartboard.tasks.plots import horizon_plot, paths_plot

        assert self.samples.bars is not None
        closes = self.samples.bars.select("symbol", "time", pl.col("close") / pl.col("factor"))
        curves, error, simulated = (
            self._by_horizon(predictions),
            self.metric(errors.RMSE),
            self.samples.simulated,
        )
        model, baseline = (curves[f"{prefix}horizon_{error.name}"] for prefix in ("", "baseline_"))
        return {
            "forecast.png": paths_plot(predictions, closes, simulated),
            "horizon_error.png": horizon_plot(model, baseline, error.title, simulated),
        }

    def shuffled(self, rng: np.random.Generator) -> Samples:
        table = self.samples.table
        paths = self.targets(None, rng.permutation(len(table))) * table["last_close"].to_numpy()[:, None]
        return replace(self.samples, table=table.with_columns(target=pl.Series(paths)))

    def outcomes(self, table: pl.DataFrame) -> pl.Series:
        """The return. A sample has a whole path, whose first step stands for it."""
        target = table["target"]
        return (target if target.dtype.is_numeric() else target.arr.first()) / table["last_close"] - 1

    def said_and_true(self, predictions: pl.DataFrame) -> pl.DataFrame:
        return predictions.filter(horizon=1).select(
            said="score", true=pl.col("target") / pl.col("last_close")
        )

    def _centre(self, returns: np.ndarray) -> np.ndarray:
        return (
            np.median(returns, axis=0)
            if self.headline in (errors.MAE, errors.RELATIVE_MAE)
            else returns.mean(axis=0)
        )

    def _by_horizon(self, predictions: pl.DataFrame) -> dict[str, list[float]]:
        metrics = dict.fromkeys(
            [errors.RMSE, self.metric(errors.RMSE), errors.MASE, errors.DIRECTION_ACCURACY]
        )
        curves: dict[str, list[float]] = {}
        for prefix, table in (("", predictions), ("baseline_", as_baseline(predictions, "last_close"))):
            steps = [measure(metrics, step) for step in table.partition_by("horizon")]
            curves |= {f"{prefix}horizon_{name}": [step[name] for step in steps] for name in steps[0]}
        return curves

    @cached_property
    def _unscaled(self) -> Samples:
        """The series as it is, whatever `scaling=rolling` has done to the features."""
        return replace(self.samples, features=self.samples.series)
