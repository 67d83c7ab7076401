"""Predictions that were made elsewhere: whom each is about, when it was made, and what it says."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.files import existing
from dartboard.data.reading.filings import receipt_numbers
from dartboard.data.reading.formats import file_sheets, table_files
from dartboard.data.reading.frames import UNNAMED, Source, frame_sheet, is_path, place_of
from dartboard.data.reading.numbers import MISSING, read_numbers
from dartboard.data.reading.sheet import Sheet
from dartboard.data.reading.signal_columns import (
    KEYS,
    SAID,
    Wanted,
    class_columns,
    is_worded,
    listed,
    signal_fields,
    without,
)
from dartboard.data.reading.symbols import (
    CODE,
    date_in,
    is_korean,
    looks_like_symbol,
    read_symbol_column,
    symbol_in,
    tidy_symbol,
)
from dartboard.data.reading.table import Fields, Reading, choose, data_rows, dated_rows, prose, with_index
from dartboard.data.reading.times import SEOUL, check_zone, looks_like_time, on_clock, period_ends, read_clock
from dartboard.data.reading.wide import lengthened
from dartboard.errors import DartboardError

_SPLITS = ["split", "segment", "set", "subset", "fold", "stage", "sample"]
_UNTESTED = {
    "rows that the model learnt from": {
        "intrainingperiod": "true|1",
        **dict.fromkeys(_SPLITS, "train(ing)?|val(id(ation)?)?|in.?sample"),
    },
    "rows recorded late": {"late": "true|1"},
}
"""By the reason to leave them out, the columns and values that mark rows which are no test."""


def signal_reading(source: Source, wanted: Wanted) -> Reading:
    """Its table has whichever of `KEYS` and of `Said`'s columns the source has, and each row's place."""
    check_zone(wanted.timezone)
    reading, place = Reading(), place_of(source)
    parts = [_rows(sheet, reading, wanted) for sheet in _sheets(source, wanted)]
    for part, where in zip(parts, reading.places, strict=True):
        if part.schema != parts[0].schema:
            raise DartboardError(
                f"{where}: has other columns than {reading.places[0]}. Keep each signal in a file or a "
                "folder of its own."
            )
    table = reading.join(parts, place)
    said = [name for name in table.columns if re.fullmatch(r"score(_\d+)?|prediction|tone|class", name)]
    table = reading.drop(
        table, table.select(pl.any_horizontal(pl.col(said).is_null())).to_series(), "blank scores"
    )
    if "confidence" in table.columns:  # An answer that gives none is as sure as most.
        table = table.with_columns(pl.col("confidence").fill_null(pl.median("confidence")).fill_null(1))
    reading.table = reading.join([table], place)
    return reading


def _sheets(source: Source, wanted: Wanted) -> Iterator[Sheet]:
    """In long form. Of a workbook's sheets, those that have no key are notes."""
    named = {name for names in (*SAID.values(), *class_columns(wanted).values()) for name in names}
    named |= {columns.key(wanted.column)} if wanted.column else set()
    known = columns.KNOWN | columns.vocabulary(KEYS) | named
    files = table_files(existing(source)) if is_path(source) else []
    for sheets in (file_sheets(file, known) for file in files) if files else [[frame_sheet(source, known)]]:
        sheets = [_long(sheet, named, wanted) for sheet in sheets]
        yield from [sheet for sheet in sheets if with_index(sheet, choose(sheet, KEYS))] or sheets[:1]
        if not sheets:
            raise DartboardError(f"{source}: holds no table. Export it again.")


def _long(sheet: Sheet, named: set[str], wanted: Wanted) -> Sheet:
    """Only stocks make a table wide: a column for each of several models is no such thing."""
    if named & {*map(columns.key, sheet.header)} and len(set(sheet.tickers)) < 2:
        return sheet
    stocks = [bool(name) and tidy_symbol(name) in wanted.symbols for name in sheet.header]
    if sum(stocks) > 1 and not any(sheet.tickers):  # Beside its stocks, it may have remarks.
        dates = with_index(sheet, choose(sheet, {"time": KEYS["time"]})).get("time")
        remarks = [at for at, stock in enumerate(stocks) if not stock and is_worded(sheet.column(at))]
        sheet = without(sheet, {str(at): at for at in remarks if at != dates})
    long = replace(lengthened(replace(sheet, names=()), "score"), names=sheet.names)
    if not long.was_wide:
        return sheet
    symbols = read_symbol_column(long.column(1)).drop_nulls().unique()
    return long if any(symbol in wanted.symbols or looks_like_symbol(symbol) for symbol in symbols) else sheet


def _rows(sheet: Sheet, reading: Reading, wanted: Wanted) -> pl.DataFrame:
    fields = signal_fields(sheet := _tested(sheet, reading), wanted)
    content = [*(name for name in fields if name not in KEYS), "symbol", "text", "sample_id"]
    values: dict[str, pl.Series] = {}
    if "time" in fields or ("symbol" in fields and date_in(sheet.names)):
        sheet, times = dated_rows(_month_ends(sheet, fields), fields, content, reading, wanted.date_format)
    else:
        sheet, times = (
            replace(sheet, cells=sheet.cells.filter(data_rows(sheet, fields, content, reading))),
            None,
        )
    if "sample_id" in fields:
        values["sample_id"] = receipt_numbers(sheet.column(fields["sample_id"]))
    if "text" in fields:
        values["text"] = prose(sheet.column(fields["text"]))
    if "symbol" in fields:
        values["symbol"] = read_symbol_column(sheet.column(fields["symbol"]))
    elif (name := symbol_in(sheet.names)) != UNNAMED and (name in wanted.symbols or re.fullmatch(CODE, name)):
        values["symbol"] = pl.repeat(name, sheet.cells.height, eager=True)
    if times is not None:
        values["time"] = _on_market_clock(sheet, fields, times, wanted)
    if not {"sample_id", "text", "time"} & values.keys():
        raise DartboardError(
            f"{sheet.place}: found {listed(sheet.header)}, but nothing that says which sample a row is "
            "about. Add columns date and symbol, a column of receipt numbers, or one of the texts."
        )
    others = [name for name in fields if name not in ("sample_id", "text", "symbol", "time", "clock")]
    worded = [
        name
        for name in others
        if name in ("prediction", "tone", "score") and is_worded(sheet.column(fields[name]))
    ]
    numbers = read_numbers({k: sheet.column(fields[k]) for k in others if k not in worded}, wanted.decimal)
    for name, found in numbers.items():
        # A model gives a class that it never met the lowest score there could be.
        endless = found.is_infinite() & ((found > 0) | (not name.startswith("score_")))
        sheet.column(fields[name]).refuse(endless, "is no usable score. Correct it, or leave it empty.")
        values[name] = found.cast(pl.Int64) if name in ("class", "fold", "horizon") else found
    for name in sorted(worded)[:1]:
        text = prose(sheet.column(fields[name]))
        values["prediction"] = text.set(text.str.contains(MISSING).fill_null(False), None)
    return reading.part(sheet, fields, values)


def _tested(sheet: Sheet, reading: Reading) -> Sheet:
    """Less the rows that are marked as no test, and with no name left for the columns that mark them."""
    for reason, marks in _UNTESTED.items():
        for position, name in enumerate(sheet.header):
            if (pattern := marks.get(columns.key(name))) is None:
                continue
            column = sheet.column(position)
            marked = column.text().str.contains(f"(?i)^({pattern})$").fill_null(False)
            sheet = replace(sheet, cells=reading.drop(sheet.cells, marked, reason))
            sheet = sheet if name == "fold" and not is_worded(column) else without(sheet, {"": position})
    return sheet


def _month_ends(sheet: Sheet, fields: Fields) -> Sheet:
    """A score of 2024-03 is known at that month's end."""
    if "time" not in fields or (column := sheet.column(fields["time"])).values.dtype.is_temporal():
        return sheet
    if not column.text().str.contains(r"^(19|20)\d\d([-./]?(0[1-9]|1[0-2])|년 ?\d\d?월|-?Q[1-4])$").all():
        return sheet
    return replace(sheet, cells=sheet.cells.with_columns(period_ends(column, None).alias(column.values.name)))


def _on_market_clock(sheet: Sheet, fields: Fields, times: pl.DataFrame, wanted: Wanted) -> pl.Series:
    """Midnights stand for their dates, whatever zone they are given in."""
    dates_only = (times["time"] == times["time"].dt.truncate("1d")).all()
    clock = sheet.column(fields["clock"]) if "clock" in fields else None
    if dates_only and clock and not any(map(looks_like_time, clock.text().drop_nulls().head(1))):
        times = times.select(pl.all() + read_clock(clock))
    elif dates_only:
        return times["time"]
    zone = wanted.timezone
    if zone is None and "utc" in times.columns and times["utc"].count():
        if not (wanted.symbols and is_korean(pl.Series(list(wanted.symbols)))):
            raise DartboardError(
                f"{sheet.place}: its times have a zone, and the prices' clock is not known. "
                "Set timezone (data.timezone) to the zone of the prices, such as UTC or Asia/Seoul."
            )
        zone = SEOUL
    return on_clock(times, zone)
