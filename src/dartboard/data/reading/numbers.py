"""Numbers as people write them: 1,234.5, 1.234,5, ₩77,600, ▼700, 992.47M, 1조 2,345억, (300)."""

import math
from collections.abc import Mapping

import polars as pl

from dartboard.data.reading.columns import POWERS, power_of_ten
from dartboard.data.reading.sheet import Column
from dartboard.errors import DartboardError

MISSING = r"(?i)^(|[-–—.]+|n[./]?a\.?|<na>|na[nt]|null|none|nil|#n/a|#div/0!|#value!|#num!|#ref!|#name\?)$"
_DRESSING = r"(?i)[\s'’\"=+▲↑₩$€£¥\\%]|krw|usdt?|[원주배]$"
_SUFFIXES = {"K": 3, "M": 6, "B": 9, "T": 12, **POWERS}
# Spellings that only make sense if the mark is the decimal one.
_DECIMAL = r"{mark}(\d{{1,2}}|\d{{4,}})(\D|$)|^-?(0|\d{{4,}})?{mark}\d|{other}\d{{3}}[.,]"
_MARKS = {".": {"mark": r"\.", "other": ","}, ",": {"mark": ",", "other": r"\."}}
_VALID = r"^-?((\d{{1,3}}({other}\d{{3}})+|\d+)({mark}\d*)?|{mark}\d+)(E-?\d+)?$"


def read_numbers(columns: Mapping[str, Column], decimal: str | None) -> dict[str, pl.Series]:
    """Floats, null where a cell is blank. All the columns of a sheet share one decimal mark."""
    if decimal not in (None, *_MARKS):
        raise DartboardError(f"data.decimal={decimal} is not known. Choose '.' or ','.")
    numbers = _plain(columns, decimal)
    if len(numbers) < len(columns):
        written = [column for column in columns.values() if not column.values.dtype.is_numeric()]
        texts = {column.values.name: _undressed(column) for column in written}
        decimal = decimal or _decimal_mark(written, texts)
        for field, column in columns.items():
            if column.values.name in texts:
                numbers[field] = _parse(column, texts[column.values.name], decimal)
    for field, column in columns.items():
        if math.isnan(numbers[field].sum()):
            numbers[field] = numbers[field].fill_nan(None)
        if power := power_of_ten(column.name):
            numbers[field] = numbers[field] * 10.0**power
    return {field: numbers[field] for field in columns}


def unabridged(text: pl.Series) -> pl.Series:
    """Whole numbers that a spreadsheet wrote as 2.0160106E+07, in full. Not if it has rounded them."""
    parts = text.str.extract_groups(r"^(?<lead>\d)[.,](?<rest>\d+)[eE]\+?(?<power>\d\d?)$").struct.unnest()
    digits, power = pl.col("rest").str.len_bytes(), pl.col("power").cast(pl.Int64)
    # A last digit of 0 is not written, so one cell that has them all speaks for the column.
    kept = (digits >= power).any() & (pl.col("rest").str.strip_chars_end("0").str.len_bytes() <= power)
    full = (pl.col("lead") + pl.col("rest")).str.pad_end(100, "0").str.slice(0, power + 1)
    return (
        parts.select(pl.when(kept).then(full)).to_series().fill_null(text) if parts["lead"].count() else text
    )


def _plain(columns: Mapping[str, Column], decimal: str | None) -> dict[str, pl.Series]:
    """The columns that need no cleaning, which is most of them."""
    usable = {}
    for field, column in columns.items():
        european = decimal == "," or column.sheet.separator == ";"
        if column.values.dtype.is_numeric() or (column.values.dtype == pl.String and not european):
            usable[field] = column.values
    cast = {field: values.cast(pl.Float64, strict=False) for field, values in usable.items()}
    return {
        field: cast[field]
        for field, values in usable.items()
        if values.dtype.is_numeric()
        or not (unread := cast[field].null_count() - values.null_count())
        or unread == (values == "").sum()
    }


def _undressed(column: Column) -> pl.Series:
    text = column.text().str.normalize("NFKC")
    text = text.set(text.str.contains(MISSING).fill_null(False), None).str.to_uppercase()
    text = (
        text.str.replace_all(_DRESSING, "").str.replace(r"^[-−–△▼▽↓]+", "-").str.replace(r"^\((.+)\)$", "-$1")
    )
    return text.set(text.is_in(["", "-"]).fill_null(False), None)


def _decimal_mark(columns: list[Column], texts: Mapping[str, pl.Series]) -> str:
    """The mark that the cells bear out. 1,234 is a thousand, unless the sheet has European habits."""
    votes = {
        mark: {name: text.str.contains(_DECIMAL.format(**marks)).sum() for name, text in texts.items()}
        for mark, marks in _MARKS.items()
    }
    points, commas = sum(votes["."].values()), sum(votes[","].values())
    if commas > points or (not points and columns[0].sheet.separator == ";"):
        for column in (column for column in columns if not votes[","][column.values.name]):
            unsure = texts[column.values.name].str.contains("," if commas else "[.,]")
            column.refuse(unsure, "could have a decimal or a thousands mark. Set data.decimal to '.' or ','.")
    return "," if commas > points else "."


def _parse(column: Column, text: pl.Series, decimal: str) -> pl.Series:
    def number(digits: pl.Expr) -> pl.Expr:
        plain = digits.str.replace_all("," if decimal == "." else ".", "", literal=True).str.replace(",", ".")
        valid = digits.str.contains(_VALID.format(**_MARKS[decimal]) + "|^-?INF(INITY)?$")
        return pl.when(valid).then(plain.cast(pl.Float64, strict=False))

    cell = pl.col("text")
    value = number(cell)
    if text.str.contains("[KMBT천만억조]").any():
        # As exponents, so that 992.47M is exactly 992,470,000. Longer suffixes go first: 백만 before 만.
        suffixes = sorted(_SUFFIXES, key=len, reverse=True)
        terms = cell.str.replace_many(suffixes, [f"E{_SUFFIXES[s]} " for s in suffixes], leftmost=True)
        parts = terms.str.strip_chars().str.split(" ").list.eval(number(pl.element()).abs())
        total = pl.when(parts.list.count_matches(None) == 0).then(parts.list.sum())
        value = total * pl.when(cell.str.starts_with("-")).then(-1).otherwise(1)
    values = text.to_frame("text").select(value).to_series()
    column.refuse(
        values.is_null() & text.is_not_null(),
        f"is not a number with {decimal!r} as its decimal mark. Correct the cell, or set data.decimal.",
    )
    return values
