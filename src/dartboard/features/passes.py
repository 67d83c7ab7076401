"""Runs a program's compiled steps one after another on a tile of bars, which stays in the processor's cache.

A tile starts early by as many bars as the steps look back. No step carries a running total, so the values do
not depend on where tiles begin.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Container, Mapping, Sequence
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np

from dartboard.features import kernels
from dartboard.features.native import LANES, Code, Memory, Recipe, Value, compiled, where
from dartboard.features.terms import Program, Term

TILE = 1024
WIDTH = 10
"""A step's integers: its function, where it writes, and an address and an index mask for up to 4 operands."""
FIRST, SIZE, BEGIN, END, PICKS, SPARE = range(6)
"""A tile's: its bars, the part of the outputs that it gives, the list of wanted bars, and working room."""
_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)


class Calculation:
    """Works out `outputs` from inputs and the terms that are `given`. All threads may share one.

    An output is NaN where `mask` is, and in place of infinity. What is not compiled, such as a user's
    function, splits the work into passes.
    """

    def __init__(self, outputs: Sequence[Term], given: Container[Term], kind: type, mask: Term) -> None:
        self.inputs: list[Term] = []
        depths: dict[Term, int] = {}
        breaks: dict[int, list[Term]] = {}
        for term in Program([mask, *outputs], given).steps:
            if term.function is None or term in given:
                self.inputs.append(term)
                depths[term] = 0
                continue
            depths[term] = max((depths[part] for part in term.parts), default=0)
            if term.function not in kernels.COMPILED:
                depths[term] += 1
                breaks.setdefault(depths[term], []).append(term)
        known, self._stages = set(self.inputs), []
        for _, terms in sorted(breaks.items()):
            parts = list(dict.fromkeys(part for term in terms for part in term.parts if part not in known))
            self._stages.append((_Pass(parts, known, "double") if parts else None, parts, terms))
            known = known | {*parts, *terms}
        self._last = _Pass(outputs, known, "float" if kind is np.float32 else "double", mask)

    def run(self, inputs: Mapping[Term, np.ndarray], picks: np.ndarray | None, into: np.ndarray) -> None:
        """Write the bars at `picks`, or all of them, from each output's address in `into` on."""
        values, rows = dict(inputs), len(inputs[self.inputs[0]])
        for before, parts, terms in self._stages:
            if before:
                values |= {part: np.empty(rows) for part in parts}
                before.run(values, rows, None, np.array([values[part].ctypes.data for part in parts]))
            for term in terms:
                assert term.function is not None
                values[term] = term.function(
                    *(values[a] if isinstance(a, Term) else a for a in term.arguments)
                )
        self._last.run(values, rows, picks, into)


class _Result(NamedTuple):
    """What a step worked out, read so many bars `back`."""

    step: int
    back: int = 0


class _Step(NamedTuple):
    recipe: Recipe
    operands: Sequence[_Result | float] = ()


class _Pass:
    """Compiled steps, from arrays of the terms that are `given` to arrays of `outputs`."""

    def __init__(
        self, outputs: Sequence[Term], given: set[Term], kind: str, mask: Term | None = None
    ) -> None:
        masks = [] if mask is None else [mask]
        program = Program([*masks, *outputs], given)
        self.reads: dict[Term, int] = {}
        self.writes = [0] * len(outputs)
        steps: list[_Step] = []
        results: dict[Term, _Result] = {}
        reach: dict[Term, int] = {}
        for term, numbers in program.steps.items():
            parts = [] if term in given else term.parts
            reach[term] = max((reach[part] for part in parts), default=0) + _looks_back(term)
            results[term] = _Result(len(steps))
            if term in given:
                self.reads[term] = len(steps)
                steps.append(_Step((_read,)))
            elif term.function is kernels.earlier:
                results[term] = _Result(results[parts[0]].step, results[parts[0]].back + _looks_back(term))
            else:
                steps.append(_step(term, results))
            for number in (number - len(masks) for number in numbers if number >= len(masks)):
                self.writes[number] = len(steps)
                steps.append(_Step((_write, kind, bool(masks)), [results[read] for read in (term, *masks)]))
        self.reach = max(reach.values())
        self._lay_out(steps)

    def _lay_out(self, steps: list[_Step]) -> None:
        """The table of steps. Each result has a slot, which is used again once its last reader has run."""
        last_read = {
            o.step: n for n, step in enumerate(steps) for o in step.operands if isinstance(o, _Result)
        }
        numbers = list({o for step in steps for o in step.operands if not isinstance(o, _Result)})
        self.numbers = np.repeat(np.array(numbers, float), LANES)
        addresses = {number: self.numbers[LANES * n :].ctypes.data for n, number in enumerate(numbers)}
        self.table, self.slots = np.zeros((len(steps), WIDTH), np.int64), np.full((len(steps), WIDTH), -1)
        self.function, *self.table[:, 0] = compiled([(_run,), *(step.recipe for step in steps)])
        free = list(range(len(steps)))[::-1]
        for number, (_, operands) in enumerate(steps):
            if number in last_read:
                self.slots[number, 1] = free.pop()
            for place, operand in zip(range(2, WIDTH, 2), operands, strict=False):
                if isinstance(operand, _Result):
                    self.table[number, place : place + 2] = -8 * operand.back, -1
                    self.slots[number, place] = self.slots[operand.step, 1]
                else:
                    self.table[number, place] = addresses[operand]
            spent = {o.step for o in operands if isinstance(o, _Result) and last_read[o.step] == number}
            free += [self.slots[step, 1] for step in spent]

    def run(
        self, values: Mapping[Term, np.ndarray], rows: int, picks: np.ndarray | None, into: np.ndarray
    ) -> None:
        begins = np.arange(0, rows, length := max(TILE, 8 * self.reach))
        ends, firsts = np.minimum(begins + length, rows), np.maximum(begins - self.reach, 0)
        sizes = ends - firsts
        # An odd number of cache lines, so that slots do not compete for the same few.
        slot = LANES * (int(sizes.max()) // LANES + 1 | 1)
        # The room before the first slot is what it reads when it looks back, and a kernel's `spare`.
        front = 2 * kernels.STRETCHES * LANES * (self.reach // LANES + 4)
        arena = np.zeros(front + (self.slots.max() + 1) * slot + LANES)
        spare = arena.ctypes.data + -arena.ctypes.data % (8 * LANES)
        table = self.table + np.where(self.slots >= 0, spare + 8 * (front + self.slots * slot), 0)
        inputs = [np.ascontiguousarray(values[term], float).reshape(rows) for term in self.reads]
        table[list(self.reads.values()), 2] = [series.ctypes.data for series in inputs]
        table[self.writes, 1] = into
        if picks is not None:
            picks = np.ascontiguousarray(picks, np.int64)
            begins, ends = np.searchsorted(picks, [begins, ends])
        fields = (firsts, sizes, begins, ends, 0 if picks is None else picks.ctypes.data, spare)
        tiles = np.column_stack(np.broadcast_arrays(*fields)).astype(np.int64)[begins < ends]
        spans = np.array([[a.ctypes.data, a.ctypes.data + a.nbytes] for a in (table, tiles)], np.int64)
        _FUNCTION(self.function)(spans[0].ctypes.data, spans[1].ctypes.data)


def _looks_back(term: Term) -> int:
    if term.function is kernels.earlier:
        return term.arguments[1]
    return term.arguments[0] if term.function in kernels.OVER_WINDOWS else 0


def _step(term: Term, results: Mapping[Term, _Result]) -> _Step:
    """Arguments that are functions come first, and are compiled in."""
    fixed = tuple(filter(callable, term.arguments))
    operands = [results.get(argument, argument) for argument in term.arguments[len(fixed) :]]
    write = _over_windows if term.function in kernels.OVER_WINDOWS else _bar_by_bar
    return _Step((write, term.function, len(operands), *fixed), operands)


def _run(code: Code, steps: Memory, tiles: Memory) -> None:
    for tile in code.range(tiles[0], tiles[1], 8 * (SPARE + 1)):
        for step in code.range(steps[0], steps[1], 8 * WIDTH):
            code.call(Memory(step, "i64")[0], step, tile)


def _bar_by_bar(
    code: Code, step: Memory, tile: Memory, kernel: Callable[..., Value], count: int, *fixed: Any
) -> None:
    """A number's mask is 0, so the same one is read for every bar."""
    out = Memory(step[1]).wide
    operands = [(Memory(step[2 + 2 * n]).wide, step[3 + 2 * n]) for n in range(count)]
    for i in code.range(0, tile[SIZE], LANES):
        out[i] = kernel(*fixed, *(values[i & mask] for values, mask in operands))


def _over_windows(code: Code, step: Memory, tile: Memory, kernel: Callable[..., None], count: int) -> None:
    operands = [Memory(step[2 + 2 * n]) for n in range(count)]
    kernel(code, tile[SIZE], Memory(step[1]), Memory(tile[SPARE]), *operands)


def _read(code: Code, step: Memory, tile: Memory) -> None:
    out, values, size = Memory(step[1]), Memory(step[2]).after(tile[FIRST]), tile[SIZE]
    for i in code.range(0, size & -LANES, LANES):
        out.wide[i] = values.wide[i]
    for i in code.range(size & -LANES, size):
        out[i] = values[i]


def _write(code: Code, step: Memory, tile: Memory, kind: str, masked: bool) -> None:
    """Never past the tile's end, where another thread may be writing."""

    def final(values: Memory, mask: Memory, bar: Value) -> Value:
        value = (values[bar] * mask[bar] if masked else values[bar]).to(kind)
        return where(abs(value) < inf, value, nan) if masked else value

    out, begin, end, picks = Memory(step[1], kind), tile[BEGIN], tile[END], Memory(tile[PICKS], "i64")
    values, mask = (Memory(step[n]).after(tile[FIRST] * -1) for n in (2, 4))
    every = picks.address.equals(0)
    middle = where(every, begin + (end - begin & -LANES), begin)
    for i in code.range(begin, middle, LANES):
        out.wide[i] = final(values.wide, mask.wide, i)
    for i in code.range(middle, where(every, end, middle)):
        out[i] = final(values, mask, i)
    for i in code.range(where(every, end, begin), end):
        out[i] = final(values, mask, picks[i])
