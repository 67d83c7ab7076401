"""Metrics of returns after costs. In a trader's table, `score` is each bar's return."""

from math import inf
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from dartboard.metrics.base import BlockScores, Metric, deviation, from_sums, mean, moments

YEAR = np.timedelta64(31_557_600, "s")


def years_spanned(time: np.ndarray) -> float:
    """By these bars, the first one's own length included."""
    return (time[-1] - time[0]) / YEAR * len(time) / (len(time) - 1) if len(time) > 1 else np.nan


def performance(returns: np.ndarray, years: float) -> dict[str, float]:
    """Annual figures use the bars that a year of this data really has, and a risk-free rate of 0."""
    equity = np.cumprod(1 + returns)
    deviation = returns.std(ddof=1) if len(returns) > 1 else 0.0
    with np.errstate(over="ignore"):
        annual = equity[-1] ** (1 / years) - 1
    return {
        "total_return": float(equity[-1] - 1),
        "annual_return": float(annual) if np.isfinite(annual) else np.nan,
        "sharpe": float(returns.mean() / deviation * np.sqrt(len(returns) / years)) if deviation else np.nan,
        "max_drawdown": float(np.max(1 - equity / np.maximum(np.maximum.accumulate(equity), 1))),
    }


def log_growth(returns: Any) -> Any:
    """What adds up over time. Losing everything is merely very bad."""
    return np.log1p(np.maximum(returns, -1 + 1e-12))


def _performance(table: pl.DataFrame) -> dict[str, float]:
    return performance(table["score"].to_numpy(), years_spanned(table["label_end"].to_numpy()))


class _TotalReturn(Metric):
    def split(self, table: pl.DataFrame, block: np.ndarray, count: int) -> BlockScores:
        sums = moments(log_growth(table["score"].to_numpy()), block, count)
        scaled = from_sums(sums, lambda part: mean(part) * len(table))
        return BlockScores(scaled.whole, scaled.without, sums[:, 1])

    def additive(self, value: Any) -> Any:
        return log_growth(value)

    def natural(self, value: Any) -> Any:
        return np.expm1(value)


class _Sharpe(Metric):
    def split(self, table: pl.DataFrame, block: np.ndarray, count: int) -> BlockScores:
        yearly = np.sqrt(len(table) / years_spanned(table["label_end"].to_numpy()))
        sums = moments(table["score"].to_numpy(), block, count)
        return from_sums(
            sums, lambda part: np.where(deviation(part) > 0, mean(part) / deviation(part), 0) * yearly
        )


def _metric(kind: type[Metric], name: str, **traits: Any) -> Metric:
    return kind(name, itemgetter(name), summary=_performance, **traits)


TOTAL_RETURN = _metric(_TotalReturn, "total_return", bounds=(-1.0, inf), percent=True)
ANNUAL_RETURN = _metric(Metric, "annual_return", percent=True, ranks=False)
SHARPE = _metric(_Sharpe, "sharpe", label="Sharpe ratio")
MAX_DRAWDOWN = _metric(Metric, "max_drawdown", higher_is_better=False, percent=True, ranks=False)
