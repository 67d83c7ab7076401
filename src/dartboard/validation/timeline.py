"""The leakage rule. Every split of dated samples, outer or inner, is made here."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from inspect import Parameter, ismethod, signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils.metadata_routing import get_routing_for_object

from dartboard.errors import DartboardError
from dartboard.times import parse_time

Split = tuple[np.ndarray, np.ndarray]
TIMES = ("known_at", "label_end")
LONGEST_WAIT = 60


class Timeline:
    """Samples grouped into instants, which are numbered from 0 and never split.

    Parameters
    ----------
    n_samples
        How many rows there are.
    known_at
        When each row's inputs were public, as times or numbers. Without it, each row is an instant, in order.
    label_end
        When each row's target became known. Without it, at once.

    Examples
    --------
    Row 2 trains nothing, since its target is not known until after the validation block begins.

    >>> days = np.arange(5)
    >>> Timeline(5, known_at=days, label_end=days + 2).tail(2)
    (array([0, 1]), array([3, 4]))
    """

    def __init__(self, n_samples: int, known_at: Any = None, label_end: Any = None) -> None:
        if n_samples < 1:
            raise DartboardError("There are no samples to split by time. Give more data.")
        if known_at is None and label_end is not None:
            raise DartboardError("label_end was given without known_at. Pass both.")
        self.known_at = np.arange(n_samples) if known_at is None else _as_times(known_at, "known_at")
        self.label_end = self.known_at if label_end is None else _as_times(label_end, "label_end")
        if not len(self.known_at) == len(self.label_end) == n_samples:
            raise DartboardError(
                f"known_at and label_end need one value for each of the {n_samples} samples."
            )
        self.instants, self.position = np.unique(self.known_at, return_inverse=True)

    def __len__(self) -> int:
        return len(self.instants)

    def count(self, size: float, name: str) -> int:
        """`size` in instants: a whole number as it is, a fraction below 1 as a share of all of them."""
        if not isinstance(size, int | float | np.number) or not size > 0 or (size > 1 and size != int(size)):
            raise DartboardError(
                f"{name}={size}: give a whole number of bars, or a fraction between 0 and 1."
            )
        return max(1, round(size * len(self))) if size < 1 else int(size)

    def locate(self, time: Any) -> int:
        """The first instant at or after `time`."""
        if self.instants.dtype.kind == "M":
            time = parse_time(time, "validation.start")
        elif not isinstance(time, int | float | np.number):
            raise DartboardError(f"start={time} is a date, and the samples have no dates. Pass known_at.")
        return int(np.searchsorted(self.instants, time))

    def block(self, start: int, stop: int) -> np.ndarray:
        """Rows of the instants from `start` up to `stop`."""
        return np.flatnonzero((self.position >= start) & (self.position < stop))

    def before(self, start: int, size: int | None = None) -> np.ndarray:
        """Rows that may train a model that scores from instant `start` on; at most the last `size` instants.

        A sample qualifies only if its target was known by then.
        """
        rows = self.block(0 if size is None else start - size, start)
        return rows[self.label_end[rows] <= self.instants[start]]

    def after(self, start: int, stop: int, embargo: int) -> np.ndarray:
        """Rows that begin once the block's labels are known, and `embargo` instants have passed.

        The wait is at most `LONGEST_WAIT` instants or four usual labels, so that one stock's long halt does
        not purge years.
        """
        rows = self.block(start, stop)
        ends = np.searchsorted(self.instants, self.label_end[rows])
        wait = max(LONGEST_WAIT, 4 * int(np.median(ends - self.position[rows])))
        return self.block(int(np.clip(ends.max(), stop, stop + wait)) + embargo, len(self))

    def describe(self) -> str:
        """How many instants there are, and their span, for a message."""
        ends: Any = self.instants[[0, -1]]
        first, last = np.datetime_as_string(ends, unit="auto") if ends.dtype.kind == "M" else ends
        return f"{len(self):,} instants, {first} to {last}"

    def tail(self, size: float) -> Split:
        """Training rows, and the last `size` instants to validate on. The training rows can be empty."""
        start = max(0, len(self) - self.count(size, "valid_size"))
        return self.before(start), self.block(start, len(self))


def fit_with_times(
    estimator: Any, X: Any, y: Any, known_at: Any = None, label_end: Any = None, **others: Any
) -> Any:
    """Fit an estimator, and hand the samples' times to whatever in it asks for them.

    Parameters
    ----------
    estimator
        It gets the times that its `fit` names. Inside a Pipeline, a grid search or an ensemble, so do the
        steps that name them and the splitters of this package, through scikit-learn's metadata routing.
    X, y, known_at, label_end
        A value for each sample.
    **others
        More arguments for `fit`.

    Returns
    -------
    estimator
        The same one, fitted.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> fit_with_times(Ridge(), [[0], [1]], [0, 1], known_at=[1, 2])
    Ridge()
    """
    times = dict(zip(TIMES, (known_at, label_end), strict=True))
    if (named := _named_times(estimator)) or known_at is None or not (routed := times_asked(estimator)):
        return estimator.fit(X, y, **{name: times[name] for name in named}, **others)
    with config_context(enable_metadata_routing=True):
        return estimator.fit(X, y, **{name: times[name] for name in routed}, **others)


def times_asked(estimator: Any) -> set[str]:
    """Which times its `fit` names, or else its parts do. Those parts are marked as requesting them."""
    passes_on = any(each.kind is each.VAR_KEYWORD for each in _fit_parameters(estimator))
    if (named := _named_times(estimator)) or not (passes_on and hasattr(estimator, "get_params")):
        return named
    parts = estimator.get_params().values()
    if not (asking := [part for part in parts if hasattr(part, "needs_times") or _named_times(part)]):
        return named
    with config_context(enable_metadata_routing=True):
        for part in asking:
            if hasattr(part, "set_fit_request"):
                part.set_fit_request(**dict.fromkeys(_named_times(part), True))
        return get_routing_for_object(estimator).consumes("fit", TIMES)


def _named_times(estimator: Any) -> set[str]:
    return {each.name for each in _fit_parameters(estimator) if each.name in TIMES}


def _fit_parameters(estimator: Any) -> Iterable[Parameter]:
    fit = getattr(estimator, "fit", None)
    if ismethod(fit):
        return _parameters(fit.__func__)
    return signature(fit).parameters.values() if callable(fit) else ()


@lru_cache(maxsize=256)
def _parameters(function: Callable[..., Any]) -> Iterable[Parameter]:
    """Reading a signature takes as long as a small fit's arithmetic."""
    return signature(function).parameters.values()


def take(values: Any, rows: np.ndarray) -> Any:
    """Rows of an array, list or data frame; `None` stays `None`."""
    if values is None:
        return None
    if hasattr(values, "iloc"):
        return values.iloc[rows]
    return [values[row] for row in rows] if isinstance(values, list | tuple) else values[rows]


def _as_times(values: Any, name: str) -> np.ndarray:
    times = np.asarray(values)
    if times.dtype.kind in "OU":
        times = times.astype("datetime64[us]")
    if (times != times).any():
        raise DartboardError(f"{name} has missing values. Every sample needs its times.")
    return times
