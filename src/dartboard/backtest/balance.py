"""Portfolios that match their universe: in each category's weight, and in each number's mean."""

import numpy as np
import polars as pl

from dartboard.labels.neutral import groups_of, is_category, standardised

Places = list[tuple[np.ndarray, int]]
"""For each group, the rows to choose from, and how many to choose."""

STEEPEST, STEPS = 3.0, 20
"""A stock's log weight changes by at most the first, for each standard deviation of a number."""


class Balance:
    """One date's universe of `count` stocks, with a column of `exposures` for each category or number.

    With no columns, all stocks are one group, and a portfolio holds equal parts.
    """

    def __init__(self, exposures: pl.DataFrame, count: int) -> None:
        self.group = groups_of(exposures, count)
        self.members = np.split(np.argsort(self.group, kind="stable"), np.bincount(self.group).cumsum()[:-1])
        self.numbers = np.array([standardised(c.to_numpy()) for c in exposures if not is_category(c)]).T

    def places(self, size: int, eligible: np.ndarray | None = None) -> Places:
        """Share `size` places among the groups, in proportion. Each gets one, even if that makes more."""
        rows = [own if eligible is None else own[eligible[own]] for own in self.members]
        if not size or not (rows := [own for own in rows if len(own)]):
            return []
        counts = np.array([len(own) for own in rows])
        if eligible is not None:  # As deep into the stocks that are on loan as the long side goes into all.
            size = max(1, round(size * counts.sum() / len(self.group)))
        due = size * counts / counts.sum()
        given = np.maximum(due.astype(int), 1)
        while (over := given.sum() - size) and (over < 0 or given.max() > 1):
            given[
                np.argmax(due - given) if over < 0 else np.argmax(np.where(given > 1, given - due, -np.inf))
            ] -= np.sign(over)
        return list(zip(rows, given.tolist(), strict=True))

    def weights(self, chosen: np.ndarray, places: Places) -> np.ndarray:
        """Each column of `chosen` fills `places`, or is empty. Groups get their shares of the universe."""
        groups = [self.group[rows[0]] for rows, _ in places]
        shares, sizes = (
            np.bincount(self.group)[groups].astype(float),
            np.array([size for _, size in places], int),
        )
        shares /= shares.sum()
        each = np.zeros(len(self.members))
        each[groups] = shares / sizes
        weights = chosen * each[self.group, None]
        if self.numbers.size and len(full := np.flatnonzero(chosen.any(axis=0))):
            order = np.concatenate(self.members)
            rows = order[np.nonzero(chosen[order][:, full].T)[1]].reshape(len(full), -1)
            weights[rows, full[:, None]] = _tilted(self.numbers[rows], shares, sizes)
        return weights


def _tilted(numbers: np.ndarray, shares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The weights nearest to equal within groups, by entropy, under which each number's mean is 0.

    `numbers` is portfolios × holdings × numbers, with holdings in order of group. Newton's method finds them.
    """
    starts, slopes = sizes.cumsum() - sizes, np.zeros((len(numbers), numbers.shape[2], 1))
    for _ in range(STEPS):
        within = np.exp(numbers @ slopes)
        within /= np.add.reduceat(within, starts, axis=1).repeat(sizes, axis=1)
        weights = within * shares.repeat(sizes)[:, None]
        error = numbers.transpose(0, 2, 1) @ weights
        if np.abs(error).max() < 1e-9:
            break
        centred = numbers - np.add.reduceat(within * numbers, starts, axis=1).repeat(sizes, axis=1)
        spread = centred.transpose(0, 2, 1) @ (weights * centred) + 1e-6 * np.eye(numbers.shape[2])
        step = np.linalg.solve(spread, error)
        slopes = np.clip(
            slopes - step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1), -STEEPEST, STEEPEST
        )
    return weights[..., 0]
