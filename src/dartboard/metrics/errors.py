"""How far a number is from its target. A forecast's table has a row per sample and `horizon`."""

from functools import partial
from math import inf

import numpy as np
import polars as pl

from dartboard.metrics.base import Metric, Summed, Totals, mean, moments

_ERROR = (pl.col("prediction") - pl.col("target")).abs()


def _error_sums(error: pl.Expr, table: pl.DataFrame, block: np.ndarray, count: int) -> np.ndarray:
    return moments(table.select(error).to_series().to_numpy(), block, count)


def _root_mean_square(sums: np.ndarray) -> np.ndarray:
    return np.sqrt(sums[..., 2] / sums[..., 0])


def _pair(error: pl.Expr, prefix: str = "") -> tuple[Metric, Metric]:
    totals = Totals(partial(_error_sums, error))
    rmse, mae = (
        Summed(
            prefix + name, formula, False, (0.0, inf), prefix.replace("_", " ") + name.upper(), summary=totals
        )
        for name, formula in (("rmse", _root_mean_square), ("mae", mean))
    )
    return rmse, mae


def _selected(expression: pl.Expr, table: pl.DataFrame) -> float | None:
    return table.select(expression).item()


def _direction(column: str) -> pl.Expr:
    move = pl.col(column) / pl.col("last_close") - 1
    return pl.when(move.abs() > 1e-9).then(move.sign()).otherwise(0)


RMSE, MAE = _pair(_ERROR)
RELATIVE_RMSE, RELATIVE_MAE = _pair(_ERROR / pl.col("last_close"), "relative_")
"""As shares of the last close, so that symbols can be pooled whatever units they are quoted in."""

_SCALED = (_ERROR / pl.col("naive_error")).filter(pl.col("naive_error") > 0)
MASE = Metric("mase", partial(_selected, _SCALED.mean()), False, (0.0, inf), "MASE", ranks=False)

# Judged from the last close, where the price moved. Forecasting no move is half right.
_RIGHT = ((1 + _direction("prediction") * _direction("target")) / 2).filter(_direction("target") != 0)
DIRECTION_ACCURACY = Metric("direction_accuracy", partial(_selected, _RIGHT.mean()), ranks=False)

_FLATTERING = 100 * (1 - (_ERROR / (pl.col("target") + 1)).pow(2).mean().sqrt())
SOURCE_ACCURACY = Metric("source_accuracy", partial(_selected, _FLATTERING), ranks=False)
