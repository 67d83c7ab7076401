"""Does a score know anything that the baselines do not?

Both the score and the outcome are regressed on all that was known without the model. If the score adds
nothing, what is left of the two is unrelated (Shah and Peters' generalised covariance measure).
"""

import numpy as np
import polars as pl

from dartboard.tasks.knowledge import Knowledge
from dartboard.verdicts.blocks import Blocks

NOTHING_LEFT = 1e-4
"""A score is a copy of the baselines if they leave less than this share of its deviation."""
MIN_SHARE, ROWS_PER_CONTROL = 1 / 8, 4
"""A block with fewer rows than these on the side that should explain it is explained from all the others."""


def added(knowledge: Knowledge, blocks: Blocks) -> tuple[np.ndarray, dict[str, float]]:
    """What each block adds to the correlation of the two remainders, past any polish, and the metrics.

    A block's scores are explained from the earlier blocks, and its outcomes from the later ones. Later scores
    have seen its outcomes, and its scores the earlier outcomes, so any other fit would reward "buy what has
    fallen" on a random walk (Stambaugh's bias).
    """
    controls = np.column_stack([np.ones(len(knowledge.rows)), _standard(knowledge.controls)])
    block = blocks.of_row[knowledge.rows]
    parts = [np.flatnonzero(block == number) for number in range(blocks.count)]
    said, past = _standard(knowledge.said), knowledge.own_past
    copied = controls @ np.linalg.lstsq(controls.T @ controls, controls.T @ said, rcond=1e-13)[0]
    said *= (said - copied).std(axis=0) > NOTHING_LEFT
    outcomes = _standard(knowledge.outcomes)
    together = np.vdot(said, outcomes)
    said = _remainders(said, controls if past is None else np.hstack([controls, _standard(past)]), parts)
    outcomes = _remainders(outcomes, controls, parts[::-1])
    scale = np.linalg.norm(said) * np.linalg.norm(outcomes) or 1
    gains = np.bincount(block, (said * outcomes).sum(axis=1), blocks.count) / scale
    follows = {f"follows_{name}": value for name, value in knowledge.follows.items()}
    allowance = knowledge.polish * max(0.0, together / scale - gains.sum())
    shares = np.bincount(block, minlength=blocks.count) / len(block)
    found = knowledge.metrics | follows | {"added_correlation": float(gains.sum())}
    return (gains - allowance * shares)[None], found


def _remainders(values: np.ndarray, controls: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
    """The `values` of each of `parts`, less their least squares fit from the parts before it."""
    grams = np.array([controls[rows].T @ controls[rows] for rows in parts])
    pulls = np.array([controls[rows].T @ values[rows] for rows in parts])
    width, extremes = controls.shape[1], (values.min(axis=0), values.max(axis=0))
    before = np.tri(len(parts), k=-1)
    few = before @ grams[:, 0, 0] < max(MIN_SHARE * len(values), ROWS_PER_CONTROL * width)
    teachers = np.where(few[:, None], 1 - np.eye(len(parts)), before)
    slopes = np.linalg.solve(
        np.tensordot(teachers, grams, 1) + np.eye(width), np.tensordot(teachers, pulls, 1)
    )
    left = np.empty_like(values)
    for rows, own in zip(parts, slopes, strict=True):
        left[rows] = values[rows] - np.clip(controls[rows] @ own, *extremes)  # A bend must not run wild.
    return left


def _standard(columns: pl.DataFrame) -> np.ndarray:
    """A missing or infinite value counts as the mean, and a column that never varies is all 0."""
    values = columns.cast(pl.Float64).to_numpy(writable=True)
    for column in values.T:
        present = np.isfinite(column)
        mean = column[present].mean() if present.any() else 0.0
        column[:] = np.where(present, column - mean, 0)
        spread = column.std()
        column /= spread if spread > 1e-9 * abs(mean) and spread > 0 else np.inf
    return values
