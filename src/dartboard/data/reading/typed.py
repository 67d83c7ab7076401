"""Formats whose columns have types: Parquet, Feather and SQLite."""

import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import polars as pl

from dartboard.data.reading.header import find_header
from dartboard.data.reading.sheet import Sheet, numbered
from dartboard.errors import DartboardError

MAX_ROWS = 100_000_000
SQLITE = b"SQLite format 3\0"
_BATCH = 200_000


def columnar_sheet(raw: bytes, place: str, known: frozenset[str]) -> Sheet:
    kind, scanner = ("Parquet", pl.scan_parquet) if raw.startswith(b"PAR1") else ("Feather", pl.scan_ipc)
    try:
        scan = scanner(io.BytesIO(raw))
        _check_rows(scan.select(pl.len()).collect().item(), place)
        cells = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DartboardError(f"{place}: is damaged {kind} ({error}). Write it again.") from None
    return _sheet(cells, cells.columns, place, known, ())


def database_sheets(file: Path, known: frozenset[str]) -> Iterator[Sheet]:
    """A sheet for each ordinary table. Views are left alone, as reading one runs the file's own query."""
    listing = (
        "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*'"
    )
    try:
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)) as database:
            for (name,) in database.execute(listing).fetchall():
                place, quoted = f"{file}, table {name}", '"' + name.replace('"', '""') + '"'
                _check_rows(database.execute(f"SELECT count(*) FROM {quoted}").fetchone()[0], place)
                cursor = database.execute(f"SELECT * FROM {quoted}")
                batches = [_batch(rows) for rows in iter(lambda: cursor.fetchmany(_BATCH), [])]  # noqa: B023
                if batches:
                    cells = pl.concat(batches, how="vertical_relaxed")
                    yield _sheet(cells, [column[0] for column in cursor.description], place, known, (name,))
    except (sqlite3.Error, pl.exceptions.PolarsError) as error:
        raise DartboardError(
            f"{file}: is a damaged or locked SQLite database ({error}). Save it as CSV."
        ) from None


def _batch(rows: list[tuple[object, ...]]) -> pl.DataFrame:
    """SQLite lets a column mix numbers and text. Such a column is text."""
    found = {}
    for position, values in enumerate(zip(*rows, strict=True)):
        kinds = set(map(type, values)) - {type(None)}
        if kinds <= {int, float}:
            found[str(position)] = pl.Series(values, dtype=pl.Float64 if float in kinds else pl.Int64)
        else:
            found[str(position)] = pl.Series([None if v is None else str(v) for v in values], dtype=pl.String)
    return pl.DataFrame(found)


def _check_rows(count: int, place: str) -> None:
    if count > MAX_ROWS:
        raise DartboardError(f"{place}: has more than the limit of {MAX_ROWS:,} rows. Split it.")


def _sheet(
    cells: pl.DataFrame, labels: list[str], place: str, known: frozenset[str], names: tuple[str, ...]
) -> Sheet:
    """pandas stores its index last, and with no name of its own."""
    order = sorted(range(len(labels)), key=lambda i: not labels[i].startswith("__index_level"))
    labels = ["" if labels[i].startswith("__index_level") else labels[i] for i in order]
    header = find_header([labels], known)
    cells = numbered(cells.select(pl.nth(order)), 1)
    return Sheet(place, header.names if header.start else labels, cells, names, header.tickers, "row")
