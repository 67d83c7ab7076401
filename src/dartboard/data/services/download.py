"""A table that grows by downloads, and knows which spans of time it holds in full.

Rows are grouped in series: a symbol, or `category/symbol`, where the symbol `*` stands for all of them. The
spans held of each series are in the table's Parquet footer, so rows and bookkeeping change in one rename.
Until then, what arrives waits in a journal in a hidden folder, which a finished download does not have.
"""

import os
import re
import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import polars as pl
from tqdm import tqdm

from dartboard.data.services import spans
from dartboard.data.services.client import RESUME
from dartboard.data.services.journal import Journal
from dartboard.data.services.spans import Span
from dartboard.data.stored import read_notes, write_table
from dartboard.errors import DartboardError

EVERY = "*"
BARS = pl.Schema(
    (name, {"symbol": pl.String(), "time": pl.Datetime("us")}.get(name, pl.Float64()))
    for name in ("symbol", "time", "open", "high", "low", "close", "volume")
)


@dataclass
class Fetched:
    """The stored table, and what its user should know about it."""

    table: pl.DataFrame
    new_rows: int
    notices: list[str] = field(default_factory=list)


class Download:
    """A context manager with the sole right to write `path`. A row replaces any with the same `key`."""

    def __init__(
        self, path: Path, source: str, schema: pl.Schema, key: Sequence[str] = ("symbol", "time")
    ) -> None:
        self.path, self._source, self._schema, self._key = path, source, schema, list(key)
        self._work = path.with_name(f".{path.name}.fetch")
        self.held: dict[str, list[Span]] = {}

    def __enter__(self) -> Self:
        self._work.mkdir(parents=True, exist_ok=True)
        self.journal = Journal(self._work / "journal", self._source)
        try:
            self._load()
        except BaseException:
            self.__exit__(None, None, None)
            raise
        return self

    def __exit__(self, _kind: object, fault: BaseException | None, _traceback: object) -> None:
        if isinstance(fault, sqlite3.Error):
            self.journal.close()
            raise DartboardError(f"{self._work}: {fault}. Free some space, or delete this folder. {RESUME}")
        finished = self.journal.empty
        self.journal.close()
        if finished:
            shutil.rmtree(self._work)

    def missing(self, series: str, span: Span) -> list[Span]:
        every = re.sub(r"[^/]+$", EVERY, series)
        return spans.without(span, [*self.held.get(series, []), *self.held.get(every, [])])

    def with_default_start(self, asked: Span) -> Span:
        """For services too slow to ask for all history: start where the table does, else last 1 January."""
        if asked.start != spans.EARLIEST:
            return asked
        starts = [held[0].start for held in self.held.values() if held and held[0].start < asked.end]
        year = min(asked.end - spans.DAY, spans.today_in_seoul()).year - 1
        return Span(min(starts, default=datetime(year, 1, 1)), asked.end)

    def add(self, series: Sequence[str], complete: Span, rows: pl.DataFrame) -> None:
        """Keep `rows`. Those outside `complete` may still change, so their time is asked for again."""
        self.journal.add(series, complete, rows.select(self._schema.names()))
        self._hold(series, complete)

    def rows(self) -> pl.DataFrame:
        """The table and the journal together, sorted by key. Columns that older rows lack are null."""
        parts = [pl.DataFrame(schema=self._schema), self._stored, *self.journal.tables()]
        rows = pl.concat(parts, how="diagonal").select(self._schema.names()).rechunk()
        return rows.unique(self._key, keep="last").sort(self._key)

    def publish(
        self,
        series: Sequence[str],
        asked: Span,
        wanted: pl.Expr,
        *,
        prune: bool,
        why_empty: str = "",
        finish: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows,
    ) -> Fetched:
        """Replace the table by `finish(rows)`. `wanted` picks the rows of `series`; `prune` drops the rest.

        The bytes depend on the rows and spans alone, not on how many runs brought them.
        """
        rows, wanted = self.rows(), wanted & asked.holds_time()
        if not rows.select(wanted.any()).item():
            self._refuse_nothing(why_empty)
        if prune:
            rows = rows.filter(wanted)
            self.held = {name: spans.without(asked, self.missing(name, asked)) for name in series}
        table = finish(rows).rechunk()
        held = {name: [[t.isoformat() for t in s] for s in self.held[name]] for name in sorted(self.held)}
        notes = {"source": self._source, "held": held}
        if notes != self._notes or not table.equals(self._stored):
            write_table(table, self._work / "staged", **notes)
            self._move_staged(self.path)
        self.journal.clear()
        new = table.select(self._key).join(self._stored, on=self._key, how="anti", nulls_equal=True)
        return Fetched(table, new.height)

    def write(self, path: Path, content: bytes) -> None:
        """Store a file beside the table, so that a kill leaves no part of it there."""
        (self._work / "staged").write_bytes(content)
        self._move_staged(path)

    def _move_staged(self, path: Path) -> None:
        with (self._work / "staged").open("rb+") as staged:
            os.fsync(staged.fileno())
        (self._work / "staged").replace(path)

    def _refuse_nothing(self, why: str) -> None:
        if not any(table.height for table in self.journal.tables()):
            self.journal.clear()
        raise DartboardError(
            f"{self._source} has nothing for these arguments, so {self.path} was not written. "
            f"Check the symbols, --start and --end. {why}".rstrip()
        )

    def _hold(self, series: Iterable[str], span: Span) -> None:
        for name in series:
            self.held[name] = spans.union([*self.held.get(name, []), span])

    def _load(self) -> None:
        self._notes: dict[str, Any] = {}
        self._stored = pl.DataFrame(schema=self._schema)
        if self.path.exists():
            self._read_table()
        if others := self.journal.sources() - {self._source}:
            raise DartboardError(
                f"{self._work} holds an unfinished download from {others.pop()}, which cannot be mixed with "
                f"{self._source}. Finish that one, choose another --out, or delete the folder."
            )
        for series, span in self.journal.spans():
            self._hold(series, span)

    def _read_table(self) -> None:
        way_out = "Choose another --out, or delete the file."
        try:
            notes = read_notes(self.path)
            if "held" not in notes:
                raise DartboardError(f"{self.path} exists, and dartboard fetch did not write it. {way_out}")
            if notes["source"] != self._source:
                raise DartboardError(
                    f"{self.path} came from {notes['source']}, which cannot be mixed with {self._source}. "
                    + way_out
                )
            with self.path.open("rb") as file:
                self._stored = pl.read_parquet(file)
        except pl.exceptions.PolarsError:
            raise DartboardError(f"{self.path} exists, and is not readable Parquet. {way_out}") from None
        self._notes = {"source": notes["source"], "held": notes["held"]}
        for name, held in notes["held"].items():
            self.held[name] = [Span(*map(datetime.fromisoformat, span)) for span in held]


def progress(label: str, unit: str, steps: Sequence[Any] | None = None) -> tqdm:
    """A bar on standard error, redrawn rarely where that is a log."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(steps, desc=label, unit=f" {unit}", mininterval=interval, miniters=0, disable=steps == [])
