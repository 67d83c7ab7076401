"""Which kind of table a file holds."""

import re
from pathlib import Path

import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.columns import FIGURES
from dartboard.data.reading.files import existing
from dartboard.data.reading.formats import file_sheets, table_files
from dartboard.data.reading.sheet import Sheet
from dartboard.data.reading.symbols import CODE, looks_like_symbol
from dartboard.data.reading.table import has
from dartboard.data.reading.times import looks_like_time
from dartboard.data.reading.wide import lengthened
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
    if long.was_wide and long.header[2:] == ["close"]:
        symbols = long.column(1).text().drop_nulls().unique()
        if 2 * sum(map(looks_like_symbol, symbols)) <= len(symbols):
            return lengthened(sheet, None)
    return long


def _is_bare_list(sheet: Sheet) -> bool:
    """Symbols and nothing else but their companies' names."""
    rows = [sheet.header, *sheet.cells.drop("line").head(50).cast(pl.String, strict=False).rows()]
    lines = [" ".join(filter(None, row)).partition("#")[0].split() for row in rows]
    lines = [words for words in lines if words]

    def is_listed(words: list[str]) -> bool:
        others = [word for word in words if not looks_like_symbol(word)]
        coded = any(re.search(CODE, word) for word in words)
        return not others or (
            coded and len(others) < min(len(words), 4) and not re.search(r"\d[.,]\d|\d{4}", " ".join(others))
        )

    return sum(map(is_listed, lines)) >= max(len(lines) - 1, 1) and not any(map(looks_like_time, lines[-1]))


def _is_body(path: Path) -> bool:
    return path.suffix.lower() == ".xml" or bool(re.fullmatch(r"(?i)\d{14}\.(zip|html?)", path.name))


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
