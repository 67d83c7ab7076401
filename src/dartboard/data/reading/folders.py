"""A folder with a file for each stock, read in one pass. One by one, small files are mostly overhead."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.delimited import plain_sheet
from dartboard.data.reading.files import MAX_FILE
from dartboard.data.reading.formats import table_files
from dartboard.data.reading.sheet import Sheet
from dartboard.data.reading.symbols import symbol_in
from dartboard.data.reading.table import choose

MIN_FILES = 10


def folder_as_sheet(folder: Path) -> Sheet | None:
    """None unless all files are plain CSV of daily bars under one header, which leaves nothing to infer."""
    files = table_files(folder)
    if len(files) < MIN_FILES or any(
        f.suffix.lower() != ".csv" or f.stat().st_size > MAX_FILE for f in files
    ):
        return None
    if len(set(map(_first_line, files))) > 1 or not (
        sheet := plain_sheet(files[0], columns.KNOWN, files[1:])
    ):
        return None
    fields, cells = choose(sheet, columns.PRICES), sheet.cells
    daily = "time" in fields and cells[str(fields["time"])].dtype == pl.Date
    if not daily or cells["line"][0] != 2 or sheet.tickers or {"name", "clock"} & fields.keys():
        return None
    header = sheet.header
    if "symbol" not in fields:
        symbols = {str(f.absolute()): symbol_in((f.name, f.absolute().parent.name)) for f in files}
        cells = cells.with_columns(cells["file"].replace_strict(symbols).alias(str(len(header))))
        header = [*header, "symbol (the file's name)"]
    return replace(sheet, place=str(folder), header=header, cells=cells.drop("file"))


def _first_line(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.readline(32_768)
