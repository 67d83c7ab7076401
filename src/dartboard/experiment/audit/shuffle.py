"""With its targets shuffled, a fold has nothing to learn. Any skill left was handed to the model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from dartboard.core import Evaluation
from dartboard.experiment.audit.refit import refit

PERMUTATIONS = 999
MAX_ROWS = 20_000
"""Test rows beyond these add time, and no power worth having."""


@dataclass(frozen=True)
class Skill:
    measure: str
    value: float
    chance: float
    """The most that the same predictions score against any of `PERMUTATIONS` reorderings of their targets."""

    @property
    def remains(self) -> bool:
        """True of a clean cell once in a thousand times at most, whatever its classes or overlaps."""
        return self.value > self.chance + 1e-9

    def __str__(self) -> str:
        return f"{self.measure} {self.value:.3f}, where chance reaches {self.chance:.3f}"


def shuffled_skill(evaluation: Evaluation, fold: int) -> Skill:
    """Skill that remains is tried on a second shuffle, so a false alarm is one in a million."""
    for seed in (0, 1):
        rng = np.random.default_rng([seed, fold])
        predictions = refit(evaluation, fold, evaluation.task.shuffled(rng))
        if not (skill := measure(evaluation.task.said_and_true(predictions), rng)).remains:
            break
    return skill


def measure(pairs: pl.DataFrame, rng: np.random.Generator) -> Skill:
    """`pairs` is a task's `said_and_true`."""
    pairs, named = pairs.gather_every(-(-pairs.height // MAX_ROWS)), pairs["said"].dtype == pl.String
    name, agreement = ("accuracy", np.equal) if named else ("rank correlation", np.multiply)
    said, true = pairs.select(pl.all().hash() if named else _standard(pl.all())).to_numpy().T
    chance = max(agreement(said, rng.permutation(true)).mean() for _ in range(PERMUTATIONS))
    return Skill(name, float(agreement(said, true).mean()), float(chance))


def _standard(values: pl.Expr) -> pl.Expr:
    ranks = values.rank()
    return ((ranks - ranks.mean()) / ranks.std(ddof=0)).fill_nan(0).fill_null(0)
