"""A linear rule that is refitted as outcomes settle, so that it never uses one before its time."""

import numpy as np

GROWTH = 1.05
"""The rule is refitted whenever the history has grown by this factor."""
ROWS_PER_CLUE = 10
MAX_DEVIATIONS = 8
"""A clue that has hardly varied so far says little of a value far outside its past."""


def past_fit(clues: np.ndarray, outcomes: np.ndarray, known: np.ndarray, settled: np.ndarray) -> np.ndarray:
    """Each row's `outcomes` as least squares on `clues` foretells them from the rows settled before it.

    `known` and `settled` number the instants of one calendar from 0. `outcomes` has a column per outcome, and
    is NaN in rows that cannot teach. The result has its shape, and is NaN until there are enough of them.
    """
    last = int(known.max(initial=0))
    refits = np.unique(np.floor(GROWTH ** np.arange(np.log(last + 1) / np.log(GROWTH) + 1)))
    teaches = np.isfinite(outcomes).all(axis=1)
    ready = np.where(teaches, np.searchsorted(refits, np.maximum(settled, known + 1)), len(refits))
    served = np.searchsorted(refits, known, side="right") - 1
    width = clues.shape[1] + 1
    moments, fitted = np.zeros((width, width + outcomes.shape[1])), np.full(outcomes.shape, np.nan)
    for new, rows in zip(_rows_by(ready, len(refits)), _rows_by(served, len(refits)), strict=True):
        lesson = np.column_stack([np.ones(len(new)), clues[new], outcomes[new]])
        moments += lesson[:, :width].T @ lesson
        if len(rows) and (count := moments[0, 0]) >= ROWS_PER_CLUE * width:
            means = moments[0, 1:] / count
            centred = moments[1:, 1:] - count * np.outer(means[: width - 1], means)
            spread, pull = np.hsplit(centred, [width - 1])
            # A ridge worth one row, and a floor above rounding, keep twin and constant clues harmless.
            ridge = np.diag(spread) / count + 1e-9 * np.diag(moments)[1:] + 1e-300
            slopes = np.linalg.solve(spread + np.diag(ridge), pull)
            reach = MAX_DEVIATIONS * np.sqrt(np.maximum(np.diag(spread), 0) / count)
            fitted[rows] = (
                means[width - 1 :] + (clues[rows] - means[: width - 1]).clip(-reach, reach) @ slopes
            )
    return fitted


def _rows_by(group: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows of each group from 0 up to `count`."""
    order = np.argsort(group.astype(np.int16), kind="stable")
    return np.split(order, np.searchsorted(group[order], np.arange(count + 1)))[1:-1]
