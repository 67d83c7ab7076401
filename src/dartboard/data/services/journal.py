"""What an unfinished download has received. SQLite makes each entry atomic and locks out a second writer."""

import io
import json
import sqlite3
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from dartboard.data.services.spans import Span
from dartboard.errors import DartboardError


class Journal:
    """Pieces, each the rows of a span of time, and pages: replies that do not yet make up a piece."""

    def __init__(self, path: Path, source: str) -> None:
        self._source = source
        self._db = sqlite3.connect(path, timeout=0)
        try:
            self._db.executescript(
                """
                PRAGMA locking_mode = EXCLUSIVE;
                BEGIN EXCLUSIVE;
                CREATE TABLE IF NOT EXISTS pieces (source, series, start, end, rows);
                CREATE TABLE IF NOT EXISTS pages (request PRIMARY KEY, reply);
                COMMIT;
                """
            )
        except sqlite3.Error as fault:
            self._db.close()
            if fault.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise DartboardError(f"{path.parent}: another fetch is running here. Wait for it.") from None
            raise DartboardError(f"{path}: {fault}. Delete its folder and fetch again.") from None

    def close(self) -> None:
        self._db.close()

    @property
    def empty(self) -> bool:
        return not self._db.execute("SELECT 1 FROM pieces UNION ALL SELECT 1 FROM pages").fetchone()

    def sources(self) -> set[str]:
        return {source for (source,) in self._db.execute("SELECT DISTINCT source FROM pieces")}

    def spans(self) -> Iterator[tuple[list[str], Span]]:
        for series, start, end in self._db.execute("SELECT series, start, end FROM pieces"):
            yield json.loads(series), Span(datetime.fromisoformat(start), datetime.fromisoformat(end))

    def tables(self) -> Iterator[pl.DataFrame]:
        """In the order they arrived."""
        for (rows,) in self._db.execute("SELECT rows FROM pieces ORDER BY rowid"):
            yield pl.read_ipc_stream(io.BytesIO(rows))

    def add(self, series: Sequence[str], span: Span, rows: pl.DataFrame) -> None:
        packed = rows.write_ipc_stream(None, compression="lz4").getvalue()
        piece = (self._source, json.dumps(series), span.start.isoformat(), span.end.isoformat(), packed)
        with self._db:
            self._db.execute("INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", piece)

    def page(self, request: str) -> Any:
        found = self._db.execute("SELECT reply FROM pages WHERE request = ?", (request,)).fetchone()
        return json.loads(found[0]) if found else None

    def add_page(self, request: str, reply: Any) -> None:
        with self._db:
            self._db.execute("REPLACE INTO pages VALUES (?, ?)", (request, json.dumps(reply)))

    def clear_pages(self) -> None:
        with self._db:
            self._db.execute("DELETE FROM pages")

    def clear(self) -> None:
        self.clear_pages()
        with self._db:
            self._db.execute("DELETE FROM pieces")
