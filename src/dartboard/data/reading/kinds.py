"""Which kind of table a file holds."""

import re
from pathlib import Path

import polars as pl

from dartboard.data.markup import MAX_BODY
from dartboard.data.reading import columns
from dartboard.data.reading.columns import FIGURES
from dartboard.data.reading.files import existing, read_file
from dartboard.data.reading.formats import file_sheets, table_files
from dartboard.data.reading.sheet import Sheet
from dartboard.data.reading.symbols import CODE, looks_like_symbol
from dartboard.data.reading.table import has
from dartboard.data.reading.wide import ASSUMED, lengthened
from dartboard.errors import DartboardError

KINDS = ("prices", "filings", "fundamentals", "texts", "symbols", "body")


def kind_of(path: str | Path) -> str:
    """Judged by the first file's header and cells. A file that fits no kind is refused."""
    path = existing(path)
    if path.is_file() and _is_body(path):
        return "body"
    file = table_files(path)[0]
    sheets = file_sheets(file, columns.KNOWN)
    found = {_kind(_long(sheet)) for sheet in sheets}
    if kind := next((kind for kind in KINDS if kind in found), None):
        return kind
    if len(sheets) == 1 and _is_bare_list(sheets[0]):
        return "symbols"
    header = max((sheet.header for sheet in sheets), key=len, default=[])
    seen = ", ".join(repr(name[:30]) for name in header[:20]) or "no table"
    raise DartboardError(
        f"{file}: found {seen}, which name no kind of table that dartboard reads. If that row is data, "
        "the file has no header: add one. Otherwise say what it holds with --kind (prices, filings, "
        "fundamentals or symbols) to see what it lacks, or name its column of texts with --text-column."
    )


def _long(sheet: Sheet) -> Sheet:
    """Unlabelled figures under symbols are closes. Under other words they could be anything."""
    long = lengthened(sheet, "close")
    if long.was_wide and long.header[2:] == ["close" + ASSUMED]:
        symbols = long.column(1).text().drop_nulls().unique()
        if 2 * sum(map(looks_like_symbol, symbols)) <= len(symbols):
            return lengthened(sheet, None)
    return long


def _is_bare_list(sheet: Sheet) -> bool:
    """One row of symbols, or a symbol a line, with at most a title and the companies' names beside them."""
    rows = [sheet.header, *sheet.cells.drop("line").head(50).cast(pl.String, strict=False).rows()]
    lines = [words for row in rows if (words := " ".join(filter(None, row)).partition("#")[0].split())]
    if len(lines) == 1:
        return all(map(looks_like_symbol, lines[0]))

    def is_listed(words: list[str]) -> bool:
        if len(words) == 1:
            return looks_like_symbol(words[0].upper())
        numbers = [word for word in words if re.match(r"\W?A?\d", word)]
        return len(words) < 5 and len(numbers) == 1 and bool(re.search(CODE, numbers[0]))

    distinct = len(set(map(tuple, lines))) > 0.8 * len(lines)
    return distinct and all(map(is_listed, lines[1:]))


def _is_body(path: Path) -> bool:
    if re.fullmatch(r"(?i)\d{14}\.(zip|html?)|.*\d{14}.*\.xml", path.name):
        return True
    markup = rb"(?i)<\0?(d\0?o\0?c|h\0?t\0?m\0?l|p\0?[ >]|table|body)"
    return path.suffix.lower() == ".xml" and bool(re.search(markup, read_file(path, MAX_BODY)))


def _kind(sheet: Sheet) -> str | None:
    header = sheet.header
    if has(header, columns.PRICES, "open", "high", "low", "adj_open"):
        return "prices"
    if has(header, columns.FUNDAMENTALS, *set(FIGURES) - {"market_cap"}):
        return "fundamentals"
    if has(header, columns.PRICES, "close", "adj_close", "volume") or (
        sheet.was_wide and has(header, columns.PRICES, "value")
    ):
        return "prices"
    labelled = bool(columns.candidates(header, ["label", "labels", "sentiment"]))
    if (
        has(header, columns.FILINGS, "title")
        and has(header, columns.FILINGS, "filing_id", "symbol", "company")
        and not labelled
    ):
        return "filings"
    if has(header, columns.TEXTS, "text", "label"):
        return "texts"
    if has(header, columns.FUNDAMENTALS, "market_cap") and has(header, columns.FUNDAMENTALS, "time"):
        return "fundamentals"
    symbols = columns.candidates(header, columns.SYMBOLS["symbol"])
    if (
        not symbols
        or has(header, columns.PRICES, "time")
        or sheet.cells[str(symbols[0])].drop_nulls().is_duplicated().any()
    ):
        return None
    others = [sheet.cells[str(i)].head(50) for i, name in enumerate(header) if name and i not in symbols]
    figures = any(cells.cast(pl.String, strict=False).str.contains(r"^-?[\d,.]+$").any() for cells in others)
    return None if figures else "symbols"
