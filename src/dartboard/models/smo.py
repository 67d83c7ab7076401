"""The dual problem of a two-class SVM, by the kind of step that libsvm takes (Fan, Chen and Lin 2005).

libsvm branches on every sample at every step, and noisy labels defeat the processor's guesses. Here a step is
two loops with no branch, which compile to vector instructions. Steps are taken in single precision, and what
they have come to is worked out again in double precision, which alone decides when to stop.
"""

import numba
import numpy as np

from dartboard.errors import DartboardError

TOLERANCE = 1e-3
"""Of the largest violation of optimality, as in libsvm."""
MAX_ROUNDS = 2_000
_BARRED = np.float32(1e18)
_PLACE = np.int32(2**13 - 1)
"""The bits of a value that give way to its sample's number, so that one maximum finds both."""
LANES = 64
"""Loops over a multiple of this leave no remainder to be done one by one."""


def solve(kernel: np.ndarray, sign: np.ndarray, C: np.ndarray) -> tuple[np.ndarray, float]:
    """Each sample's signed weight, and the intercept. `sign` is ±1, and `C` bounds each weight's size.

    The kernel may have more columns than samples, to make up a multiple of `LANES`.
    """
    assert len(sign) <= _PLACE + 1
    low, high = np.minimum(sign * C, 0), np.maximum(sign * C, 0)
    weights, residuals = np.zeros(len(sign)), sign.astype(float)
    for _ in range(MAX_ROUNDS):
        rises, falls = weights < high, weights > low
        most, least = residuals.max(where=rises, initial=-np.inf), residuals.min(where=falls, initial=np.inf)
        if most - least < TOLERANCE:
            break
        # Soon most weights rest at a bound. Work on the others alone, and then look at all again.
        rows = np.flatnonzero((rises & (residuals >= least)) | (falls & (residuals <= most)))
        whole = len(rows) > 0.7 * len(sign)
        rows = np.arange(len(sign)) if whole else rows
        moved, centred = weights[rows], (residuals[rows] - (most + least) / 2).astype(np.float32)
        part = kernel if whole else _part(kernel, rows)
        _steps(part, low[rows], high[rows], moved, centred, len(rows) * (1 if whole else 20))
        _subtract(residuals, kernel, rows, moved - weights[rows])
        weights[rows] = moved
    else:
        raise DartboardError("The SVM does not converge. Lower model.C, or keep scaling=standard.")
    free = rises & falls
    return weights, float(residuals[free].mean() if free.any() else (most + least) / 2)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _steps(
    kernel: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    weights: np.ndarray,
    given: np.ndarray,
    limit: int,
) -> None:
    """Move weight from one sample to another, at most `limit` times, or until nothing is left to gain."""
    width = kernel.shape[1]
    residuals, diagonal = np.zeros(width, np.float32), np.zeros(width, np.float32)
    no_rise, no_fall = np.full(width, _BARRED), np.full(width, _BARRED)
    for k in range(len(weights)):
        residuals[k], diagonal[k] = given[k], kernel[k, k]
        no_rise[k], no_fall[k] = (weights[k] >= high[k]) * _BARRED, (weights[k] <= low[k]) * _BARRED
    i, j, step = 0, 0, 0.0
    for _ in range(limit):
        best, short, first, second = np.int32(-(2**31)), np.float32(step), kernel[i], kernel[j]
        for k in range(width):
            residuals[k] -= short * (first[k] - second[k])
            best = max(best, _ranked(residuals[k] - no_rise[k], k))
        i = int(best & _PLACE)
        best, top, own, first = np.int32(-(2**31)), residuals[i] - no_rise[i], diagonal[i], kernel[i]
        violations = np.int32(0)
        for k in range(width):
            gap = top - residuals[k] - no_fall[k]
            violations = np.int32(violations | np.int32(gap >= np.float32(0.9 * TOLERANCE)))
            gap = max(gap, np.float32(0))
            curvature = max(own + diagonal[k] - (first[k] + first[k]), np.float32(1e-12))
            best = max(best, _ranked(gap * gap / curvature, k))
        if not violations:
            return
        j = int(best & _PLACE)
        bend = max(np.float64(own) + diagonal[j] - 2.0 * first[j], 1e-12)
        rise, fall = high[i] - weights[i], weights[j] - low[j]
        step = min((top - residuals[j]) / bend, rise, fall)
        weights[i] = high[i] if step == rise else weights[i] + step
        weights[j] = low[j] if step == fall else weights[j] - step
        for k in (i, j):
            no_rise[k], no_fall[k] = (weights[k] >= high[k]) * _BARRED, (weights[k] <= low[k]) * _BARRED


@numba.njit(cache=True, inline="always")
def _ranked(value: np.float32, place: int) -> np.int32:
    """An integer that sorts as the value does, and ends in `place`. Only integers' maxima vectorise."""
    bits = np.float32(value).view(np.int32)
    return np.int32(((bits ^ ((bits >> 31) & 0x7FFFFFFF)) & ~_PLACE) | place)


@numba.njit(cache=True)
def _part(kernel: np.ndarray, rows: np.ndarray) -> np.ndarray:
    part = np.empty((len(rows), -(-len(rows) // LANES) * LANES), np.float32)
    columns = rows.astype(np.uint32)
    for n in range(len(rows)):
        row, out = kernel[rows[n]], part[n]
        for k in range(len(rows)):
            out[k] = row[columns[k]]
        for k in range(len(rows), len(out)):
            out[k] = 0
    return part


@numba.njit(cache=True, fastmath=True)
def _subtract(residuals: np.ndarray, kernel: np.ndarray, rows: np.ndarray, amounts: np.ndarray) -> None:
    """`amounts @ kernel[rows]` in double precision, without a copy of the rows."""
    for n in range(len(rows)):
        if amounts[n] != 0:
            row, amount = kernel[rows[n]], amounts[n]
            for k in range(len(residuals)):
                residuals[k] -= amount * row[k]
