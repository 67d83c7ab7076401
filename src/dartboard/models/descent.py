"""Coordinate descent on a quadratic with an L1 penalty: the inner loop of newGLMNET (Yuan, Ho and Lin 2012).

liblinear goes through every sample for each coordinate. With few features, one row of the Hessian gives the
same number. Coordinates are shuffled and set aside as it does, so both stop at the same point.
"""

from __future__ import annotations

from functools import lru_cache

import numba
import numpy as np

_MAX_SWEEPS = 1_000


class Descent:
    """What carries over from one of Newton's steps to the next."""

    def __init__(self, coordinates: int, samples: int, seed: int) -> None:
        self.order, self.samples, self.draws = np.arange(coordinates), samples, _draws(seed)
        self.active, self.worst, self.first, self.slack = coordinates, np.inf, np.nan, 1.0

    def settled(self, weights: np.ndarray, gradient: np.ndarray, tolerance: float) -> bool:
        """Whether optimality is violated by no more than that share of what it was at first."""
        self.active, self.worst, total = _survey(self.order, weights, gradient, self.worst / self.samples)
        self.first = total if np.isnan(self.first) else self.first
        return total <= tolerance * self.first

    def step(self, weights: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray | None:
        """The next weights. None if they do not move, or take longer than the draws last."""
        moved, order, enough = weights.copy(), self.order[: self.active], self.slack * self.first
        sweeps, used = _descend(order, moved, gradient.copy(), hessian, self.draws, self.samples, enough)
        self.draws, self.slack = self.draws[used:], self.slack / (4 if sweeps == 1 else 1)
        return moved if sweeps and (moved != weights).any() else None


@lru_cache(maxsize=1)
def _draws(seed: int) -> np.ndarray:
    """Fractions from the generator that scikit-learn seeds for liblinear."""
    own = np.random.RandomState(seed).randint(np.iinfo(np.int32).max)
    return np.random.RandomState(own).randint(2**32, size=2**17, dtype=np.uint32) / 2**32


@numba.njit(cache=True)
def _violation(weight: float, slope: float) -> float:
    """How far a coordinate is from its optimum. Below 0, how safely it rests at 0."""
    return abs(slope) - 1 if weight == 0 else abs(slope + np.sign(weight))


@numba.njit(cache=True)
def _survey(
    order: np.ndarray, weights: np.ndarray, slopes: np.ndarray, safe: float
) -> tuple[int, float, float]:
    """Put last the coordinates that rest safely. Gives how many do not, and their worst and total fault."""
    active, place, worst, total = len(order), 0, 0.0, 0.0
    while place < active:
        violation = _violation(weights[order[place]], slopes[order[place]])
        if violation < -safe:
            active -= 1
            order[place], order[active] = order[active], order[place]
        else:
            place, worst, total = place + 1, max(worst, violation), total + max(violation, 0)
    return active, worst, total


@numba.njit(cache=True)
def _descend(
    order: np.ndarray,
    weights: np.ndarray,
    slopes: np.ndarray,
    hessian: np.ndarray,
    draws: np.ndarray,
    samples: int,
    enough: float,
) -> tuple[int, int]:
    """Move `weights` until a sweep's violations are small `enough`. Gives the sweeps, or 0, and draws."""
    active, used, safe = len(order), 0, np.inf
    for sweep in range(1, _MAX_SWEEPS + 1):
        if used + active > len(draws):
            return 0, used
        for place in range(active):
            other = place + int(draws[used + place] * (active - place))
            order[place], order[other] = order[other], order[place]
        used, place, worst, total = used + active, 0, 0.0, 0.0
        while place < active:
            j = order[place]
            violation, curvature = _violation(weights[j], slopes[j]), hessian[j, j] + 1e-12
            if violation < -safe:
                active -= 1
                order[place], order[active] = order[active], j
                continue
            place, pull = place + 1, curvature * weights[j] - slopes[j]
            change = min(max(np.sign(pull) * max(abs(pull) - 1, 0) / curvature - weights[j], -10), 10)
            if abs(change) >= 1e-12:
                weights[j] += change
                worst, total = max(worst, violation), total + max(violation, 0)
                for k in range(len(slopes)):
                    slopes[k] += change * hessian[j, k]
        if total <= enough and active == len(order):
            return sweep, used
        active, safe = (len(order), np.inf) if total <= enough else (active, worst / samples)
    return _MAX_SWEEPS, used
