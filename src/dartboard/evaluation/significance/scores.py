"""Each headline metric on all blocks, on all but one, and on one alone, at the cost of about one pass."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from dartboard.evaluation.classification import CURVE_METRICS, count_metrics
from dartboard.evaluation.ranking import rank_ics
from dartboard.evaluation.significance.blocks import Blocks

HEADLINES = {
    "classification": ("accuracy", "f1", "macro_f1", "mcc", "precision", "recall", "roc_auc", "pr_auc"),
    "ranking": ("rank_ic",),
    "forecast": ("rmse", "mae"),
    "trading": ("total_return", "sharpe"),
}

_CELLS_AT_ONCE = 100_000

Formula = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Scores:
    """NaN where the metric is undefined. `total_return` is held as log growth, which adds up over time."""

    whole: float
    without: np.ndarray
    alone: np.ndarray


def block_scores(table: pl.DataFrame, headline: str, blocks: Blocks) -> Scores:
    with np.errstate(divide="ignore", invalid="ignore"):
        if headline in CURVE_METRICS:
            return _fold_areas(table, headline, blocks)
        return _from_sums(*_sums(table, headline, blocks))


def chance_scores(table: pl.DataFrame, headline: str, blocks: Blocks) -> Scores:
    """What guessing would score, if it named each class as often as the model does."""

    def formula(counts: np.ndarray) -> np.ndarray:
        actual, named = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
        return count_metrics(actual * named / np.maximum(actual.sum(axis=1, keepdims=True), 1))[headline]

    return _from_sums(_confusions(table, blocks), formula)


def _from_sums(sums: np.ndarray, formula: Formula) -> Scores:
    total = sums.sum(axis=0, keepdims=True)
    return Scores(float(formula(total)[0]), formula(total - sums), formula(sums))


def _sums(table: pl.DataFrame, headline: str, blocks: Blocks) -> tuple[np.ndarray, Formula]:
    """Sums per block, and the formula that makes the metric from such sums."""
    if headline in HEADLINES["classification"]:
        return _confusions(table, blocks), lambda counts: count_metrics(counts)[headline]
    if headline == "rank_ic":
        dates = rank_ics(table)
        starts = np.array(blocks.edges[:-1], dtype="datetime64[us]")
        block = np.searchsorted(starts, dates["known_at"].to_numpy(), side="right") - 1
        return _moments(dates["rank_ic"].to_numpy(), block, blocks.count), _mean
    if headline in ("rmse", "mae"):
        errors = (table["target"] - table["prediction"]).abs().to_numpy()
        formula = _mean if headline == "mae" else lambda sums: np.sqrt(sums[:, 2] / sums[:, 0])
        return _moments(errors, blocks.of_row, blocks.count), formula
    returns = table["score"].to_numpy()
    if headline == "total_return":
        growth = np.log1p(np.maximum(returns, -1 + 1e-12))
        return _moments(growth, blocks.of_row, blocks.count), lambda sums: _mean(sums) * len(returns)
    yearly = np.sqrt(_bars_per_year(table["known_at"]))
    return _moments(returns, blocks.of_row, blocks.count), lambda sums: _sharpe(sums) * yearly


def _bars_per_year(times: pl.Series) -> float:
    instants = times.unique().sort().to_numpy()
    years = (instants[-1] - instants[0]) / np.timedelta64(1, "D") / 365.25
    return float((len(instants) - 1) / years) if years else 1.0


def _moments(values: np.ndarray, block: np.ndarray, count: int) -> np.ndarray:
    values = values.astype(float)
    return np.column_stack([np.bincount(block, values**power, count) for power in range(3)])


def _mean(sums: np.ndarray) -> np.ndarray:
    return sums[:, 1] / sums[:, 0]


def _sharpe(sums: np.ndarray) -> np.ndarray:
    spread = np.sqrt((sums[:, 2] - sums[:, 1] * _mean(sums)) / (sums[:, 0] - 1))
    return np.where(spread > 0, _mean(sums) / spread, 0.0)


def _confusions(table: pl.DataFrame, blocks: Blocks) -> np.ndarray:
    """A confusion matrix for each block."""
    target, prediction = (table[name].to_numpy().astype(np.int64) for name in ("target", "prediction"))
    classes = max(2, target.max() + 1, prediction.max() + 1)
    cells = (blocks.of_row * classes + target) * classes + prediction
    return np.bincount(cells, minlength=blocks.count * classes**2).reshape(-1, classes, classes)


def _fold_areas(table: pl.DataFrame, headline: str, blocks: Blocks) -> Scores:
    """The size-weighted mean over folds that hold both classes. Each fold is sorted once."""
    fold, negative = table["fold"].to_numpy(), (table["target"] != 1).to_numpy()
    score = np.nan_to_num(table["score"].to_numpy(), nan=-np.inf)

    def weighed(counts: np.ndarray) -> np.ndarray:
        """The area times the rows that count, and those rows, from a stack of counts by class and score."""
        sizes = counts.sum(axis=2)
        size = sizes.sum(axis=1) * sizes.all(axis=1)
        return np.column_stack([CURVE_METRICS[headline](counts[:, 0], counts[:, 1]) * size, size])

    whole, change, alone = np.zeros(2), np.zeros((blocks.count, 2)), np.zeros((blocks.count, 2))
    order = np.argsort(fold, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(fold[order])) + 1):
        level, levels = _levels(score[rows], negative[rows])
        cell, block = level + negative[rows] * levels, blocks.of_row[rows]
        counts = np.bincount(cell, minlength=2 * levels).reshape(1, 2, levels)
        whole += (full := weighed(counts)[0])
        present, step = np.flatnonzero(np.bincount(block)), max(1, _CELLS_AT_ONCE // counts.size)
        for batch in np.split(present, range(step, len(present), step)):
            own = np.array([np.bincount(cell[block == index], minlength=counts.size) for index in batch])
            own = own.reshape(-1, 2, levels)
            change[batch] += weighed(counts - own) - full
            alone[batch] += weighed(own)
    return Scores(float(np.divide(*whole)), np.divide(*(whole + change).T), np.divide(*alone.T))


def _levels(score: np.ndarray, negative: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the scores from the highest. A run of scores with no positive is one level: no area can tell."""
    level = np.unique(-score, return_inverse=True)[1]
    hit = np.bincount(level, ~negative) > 0
    merged = np.append(0, (hit[1:] | hit[:-1]).cumsum())
    return merged[level], int(merged[-1]) + 1
