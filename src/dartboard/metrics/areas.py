"""Areas under a curve: size-weighted means over the folds that hold both classes, as their scales differ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from dartboard.metrics.base import BlockScores, Metric
from dartboard.metrics.counts import rare_class_information, ratio

_CELLS_AT_ONCE = 100_000

Curve = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Area(Metric):
    area: Curve
    """From the positives and negatives at each distinct score, highest first, along the last axis."""

    def information(self, table: pl.DataFrame) -> tuple[np.ndarray, int]:
        return rare_class_information(table)

    def further_hurdles(
        self, model: pl.DataFrame, baselines: Sequence[pl.DataFrame], block: np.ndarray, count: int
    ) -> list[tuple[BlockScores, BlockScores]]:
        """The baselines again, on scores that use no hindsight."""
        if model["known_at"].has_nulls() or model["fold"].n_unique() == 1:
            return []
        own = self.split(_as_known(model), block, count)
        return [(own, self.split(_as_known(baseline), block, count)) for baseline in baselines]

    def split(self, table: pl.DataFrame, block: np.ndarray, count: int) -> BlockScores:
        """Each fold is sorted once."""
        negative = (table["target"] != 1).to_numpy()
        score = np.nan_to_num(table["score"].to_numpy(), nan=-np.inf)

        def weighed(counts: np.ndarray) -> np.ndarray:
            """The area times the rows that count, and those rows, from counts by class and score."""
            sizes = counts.sum(axis=2)
            size = sizes.sum(axis=1) * sizes.all(axis=1)
            return np.column_stack([self.area(counts[:, 0], counts[:, 1]) * size, size])

        whole, change, alone = np.zeros(2), np.zeros((count, 2)), np.zeros((count, 2))
        for rows in _folds(table):
            level, levels = _levels(score[rows], negative[rows])
            cell, own_block = level + negative[rows] * levels, block[rows]
            counts = np.bincount(cell, minlength=2 * levels).reshape(1, 2, levels)
            whole += (full := weighed(counts)[0])
            present, step = np.flatnonzero(np.bincount(own_block)), max(1, _CELLS_AT_ONCE // counts.size)
            for batch in np.split(present, range(step, len(present), step)):
                own = np.array(
                    [np.bincount(cell[own_block == index], minlength=counts.size) for index in batch]
                )
                own = own.reshape(-1, 2, levels)
                change[batch] += weighed(counts - own) - full
                alone[batch] += weighed(own)
        with np.errstate(divide="ignore", invalid="ignore"):
            return BlockScores(float(np.divide(*whole)), np.divide(*(whole + change).T), np.divide(*alone.T))


def _roc(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """Ties count half."""
    pairs = (negatives * (positives.cumsum(axis=-1) - positives / 2)).sum(axis=-1)
    return ratio(pairs, positives.sum(axis=-1) * negatives.sum(axis=-1))


def _average_precision(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    precision = ratio(positives.cumsum(axis=-1), (positives + negatives).cumsum(axis=-1))
    return ratio((precision * positives).sum(axis=-1), positives.sum(axis=-1))


def _folds(table: pl.DataFrame) -> list[np.ndarray]:
    fold = table["fold"].to_numpy()
    order = np.argsort(fold, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(fold[order])) + 1)


def _counts_by_score(table: pl.DataFrame) -> list[np.ndarray]:
    """For each fold that holds both classes, a row of positives and a row of negatives."""
    target, score = table["target"].to_numpy(), np.nan_to_num(table["score"].to_numpy(), nan=-np.inf)
    folds = []
    for rows in _folds(table):
        level = np.unique(-score[rows], return_inverse=True)[1]
        folds.append(np.array([np.bincount(level, target[rows]), np.bincount(level, 1 - target[rows])]))
    return [counts for counts in folds if counts.any(axis=1).all()]


def _mean_area(area: Curve, folds: list[np.ndarray]) -> float:
    return (
        np.average([area(*fold) for fold in folds], weights=[fold.sum() for fold in folds])
        if folds
        else np.nan
    )


def _levels(score: np.ndarray, negative: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the scores from the highest. A run of scores with no positive is one level: no area can tell."""
    level = np.unique(-score, return_inverse=True)[1]
    hit = np.bincount(level, ~negative) > 0
    merged = np.append(0, (hit[1:] | hit[:-1]).cumsum())
    return merged[level], int(merged[-1]) + 1


def _as_known(view: pl.DataFrame) -> pl.DataFrame:
    """One fold of all rows, each score standardised by its fold's scores up to that instant.

    An area under a curve ranks a day against the later days of its fold, whose scores have already seen that
    day's outcome. On a random walk, "buy what has fallen" therefore scores well above one half in every fold.
    These scores use no hindsight, so a model must lead on them too.
    """
    times, standard = view["known_at"].to_numpy(), np.zeros(len(view))
    scores = np.nan_to_num(view["score"].to_numpy().astype(float))
    for fold in _folds(view):
        rows = fold[np.argsort(times[fold], kind="stable")]
        score = scores[rows] - scores[rows[0]]
        seen = np.searchsorted(times[rows], times[rows], side="right")
        mean, squares = (values.cumsum()[seen - 1] / seen for values in (score, score**2))
        spread = np.sqrt(np.maximum(squares - mean**2, 0))
        standard[rows] = np.divide(score - mean, spread, out=np.zeros(len(rows)), where=spread > 0)
    return view.select("target", score=standard, fold=0)


ROC_AUC, PR_AUC = (
    Area(name, partial(_mean_area, area), bounds=(0.0, 1.0), label=label, summary=_counts_by_score, area=area)
    for name, label, area in (("roc_auc", "ROC AUC", _roc), ("pr_auc", "PR AUC", _average_precision))
)
