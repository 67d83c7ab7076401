"""Scores and pictures of price forecasts. The table has a row per sample and `horizon`."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.dates import ConciseDateFormatter

from dartboard.evaluation.predictions import as_baseline
from dartboard.figures import ACCENT, BASELINE, MODEL, figure, png, styled
from dartboard.outputs import Outputs

RUNS = r"^run_\d+$"
HISTORY = 60
"""Bars drawn before a forecast starts."""


def _direction(column: str) -> pl.Expr:
    move = pl.col(column) / pl.col("last_close") - 1
    return pl.when(move.abs() > 1e-9).then(move.sign()).otherwise(0)


_ERROR = pl.col("prediction") - pl.col("target")
_SCORES = {
    "rmse": _ERROR.pow(2).mean().sqrt(),
    "mae": _ERROR.abs().mean(),
    "mase": (_ERROR.abs() / pl.col("naive_error")).filter(pl.col("naive_error") > 0).mean(),
    "direction_accuracy": ((1 + _direction("prediction") * _direction("target")) / 2)
    .filter(_direction("target") != 0)
    .mean(),
    "source_accuracy": 100 * (1 - (_ERROR / (pl.col("target") + 1)).pow(2).mean().sqrt()),
}
_COVERAGE = pl.col("target").is_between("lower", "upper").mean()


def forecast_metrics(predictions: pl.DataFrame) -> dict[str, float]:
    """Direction is judged from the last close, where the price moved. Forecasting no move is half right."""
    scores = predictions.select(**_SCORES).row(0, named=True)
    return {name: np.nan if value is None else float(value) for name, value in scores.items()}


def forecast_outputs(predictions: pl.DataFrame, closes: pl.DataFrame, simulated: bool = False) -> Outputs:
    """Errors by horizon, the intervals' coverage, each run's own scores, and the pictures.

    `closes` has `symbol`, `time` and `close`, on the scale of the targets.
    """
    model, baseline = (
        table.group_by("horizon").agg(**_SCORES).sort("horizon")
        for table in (predictions, as_baseline(predictions, "last_close"))
    )
    outputs = Outputs()
    for prefix, table in (("", model), ("baseline_", baseline)):
        for name in ("rmse", "mase", "direction_accuracy"):
            outputs.curves[f"{prefix}horizon_{name}"] = table[name].fill_null(np.nan).to_list()
    bounded = predictions.drop_nulls("lower")
    if bounded.height:
        width = (pl.col("upper") - pl.col("lower")) / pl.col("last_close")
        outputs.metrics |= bounded.select(coverage=_COVERAGE, interval_width=width.mean()).row(0, named=True)
        by_horizon = bounded.group_by("horizon").agg(coverage=_COVERAGE).sort("horizon")
        outputs.curves["horizon_coverage"] = by_horizon["coverage"].to_list()
    if runs := predictions.select(RUNS).columns:
        scores = [forecast_metrics(predictions.with_columns(prediction=run)) for run in runs]
        for name in ("rmse", "source_accuracy"):
            outputs.curves[f"run_{name}"] = values = [score[name] for score in scores]
            outputs.metrics[f"mean_run_{name}"] = float(np.mean(values))
    outputs.files["forecast.png"] = _paths_plot(predictions, closes, simulated)
    outputs.files["horizon_error.png"] = _horizon_plot(model, baseline, simulated)
    return outputs


@styled()
def _paths_plot(predictions: pl.DataFrame, closes: pl.DataFrame, simulated: bool) -> bytes:
    """The latest forecast, of the first symbol that has one."""
    latest = predictions.filter(pl.col("known_at") == pl.col("known_at").max())
    path = latest.filter(pl.col("symbol") == pl.col("symbol").min()).unique("horizon").sort("horizon")
    symbol, start, last = path.select("symbol", "known_at", "last_close").row(0)
    own = closes.filter(pl.col("symbol") == symbol)
    past = own.filter(pl.col("time") <= start).tail(HISTORY)
    times = own.filter(pl.col("time") >= start)["time"].head(path.height + 1).to_numpy()

    def line(column: str) -> Any:
        return np.append(last, path[column])

    drawing = figure(7.5, 3.8)
    axes = drawing.subplots()
    axes.plot(past["time"], past["close"], color="black", linewidth=1.2)
    axes.plot(times, line("target"), color="black", linewidth=1.2, label="Close")
    runs = path.select(RUNS).columns
    for number, run in enumerate(runs):
        label = None if number else f"{len(runs)} seeded runs"
        axes.plot(times, line(run), color=MODEL, alpha=0.45, linewidth=0.8, label=label)
    axes.plot(
        times, line("prediction"), color=ACCENT, linewidth=1.8, label="Their mean" if runs else "Forecast"
    )
    axes.plot(times, line("last_close"), color=BASELINE, linestyle="--", label="Last close")
    if not path["lower"].has_nulls():
        axes.fill_between(
            times, line("lower"), line("upper"), color=ACCENT, alpha=0.12, lw=0, label="Interval"
        )
    axes.set_title(f"{symbol}{' (simulated)' * simulated}: forecast from {start:%Y-%m-%d}", loc="left")
    axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    drawing.legend(loc="outside lower center", ncols=5)
    return png(drawing)


@styled()
def _horizon_plot(model: pl.DataFrame, baseline: pl.DataFrame, simulated: bool) -> bytes:
    drawing = figure(6, 3.2)
    axes = drawing.subplots()
    axes.plot(model["horizon"], model["rmse"], ".-", color=MODEL, label="Model")
    axes.plot(baseline["horizon"], baseline["rmse"], ".--", color=BASELINE, label="Last close")
    axes.set(xlabel="Bars ahead", ylabel="RMSE", ylim=(0, None))
    axes.set_title(f"Error by horizon{' (simulated)' * simulated}", loc="left")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    return png(drawing)
