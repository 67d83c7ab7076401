"""Columns that we have no name for, each read as numbers or as categories."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from dartboard.data.reading.numbers import MISSING, read_numbers
from dartboard.data.reading.sheet import Column, Sheet
from dartboard.data.reading.table import prose
from dartboard.data.reading.times import looks_like_time
from dartboard.errors import DartboardError

KEYS = ("symbol", "time", "period_end", "receipt", "sheet", "line")
"""The reader's own columns. One of the user's that is so named gains an underscore."""
_INDEX = re.compile(r"(?i)|unnamed: \d+|level_\d|index|no\.?|#|번호|순번")
_CLASSIFIES = re.compile(
    r"(?i)(code|sector|industry|group|category|class|(\b|_)(id|k?sic|gics|wics)|코드|업종|섹터|산업|분류|구분)\W*$"
)
_NUMBER = r"(?i)^[\s'\"=(+\-−–▲△▼▽₩￦$€£¥]*(\d[\d.,' \xa0\u202f]*|[.,]\d+)(e[+-]?\d+)?\s*([%kmbt)\"원주배]|krw|[십백천만억조][\d,. 십백천만억조원]*)*$|^-?inf$"  # noqa: E501


def holds_dates(cells: pl.Series) -> bool:
    """By its type or its first cells. A large amount is no count of seconds."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return True
    if not (cells.dtype == pl.String or cells.dtype.is_integer()):
        return False
    first = [cell for cell in cells.drop_nulls().head(20).cast(pl.String).str.strip_chars() if cell]
    day = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
    return bool(first) and all(
        re.fullmatch(day, cell)
        if cell.isdigit()
        else looks_like_time(cell) and not re.fullmatch(r"\d+\.\d+", cell)
        for cell in first
    )


def own_values(sheet: Sheet, positions: Iterable[int], decimal: str | None) -> dict[str, pl.Series]:
    """Floats or strings, by header. Row numbers and columns of dates are left out."""
    found: dict[str, Column] = {}
    for position in positions:
        header, cells = unicodedata.normalize("NFC", sheet.header[position]), sheet.cells[str(position)]
        if holds_dates(cells) or cells.dtype.is_nested() or _numbers_rows(header, sheet.column(position)):
            continue
        if (name := f"{header}_" if header in KEYS else header) in found:
            raise DartboardError(f"{sheet.place}: has two columns called {header}. Rename or remove one.")
        found[name] = _truths_as_numbers(sheet.column(position))
    numeric = {name: column for name, column in found.items() if _is_numeric(column)}
    if sheet.stored:  # The unit that a header states has been applied already.
        numeric = {name: replace(column, name="") for name, column in numeric.items()}
    numbers = read_numbers(numeric, decimal)
    return {
        name: numbers[name].set(numbers[name].is_infinite().fill_null(False), None)
        if name in numbers
        else _categories(column)
        for name, column in found.items()
    }


def _numbers_rows(header: str, column: Column) -> bool:
    """A column called `index` may as well hold an index's level."""
    if not _INDEX.fullmatch(header):
        return False
    counted = column.text().head(100).cast(pl.Int64, strict=False)
    return header.lower() != "index" or (not counted.has_nulls() and (counted.diff().median() or 1) == 1)


def _truths_as_numbers(column: Column) -> Column:
    if column.values.dtype == pl.Boolean:
        return replace(column, values=column.values.cast(pl.Float64))
    if column.values.dtype != pl.String:
        return column
    first = column.values.drop_nulls().head(5).str.to_lowercase()
    if len(first) and first.is_in(["true", "false"]).all():
        return replace(column, values=column.text().str.to_lowercase().replace({"true": "1", "false": "0"}))
    return column


def _is_numeric(column: Column) -> bool:
    """Most cells decide, so that one mistyped number is refused, and does not make categories of the rest."""
    if column.values.dtype.is_numeric() and not _CLASSIFIES.search(column.name):
        return True
    cells = replace(column, values=column.values.drop_nulls().head(2000)).text().drop_nulls()
    cells = cells.filter(~cells.str.contains(MISSING))
    if cells.is_empty():
        return True
    if _CLASSIFIES.search(column.name) and cells.str.contains(r"^[0-9A-Za-z]+$").all():
        return False
    return 2 * cells.str.contains(_NUMBER).sum() > len(cells)


def _categories(column: Column) -> pl.Series:
    text = prose(column)
    return text.set(text.str.contains(MISSING).fill_null(False), None)
