"""The dual problem of a two-class SVM, by the steps that libsvm takes (Fan, Chen and Lin 2005).

libsvm branches on every sample at every step, and noisy labels defeat the processor's guesses. These loops
have no branch, so they compile to vector instructions.
"""

import numba
import numpy as np

from dartboard.errors import DartboardError

TOLERANCE = 1e-3
"""Of the largest violation of optimality, as in libsvm."""
MAX_ROUNDS = 2_000
_BARRED = 1e30


def solve(kernel: np.ndarray, sign: np.ndarray, C: np.ndarray) -> tuple[np.ndarray, float]:
    """Each sample's signed weight, and the intercept. `sign` is ±1, and `C` bounds each weight's size."""
    low, high = np.minimum(sign * C, 0), np.maximum(sign * C, 0)
    weights, residuals = np.zeros(len(sign)), sign.astype(float)
    for _ in range(MAX_ROUNDS):
        if _steps(kernel, low, high, weights, residuals, len(sign)):
            break
        # By now most weights rest at a bound. Work on the others alone, and then look at all again.
        most, least = residuals[weights < high].max(), residuals[weights > low].min()
        rows = np.flatnonzero(
            ((weights < high) & (residuals >= least)) | ((weights > low) & (residuals <= most))
        )
        part, moved = kernel[rows], weights[rows]
        _steps(part.take(rows, axis=1), low[rows], high[rows], moved, residuals[rows], 10 * len(rows))
        _subtract(residuals, part, moved - weights[rows])
        weights[rows] = moved
    else:
        raise DartboardError("The SVM does not converge. Lower model.C, or keep scaling=standard.")
    free = (weights > low) & (weights < high)
    edges = residuals[weights < high].max(), residuals[weights > low].min()
    return weights, float(residuals[free].mean() if free.any() else np.mean(edges))


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _steps(
    kernel: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    limit: int,
) -> bool:
    """Move weight from one sample to another, at most `limit` times. True once nothing is left to gain."""
    diagonal, values = np.diag(kernel).astype(np.float64), np.empty(len(weights))
    no_rise, no_fall = (weights >= high) * _BARRED, (weights <= low) * _BARRED
    for _ in range(limit):
        for k in range(len(values)):
            values[k] = residuals[k] - no_rise[k]
        i = _argmax(values)
        top, first, violations = values[i], kernel[i], 0
        for k in range(len(values)):
            gap = top - residuals[k] - no_fall[k]
            violations += gap >= TOLERANCE
            values[k] = gap * abs(gap) / max(diagonal[i] + diagonal[k] - 2 * first[k], 1e-12)
        if not violations:
            return True
        j = _argmax(values)
        second, curvature = kernel[j], max(diagonal[i] + diagonal[j] - 2 * first[j], 1e-12)
        rise, fall = high[i] - weights[i], weights[j] - low[j]
        step = min((top - residuals[j]) / curvature, rise, fall)
        weights[i] = high[i] if step == rise else weights[i] + step
        weights[j] = low[j] if step == fall else weights[j] - step
        for k in (i, j):
            no_rise[k], no_fall[k] = (weights[k] >= high[k]) * _BARRED, (weights[k] <= low[k]) * _BARRED
        for k in range(len(values)):
            residuals[k] -= step * (np.float64(first[k]) - np.float64(second[k]))
    return False


@numba.njit(cache=True, inline="always")
def _argmax(values: np.ndarray) -> int:
    """The last of the largest. Floats are compared by their bits, since only integers' maxima vectorise."""
    bits, best, place = values.view(np.int64), np.iinfo(np.int64).min, 0
    for k in range(len(bits)):
        best = max(best, _ordered(bits[k]))
    for k in range(len(bits)):
        place = max(place, k * (_ordered(bits[k]) == best))
    return place


@numba.njit(cache=True, inline="always")
def _ordered(bits: int) -> int:
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)


@numba.njit(cache=True, fastmath=True)
def _subtract(residuals: np.ndarray, rows: np.ndarray, amounts: np.ndarray) -> None:
    """`amounts @ rows` in double precision, without a double copy of the rows."""
    for n in np.flatnonzero(amounts):
        for k in range(len(residuals)):
            residuals[k] -= amounts[n] * rows[n, k]
