"""Sheets from any file or folder. The content decides the format, as a broker's .xls is often text."""

import logging
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath

import polars as pl

from dartboard.data.reading import files
from dartboard.data.reading.delimited import check_width, delimited_sheet, plain_sheet
from dartboard.data.reading.header import HEAD_ROWS, find_header
from dartboard.data.reading.json_rows import json_rows
from dartboard.data.reading.sheet import Rows, Sheet, frame_of, numbered
from dartboard.data.reading.typed import SQLITE, columnar_sheet, database_sheets
from dartboard.data.stored import read_notes
from dartboard.errors import DartboardError

SUFFIXES = {
    ".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".parquet", ".pq", ".feather", ".ftr", ".arrow", ".json",
    ".jsonl", ".zip", ".gz",
}  # fmt: skip
_UNREAD = {
    rb"\x80[\x02-\x05]|c(copy_reg|pandas)": "a pickle, which is never loaded, as it can run code",
    rb"\x89HDF": "HDF5",
    rb"FEA1": "Feather of version 1",
    rb"BEGIN TRANSACTION|PRAGMA |CREATE TABLE|-- (MySQL|MariaDB) dump": "an SQL script, which is never run",
    rb"%PDF": "a PDF",
    rb"7z\xbc\xaf|Rar!|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "an archive other than ZIP or gzip",
    SQLITE: "a database inside an archive",
}
LARGE = files.MB
MAX_WORKSHEET_CELLS = 20_000_000


def table_files(path: Path) -> list[Path]:
    """A folder's tables. Databases and .txt files count only where there is nothing else."""
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in files.files_under(path, skip="bodies")
        if file.name not in ("bodies.zip", "Thumbs.db")
    ]
    for suffixes in (SUFFIXES, {".db", ".sqlite", ".sqlite3"}, {".txt"}, {".pkl", ".pickle"}):
        if tables := [file for file in found if file.suffix.lower() in suffixes]:
            return tables
    raise DartboardError(f"{path}: holds no CSV, TSV, xlsx, Parquet, Feather, SQLite or JSON file.")


def file_sheets(file: Path, known: frozenset[str]) -> list[Sheet]:
    size = file.stat().st_size
    files.check_size(size, files.MAX_FILE, str(file))
    if size > LARGE and file.suffix.lower() in (".csv", ".tsv") and (sheet := plain_sheet(file, known)):
        sheets = [sheet]
    elif (raw := files.read_file(file)).startswith(SQLITE):
        sheets = list(database_sheets(file, known))
    else:
        sheets = list(_sheets(raw, str(file), known, packed=True))
        if raw.startswith(b"PAR1") and read_notes(file):  # Refuses a table from a newer dartboard.
            sheets = [replace(sheets[0], stored=True)]
    return [replace(sheet, names=(*sheet.names, file.name, file.absolute().parent.name)) for sheet in sheets]


def _sheets(raw: bytes, place: str, known: frozenset[str], packed: bool) -> Iterator[Sheet]:
    if unread := next((kind for start, kind in _UNREAD.items() if re.match(start, raw)), None):
        raise DartboardError(f"{place}: is {unread}. Save the table as Parquet or CSV.")
    if raw.startswith((b"PAR1", b"ARROW1")):
        yield columnar_sheet(raw, place, known)
    elif raw.startswith(b"\xd0\xcf\x11\xe0"):
        yield from _worksheets(raw, place, known)
    elif raw.startswith(b"PK\x03\x04"):
        yield from _zipped(raw, place, known, packed)
    elif raw.startswith(b"\x1f\x8b") and packed:
        yield from _sheets(files.gunzip(raw, place), place, known, packed=False)
    else:
        yield from _text(files.decode(raw, place), place, known)


def _zipped(raw: bytes, place: str, known: frozenset[str], packed: bool) -> Iterator[Sheet]:
    archive = files.open_zip(raw, place)
    files.check_size(sum(member.file_size for member in archive.filelist), files.MAX_UNPACKED, place)
    if "[Content_Types].xml" in archive.NameToInfo:
        _check_workbook(archive, place)
        yield from _worksheets(raw, place, known)
        return
    if not packed:
        raise DartboardError(f"{place}: is an archive inside an archive. Unpack it first.")
    for member in files.members(archive):
        name, inner = PurePath(member.filename), f"{place}/{member.filename}"
        if name.suffix.lower() in SUFFIXES:
            for sheet in _sheets(
                files.unzip(archive, member, files.MAX_UNPACKED, inner), inner, known, False
            ):
                yield replace(sheet, names=(*sheet.names, name.name))


def _text(text: str, place: str, known: frozenset[str]) -> Iterator[Sheet]:
    start = text[:2000].lstrip()
    if not start and not text.strip():
        raise DartboardError(f"{place}: is empty. Export it again, or remove it.")
    if re.match(r'\[\s*[\[{\]]|\{\s*["}]', start) or place.lower().endswith((".json", ".jsonl")):
        rows, symbol = json_rows(text, place)
        sheet = _from_rows(rows, place, known, "record")
        sheet = replace(
            sheet, cells=sheet.cells.with_columns(line=pl.int_range(1, pl.len() + 1, dtype=pl.UInt32))
        )
        yield replace(sheet, tickers=[symbol] * len(sheet.header)) if symbol else sheet
    elif re.match(r"<(!doctype|html|table|meta|head|style)", start, re.IGNORECASE):
        from dartboard.data.markup import html_tables

        yield from (_from_rows(rows, place, known, "row") for rows in html_tables(text, place))
    else:
        yield delimited_sheet(text, place, known)


def _from_rows(rows: Rows, place: str, known: frozenset[str], unit: str) -> Sheet:
    header = find_header(rows, known)
    check_width(len(header.names), place)
    cells = numbered(frame_of(rows[header.start :], len(header.names)), header.start + 1)
    return Sheet(place, header.names, cells, tickers=header.tickers, unit=unit)


def _check_workbook(archive: zipfile.ZipFile, place: str) -> None:
    """A worksheet is loaded as one rectangle, so two far-apart cells could take all memory."""
    for member in archive.filelist:
        xml = files.unzip(archive, member, files.MAX_UNPACKED, place)
        filled = rb'<(?:\w+:)?c (?:[^<>]*? )?r="%s"[^<>/]*>'
        letters = set(re.findall(filled % rb"([A-Z]{1,4})\d+", xml))
        if letters:
            widest = max(letters, key=lambda name: (len(name), name))
            width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(widest)))
            height = max(map(int, set(re.findall(filled % rb"[A-Z]+(\d{1,12})", xml))), default=0)
            if width * height > MAX_WORKSHEET_CELLS:
                raise DartboardError(
                    f"{place}: a worksheet spans more than the limit of {MAX_WORKSHEET_CELLS:,} cells. "
                    "Save it as CSV."
                )


def _worksheets(raw: bytes, place: str, known: frozenset[str]) -> Iterator[Sheet]:
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of every empty column.

    try:
        book = fastexcel.read_excel(raw)
        for name in book.sheet_names:
            top = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
            if top.visible != "visible" or not top.height or not top.width:
                continue
            header = find_header([[cell or "" for cell in row] for row in top.to_polars().rows()], known)
            cells = frame_of([], len(header.names))
            if (
                header.start < top.total_height
            ):  # Loaded again from below the header, so numbers keep every digit.
                body = book.load_sheet(name, header_row=None, skip_rows=header.start, schema_sample_rows=None)
                cells = body.to_polars()
            where = f"{place}, sheet {name}" if len(book.sheet_names) > 1 else place
            names = (name,) if len(book.sheet_names) > 1 or re.fullmatch(r"\d{6}", name) else ()
            yield Sheet(where, header.names, numbered(cells, header.start + 1), names, header.tickers, "row")
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        cause = str(error).splitlines()[0]
        raise DartboardError(f"{place}: is a damaged or locked workbook ({cause}). Save it as CSV.") from None
