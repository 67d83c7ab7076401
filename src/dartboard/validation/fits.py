"""A fit as a value: an estimator and its training data. One that has been made before need not be again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from sklearn.base import clone

from dartboard.validation.timeline import fit_with_times, take

Store = Callable[["Fit"], Any]
"""Gives what `Fit.make` would, perhaps from an earlier time."""

_store: ContextVar[Store | None] = ContextVar("store", default=None)


class Fit(NamedTuple):
    """An unfitted estimator, and all that its `fit` is given.

    A wrapper that fits its `estimator` more than once, as to choose a threshold, runs each as a `Fit`, and
    lists them in a method `inner_fits(X, y, known_at, label_end)`. Those are shared in its place.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> Fit(DummyRegressor(), [[0], [0], [0]], [1, 3, 8]).on([0, 1]).run().predict([[0]]).tolist()
    [2.0]
    """

    estimator: Any
    X: Any
    y: Any
    known_at: Any = None
    label_end: Any = None

    def on(self, rows: Any) -> Fit:
        """The same estimator on some of the rows."""
        return Fit(self.estimator, *(take(values, rows) for values in self[1:]))

    def run(self) -> Any:
        """A fitted copy of the estimator, through the store if `sharing` has set one."""
        if (store := _store.get()) is None or hasattr(self.estimator, "inner_fits"):
            return self.make()
        with sharing(None):  # It is stored whole, so its parts need not be.
            return store(self)

    def make(self) -> Any:
        """A copy of the estimator, fitted now."""
        return fit_with_times(clone(self.estimator), *self[1:])

    def parts(self) -> Iterator[Fit]:
        """What `run` would ask the store for."""
        if not hasattr(self.estimator, "inner_fits"):
            yield self
            return
        for inner in self.estimator.inner_fits(*self[1:]):
            yield from inner.parts()


def shared_part(estimator: Any) -> Any:
    """The estimator of a fit's `parts`."""
    return shared_part(estimator.estimator) if hasattr(estimator, "inner_fits") else estimator


@contextmanager
def sharing(store: Store | None) -> Iterator[None]:
    """Inside this, every `Fit` is run through `store`. Outside it, as in an audit, each is made anew."""
    token = _store.set(store)
    try:
        yield
    finally:
        _store.reset(token)
