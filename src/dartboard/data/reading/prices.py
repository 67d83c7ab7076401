"""Price tables."""

import logging
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from itertools import compress

import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.changes import PREFIX, change_columns, with_base_price
from dartboard.data.reading.columns import DESCRIPTIONS, NUMBERS, OHLCV
from dartboard.data.reading.consistency import check_assumed, check_order, without_signs
from dartboard.data.reading.files import existing
from dartboard.data.reading.folders import folder_as_sheet
from dartboard.data.reading.frames import Source, is_path, place_of
from dartboard.data.reading.numbers import read_numbers
from dartboard.data.reading.own_values import own_values
from dartboard.data.reading.sessions import (
    STAMPS,
    check_snapshot_day,
    is_daily,
    on_open_days,
    on_seoul_clock,
    per_bar,
    stamped_at_start,
)
from dartboard.data.reading.sheet import Sheet
from dartboard.data.reading.sources import sheets_with
from dartboard.data.reading.symbols import (
    CODE,
    are_codes,
    is_korean,
    read_symbol_column,
    symbol_in,
    tidy_symbol,
)
from dartboard.data.reading.table import (
    Fields,
    Reading,
    by_symbol_and_time,
    choose,
    dated_rows,
    has,
    prose,
    with_index,
)
from dartboard.data.reading.times import SEOUL, check_zone, looks_like_time, on_clock, read_clock, read_times
from dartboard.data.reading.units import in_plain_units
from dartboard.data.resample import bar_length
from dartboard.errors import DartboardError

OTHER = "other: "


@dataclass(frozen=True)
class _Options:
    symbols: list[str] | None
    date_format: str | None
    timezone: str | None
    decimal: str | None
    stamps: str | None
    others: Collection[str] = ()


def price_reading(
    source: Source,
    symbols: list[str] | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    decimal: str | None = None,
    stamps: str | None = None,
    others: Collection[str] = (),
) -> Reading:
    """`others` are headers of columns that are no prices. Each is kept, with `OTHER` before its name."""
    check_zone(timezone)
    if stamps not in (None, *STAMPS):
        raise DartboardError(f"data.stamps={stamps} is not known. Choose {' or '.join(STAMPS)}.")
    options = _Options(symbols, date_format, timezone, decimal, stamps, others)
    with suppress(DartboardError):  # File by file, the same error can name its line.
        if is_path(source) and decimal != "," and (sheet := folder_as_sheet(existing(source))):
            return _read([sheet], place_of(source), options)
    needs = "closing price. Add a header that calls it Close or 종가, or move the file if it holds no prices."
    return _read(sheets_with(source, columns.PRICES, _is_priced, needs, "close"), place_of(source), options)


def _read(sheets: Iterable[Sheet], path: str, options: _Options) -> Reading:
    reading = Reading()
    parts = [_bars(sheet, reading, options) for sheet in sheets]
    if options.symbols is not None:
        _check_found(parts, options.symbols, path)
    finer = [not is_daily(part["time"]) for part in parts]
    _check_one_length(parts, finer, reading)
    joined = reading.join(parts, path)
    table = by_symbol_and_time(joined.drop("sheet", "line"))
    if (table["time"].slice(1) == table["time"].head(-1)).any():  # Only duplicates need their lines.
        changes = [name for name in joined.columns if name.startswith(PREFIX)]
        table = reading.collapse(
            by_symbol_and_time(joined), ["symbol", "time"], free=[*changes, *DESCRIPTIONS]
        )
    table = table.with_columns(
        pl.lit(None, pl.Float64).alias(name) for name in OHLCV if name not in table.columns
    )

    def where(symbol: str, time: datetime) -> str:
        return reading.at(joined.filter(symbol=symbol, time=time).row(0, named=True))

    if not reading.stored and not any(finer):
        table = with_base_price(on_open_days(table, reading, where), reading)
    elif not reading.stored:
        table = table if options.timezone or reading.standard else on_seoul_clock(table, reading)
        stamps = options.stamps or ("start" if reading.standard else None)
        table = per_bar(stamped_at_start(table, stamps, reading), reading)
    kept = (name for name in (*NUMBERS, *DESCRIPTIONS) if name in table.columns)
    reading.table = table.select("symbol", "time", *kept, pl.selectors.starts_with(OTHER))
    return reading


def _check_found(parts: list[pl.DataFrame], symbols: list[str], path: str) -> None:
    found = {symbol for part in parts for symbol in part["symbol"].unique()}
    if missing := [symbol for symbol in symbols if symbol not in found]:
        message = f"{path}: has no prices for {len(missing)} of data.symbols: {', '.join(missing[:8])}."
        if not found:
            raise DartboardError(f"{message} `dartboard inspect` lists the symbols that it has.")
        logging.getLogger(__name__).warning(message)


def _check_one_length(parts: list[pl.DataFrame], finer: list[bool], reading: Reading) -> None:
    """A day's close is stamped at midnight, where that day's finer bars would see it."""
    intraday = {symbol for part in compress(parts, finer) for symbol in part["symbol"].unique()}
    for part, is_finer, place in zip(parts, finer, reading.places, strict=False):
        if intraday and not is_finer and part.height > 1 and (both := intraday & {*part["symbol"].unique()}):
            raise DartboardError(
                f"{place}: has daily bars of {min(both)}, and another file intraday ones. Keep them apart."
            )


def _is_priced(header: list[str]) -> bool:
    """An adjusted close can stand in for the close, but not beside an open on another scale."""
    mixed = has(header, columns.PRICES, "open", "high") and not has(
        header, columns.PRICES, "adj_open", "adj_high"
    )
    adjusted_only = has(header, columns.PRICES, "adj_close") and not mixed
    return adjusted_only or has(header, columns.PRICES, "close")


def _fields(sheet: Sheet) -> Fields:
    fields = choose(sheet, columns.PRICES)
    adjusted = {plain: fields.pop(name) for name, plain in columns.ADJUSTED.items() if name in fields}
    if "close" not in fields:
        fields = {name: at for name, at in fields.items() if name not in ("open", "high", "low")} | adjusted
    elif "close" in adjusted:
        fields["adj_close"] = adjusted["close"]
    for position, name in enumerate(sheet.header):  # Volume BTC, beside Volume USDT
        if re.fullmatch(r"(?i)volume[ _][a-z0-9]{2,5}", name) and position not in fields.values():
            fields.setdefault("volume", position)
    return with_index(sheet, fields)


def _bars(sheet: Sheet, reading: Reading, options: _Options) -> pl.DataFrame:
    fields = _fields(sheet)
    sheet, times = dated_rows(sheet, fields, NUMBERS, reading, options.date_format)
    symbols = _symbols(sheet, fields, reading)
    if options.symbols is not None:
        keep = symbols.is_in(options.symbols).fill_null(True)
        sheet, times, symbols = (
            replace(sheet, cells=sheet.cells.filter(keep)),
            times.filter(keep),
            symbols.filter(keep),
        )

    numbers = without_signs(sheet, fields, _numbers(sheet, fields, options.decimal), symbols)
    if symbols.has_nulls():
        nameless = symbols.is_null() & numbers["close"].is_not_null()
        sheet.column(fields["symbol"]).refuse(nameless, "should name the symbol. Fill it in.")
    check_order(sheet, fields, numbers)
    check_assumed(sheet, fields, numbers["close"], symbols)

    times = _with_clock(sheet, fields, times, symbols, options.date_format)
    timezone = options.timezone
    if timezone is None and "utc" in times.columns and times["utc"].count() > 0:
        timezone = SEOUL if is_korean(symbols) else _zone_of_days(times["utc"])
    keys = pl.DataFrame({"symbol": symbols, "time": on_clock(times, timezone)})
    numbers = in_plain_units(sheet, fields, numbers, keys, reading)
    described = _descriptions(sheet, fields, symbols)
    changes = change_columns(sheet, fields, options.decimal)
    unread = [i for i, name in enumerate(sheet.header) if name in options.others and i not in fields.values()]
    others = {OTHER + name: values for name, values in own_values(sheet, unread, options.decimal).items()}
    bars = reading.part(sheet, fields, {**keys.to_dict(), **numbers, **described, **changes, **others})
    bars = reading.drop(bars, bars["close"].is_null(), "rows with no close")
    if "time" not in fields:
        check_snapshot_day(sheet.place, keys)
    dates_only = (
        "time" in fields and "clock" not in fields and sheet.column(fields["time"]).values.dtype == pl.Date
    )
    return bars if dates_only else _days_at_midnight(bars)


def _numbers(sheet: Sheet, fields: Fields, decimal: str | None) -> dict[str, pl.Series]:
    """Where a broker has no real volume, its count of ticks is the volume."""
    names = [name for name in (*NUMBERS, "tick_volume") if name in fields]
    numbers = read_numbers({name: sheet.column(fields[name]) for name in names}, decimal)
    if "tick_volume" in fields:
        ticks, position = numbers.pop("tick_volume"), fields.pop("tick_volume")
        if "volume" not in numbers or not numbers["volume"].sum():
            numbers["volume"], fields["volume"] = ticks, position
    return numbers


def _symbols(sheet: Sheet, fields: Fields, reading: Reading) -> pl.Series:
    """Codes; else names, where they tell rows apart or are Upbit's markets; else the sheet's one symbol."""
    if "name" in fields and "symbol" not in fields:
        names = sheet.column(fields["name"]).text().drop_nulls()
        if (
            "time" not in fields
            or (names.n_unique() > 1 and not _was_renamed(sheet, fields))
            or names.str.contains("^(KRW|BTC|USDT)-").any()
        ):
            fields["symbol"] = fields.pop("name")
    if "symbol" in fields:
        return read_symbol_column(sheet.column(fields["symbol"]))
    ticker = max(sheet.tickers, default="")
    reading.note("symbol", "the header" if ticker else "the file's name")
    symbol = tidy_symbol(ticker) or symbol_in(sheet.names)
    return pl.repeat(symbol, sheet.cells.height, dtype=pl.String, eager=True)


def _descriptions(sheet: Sheet, fields: Fields, symbols: pl.Series) -> dict[str, pl.Series]:
    """A Korean code's name and board, which tell a fund or a KONEX stock from the rest."""
    found = {name: fields.pop(name) for name in DESCRIPTIONS if name in fields}
    if not found or not are_codes(symbols):
        return {}
    if "name" in found and columns.candidates([sheet.header[found["name"]]], columns.PRICES["board"]):
        found = {"board": found["name"]}
    fields |= found
    return {name: prose(sheet.column(position)) for name, position in found.items()}


def _was_renamed(sheet: Sheet, fields: Fields) -> bool:
    """One row a day in a file that is named by a code is one stock, under however many names."""
    return (
        bool(re.fullmatch(CODE, symbol_in(sheet.names)))
        and sheet.cells[str(fields["time"])].is_unique().all()
    )


def _zone_of_days(utc: pl.Series) -> str | None:
    """Bars that all start at midnight in UTC or in Seoul are that clock's days, however they are written."""
    starts = utc.dt.time().unique()
    return {time(0): "UTC", time(15): SEOUL}.get(starts[0]) if len(starts) == 1 else None


def _with_clock(
    sheet: Sheet, fields: Fields, times: pl.DataFrame, symbols: pl.Series, date_format: str | None
) -> pl.DataFrame:
    """Add a separate time of day. A second full timestamp counts only if the dates alone repeat."""
    if "clock" not in fields:
        return times
    column = sheet.column(fields["clock"])
    first = next(iter(column.text().drop_nulls().head(1)), "")
    dates_only = is_daily(times["time"])
    if dates_only and (not looks_like_time(first) or first.startswith("1899")):
        return times.select(pl.all() + read_clock(column))
    if dates_only and times.with_columns(symbol=symbols).is_duplicated().any():
        stamps = read_times(column, date_format)
        if not stamps["time"].has_nulls():
            return stamps
    del fields["clock"]
    return times


def _days_at_midnight(bars: pl.DataFrame) -> pl.DataFrame:
    """Daily bars stamped 09:00 or 23:59:59 belong to their date."""
    if is_daily(bars["time"]):
        return bars
    keys = bars.select("symbol", "time")
    for rows in (keys.head(10_000), keys):  # The first rows settle it for most intraday files.
        step = bar_length(rows.unique().sort("symbol", "time"))
        if step is not None and step < timedelta(hours=20):
            return bars
    return bars if step is None else bars.with_columns(pl.col("time").dt.truncate("1d"))
