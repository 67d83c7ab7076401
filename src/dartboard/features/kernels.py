"""The array routines under the operators. NaN is a missing value; `age` counts bars since a segment began.

Many segments lie end to end in one array. A window that reaches into the one before is blanked afterwards.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

ROUNDING = 16 * np.finfo(float).eps
SORTED_AT_ONCE = 100_000


def lag(values: np.ndarray, age: np.ndarray, bars: int) -> np.ndarray:
    return np.where(age < bars, np.nan, np.roll(values, bars))


def merge(function: np.ufunc, older: np.ndarray, newer: np.ndarray, gap: int) -> np.ndarray:
    """Join each window in `newer` with the one in `older` that ends `gap` bars before it."""
    merged = np.empty_like(newer)
    merged[:gap] = newer[:gap]
    function(older[:-gap], newer[gap:], out=merged[gap:])
    return merged


def merge_positions(
    beats: np.ufunc,
    older: np.ndarray,
    newer: np.ndarray,
    older_position: np.ndarray,
    newer_position: np.ndarray,
    gap: int,
) -> np.ndarray:
    """Where the extreme of two joined windows lies. A tie goes to the older."""
    merged = newer_position.copy()
    merged[gap:] = np.where(beats(newer[gap:], older[:-gap]), newer_position[gap:], older_position[:-gap])
    return merged


def fill(values: np.ndarray, other: np.ndarray | float) -> np.ndarray:
    return np.where(np.isfinite(values), values, other)


def present(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values).astype(float)


def enough(count: np.ndarray, age: np.ndarray, bars: int) -> np.ndarray:
    """`count` where the window lies within its segment and at least half of it has values."""
    return np.where((age >= bars - 1) & (count >= bars / 2), count, np.nan)


def central(mean_product: np.ndarray, product_of_means: np.ndarray) -> np.ndarray:
    """Their difference, and exactly 0 where it is only rounding, as on a flat price."""
    difference = mean_product - product_of_means
    difference[np.abs(difference) <= ROUNDING * np.abs(product_of_means)] = 0
    return difference


def compare(function: np.ufunc, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(left) | np.isnan(right), np.nan, function(left, right))


def choose(condition: np.ndarray, if_true: np.ndarray, if_false: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, if_true, if_false))


def last(values: np.ndarray, age: np.ndarray) -> np.ndarray:
    return values[np.maximum.accumulate(np.where(np.isfinite(values) | (age == 0), np.arange(len(age)), 0))]


def quantile(values: np.ndarray, count: np.ndarray, bars: int, share: float) -> np.ndarray:
    """Interpolates between the sorted values of each window, of which `count` are present."""
    windows = sliding_window_view(np.append(np.full(bars - 1, np.inf), fill(values, np.inf)), bars)
    place = (count - 1) * share
    nearest = np.nan_to_num([np.floor(place), np.ceil(place)]).astype(int)
    low, high = found = np.empty(nearest.shape)
    step = max(1, SORTED_AT_ONCE // bars)
    for start in range(0, len(values), step):
        ordered = np.sort(windows[start : start + step])
        found[:, start : start + step] = ordered[np.arange(len(ordered)), nearest[:, start : start + step]]
    return low + (high - low) * (place - nearest[0])


def rank(values: np.ndarray, bars: int) -> np.ndarray:
    values = fill(values, np.nan)
    halves = np.full(len(values), 2, np.int16)  # A lower value adds two, and a tie one.
    for gap in range(1, bars):
        halves[gap:] += values[:-gap] < values[gap:]
        halves[gap:] += values[:-gap] <= values[gap:]
    return np.where(np.isnan(values), np.nan, halves / 2)


def ema(values: np.ndarray, span: int) -> np.ndarray:
    series = pl.Series(fill(values, np.nan), nan_to_null=True)
    return series.ewm_mean(span=span, adjust=False, ignore_nulls=True, min_samples=span).to_numpy()


def each_segment(function: Callable[..., np.ndarray], age: np.ndarray, *arguments: Any) -> np.ndarray:
    edges = [*np.flatnonzero(age == 0), len(age)]
    return np.concatenate(
        [
            function(*(part[start:stop] if isinstance(part, np.ndarray) else part for part in arguments))
            for start, stop in pairwise(edges)
        ]
    )
