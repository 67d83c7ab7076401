"""Does a score know anything that the baselines do not?

Both the score and the outcome are regressed on all that was known without the model. If the score adds
nothing, what is left of the two is unrelated (Shah and Peters' generalised covariance measure).
"""

import numpy as np
import polars as pl

from dartboard.tasks.knowledge import Knowledge
from dartboard.verdicts.blocks import Blocks

RIDGE = 1e-9
NOTHING_LEFT = 1e-4
"""A score is a copy of the baselines if they leave less than this share of its deviation."""


def added(knowledge: Knowledge, blocks: Blocks) -> tuple[np.ndarray, dict[str, float]]:
    """What each block adds to the correlation of the two remainders, and the metrics to log.

    A block's outcomes are explained from the other blocks, or the fit would hide how much they vary.
    """
    controls = np.column_stack([np.ones(len(knowledge.rows)), _standard(knowledge.controls)])
    said, outcomes = _standard(knowledge.said), _standard(knowledge.outcomes)
    block = blocks.of_row[knowledge.rows]
    parts = [np.flatnonzero(block == number) for number in range(blocks.count)]
    grams = np.array([controls[rows].T @ controls[rows] for rows in parts])
    pulls = np.array([controls[rows].T @ outcomes[rows] for rows in parts])
    gram = grams.sum(axis=0) + RIDGE * len(controls) * np.eye(controls.shape[1])
    said -= controls @ np.linalg.solve(gram, controls.T @ said)
    said *= said.std(axis=0) > NOTHING_LEFT
    extremes = outcomes.min(axis=0), outcomes.max(axis=0)
    for rows, slopes in zip(parts, np.linalg.solve(gram - grams, pulls.sum(axis=0) - pulls), strict=True):
        # A control that only one block varies in must not run wild there.
        outcomes[rows] -= np.clip(controls[rows] @ slopes, *extremes)
    scale = np.linalg.norm(said) * np.linalg.norm(outcomes) or 1
    gains = np.bincount(block, (said * outcomes).sum(axis=1), blocks.count) / scale
    follows = {f"follows_{name}": value for name, value in knowledge.follows.items()}
    return gains[None], knowledge.metrics | follows | {"added_correlation": float(gains.sum())}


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
