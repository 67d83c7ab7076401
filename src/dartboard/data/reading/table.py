"""From sheets to one table: choosing columns, dropping what is not data, and joining files."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.sheet import Column, Sheet
from dartboard.data.reading.symbols import date_in, is_download_name, looks_like_symbol
from dartboard.data.reading.times import TIME, looks_like_time, read_times
from dartboard.errors import DartboardError

Fields = dict[str, int]
"""The position in the header of each field that was found."""
_TOTAL = r"(?i)^\W*((grand|sub)? ?totals?|sum|average|mean|[합총소]? *계|총 *합계?|평 *균)\W*$"
_CELL_ERROR = r"^#(#+|[A-Z/0]+[!?]|N/A)$"
_LAST_ROWS = 5
_LONG_RUN = 100


@dataclass
class Reading:
    """A table, and how it was read."""

    table: pl.DataFrame = field(default_factory=pl.DataFrame)
    places: list[str] = field(default_factory=list)
    mapped: dict[str, dict[str, None]] = field(default_factory=dict)
    """Each field's sources, in the order met."""
    ignored: dict[str, None] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    """Rows left out, by reason."""
    problems: list[str] = field(default_factory=list)
    """Columns left out, each with why."""
    korean: str | None = None
    """What shows that the file is of the Korean market, such as "Korean headers", if anything does."""
    standard: bool = True
    stored: bool = True
    """Whether every sheet was laid out as dartboard's tables are, and whether dartboard wrote them all."""
    _units: list[str] = field(default_factory=list)

    def note(self, name: str, source: str) -> None:
        self.mapped.setdefault(name, {})[source] = None

    def warn(self, problem: str) -> None:
        if not self.problems:
            logging.getLogger(__name__).warning(problem)
        self.problems.append(problem)

    def drop(self, table: pl.DataFrame, rows: pl.Series, reason: str) -> pl.DataFrame:
        if not (count := int(rows.sum())):
            return table
        self.dropped[reason] += count
        return table.filter(~rows)

    def part(self, sheet: Sheet, fields: Fields, values: dict[str, pl.Series]) -> pl.DataFrame:
        """One sheet's rows, with `sheet` and `line` to say where each came from."""
        for name, position in fields.items():
            self.note(name, sheet.header[position] or "the unnamed column")
        self.ignored |= {
            name: None for i, name in enumerate(sheet.header) if name and i not in fields.values()
        }
        self.korean = self.korean or korean_sign(sheet, fields)
        self.standard, self.stored = self.standard and sheet.is_standard, self.stored and sheet.stored
        self.places.append(sheet.place)
        self._units.append(sheet.unit)
        table = pl.DataFrame({**values, "line": sheet.cells["line"]})
        return table.with_columns(sheet=pl.lit(len(self.places) - 1, pl.UInt32))

    def join(self, parts: Iterable[pl.DataFrame], place: str) -> pl.DataFrame:
        table = pl.concat(parts, how="diagonal")
        if table.is_empty():
            reasons = "".join(f" Left out: {count} {reason}." for reason, count in self.dropped.items())
            raise DartboardError(f"{place}: has no rows of data.{reasons}")
        return table

    def collapse(self, table: pl.DataFrame, keys: Sequence[str], free: Sequence[str] = ()) -> pl.DataFrame:
        """Merge rows with the same keys, which must be adjacent. Only `free` columns may disagree."""
        repeats = table.select(pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in keys))
        again = repeats.to_series().fill_null(False)
        if not again.any():
            return table.drop("sheet", "line")
        values = [name for name in table.columns if name not in (*keys, "sheet", "line")]
        table = table.with_columns(group=(~again).cum_sum())
        twins = table.filter(again | again.shift(-1, fill_value=False))
        for name in (name for name in values if name not in free):
            known = twins.drop_nulls(name)
            differs = (known["group"].diff() == 0) & (known[name] != known[name].shift())
            if differs.any():
                first, second = known.slice(differs.arg_true()[0] - 1, 2).iter_rows(named=True)
                raise DartboardError(
                    f"{self.at(second)}: {' at '.join(str(second[key]) for key in keys)} has {name} "
                    f"{second[name]!r:.60}, but {first[name]!r:.60} in {self.at(first)}.  "
                    "Remove one of the rows, or add a symbol or time column that tells them apart."
                )
        merged = twins.group_by("group").agg(pl.col(values).drop_nulls().first())
        return (
            self.drop(table, again, "duplicate rows")
            .update(merged, on="group")
            .drop("sheet", "line", "group")
        )

    def at(self, row: dict[str, int]) -> str:
        return f"{self.places[row['sheet']]}, {self._units[row['sheet']]} {row['line']}"


def korean_sign(sheet: Sheet, fields: Fields) -> str | None:
    """Korean sites list foreign stocks and coins too, so this is evidence and no proof."""
    closes = sheet.cells[str(fields.get("close", 0))].head(100)
    if closes.dtype == pl.String and closes.str.contains(r"[₩￦]|\d ?(원|KRW)$").any():
        return "a won sign"
    names = [sheet.header[position] for position in fields.values()]
    if any(re.search(r"[(\[](원|₩|KRW)[)\]]", name) for name in names):
        return "prices in won"
    if any(re.search("[가-힣]", name) for name in names):
        return "Korean headers"
    services = r"tdd|stck|bstp|acml|acctrd|clpr|clsprc|curprc|trdeqty|chagesratio|marcap"
    return (
        "a Korean service's headers" if any(re.match(services, columns.key(name)) for name in names) else None
    )


def choose(sheet: Sheet, names: columns.Names) -> Fields:
    """The best column for each field. A column serves one field, and the earlier field takes it."""
    fields: Fields = {}
    free = list(sheet.header)
    for name, spellings in names.items():
        if not (found := columns.candidates(free, spellings)):
            continue
        first, *others = (sheet.cells[str(position)] for position in found)
        if len(others) and name not in ("name", "board", "clock") and not all(map(first.equals, others)):
            raise DartboardError(
                f"{sheet.place}: columns {found[0] + 1} and {found[1] + 1} ({sheet.header[found[0]]}, "
                f"{sheet.header[found[1]]}) could both be the {name}. Rename or remove one."
            )
        fields[name], free[found[0]] = found[0], ""
    return fields


def has(header: list[str], names: columns.Names, *fields: str) -> bool:
    return any(columns.candidates(header, names[name]) for name in fields)


def with_index(sheet: Sheet, fields: Fields) -> Fields:
    """Take nameless columns of dates and of symbols, such as pandas' index, as the time and the symbol."""
    fields = _with_dates(sheet, fields)
    for position, name in enumerate(sheet.header[:2]):
        cells = sheet.cells[str(position)].drop_nulls().head(1000)
        nameless = re.fullmatch(r"|Unnamed: \d|level_\d|index", name) and position not in fields.values()
        if nameless and "symbol" not in fields and cells.dtype == pl.String:
            row_numbers = cells.str.contains(r"^(0|[1-9]\d{0,4})$").any() or (
                cells.str.contains(r"^[1-9]\d+$").all() and cells.is_unique().all()
            )
            if not row_numbers and len(cells) and all(map(looks_like_symbol, cells.unique())):
                return {**fields, "symbol": position}
    return fields


def _with_dates(sheet: Sheet, fields: Fields) -> Fields:
    for position, name in enumerate(sheet.header):
        is_index = position == 0 or not name or name.startswith("Unnamed")
        is_index |= sheet.cells[str(position)].dtype in (pl.Date, pl.Datetime) and position < 2
        if "time" not in fields and is_index and position not in fields.values():
            values = (
                sheet.cells[str(position)].drop_nulls().head(3).cast(pl.String, strict=False).drop_nulls()
            )
            serial = not name and "symbol" not in fields and values.str.contains(r"^[2-5]\d{4}(\.|$)").any()
            if serial or any(looks_like_time(value.strip()) for value in values):
                return {**fields, "time": position}
    return fields


def dated_rows(
    sheet: Sheet, fields: Fields, content: Iterable[str], reading: Reading, date_format: str | None
) -> tuple[Sheet, pl.DataFrame]:
    """The rows of data, and their times: from the time column, or for a snapshot from the file's name."""
    if "time" not in fields:
        if date_in(sheet.names) is None and any(map(is_download_name, sheet.names)):
            raise DartboardError(
                f"{sheet.place}: has no date column, and a name like data_0000_YYYYMMDD holds the day of the "
                "download. Rename the file to the trading day that it shows, as in 2024-08-23.csv."
            )
        if not {"symbol", "name"} & fields.keys() or (date := date_in(sheet.names)) is None:
            raise DartboardError(
                f"{sheet.place}: has no date column. Call one Date or 일자, or, if this is one day's table "
                "of many stocks, put the date in the file's name, as in 2024-08-23.csv."
            )
        reading.note("time", "the file's name")
        sheet = replace(sheet, cells=sheet.cells.filter(data_rows(sheet, fields, content, reading)))
        return sheet, pl.repeat(date, sheet.cells.height, dtype=TIME, eager=True).to_frame("time")
    if "symbol" in fields:
        sheet = _filled_down(sheet, fields["symbol"], fields["time"]) if "close" in fields else sheet
        sheet = _filled_down(sheet, fields["time"], fields["symbol"])
    times = read_times(sheet.column(fields["time"]), date_format)
    keep = data_rows(sheet, fields, content, reading, times["time"].is_null())
    if not keep.all():
        sheet, times = replace(sheet, cells=sheet.cells.filter(keep)), times.filter(keep)
    refuse_undated(sheet.column(fields["time"]), times["time"])
    return sheet, times


def _filled_down(sheet: Sheet, outer: int, inner: int) -> Sheet:
    """A symbol or date that is written once for a block of rows, as in merged cells, holds for them all."""
    cells, others = sheet.cells[str(outer)], sheet.cells[str(inner)]
    if cells.dtype == pl.String and (cells.head(3).str.strip_chars().fill_null("") == "").any():
        cells = sheet.column(outer).text()
    if 2 * cells.null_count() < len(cells) or not cells.count() or cells.drop_nulls().is_duplicated().any():
        return sheet
    filled = cells.forward_fill().zip_with(others.is_not_null(), cells)
    if pl.DataFrame([filled, others]).drop_nulls().is_duplicated().any():
        return sheet
    return replace(sheet, cells=sheet.cells.with_columns(filled))


def refuse_undated(column: Column, times: pl.Series) -> None:
    column.refuse(
        times.is_null(), "is no date that fits the column. Correct the cell, or set data.date_format."
    )


def data_rows(
    sheet: Sheet, fields: Fields, content: Iterable[str], reading: Reading, suspect: pl.Series | None = None
) -> pl.Series:
    """False for blank rows, totals, repeated headers and notes: `suspect` rows with no `content` in them.

    Without `suspect`, every row is looked at. A total is too, as a sum of dates can pass for a date.
    """
    keep = pl.repeat(True, sheet.cells.height, eager=True)
    suspect = keep.clone() if suspect is None else suspect
    worded = sheet.cells["0"].dtype == pl.String
    if worded and len(totals := sheet.cells["0"].tail(_LAST_ROWS).reverse().str.contains(_TOTAL).arg_true()):
        suspect = suspect.clone().scatter([len(keep) - 1 - row for row in totals], True)
    if not suspect.any():
        return keep
    some = replace(sheet, cells=sheet.cells.filter(suspect))
    positions = sorted({*fields.values(), *([0] if worded else [])})
    cells = pl.DataFrame([some.column(position).text() for position in positions])

    def filled(name: str) -> pl.Expr:
        pattern = r"[^\s`]" if name in ("text", "title", "symbol") else r"^\D{0,4}\d"
        return pl.col(str(fields[name])).str.contains(pattern).fill_null(False)

    lead = pl.coalesce(pl.all())
    header = pl.all_horizontal(
        True, *(pl.col(str(i)) == sheet.header[i] for i in positions if sheet.header[i])
    )
    header &= any(sheet.header[i] for i in positions)
    # A line of figures with another separator is one long cell. That is a fault to report, not a note.
    figures = lead.str.contains(r"^\d.*\d[,;\t|]\d").fill_null(False)
    note = ~pl.any_horizontal(figures, *(filled(name) for name in content if name in fields))
    if "time" in fields:
        time = pl.col(str(fields["time"])).str
        note |= (time.contains(r"^([#*※]|\p{L}[\p{L} ]*:)") & ~time.contains(_CELL_ERROR)).fill_null(False)
    total = lead.str.contains(_TOTAL) & ("text" not in fields or "time" in fields)
    junk = cells.select((total | header).fill_null(False) | note).to_series()
    if count := cells.filter(junk).select(lead.count()).item():
        reading.dropped["rows of notes, totals or repeated headers"] += count
    return keep.scatter(suspect.arg_true().filter(junk), False)


def prose(column: Column) -> pl.Series:
    """Text in composed form, without control codes or the apostrophe that guards it in a spreadsheet."""
    text = column.text()
    if text.str.contains(r"[\x00\x1b\xa0\p{M}\x{1100}-\x{11ff}]").any():
        text = text.str.normalize("NFC").str.replace_all("\xa0", " ")
        text = text.str.replace_all(r"\x00|\x1b\[[0-9;]*m", "").replace("", None)
    return text.str.replace(r"^'([=+\-@])", "$1") if text.str.starts_with("'").any() else text


def by_symbol_and_time(table: pl.DataFrame) -> pl.DataFrame:
    """A stable sort. Files mostly hold long runs of one symbol in order of time: then only runs are moved."""
    runs = table["symbol"].rle().struct.unnest().with_columns(start=pl.col("len").cum_sum() - pl.col("len"))
    if runs.height * _LONG_RUN < table.height or runs.height == 1:
        if not runs["value"].is_sorted():
            runs = runs.sort("value", maintain_order=True)
            lengths, starts = runs["len"].to_numpy(), runs["start"].to_numpy()
            shifts = starts - (
                lengths.cumsum(dtype=lengths.dtype) - lengths
            )  # Unsigned, so they wrap around.
            table = table[pl.Series(shifts.repeat(lengths) + np.arange(table.height, dtype=lengths.dtype))]
        back = (table["time"].slice(1) < table["time"].head(-1)).arg_true()
        if (table["symbol"].gather(back) != table["symbol"].gather(back + 1)).all():
            return table
    rank = pl.col("symbol").cast(pl.Enum(runs["value"].unique().sort()))
    return table.sort(rank.to_physical(), "time", maintain_order=True)
