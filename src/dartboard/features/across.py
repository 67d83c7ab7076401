"""Operators that compare the stocks that traded on one bar, all together or within a group."""

from collections.abc import Callable

import numpy as np
import polars as pl

from dartboard.features import kernels
from dartboard.features.terms import Program, Term, apply

_X = pl.col("x")
_DEVIATION = _X - _X.mean()
_FLAT = _X.min() == _X.max()
METHODS = {
    "cs_rank": (_X.rank() - 0.5) / _X.count(),
    "cs_zscore": pl.when(_FLAT).then(0.0).otherwise(_DEVIATION / _X.std()),
    "cs_demean": pl.when(_FLAT).then(0.0).otherwise(_DEVIATION),
    "cs_mean": _X.mean(),
}


def across(method: str, times: pl.Series, x: np.ndarray, *groups: np.ndarray) -> np.ndarray:
    """A stock with no value, or in no group, has no result and is no part of the others'."""
    present = np.logical_and.reduce([np.isfinite(values) for values in (x, *groups)])
    keys = {"time": times, **{f"group{i}": group for i, group in enumerate(groups)}}
    rows = pl.DataFrame({"x": x, **keys}).filter(present)
    result = np.full(len(x), np.nan)
    result[present] = rows.select(METHODS[method].over(*keys)).to_series().to_numpy()
    return result


def is_across(term: Term) -> bool:
    return term.function is across


def looked_back_on(program: Program) -> set[Term]:
    """The terms whose values are needed on earlier bars too, and not only on those that were asked for."""
    found: set[Term] = set()
    for term in reversed(program.steps):
        plain = isinstance(term.function, np.ufunc) or term.function in kernels.BAR_BY_BAR or is_across(term)
        if term in found or not plain:
            found.update(term.parts)
    return found


def _operator(method: str) -> Callable[..., Term]:
    return lambda x, group=None: apply(across, method, x, *([group] if group else []))


ACROSS = {name: _operator(name) for name in METHODS}
