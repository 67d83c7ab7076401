"""What a model said, what happened, and all that was known without the model: the input of the adds test."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from dartboard.tasks.artefacts import polish

TRAILING_SHARE, MIN_TRAILING = 1 / 64, 5
"""A score's own recent level is taken over this share of the test period's instants."""
TAIL = 0.005
"""The share of the scores that is clipped at either end."""


@dataclass(frozen=True)
class Knowledge:
    """Each frame has a row for each of `rows`, which are rows of the predictions table."""

    rows: np.ndarray
    said: pl.DataFrame
    outcomes: pl.DataFrame
    """A column for each of `said`'s."""
    controls: pl.DataFrame
    follows: dict[str, float]
    """The score's rank correlation with each baseline's."""
    metrics: dict[str, float] = field(default_factory=dict)
    own_past: pl.DataFrame | None = None
    """Further controls of `said` alone."""
    polish: float = 0.0
    """What is added counts only past this share of what the controls account for."""


def centred_rank(values: pl.Expr, within: Sequence[str] = ()) -> pl.Expr:
    """From -0.5 to 0.5, and 0 for a missing value."""
    values = values.cast(pl.Float64).fill_nan(None)
    ranks = (values.rank() - 0.5) / values.count() - 0.5
    return (ranks.over(within) if within else ranks).fill_null(0)


def ranked_baselines(
    predictions: pl.DataFrame, baselines: Sequence[str], within: Sequence[str] = ()
) -> pl.DataFrame:
    """A column for each baseline whose score tells rows apart."""
    ranks = predictions.select(
        centred_rank(pl.col(f"baseline_{name}_score"), within).alias(name) for name in baselines
    )
    return pl.DataFrame([column for column in ranks if np.abs(column.to_numpy()).max() > 1e-9])


def bends(ranks: pl.DataFrame) -> list[pl.Series]:
    """Powers of each column, so that a score gains nothing by merely bending a baseline's."""
    return [(rank**power).alias(f"{rank.name}^{power}") for rank in ranks for power in (1, 2, 3)]


def following(score: pl.Series, ranks: pl.DataFrame) -> dict[str, float]:
    return ranks.select(pl.corr(pl.col(name), pl.lit(score)).fill_nan(0) for name in ranks.columns).row(
        0, named=True
    )


def over_time(
    predictions: pl.DataFrame, baselines: Sequence[str], scores: pl.DataFrame, outcomes: pl.DataFrame
) -> Knowledge | None:
    """For samples that follow each other in time. `scores` and `outcomes` have a column per class, or one.

    A score's own past is known without looking at today's inputs, so it is a control too. Its symbol's mean
    takes out a score that only tells symbols apart. Its recent level takes out a drifting base rate, and the
    false skill of "buy what has fallen", which any mean taken in hindsight would reward.
    """
    if (ranks := ranked_baselines(predictions, baselines)).is_empty():
        return None
    values = pl.all().cast(pl.Float64).fill_nan(None)
    # Not ranked: a rank weighs a wandering score by where it will linger, which is hindsight too.
    said = scores.select(values.clip(values.quantile(TAIL, "lower"), values.quantile(1 - TAIL, "higher")))
    outcomes = outcomes.select(centred_rank(pl.all()))
    plain = predictions.select(*(f"baseline_{name}_score" for name in ranks.columns), "^clue_.*$")
    controls = pl.DataFrame([*bends(ranks), *plain])
    own_past = (
        None
        if predictions["known_at"].has_nulls()
        else _own_past(predictions.select("symbol", "known_at", "fold"), said)
    )
    score = predictions.select(centred_rank(pl.col("score"))).to_series()
    found = said, outcomes, controls, following(score, ranks)
    return Knowledge(np.arange(len(said)), *found, own_past=own_past, polish=polish(predictions))


def _own_past(keys: pl.DataFrame, said: pl.DataFrame) -> pl.DataFrame:
    """`keys` are in order of time."""
    table = keys.hstack(said).with_columns(instant=pl.col("known_at").rank("dense").cast(pl.Int64))
    span = f"{max(MIN_TRAILING, int(table['instant'][-1] * TRAILING_SHARE))}i"
    values = pl.col(said.columns)
    earlier = (values.cum_sum() - values) / pl.int_range(pl.len())
    usual = (values.cum_sum() / (1 + pl.int_range(pl.len()))).over("fold")
    return table.select(
        earlier.over("symbol").fill_nan(usual).name.suffix(" of its symbol"),
        earlier.over("symbol", "fold")
        .fill_nan(earlier.over("symbol"))
        .fill_nan(usual)
        .name.suffix(" in its fold"),
        values.rolling_mean_by("instant", span).over("fold").name.suffix(" of late"),
    )
