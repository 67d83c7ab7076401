"""A graph of array operations, in which work that several formulas share is done once."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Term:
    """`function(*arguments)`, not yet worked out. With no function, the input that `arguments[0]` names."""

    function: Callable[..., np.ndarray] | None
    arguments: tuple[Any, ...]

    @property
    def parts(self) -> list[Term]:
        return [part for part in self.arguments if isinstance(part, Term)]

    def __add__(self, other: Term | float) -> Term:
        return apply(np.add, self, other)

    def __sub__(self, other: Term | float) -> Term:
        return apply(np.subtract, self, other)

    def __mul__(self, other: Term | float) -> Term:
        return apply(np.multiply, self, other)

    def __truediv__(self, other: Term | float) -> Term:
        return apply(np.divide, self, other)


@lru_cache(maxsize=100_000, typed=True)
def apply(function: Callable[..., np.ndarray] | None, *arguments: Any) -> Term:
    """Equal calls give the same object, which is how shared work is recognised."""
    return Term(function, arguments)


def source(name: str) -> Term:
    return apply(None, name)


class Program:
    """The steps that work out `outputs`, each once. An array is dropped after its last use.

    Terms that are `given` have been worked out already, and are read as inputs are.
    """

    def __init__(self, outputs: Sequence[Term], given: Container[Term] = ()) -> None:
        self.given = given
        self.steps: dict[Term, list[int]] = {}
        for number, output in enumerate(outputs):
            self._visit(output)
            self.steps[output].append(number)
        last_use = {term: term for term in self.steps}
        last_use |= {part: term for term in self.steps for part in self._parts(term)}
        self._expiring: dict[Term, list[Term]] = {term: [] for term in self.steps}
        for term, user in last_use.items():
            self._expiring[user].append(term)

    @property
    def sources(self) -> set[str]:
        return {term.arguments[0] for term in self.steps if term.function is None}

    def run(self, read: Callable[[Term], np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each output's number and values. `read` gives those of an input."""
        values: dict[Term, np.ndarray] = {}
        for term, numbers in self.steps.items():
            if term.function is None or term in self.given:
                values[term] = read(term)
            else:
                arguments = [values[part] if isinstance(part, Term) else part for part in term.arguments]
                values[term] = term.function(*arguments)
            for number in numbers:
                yield number, values[term]
            for spent in self._expiring[term]:
                del values[spent]

    def _parts(self, term: Term) -> list[Term]:
        return [] if term in self.given else term.parts

    def _visit(self, term: Term) -> None:
        if term not in self.steps:
            for part in self._parts(term):
                self._visit(part)
            self.steps[term] = []
