"""What a formula may call. No operator can look ahead.

A window of `n` bars ends with the current one and skips missing values. It has no result until its segment
is `n` bars old, nor when over half of it is missing.
"""

import operator
from collections.abc import Callable
from functools import cache

import numpy as np

from dartboard.errors import DartboardError
from dartboard.features import kernels
from dartboard.features.across import ACROSS
from dartboard.features.native import Value
from dartboard.features.terms import Term, apply, source

AGE, DAY = source("age"), source(" day")
MAX_ORDERED = 5_000


def lag(x: Term, n: int) -> Term:
    return apply(kernels.lag, _earlier(x, n), AGE, n)


def delta(x: Term, n: int) -> Term:
    return x - lag(x, n)


def last(x: Term) -> Term:
    """The latest value that is not missing."""
    return apply(kernels.last, x, AGE)


def days_since(x: Term) -> Term:
    """Calendar days since the last bar on which `x` was present and not 0."""
    return DAY - last(apply(kernels.choose, x, DAY, np.nan))


def fill(x: Term, y: Term) -> Term:
    return apply(kernels.fill, x, y)


def where(condition: Term, x: Term, y: Term) -> Term:
    return apply(kernels.choose, condition, x, y)


def count(x: Term, n: int) -> Term:
    return apply(kernels.enough, _window(operator.add, apply(kernels.present, x), n), AGE, n)


def total(x: Term, n: int) -> Term:
    return _only_with(_sum(x, n), count(x, n))


def mean(x: Term, n: int) -> Term:
    return _sum(x, n) / count(x, n)


def std(x: Term, n: int) -> Term:
    """The sample standard deviation."""
    return apply(Value.sqrt, _variance(x, n) * count(x, n) / (count(x, n) - 1))


def skew(x: Term, n: int) -> Term:
    centre, variance = mean(x, n), _variance(x, n)
    third = _sum(x * x * x, n) / count(x, n) - centre * (variance * 3 + centre * centre)
    return third / (variance * apply(Value.sqrt, variance))


def highest(x: Term, n: int) -> Term:
    return _only_with(_window(kernels.greater, _filled(x, -np.inf), n), count(x, n))


def lowest(x: Term, n: int) -> Term:
    return _only_with(_window(kernels.lesser, _filled(x, np.inf), n), count(x, n))


def argmax(x: Term, n: int) -> Term:
    """The first highest value's place in the window: 1 for the oldest bar, `n` for the current one."""
    return _only_with(_age_at(kernels.greater, operator.gt, _filled(x, -np.inf), n) - AGE + n, count(x, n))


def argmin(x: Term, n: int) -> Term:
    return _only_with(_age_at(kernels.lesser, operator.lt, _filled(x, np.inf), n) - AGE + n, count(x, n))


def quantile(x: Term, n: int, share: float) -> Term:
    return apply(kernels.quantile, _orderable(n), _filled(x, np.inf), count(x, n), share)


def rank(x: Term, n: int) -> Term:
    """The current value's rank in the window, as a share up to 1. Ties take their average."""
    return apply(kernels.rank, _orderable(n), _filled(x, np.nan)) / count(x, n)


def ema(x: Term, n: int) -> Term:
    """The exponential average with weight 2 / (n + 1), started at the segment's first value."""
    return apply(kernels.each_segment, kernels.ema, AGE, _filled(x, np.nan), n)


def corr(x: Term, y: Term, n: int) -> Term:
    pair = _Pair(x, y, n)
    return pair.covariance / apply(Value.sqrt, pair.variance(pair.x) * pair.variance(pair.y))


def beta(y: Term, x: Term, n: int) -> Term:
    """The least-squares slope of `y` on `x`."""
    pair = _Pair(y, x, n)
    return pair.covariance / pair.variance(pair.y)


def slope(x: Term, n: int) -> Term:
    """The change per bar of the least-squares line through the window."""
    return beta(x, AGE, n)


def rsquare(x: Term, n: int) -> Term:
    return corr(x, AGE, n) * corr(x, AGE, n)


def residual(x: Term, n: int) -> Term:
    """How far the current value lies above the least-squares line."""
    pair = _Pair(x, AGE, n)
    return x - pair.mean(pair.x) - slope(x, n) * (AGE - pair.mean(pair.y))


OPERATORS: dict[str, Callable[..., Term]] = {
    "abs": lambda x: apply(abs, x),
    "log": lambda x: apply(np.log, x),
    "sqrt": lambda x: apply(Value.sqrt, x),
    "sign": lambda x: apply(kernels.sign, x),
    "greater": lambda x, y: apply(kernels.greater, x, y),
    "lesser": lambda x, y: apply(kernels.lesser, x, y),
    "sum": total,
    "max": highest,
    "min": lowest,
    "lag": lag,
    "delta": delta,
    "last": last,
    "days_since": days_since,
    "fill": fill,
    "where": where,
    "count": count,
    "mean": mean,
    "std": std,
    "skew": skew,
    "argmax": argmax,
    "argmin": argmin,
    "quantile": quantile,
    "rank": rank,
    "ema": ema,
    "corr": corr,
    "beta": beta,
    "slope": slope,
    "rsquare": rsquare,
    "residual": residual,
    **ACROSS,
}


class _Pair:
    """Moments of two series over the bars that have both."""

    def __init__(self, x: Term, y: Term, n: int) -> None:
        self.x, self.y, self.n = _only_with(x, y), _only_with(y, x), n
        self.covariance = apply(
            kernels.central, self.mean(self.x * self.y), self.mean(self.x), self.mean(self.y)
        )

    def mean(self, term: Term) -> Term:
        return _sum(term, self.n) / count(self.x, self.n)

    def variance(self, term: Term) -> Term:
        return apply(kernels.central, self.mean(term * term), self.mean(term), self.mean(term))


@cache
def _window(function: Callable[..., Value], x: Term, n: int) -> Term:
    """Reduce a window by joining its two halves.

    That takes about log2(n) passes, which windows of other lengths share. Unlike a running total, it carries
    no rounding error in from outside the window.
    """
    if n == 1:
        return x
    return apply(function, _earlier(_window(function, x, n - n // 2), n // 2), _window(function, x, n // 2))


@cache
def _age_at(function: Callable[..., Value], beats: Callable[..., Value], x: Term, n: int) -> Term:
    if n == 1:
        return AGE
    halves = (n - n // 2, n // 2)
    older, newer = (_window(function, x, half) for half in halves)
    was, is_ = (_age_at(function, beats, x, half) for half in halves)
    return apply(kernels.position, beats, _earlier(older, n // 2), newer, _earlier(was, n // 2), is_)


def _earlier(x: Term, n: int) -> Term:
    """Meaningless in a segment's first `n` bars, which the caller must blank."""
    return apply(kernels.earlier, x, n)


def _orderable(n: int) -> int:
    if n > MAX_ORDERED:
        raise DartboardError(f"rank and quantile take at most {MAX_ORDERED:,} bars. Use a shorter window.")
    return n


def _sum(x: Term, n: int) -> Term:
    return _window(operator.add, _filled(x, 0.0), n)


def _variance(x: Term, n: int) -> Term:
    return apply(kernels.central, _sum(x * x, n) / count(x, n), mean(x, n), mean(x, n))


def _filled(x: Term, value: float) -> Term:
    return apply(kernels.fill, x, value)


def _only_with(x: Term, other: Term) -> Term:
    return apply(kernels.only_with, x, other)
