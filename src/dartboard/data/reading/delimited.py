"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from dartboard.data.reading.columns import NUMBERS, PRICES, candidates
from dartboard.data.reading.files import MB, decode
from dartboard.data.reading.header import HEAD_ROWS, Header, find_header
from dartboard.data.reading.sheet import Rows, Sheet, frame_of, numbered
from dartboard.errors import DartboardError

SEPARATORS = ",\t;|"
MAX_COLUMNS = 20_000
_HEAD_BYTES = 32_768
csv.field_size_limit(max(csv.field_size_limit(), 64 * MB))  # A filing's body may be one cell.


def delimited_sheet(text: str, place: str, known: frozenset[str]) -> Sheet:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    head = text[:MB].split("\n", HEAD_ROWS)[:HEAD_ROWS]
    headers = {
        sep: find_header(_head_rows(head, sep), known)
        for sep in SEPARATORS
        if sep == "," or any(sep in line for line in head)
    }
    if all(re.search(r"@[\w-]+$", line) for line in head if line):  # Financial PhraseBank's text@label
        headers["@"] = find_header(_head_rows(head, "@"), known)

    def evenness(sep: str) -> float:
        """The share of rows that are as wide as the header."""
        widths = [len(row) for row in _head_rows(head[headers[sep].start :], sep) if row]
        return widths.count(len(headers[sep].names)) / max(len(widths), 1)

    separator = (
        max(
            headers,
            key=lambda sep: (
                headers[sep].score,
                len(headers[sep].names) > 1 and evenness(sep) > 0.5,
                len(headers[sep].names),
            ),
        )
        if len(headers) > 1
        else ","
    )
    header = headers[separator]
    if (
        len(header.names) == 1
        and "\t" not in text
        and (place.lower().endswith(".tsv") or 0 < evenness(",") < 1)
    ):
        separator = "\t"  # One column, whose commas are part of the text.
    check_width(len(header.names), place)
    cells = _regular(text, separator, header) if f'{separator} "' not in "".join(head) else None
    if cells is None:
        cells = _irregular(text, separator, header, place)
    if separator == "\t" and _joins_whole_rows(text, header, cells.height):
        cells = _numbered(_records(text, separator, header.start, csv.QUOTE_NONE, place), header)

    width = len(header.names)
    sheet = Sheet(place, header.names, cells.drop(str(width)), tickers=header.tickers, separator=separator)
    if (spare := cells[str(width)]).count() and len(long := spare.str.contains(r"\S").arg_true()):
        raise DartboardError(
            f"{sheet.at(long[0])}: has more cells than the header's {width}. "
            f"Put values that hold {separator!r} in quotes, or name every column."
        )
    if not text.endswith("\n") and _is_cut_off(sheet, text[text.rfind("\n") + 1 :]):
        raise DartboardError(f"{sheet.at(-1)}: stops in mid-row. Export the file again, or remove the line.")
    return sheet


def plain_sheet(file: Path, known: frozenset[str], alike: Sequence[Path] = ()) -> Sheet | None:
    """A plainly written table of prices, parsed straight to its types. None for any other file.

    Files that are `alike`, down to their header, are read on after it, and `file` says whose each row is.
    """
    with file.open("rb") as stream:
        head = stream.read(_HEAD_BYTES).rpartition(b"\n")[0]
    if not head or b'"' in head or b"\0" in head:
        return None
    top = delimited_sheet(decode(head + b"\n", str(file)), str(file), known)
    numbers = {i for name in NUMBERS for i in candidates(top.header, PRICES[name])} - {0}
    if top.separator not in ",\t" or not numbers or top.cells.is_empty():
        return None
    schema: dict[str, type[pl.DataType]] = {}
    for i in range(len(top.header)):
        dates = top.cells[str(i)].str.contains(r"^\d{4}-\d\d-\d\d$").fill_null(False).all()
        schema[str(i)] = pl.Float64 if i in numbers else pl.Date if dates else pl.String
    first_line = top.cells["line"][0]
    try:
        cells = pl.scan_csv(
            [path.absolute() for path in (file, *alike)],
            include_file_paths="file" if alike else None,
            glob=False,
            has_header=False,
            separator=top.separator,
            quote_char=None,
            skip_lines=first_line - 1,
            row_index_name="line",
            row_index_offset=first_line,
            schema=schema,
        ).collect()
    except pl.exceptions.PolarsError:
        return None
    last = str(len(top.header) - 1)
    ends = cells[last] if alike else cells[last].tail(1)
    whole = not ends.has_nulls() or not top.cells[last].count()
    return replace(top, cells=cells) if whole else None


def _is_cut_off(sheet: Sheet, last_line: str) -> bool:
    """An unfinished download can end inside a number, which would then pass for a smaller one."""
    if sheet.cells.height < 2 or not re.match(r'"?\d', last_line) or not last_line[-1].isdigit():
        return False
    before, last = sheet.cells[str(len(sheet.header) - 1)].tail(2)
    return before is not None and last is None and sheet.separator in last_line


def check_width(width: int, place: str) -> None:
    if width > MAX_COLUMNS:
        raise DartboardError(f"{place}: has more than the limit of {MAX_COLUMNS:,} columns. Split it.")


def _head_rows(lines: list[str], separator: str) -> Rows:
    """One row a line, so that a stray quote in a title cannot swallow the header."""
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]


def _regular(text: str, separator: str, header: Header) -> pl.DataFrame | None:
    """The fast way, with a spare column to catch long rows. None if the quoting is irregular."""
    schema = {str(position): pl.String for position in range(len(header.names) + 1)}
    try:
        cells = pl.read_csv(
            text.encode(errors="replace"),
            has_header=False,
            separator=separator,
            skip_lines=header.start,
            schema=schema,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        return None
    cells = numbered(cells, header.start + 1)
    if '"' in text and text.count("\n") > header.start + cells.height:
        breaks = pl.sum_horizontal(pl.exclude("line").str.count_matches("\n", literal=True))
        cells = cells.with_columns(pl.col("line") + breaks.cum_sum().shift(fill_value=0))
    return cells


def _irregular(text: str, separator: str, header: Header, place: str) -> pl.DataFrame:
    """Files with a space before an opening quote, or with quotes that are part of the text."""
    body = re.sub(rf'(?<=[^{re.escape(separator)}\n"])" +(?={re.escape(separator)}|\n)', '"', text)
    try:
        return _numbered(_records(body, separator, header.start, csv.QUOTE_MINIMAL, place), header)
    except DartboardError:
        if separator != "\t":
            raise
        return _numbered(_records(text, separator, header.start, csv.QUOTE_NONE, place), header)


def _joins_whole_rows(text: str, header: Header, rows: int) -> bool:
    """Plain TSV quotes nothing: lines that are each a full row were not meant as one quoted cell."""
    if '"' not in text or len(header.names) < 2:
        return False
    lines = [line for line in text.split("\n")[header.start :] if line]
    return rows < len(lines) and all(line.count("\t") == len(header.names) - 1 for line in lines)


def _numbered(found: Iterator[tuple[int, list[str]]], header: Header) -> pl.DataFrame:
    records = list(found)
    cells = frame_of([row for _, row in records], len(header.names) + 1)
    return cells.with_columns(line=pl.Series([line for line, _ in records], dtype=pl.UInt32))


def _records(
    text: str, separator: str, skip: int, quoting: int, place: str
) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text), skip, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True, quoting=quoting)  # type: ignore[arg-type]
    line = skip + 1
    try:
        for row in reader:
            yield line, row
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise DartboardError(
            f"{place}, line {line}: a quoted cell does not end where it should ({error}). "
            'Write a quote inside a quoted cell as "".'
        ) from None
