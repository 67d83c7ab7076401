"""A graph of array operations, in which work that several formulas share is done once."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any


@dataclass(frozen=True, eq=False)
class Term:
    """`function(*arguments)`, not yet worked out. With no function, the input that `arguments[0]` names."""

    function: Callable[..., Any] | None
    arguments: tuple[Any, ...]

    @cached_property
    def parts(self) -> list[Term]:
        return [part for part in self.arguments if isinstance(part, Term)]

    @cached_property
    def sources(self) -> frozenset[str]:
        """The names of the inputs that it is worked out from."""
        if self.function is None:
            return frozenset(self.arguments)
        return frozenset().union(*(part.sources for part in self.parts))

    def __add__(self, other: Term | float) -> Term:
        return apply(operator.add, self, other)

    def __sub__(self, other: Term | float) -> Term:
        return apply(operator.sub, self, other)

    def __mul__(self, other: Term | float) -> Term:
        return apply(operator.mul, self, other)

    def __truediv__(self, other: Term | float) -> Term:
        return apply(operator.truediv, self, other)


@lru_cache(maxsize=100_000, typed=True)
def apply(function: Callable[..., Any] | None, *arguments: Any) -> Term:
    """Equal calls give the same object, which is how shared work is recognised."""
    return Term(function, arguments)


def source(name: str) -> Term:
    return apply(None, name)


class Program:
    """The steps that work out `outputs`, each once.

    Terms that are `given` have been worked out already, and are read as inputs are.
    """

    def __init__(self, outputs: Sequence[Term], given: Container[Term] = ()) -> None:
        self.given = given
        self.steps: dict[Term, list[int]] = {}
        for number, output in enumerate(outputs):
            self._visit(output)
            self.steps[output].append(number)

    def _visit(self, term: Term) -> None:
        if term not in self.steps:
            for part in () if term in self.given else term.parts:
                self._visit(part)
            self.steps[term] = []
