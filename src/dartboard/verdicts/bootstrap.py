"""The wild block bootstrap, and the tests that are built on it.

A row of `gains` holds what each block of time adds to one model's lead over its rival. If there is no lead, a
block is as likely to add as to take away, so a replicate flips each block's sign at random. All models share
the flips, which keeps their correlation, and every replicate is studentised afresh. Unlike resampling with
replacement, this keeps its level with as few as eight blocks, however unequal their variances.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

LEVEL = 0.05
REPLICATES = 3999
FOUR_IN_FIVE = 0.8416
"""The normal quantile that gives a test a power of 80%."""


def margin(parts: np.ndarray, shares: np.ndarray, inflation: float) -> float:
    """Half the width of the 95% interval of the sum of `parts`, of which each block should hold its share."""
    residuals = (parts - shares * parts.sum()) / np.sqrt(1 - shares)
    error = np.sqrt(inflation * (residuals**2).sum())
    flipped = np.quantile(np.abs(_flipped(_unit(residuals[None]))), 1 - LEVEL)
    return float(error * _t(flipped, len(parts)))


def p_values(gains: np.ndarray, inflation: float) -> np.ndarray:
    """One-sided, for each row on its own."""
    units = _unit(gains)
    return _share(_flipped(units), _observed(units, inflation))


def weakest(gains: np.ndarray, inflation: float) -> tuple[np.ndarray, float]:
    """Of the rows that must all lead, the one that leads least surely: its direction, and its statistic."""
    units = _unit(gains)
    observed = _observed(units, inflation)
    return units[observed.argmin()], float(observed.min())


def step_down(tries: Sequence[tuple[np.ndarray, float]]) -> tuple[np.ndarray, float]:
    """One-sided p-values, corrected for all the `weakest` of `tries` (Romano and Wolf's StepM).

    Also the statistic that the best of them must reach. Tries may have blocks of their own: they then share
    less than they could, which only makes the correction stricter.
    """
    units, observed = (
        np.zeros((len(tries), max(len(unit) for unit, _ in tries))),
        np.array([t[1] for t in tries]),
    )
    for row, (unit, _) in zip(units, tries, strict=True):
        row[: len(unit)] = unit
    order = np.argsort(observed, kind="stable")
    luckiest = np.maximum.accumulate(_flipped(units[order]), axis=0)
    corrected = np.empty(len(tries))
    corrected[order[::-1]] = np.maximum.accumulate(_share(luckiest, observed[order])[::-1])
    return corrected, float(np.quantile(luckiest[-1], 1 - LEVEL))


def detectable(gains: np.ndarray, inflation: float, critical: float) -> float:
    """The smallest lead over the strongest rival at which every row reaches `critical` four times in five."""
    count, leads = gains.shape[1], gains.sum(axis=1)
    errors = np.sqrt(inflation * count * gains.var(axis=1, ddof=1))
    if not (0 < critical**2 < count - 1e-3 and errors.any()):
        return np.nan
    return float(((_t(np.array(critical), count) + FOUR_IN_FIVE) * errors - (leads - leads.min())).max())


def confidence_set(parts: np.ndarray, inflation: float) -> np.ndarray:
    """Which rows cannot be told from the best: Hansen, Lunde and Nason's model confidence set, by the range.

    `parts` holds what each block adds to each model's score, higher being better. The work grows with the
    square of the rows.
    """
    behind = np.array([_observed(_unit(parts - row), inflation) for row in parts])
    kept, dropped = np.ones(len(parts), dtype=bool), []
    rival = behind.argmax(axis=1)
    while (gaps := np.where(kept, behind[np.arange(len(parts)), rival], 0)).max() > 0:
        worst = gaps.argmax()
        dropped.append((worst, gaps[worst]))
        kept[worst], behind[:, worst] = False, 0
        rival[rival == worst] = behind[rival == worst].argmax(axis=1)
    # Put the rows back, the best first, so that each pair is flipped once however many steps there are.
    widest, members, largest = np.zeros((1, REPLICATES)), kept.copy(), kept
    for row, gap in reversed(dropped):
        widest = np.maximum(widest, np.abs(_flipped(_unit(parts[members] - parts[row]))).max(axis=0))
        members[row] = True
        if _share(widest, np.array([gap]))[0] > LEVEL:
            largest = members.copy()
    return largest


def _unit(gains: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1. A flip keeps the length, so the t statistic then rises with the plain sum."""
    length = np.linalg.norm(gains, axis=1, keepdims=True)
    return np.divide(gains, length, out=np.zeros(gains.shape), where=length > 1e-12)


def _t(total: np.ndarray, count: int) -> np.ndarray:
    return total * np.sqrt((count - 1) / np.maximum(count - total**2, 1e-12))


def _observed(units: np.ndarray, inflation: float) -> np.ndarray:
    """Each row's sum, shrunk as far as it takes to allow for `inflation` in its t statistic."""
    count = units.shape[1]
    t = _t(units.sum(axis=1), count) / np.sqrt(inflation)
    return t * np.sqrt(count / (count - 1 + t**2))


def _flipped(units: np.ndarray) -> np.ndarray:
    return units.astype(np.float32) @ _signs(units.shape[1])


def _share(replicates: np.ndarray, observed: np.ndarray) -> np.ndarray:
    reached = (replicates >= observed[:, None] - 1e-5).sum(axis=1)  # Rounding must not break a tie.
    return (1 + reached) / (1 + REPLICATES)


@cache
def _signs(count: int) -> np.ndarray:
    """The first rows are the same whatever the count."""
    return np.where(np.random.default_rng(0).random((count, REPLICATES)) < 0.5, -1, 1).astype(np.float32)
