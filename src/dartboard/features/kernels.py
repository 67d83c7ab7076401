"""The routines under the operators. NaN is a missing value; `age` counts bars since a segment began.

Many segments lie end to end in one array. A window that reaches into the one before is blanked afterwards.
Those that take a `Value` or a `Memory` are compiled, and the others are given NumPy's arrays.
"""

import operator
import sys
from collections.abc import Callable
from itertools import pairwise
from math import inf, nan
from typing import Any

import numpy as np
import polars as pl

from dartboard.features.native import LANES, Code, Memory, Value, where

ROUNDING = 16 * sys.float_info.epsilon
STRETCHES = 4
"""A quantile slides along so many parts of a tile in turn, as each step must wait for the one before."""


def earlier(values: Memory, bars: int) -> None:
    """Stands for the same values, read so many bars back. Nothing has to be worked out."""


def constant(number: Value) -> Value:
    return number


def lag(older: Value, age: Value, bars: Value) -> Value:
    return where(age < bars, nan, older)


def greater(x: Value, y: Value) -> Value:
    return where((x > y) | x.differs(x), x, y)


def lesser(x: Value, y: Value) -> Value:
    return where((x < y) | x.differs(x), x, y)


def sign(x: Value) -> Value:
    return where(x > 0, 1, where(x < 0, -1, abs(x)))


def position(beats: Callable[..., Value], older: Value, newer: Value, was: Value, is_: Value) -> Value:
    """Where the extreme of two joined windows lies, given where each one's does. A tie goes to the older."""
    return where(beats(newer, older), is_, was)


def fill(x: Value, other: Value) -> Value:
    return where(abs(x) < inf, x, other)


def present(x: Value) -> Value:
    return where(abs(x) < inf, 1, 0)


def only_with(x: Value, other: Value) -> Value:
    """`x`, missing wherever `other` is."""
    return x + other * 0


def enough(count: Value, age: Value, bars: Value) -> Value:
    """`count` where the window lies within its segment and at least half of it has values."""
    return where((age >= bars - 1) & (count + count >= bars), count, nan)


def central(mean_product: Value, mean: Value, other_mean: Value) -> Value:
    """The first less the product of the means, and exactly 0 if that is only rounding, as on a flat price."""
    product = mean * other_mean
    difference = mean_product - product
    return where(abs(difference) <= abs(product) * ROUNDING, 0, difference)


def compare(holds: Callable[..., Value], left: Value, right: Value) -> Value:
    return where(left.differs(left) | right.differs(right), nan, where(holds(left, right), 1, 0))


def choose(condition: Value, if_true: Value, if_false: Value) -> Value:
    return where(condition.differs(condition), nan, where(condition.differs(0), if_true, if_false))


def rank(code: Code, size: Value, out: Memory, spare: Memory, bars: Memory, x: Memory) -> None:
    """From 1. A tie counts a half."""
    x, out = x.wide, out.wide
    for i in code.range(0, size, LANES):
        out[i] = only_with(code.value(1, "double"), x[i])
    for gap in code.range(1, bars[0].to("i64")):
        for i in code.range(0, size, LANES):
            older, now = x[i - gap], x[i]
            out[i] += where(older < now, 1, where(older.equals(now), 0.5, 0))


def quantile(
    code: Code, size: Value, out: Memory, spare: Memory, bars: Memory, x: Memory, count: Memory, share: Memory
) -> None:
    """Keeps the window in order as it slides. `count` values are present, and the rest are infinite."""
    n = bars[0].to("i64")
    width, stride = n + 2 * LANES, where(size > n, (size - n + STRETCHES - 1) / STRETCHES, 0)
    steps = where(size > n, stride + n, size)
    for start in code.range(0, width * (2 * STRETCHES), width):
        for j in code.range(start, start + width):
            spare[j] = where(j.equals(start), -inf, inf)
    for step in code.range(0, steps):
        # A stretch begins with `n` wrong results, which the one before it writes over later.
        for stretch in code.range(0, STRETCHES):
            i = step + where(stride * stretch < size - steps, stride * stretch, size - steps)
            before, ordered = (spare.after((stretch * 2 + (turn & 1)) * width) for turn in (step, step + 1))
            _slide(code, n, before.wide, ordered.wide, where(step < n, inf, x[i - n]), x[i])
            place = (count[i] - 1) * share[0]
            under = where((place >= 0) & (place < bars[0]), place, 0).to("i64")
            part, low = place - under.to("double"), ordered[under + 1]
            out[i] = low + (ordered[where(part > 0, under + 2, under + 1)] - low) * part


def _slide(code: Code, n: Value, before: Memory, after: Memory, old: Value, new: Value) -> None:
    """Take `old` out of `n` values in order, and put `new` in. They lie between -inf and some inf."""
    for j in code.range(0, n, LANES):
        below, here, above = before[j], before[j + 1], before[j + 2]
        below, here = where(below < old, below, here), where(here < old, here, above)
        here = where(here > new, new, here)
        after[j + 1] = where(below > here, below, here)


BAR_BY_BAR = frozenset(
    {operator.add, operator.sub, operator.mul, operator.truediv, operator.neg, abs, Value.sqrt, constant}
    | {lag, greater, lesser, sign, position, fill, present, only_with, enough, central, compare, choose}
)
OVER_WINDOWS = frozenset({rank, quantile})
"""The first argument of their terms is the window's length."""
COMPILED = BAR_BY_BAR | OVER_WINDOWS | {earlier}


def last(values: np.ndarray, age: np.ndarray) -> np.ndarray:
    found, gaps = values.copy(), np.flatnonzero(~np.isfinite(values) & (age != 0))
    begins = np.diff(gaps, prepend=-2) > 1
    found[gaps] = values[np.maximum.accumulate(gaps * begins) - 1]
    return found


def ema(values: np.ndarray, span: int) -> np.ndarray:
    series = pl.Series(values, nan_to_null=True)
    return series.ewm_mean(span=span, adjust=False, ignore_nulls=True, min_samples=span).to_numpy()


def each_segment(function: Callable[..., np.ndarray], age: np.ndarray, *arguments: Any) -> np.ndarray:
    edges = [*np.flatnonzero(age == 0), len(age)]
    return np.concatenate(
        [
            function(*(part[start:stop] if isinstance(part, np.ndarray) else part for part in arguments))
            for start, stop in pairwise(edges)
        ]
    )
