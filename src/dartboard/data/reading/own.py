"""A user's own table: numbers and categories, by stock and date, by date alone or by stock alone."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.files import existing
from dartboard.data.reading.filings import in_seoul
from dartboard.data.reading.formats import file_sheets, table_files
from dartboard.data.reading.frames import Source, frame_sheet, is_path, place_of
from dartboard.data.reading.fundamentals import REPORTING_LAG, read_periods, superseded, with_period
from dartboard.data.reading.own_values import KEYS, holds_dates, own_values
from dartboard.data.reading.sheet import Sheet
from dartboard.data.reading.symbols import CODE, date_in, read_symbol_column, symbol_in, tidy_symbol
from dartboard.data.reading.table import Fields, Reading, choose, data_rows, refuse_undated, with_index
from dartboard.data.reading.times import TIME, read_clock, read_times
from dartboard.data.reading.wide import lengthened
from dartboard.errors import DartboardError, some

WEEK = 7
MONTHLY_LAG = 45
"""The days within which a month's statistics are out."""
_OF = columns.FUNDAMENTALS
NAMES: columns.Names = {
    "symbol": _OF["symbol"],
    "name": [*_OF["name"], "stock", "asset", "coin"],
    "published": [*_OF["published"], "availablefrom", "releasedate", "released", "발표일자", "공표일"],
    "period": _OF["period"],
    "year": _OF["year"],
    "time": [*_OF["time"][:-4], "asof", "asofdate", "observationdate", "month", "년월", "연월", "기준년월"],
    "clock": ["time", "시간", "시각"],
    "receipt": columns.FILINGS["filing_id"],
    "company": ["corpcode", "고유번호"],
}
_KNOWN = columns.KNOWN | columns.vocabulary(NAMES)
_STOCK = re.compile(rf"{CODE}|(KRW|BTC|USDT)-[A-Z0-9]+")
_OF_THE_COMPANY = re.compile(r"(?i)list|ipo|found|first|last|상장|설립")
_SCORED = {"sample_id", "symbol", "known_at", "score"}


@dataclass
class OwnReading(Reading):
    lag_days: int = 1
    """How long after its date a row is safely public."""
    scores: bool = False
    """Whether it was a table of predictions, of which only the score is kept."""


def own_reading(
    source: Source,
    name: str,
    stocks: Collection[str] = (),
    date_format: str | None = None,
    decimal: str | None = None,
) -> OwnReading:
    """The table has `symbol`, `time` or both, `period_end` if it names periods, and then its own columns.

    `stocks` are the symbols that have prices. A wide table has a column for each, and its figure is `name`.
    """
    reading, place = OwnReading(), place_of(source)
    sheets = [_long(sheet, name, stocks) for sheet in _sheets(source)]
    found = [(sheet, fields) for sheet, fields in (_keyed(sheet, stocks) for sheet in sheets) if fields]
    if not found:
        seen = some([repr(header) for sheet in sheets for header in sheet.header]) or "no table"
        raise DartboardError(
            f"{place}: found {seen}, but no stock code and no date. Call them code and date."
        )
    parts = [_rows(*pair, reading, len(found) > 1, date_format, decimal) for pair in found]
    keys: list[str] = [key for key in ("symbol", "time") if key in parts[0].columns]
    for (sheet, _), part in zip(found, parts, strict=True):
        if keys != [key for key in ("symbol", "time") if key in part.columns]:
            raise DartboardError(
                f"{sheet.place}: is not keyed by {' and '.join(keys)}, as {found[0][0].place} is. "
                "Give each as a table of its own."
            )
    table = reading.join(_alike(parts), place)
    if not set(table.columns) - set(KEYS):
        raise DartboardError(f"{place}: has no column of numbers or categories beside its keys. Add one.")
    if "time" in keys:
        table = _latest(table, keys, reading)
        if not all("published" in fields for _, fields in found) and not reading.scores:
            only_periods = any("period" in fields and "time" not in fields for _, fields in found)
            reading.lag_days = _safe_lag(table["time"], only_periods)
    table = reading.collapse(table.sort(keys, maintain_order=True), keys)
    first = [key for key in KEYS if key in table.columns]
    reading.table = table.select(*first, *(table[own] for own in table.columns if own not in first))
    return reading


def _sheets(source: Source) -> Iterator[Sheet]:
    if not is_path(source):
        yield frame_sheet(source, _KNOWN)
        return
    for file in table_files(existing(source)):
        yield from file_sheets(file, _KNOWN)


def _long(sheet: Sheet, name: str, stocks: Collection[str]) -> Sheet:
    """Only stocks make a table wide: a column for each of USD/KRW and VIX is no such thing."""
    symbols = [tidy_symbol(header) if header else "" for header in sheet.header]
    wide = [symbol in stocks or bool(_STOCK.fullmatch(symbol)) for symbol in symbols]
    if len(set(sheet.tickers) - {""}) > 1:
        return lengthened(sheet, None)
    if sum(wide) < 2 or 2 * sum(wide) < len(wide) - 1:
        dated = sum(holds_dates(pl.Series([header])) for header in sheet.header) > 1
        long = lengthened(replace(sheet, names=("", "")), name) if dated else sheet
        return (
            replace(long, header=[*long.header[:2], name])
            if long.was_wide and len(long.header) == 3
            else long
        )
    tickers = [
        "" if holds_dates(sheet.cells[str(i)]) and not wide[i] else symbol for i, symbol in enumerate(symbols)
    ]
    header = [name if ticker else old for ticker, old in zip(tickers, sheet.header, strict=True)]
    return lengthened(replace(sheet, header=header, tickers=tickers), None)


def _keyed(sheet: Sheet, stocks: Collection[str]) -> tuple[Sheet, Fields]:
    """No fields, if it is a sheet of notes."""
    if set(sheet.header) >= _SCORED:
        return sheet, {"symbol": sheet.header.index("symbol"), "published": sheet.header.index("known_at")}
    fields = choose(sheet, NAMES)
    if "published" in fields and "time" in fields and not {"period", "year"} & fields.keys():
        fields["period"] = fields.pop("time")  # What the figure is of, beside when it came out.
    sheet, fields = with_period(sheet, fields)
    if "symbol" not in fields:
        for i in (i for i in range(len(sheet.header)) if i not in fields.values()):
            cells = sheet.cells[str(i)].drop_nulls().head(20)
            if cells.dtype == pl.String and len(cells) and all(_is_stock(cell, stocks) for cell in cells):
                fields.setdefault("symbol", i)
    if "symbol" not in fields and "name" in fields:
        fields["symbol"] = fields.pop("name")
    if not {"published", "time"} & fields.keys():
        dates = [
            i
            for i, header in enumerate(sheet.header)
            if i not in fields.values()
            and not _OF_THE_COMPANY.search(header)
            and holds_dates(sheet.cells[str(i)])
        ]
        if len(dates) > 1:
            raise DartboardError(
                f"{sheet.place}: {some([sheet.header[i] for i in dates])} all hold dates. "
                "Call the one on which a row became public `published`."
            )
        fields |= {"time": dates[0]} if dates else {}
    if "time" in fields:
        fields = with_index(sheet, fields)
    return sheet, fields if {"symbol", "published", "time", "period"} & fields.keys() else {}


def _is_stock(cell: str, stocks: Collection[str]) -> bool:
    """Under a header that we do not know, a bare number is a figure, whichever code it resembles."""
    return bool(re.search(r"^0\d{5}$|[A-Za-z]", cell)) and tidy_symbol(cell) in stocks


def _rows(
    sheet: Sheet,
    fields: Fields,
    reading: OwnReading,
    one_of_many: bool,
    date_format: str | None,
    decimal: str | None,
) -> pl.DataFrame:
    others = [i for i in range(len(sheet.header)) if i not in fields.values()]
    if set(sheet.header) >= _SCORED:
        sheet, others, reading.scores = _out_of_sample(sheet, reading), [sheet.header.index("score")], True
    dating: Fields = {key: fields[key] for key in ("symbol", "period", "time") if key in fields}
    dating |= {"time": fields["published"]} if "published" in fields else {}
    sheet = replace(sheet, cells=sheet.cells.filter(_data_rows(sheet, dating, others, reading, date_format)))
    keys: dict[str, pl.Series] = {}
    if "symbol" in fields:
        keys["symbol"] = read_symbol_column(sheet.column(fields["symbol"]))
        sheet.column(fields["symbol"]).refuse(keys["symbol"].is_null(), "should name the stock. Fill it in.")
    elif one_of_many and _STOCK.fullmatch(symbol := symbol_in(sheet.names)):
        keys["symbol"] = pl.repeat(symbol, sheet.cells.height, dtype=pl.String, eager=True)
    if "period" in fields:
        keys["time"] = keys["period_end"] = read_periods(sheet.column(fields["period"]), date_format)
    if "time" in dating:
        column = sheet.column(dating["time"])
        keys["time"] = in_seoul(read_times(column, date_format))
        refuse_undated(column, keys["time"])
        if "clock" in fields and not holds_dates(sheet.cells[str(fields["clock"])]):
            keys["time"] = keys["time"] + read_clock(sheet.column(fields["clock"]))
    elif "period" not in fields and (day := date_in(sheet.names)):
        keys["time"] = pl.repeat(day, sheet.cells.height, dtype=TIME, eager=True)
    if "receipt" in fields:
        keys["receipt"] = sheet.column(fields["receipt"]).text()
    values = own_values(sheet, others, decimal)
    named = {unicodedata.normalize("NFC", sheet.header[i]): i for i in others}
    return reading.part(sheet, fields | {own: named[own] for own in values if own in named}, keys | values)


def _data_rows(
    sheet: Sheet, keys: Fields, others: list[int], reading: Reading, date_format: str | None
) -> pl.Series:
    """A row whose key makes no sense is left out if it is blank, a total or a note, and otherwise refused."""
    if "time" in keys:
        suspect = read_times(sheet.column(keys["time"]), date_format)["time"].is_null()
    else:
        first = sheet.column(next(iter(keys.values()))).text()
        suspect = ~first.str.contains(r"^[^\s:#*※]*[\dA-Z][^\s:]*( K[SQ])?$").fill_null(False)
        suspect |= first == sheet.header[next(iter(keys.values()))]
    # Any word counts as content in a field called `text`, as a category must.
    content = {str(i): i for i in others} | ({"title": others[-1]} if others else {})
    return data_rows(sheet, keys | content, content, reading, suspect.fill_null(True))


def _out_of_sample(sheet: Sheet, reading: Reading) -> Sheet:
    """Of a table of predictions, the rows that the model had not learnt from."""
    if "in_training_period" not in sheet.header:
        return sheet
    seen = sheet.column(sheet.header.index("in_training_period")).text().str.to_lowercase() == "true"
    return replace(sheet, cells=reading.drop(sheet.cells, seen.fill_null(False), "scores of training rows"))


def _alike(parts: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """A column that is blank in one file has the type that the others give it."""
    worded = {name for part in parts for name, kind in part.schema.items() if kind == pl.String}
    return [
        part.with_columns(
            part[name].cast(pl.String).str.strip_suffix(".0")
            for name in worded
            if part.schema.get(name, pl.String) != pl.String
        )
        for part in parts
    ]


def _latest(table: pl.DataFrame, keys: list[str], reading: OwnReading) -> pl.DataFrame:
    """Less the rows that were out of date as soon as they came out."""
    if reading.scores:
        return table.group_by(keys).agg(pl.col("score").mean(), pl.col("sheet", "line").first())
    if "period_end" in table.columns:
        late = table.select(superseded("period_end", keys[:-1])).to_series()
        table = reading.drop(table, late, "rows of a period older than one already published")
    if "receipt" in table.columns:
        earlier = table.select(pl.col("receipt") < pl.col("receipt").max().over(keys)).to_series()
        table = reading.drop(table, earlier.fill_null(False), "filings replaced on the same day")
    return table.drop("receipt", strict=False)


def _safe_lag(times: pl.Series, periods: bool) -> int:
    """Dates that begin a week, or that begin or end a month, name a period. Its figure came out later."""
    dates = times.dt.date().unique().sort()
    weekly = len(dates) >= 3 and dates.diff().dt.total_days().median() == WEEK
    if weekly and dates.dt.weekday().is_in([7, 1]).to_numpy().mean() >= 0.5:
        return WEEK
    starts, ends = (dates.dt.day() == 1).all(), (dates.dt.month_end() == dates).all()
    if not periods and (len(dates) < 3 or not (starts or ends)):
        return 1
    months = (dates.dt.year().cast(pl.Int32) * 12 + dates.dt.month()).diff().drop_nulls().to_list()
    step = min(months, default=12)
    return (MONTHLY_LAG if step <= 1 else REPORTING_LAG) + (31 * min(step, 12) if starts else 0)
