"""Metrics of the confusion matrix, pooled over folds. A ratio of nothing to nothing is 0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from dartboard.metrics.base import BlockScores, Summed, Totals, from_sums

RARE_PER_BLOCK = 2
"""Blocks must hold at least this many samples of the rarer class on average."""


def _confusions(table: pl.DataFrame, block: np.ndarray, count: int, classes: int = 2) -> np.ndarray:
    target, prediction = (table[name].to_numpy().astype(np.int64) for name in ("target", "prediction"))
    classes = max(classes, target.max() + 1, prediction.max() + 1)
    cells = (block * classes + target) * classes + prediction
    return np.bincount(cells, minlength=count * classes**2).reshape(-1, classes, classes)


def confusion(table: pl.DataFrame, classes: int = 2) -> np.ndarray:
    """Counts, with a row per true class and a column per predicted class."""
    return _confusions(table, np.zeros(len(table), int), 1, classes)[0]


def rare_class_information(table: pl.DataFrame) -> tuple[np.ndarray, int]:
    """A test set whose plunges all fall in one month is one observation, however long it is."""
    target = table["target"].to_numpy().astype(np.int64)
    if target.max() > 1:
        return np.ones(len(target)), len(target)
    sizes = np.bincount(target, minlength=2)
    return 1 / sizes[target].astype(float) ** 2, int(sizes.min()) // RARE_PER_BLOCK


@dataclass(frozen=True, kw_only=True)
class Counted(Summed):
    """`formula` takes a confusion matrix, or a stack of them."""

    rests_on_rare_class: bool = True
    guessable: bool = False
    """Whether guessing can outscore every constant."""

    def information(self, table: pl.DataFrame) -> tuple[np.ndarray, int]:
        return rare_class_information(table) if self.rests_on_rare_class else super().information(table)

    def further_hurdles(
        self, model: pl.DataFrame, baselines: Sequence[pl.DataFrame], block: np.ndarray, count: int
    ) -> list[tuple[BlockScores, BlockScores]]:
        """Guesses that name each class as often as the model does."""
        if not self.guessable:
            return []

        def guessed(counts: np.ndarray) -> np.ndarray:
            actual, named = counts.sum(axis=-1, keepdims=True), counts.sum(axis=-2, keepdims=True)
            return self.formula(ratio(actual * named, actual.sum(axis=-2, keepdims=True)))

        counts = _confusions(model, block, count)
        return [(from_sums(counts, self.formula), from_sums(counts, guessed))]


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom == 0, 1, bottom)


def _hits(counts: np.ndarray) -> np.ndarray:
    return np.diagonal(counts, axis1=-2, axis2=-1)


def _f1s(counts: np.ndarray) -> np.ndarray:
    return ratio(2 * _hits(counts), counts.sum(axis=-1) + counts.sum(axis=-2))


def _accuracy(counts: np.ndarray) -> np.ndarray:
    return ratio(_hits(counts).sum(axis=-1), counts.sum(axis=(-2, -1)))


def _macro_f1(counts: np.ndarray) -> np.ndarray:
    return ratio(_f1s(counts).sum(axis=-1), (counts.sum(axis=-1) + counts.sum(axis=-2) > 0).sum(axis=-1))


def _mcc(counts: np.ndarray) -> np.ndarray:
    actual, flagged = counts.sum(axis=-1, dtype=float), counts.sum(axis=-2, dtype=float)
    total = actual.sum(axis=-1)
    spread = (total**2 - (flagged**2).sum(axis=-1)) * (total**2 - (actual**2).sum(axis=-1))
    return ratio(_hits(counts).sum(axis=-1) * total - (actual * flagged).sum(axis=-1), np.sqrt(spread))


def _f1(counts: np.ndarray) -> np.ndarray:
    return _f1s(counts)[..., 1]


def _precision(counts: np.ndarray) -> np.ndarray:
    return ratio(counts[..., 1, 1], counts[..., 1].sum(axis=-1))


def _recall(counts: np.ndarray) -> np.ndarray:
    return ratio(counts[..., 1, 1], counts[..., 1, :].sum(axis=-1))


_COUNTS = Totals(_confusions)


def _counted(name: str, formula: Callable[[np.ndarray], Any], **traits: Any) -> Counted:
    traits = {"bounds": (0.0, 1.0), "summary": _COUNTS, **traits}
    return Counted(name, formula, **traits)


ACCURACY = _counted("accuracy", _accuracy, rests_on_rare_class=False)
MACRO_F1 = _counted("macro_f1", _macro_f1, label="macro F1", guessable=True)
MCC = _counted("mcc", _mcc, label="MCC", bounds=(-1.0, 1.0))
F1 = _counted("f1", _f1, label="F1", guessable=True)
PRECISION = _counted("precision", _precision, guessable=True)
RECALL = _counted("recall", _recall, guessable=True)
CELLS = tuple(
    _counted(name, itemgetter(cell), ranks=False)
    for name, cell in {"tp": (1, 1), "fp": (0, 1), "tn": (0, 0), "fn": (1, 0)}.items()
)
