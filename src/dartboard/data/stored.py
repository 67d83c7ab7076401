"""Tables as dartboard stores them: Parquet, with a format version and notes in the footer."""

import json
from pathlib import Path
from typing import IO, Any

import polars as pl

from dartboard.errors import DartboardError
from dartboard.storage import atomic

FORMAT_VERSION = 1


def write_table(table: pl.DataFrame, path: Path, **notes: Any) -> None:
    """Write atomically. `notes` are JSON values that `read_notes` returns, such as `simulated=True`."""
    with atomic(path) as partial, partial.open("wb") as file:
        write_parquet(table, file, **notes)


def write_parquet(table: pl.DataFrame, file: IO[bytes], **notes: Any) -> None:
    table.write_parquet(file, metadata={"dartboard": json.dumps({"format": FORMAT_VERSION, **notes})})


def read_notes(path: Path) -> dict[str, Any]:
    """The notes of a table that dartboard wrote; empty for any other file or folder."""
    if path.suffix != ".parquet" or not path.is_file():
        return {}
    with path.open("rb") as file:
        notes = json.loads(pl.read_parquet_metadata(file).get("dartboard", "{}"))
    if notes.get("format", 0) > FORMAT_VERSION:
        raise DartboardError(f"{path}: written in table format {notes['format']}. Upgrade dartboard.")
    return notes
