"""Working terms out: stock by stock in blocks, with a pause wherever stocks are compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from dartboard.errors import DartboardError
from dartboard.features import inputs
from dartboard.features.across import across, is_across, looked_back_on
from dartboard.features.as_of import Table
from dartboard.features.filings import is_of_filings
from dartboard.features.naming import IS, Place, locate
from dartboard.features.passes import Calculation
from dartboard.features.terms import Program, Term, source

BLOCK_ROWS = 48_000
"""A thread takes whole segments, of about this many bars together."""
_TRADED = source(" traded")


class Sources:
    """All that formulas can read. A built-in input comes before a table's column of the same name."""

    def __init__(
        self,
        bars: pl.DataFrame,
        fundamentals: pl.DataFrame | None,
        tables: Mapping[str, Table],
        expiry_days: int,
    ) -> None:
        self.bars, self.fundamentals, self.tables, self.expiry_days = bars, fundamentals, tables, expiry_days
        self.built_in = inputs.available(bars, fundamentals)
        self._places: dict[str, Place | None] = dict.fromkeys(self.built_in | set(inputs.FROM_BARS))

    def place(self, name: str) -> Place | None:
        """The table and column that an input comes from, unless it is built in or not there."""
        if (name := name.partition(IS)[0]) not in self._places:
            of_filings = is_of_filings(name) and "filings" in self.tables
            self._places[name] = ("filings", name) if of_filings else locate(name, self.tables)
        return self._places[name]

    def has(self, name: str, own: bool = True) -> bool:
        """Only the user's `own` formulas take a table's column for a fundamental that it is named like."""
        name = name.partition(IS)[0]
        return name in self.built_in or ((own or name not in inputs.FUNDAMENTALS) and bool(self.place(name)))

    def categories(self, name: str) -> list[str] | None:
        place = self.place(name)
        return self.tables[place[0]].categories(place[1]) if place else None

    def check_categories(self, feature: Term) -> None:
        """A category is a group to compare stocks in, or is tested for. Its number means nothing."""
        if not any(IS in name or self.categories(name) is not None for name in feature.sources):
            return
        program = Program([feature])
        as_numbers = {
            part for term in program.steps for part in (term.parts[:1] if is_across(term) else term.parts)
        }
        for term in (term for term in program.steps if term.function is None):
            name, tested, _ = term.arguments[0].partition(IS)
            if (categories := self.categories(name)) is None and tested:
                raise DartboardError(f"{name} holds numbers. Compare it with a number, without quotes.")
            if categories is not None and not tested and (term in as_numbers or program.steps[term]):
                raise DartboardError(
                    f'{name} holds categories. Test for one, as in {name} == "{(categories or ["A"])[0]}", '
                    f"or compare stocks within them, as in cs_rank(change, {name})."
                )

    def columns(self, names: set[str]) -> tuple[pl.DataFrame, pl.Series | None]:
        """These inputs for every bar, with `age` and `traded`; and where one is stale, if any can be."""
        places = {name: place for name in sorted(names) if (place := self.place(name))}
        table, stale = inputs.input_table(
            self.bars, self.fundamentals, names - places.keys(), self.expiry_days
        )
        for owner in dict.fromkeys(owner for owner, _ in places.values()):
            own = {name: column for name, (of, column) in places.items() if of == owner}
            found, old = self.tables[owner].at(self.bars, dict.fromkeys(own.values()))
            table = table.hstack([found[column].alias(f" own {name}") for name, column in own.items()])
            stale = old if stale is None else stale | old
        return table, stale

    def column(self, table: pl.DataFrame, name: str) -> pl.Series:
        """One of the inputs, from what `columns` gave."""
        name, tested, category = name.partition(IS)
        values = table[f" own {name}" if self.place(name) else name]
        if not tested:
            return values
        categories = self.categories(name) or []
        return values.to_physical().cast(pl.Int64) == (
            categories.index(category) if category in categories else -1
        )


def evaluate(
    terms: dict[str, Term], sources: Sources, keep: np.ndarray | None
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The features of the bars that `keep` marks, and the keys of those among them with a stale input."""
    bars, program = sources.bars, Program(list(terms.values()))
    table, stale = sources.columns(
        {name.partition(IS)[0] for term in terms.values() for name in term.sources}
    )
    blocks = _Blocks(table, sources)
    blocks.compare_stocks(program, keep)
    columns = blocks.run(list(terms.values()), keep, np.float32)
    keys = bars.select("symbol", "time")
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        numbers = list(pool.map(partial(pl.Series, nan_to_null=True), terms, columns))
    old = None if stale is None else keys.filter(stale if keep is None else stale & pl.Series(keep))
    return (keys if keep is None else keys.filter(keep)).hstack(numbers), old


class _Blocks:
    def __init__(self, table: pl.DataFrame, sources: Sources) -> None:
        self.table, self.sources = table, sources
        self.given: dict[Term, np.ndarray] = {}
        starts = (table["age"] == 0).arg_true().to_numpy().astype(int)
        _, firsts = np.unique(starts // BLOCK_ROWS, return_index=True)
        self.edges = [*starts[firsts].tolist(), table.height]

    def compare_stocks(self, program: Program, keep: np.ndarray | None) -> None:
        """Work out each comparison, the inner ones first, and only on the dates on which it is needed."""
        if not (waiting := [term for term in program.steps if is_across(term)]):
            return
        times, needs_past = self.sources.bars["time"], looked_back_on(program)
        on_kept_dates = (
            None if keep is None else times.is_in(times.filter(keep).unique().implode()).to_numpy()
        )
        while waiting:
            ready = [term for term in waiting if not any(self._waits(part) for part in term.parts)]
            everywhere = ready[0] in needs_past
            # Few at a time where each takes a value for every bar.
            ready = [term for term in ready if (term in needs_past) == everywhere]
            dates = None if everywhere else on_kept_dates
            ready = ready[:8] if dates is None else ready
            parts = list(dict.fromkeys(part for term in ready for part in term.parts))
            values = dict(zip(parts, self.run(parts, dates, np.float64), strict=True))
            chosen = times if dates is None else times.filter(dates)
            for term in ready:
                self.given[term] = result = np.full(len(times), np.nan)
                result[slice(None) if dates is None else dates] = across(
                    term.arguments[0], chosen, *(values[part] for part in term.parts)
                )
            waiting = [term for term in waiting if term not in self.given]

    def _waits(self, term: Term) -> bool:
        return any(is_across(step) and step not in self.given for step in Program([term], self.given).steps)

    def run(self, outputs: Sequence[Term], keep: np.ndarray | None, kind: type) -> list[np.ndarray]:
        """NaN on a halt, and in place of infinity."""
        calculation = Calculation(outputs, self.given, kind, _TRADED)
        rows = None if keep is None else np.flatnonzero(keep)
        columns: list[np.ndarray] = [
            np.empty(len(self.table if rows is None else rows), kind) for _ in outputs
        ]
        addresses = np.array([column.ctypes.data for column in columns], np.int64)

        def work(edges: tuple[int, int]) -> None:
            block = self.table[edges[0] : edges[1]]
            begin, end = edges if rows is None else np.searchsorted(rows, edges)

            def read(term: Term) -> np.ndarray:
                if term is _TRADED:
                    return np.where(block["traded"].to_numpy(), 1.0, np.nan)
                if term in self.given:
                    return self.given[term][edges[0] : edges[1]]
                return self.sources.column(block, term.arguments[0]).to_physical().cast(pl.Float64).to_numpy()

            with np.errstate(all="ignore"):
                calculation.run(
                    {term: read(term) for term in calculation.inputs},
                    None if rows is None else rows[begin:end] - edges[0],
                    addresses + begin * np.dtype(kind).itemsize,
                )

        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            list(pool.map(work, pairwise(self.edges)))
        return columns
