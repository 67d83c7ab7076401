"""With its targets shuffled, a fold has nothing to learn. Any skill left was handed to the model."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.experiment.audit.refit import refit
from dartboard.experiment.cell import Evaluation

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
        predictions = refit(evaluation, fold, shuffled(evaluation.samples, rng))
        if not (skill := measure(predictions, evaluation.samples, rng)).remains:
            break
    return skill


def shuffled(samples: Samples, rng: np.random.Generator) -> Samples:
    """The same inputs and times, with outcomes dealt out at random over training and test samples alike."""
    if samples.task == "trading":
        return _shuffled_bars(samples, rng)
    table, order = samples.table, rng.permutation(len(samples))
    if samples.task == "forecast":
        last = table["last_close"].to_numpy()[:, None]
        paths = (table["target"].to_numpy() / last)[order] * last
        return replace(samples, table=table.with_columns(target=pl.Series(paths)))
    outcomes = [name for name in ("target", "forward_return", "trainable") if name in table.columns]
    return replace(samples, table=table.with_columns(table.select(outcomes)[order]))


def measure(predictions: pl.DataFrame, samples: Samples, rng: np.random.Generator) -> Skill:
    score, outcome = pl.col("prediction" if samples.task == "trading" else "score"), pl.col("target")
    if samples.task == "forecast":
        predictions, outcome = predictions.filter(horizon=1), outcome / pl.col("last_close")
    predictions = predictions.gather_every(-(-predictions.height // MAX_ROWS))
    many = len(samples.classes) > 2
    name, agreement = ("accuracy", np.equal) if many else ("rank correlation", np.multiply)
    score, outcome = (pl.col("prediction"), outcome) if many else (_standard(score), _standard(outcome))
    said, true = predictions.select(said=score, true=outcome).to_numpy().T
    chance = max(agreement(said, rng.permutation(true)).mean() for _ in range(PERMUTATIONS))
    return Skill(name, float(agreement(said, true).mean()), float(chance))


def _standard(values: pl.Expr) -> pl.Expr:
    ranks = values.rank()
    return ((ranks - ranks.mean()) / ranks.std(ddof=0)).fill_nan(0).fill_null(0)


def _shuffled_bars(samples: Samples, rng: np.random.Generator) -> Samples:
    """A trader learns from the bars themselves, so their moves are put in a random order."""
    bars = samples.bars
    assert bars is not None
    order = np.append(0, 1 + rng.permutation(bars.height - 1))
    growth = (bars["close"] / bars["close"].shift()).fill_null(1).gather(order)
    scale = pl.lit(growth.cum_prod()) / pl.col("close")
    bars = bars[order].with_columns(bars["time"], pl.col("open", "high", "low", "close") * scale)
    following = bars["time"].search_sorted(samples.table["known_at"], side="right")
    return replace(samples, bars=bars, table=samples.table.with_columns(target=growth.gather(following) - 1))
