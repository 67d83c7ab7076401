"""Which kind of table a file holds."""

import re
from pathlib import Path

from dartboard.data.reading import columns
from dartboard.data.reading.columns import FIGURES
from dartboard.data.reading.files import existing
from dartboard.data.reading.formats import file_sheets, table_files
from dartboard.data.reading.table import has

KINDS = ("prices", "filings", "fundamentals", "texts", "symbols", "body")


def kind_of(path: str | Path) -> str:
    """Judged by the first file's header. What fits none goes to the price reader, which says why not."""
    path = existing(path)
    if path.is_file() and _is_body(path):
        return "body"
    headers = [sheet.header for sheet in file_sheets(table_files(path)[0], columns.KNOWN)]
    found = {_kind(header) for header in headers}
    return next((kind for kind in KINDS if kind in found), "prices")


def _is_body(path: Path) -> bool:
    return path.suffix.lower() == ".xml" or bool(re.fullmatch(r"(?i)\d{14}\.(zip|html?)", path.name))


def _kind(header: list[str]) -> str | None:
    if has(header, columns.PRICES, "open", "high", "low"):
        return "prices"
    if has(header, columns.FUNDAMENTALS, *set(FIGURES) - {"market_cap"}):
        return "fundamentals"
    if has(header, columns.PRICES, "close", "adj_close"):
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
    dated = has(header, columns.PRICES, "time")
    return "symbols" if not dated and (len(header) == 1 or has(header, columns.SYMBOLS, "symbol")) else None
