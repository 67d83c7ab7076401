"""Company figures, each dated by when it became public."""

import math
import re
from dataclasses import replace
from datetime import timedelta

import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.columns import FIGURES
from dartboard.data.reading.frames import FRAME, Source, place_of
from dartboard.data.reading.numbers import read_numbers
from dartboard.data.reading.sheet import Column, Sheet
from dartboard.data.reading.sources import sheets_with
from dartboard.data.reading.symbols import CODE, read_symbol_column, symbol_in, tidy_symbol
from dartboard.data.reading.table import (
    Fields,
    Reading,
    choose,
    data_rows,
    dated_rows,
    has,
    refuse_undated,
    with_index,
)
from dartboard.data.reading.times import SEOUL, TIME, on_clock, period_ends, read_times
from dartboard.data.reading.units import in_plain_units
from dartboard.errors import DartboardError

REPORTING_LAG = 90
"""The days that a listed company has to file its annual report."""
_REPORT_QUARTERS = {"11013": "1", "11012": "2", "11014": "3", "11011": "4"}  # DART's reprt_code
_WITH_A_PRICE = ["per", "pbr", "market_cap", "dividend_yield"]
_ZERO_MEANS_NONE = ["eps", "bps", "per", "pbr", "market_cap"]


def fundamentals_reading(
    source: Source,
    date_format: str | None = None,
    reporting_lag: int = REPORTING_LAG,
    decimal: str | None = None,
) -> Reading:
    if (
        isinstance(reporting_lag, bool)
        or not isinstance(reporting_lag, int)
        or not 0 <= reporting_lag <= 3650
    ):
        raise DartboardError(f"data.reporting_lag={reporting_lag} must be a whole number of days, 0 to 3650.")
    reading = Reading()
    needs = "company figure. Call its columns EPS, BPS, PER, PBR, ROE and so on."
    sheets = sheets_with(
        source, columns.FUNDAMENTALS, lambda names: has(names, columns.FUNDAMENTALS, *FIGURES), needs
    )
    table = reading.join(
        (_figures(sheet, reading, date_format, decimal) for sheet in sheets), place_of(source)
    )

    if _are_periods(table.filter("unsure")["time"]):
        table = table.with_columns(
            period=pl.when("unsure").then("time").otherwise("period"),
            time=pl.when(~pl.col("unsure")).then("time"),
        )
    if table["time"].has_nulls():
        reading.note("time", f"the fiscal period's end plus {reporting_lag} days")
    table = table.with_columns(pl.col("time").fill_null(pl.col("period") + timedelta(days=reporting_lag)))
    older = table.select(pl.col("period") < pl.col("period").max().over("symbol", "time")).to_series()
    table = reading.drop(table, older.fill_null(False), "earlier periods published on the same day")
    alike = ["symbol", *(name for name in table.columns if name.startswith("has_"))]
    late = table.select(superseded("period", alike)).to_series()
    table = reading.drop(table, late, "late corrections of earlier periods")

    table = table.drop("unsure").sort("symbol", "time", maintain_order=True)
    table = reading.collapse(table, ["symbol", "time"], free=["period"])
    figures = [
        pl.when(f"has_{name}").then(name).otherwise(math.nan) for name in FIGURES if name in table.columns
    ]
    dated_ratios = table["period"].count() and not set(_WITH_A_PRICE).isdisjoint(table.columns)
    # Beside a period, dates are never taken for periods, so the table can be read again with no second lag.
    period = {"period_end": "period"} if dated_ratios or _are_periods(table["time"]) else {}
    reading.table = table.select("symbol", "time", *figures, **period)
    return reading


def superseded(period: str, by: list[str]) -> pl.Expr:
    """Whether a newer period had been published by a row's `time`, as when an old report is corrected."""
    order = [pl.col("time"), -pl.col(period).dt.epoch()]  # Of one day's rows, the newest period comes first.
    return (pl.col(period) < pl.col(period).cum_max().over(by or pl.lit(0), order_by=order)).fill_null(False)


def read_periods(column: Column, date_format: str | None) -> pl.Series:
    period = period_ends(column, date_format)
    column.refuse(period.is_null(), "is no fiscal period. Write it like 2023-12-31, 2023/12 or 2023Q4.")
    return period


def _are_periods(dates: pl.Series) -> bool:
    """Dates that mostly end a quarter, or all end a month, are fiscal periods, whatever they are called."""
    month_ends = dates.dt.month_end() == dates
    quarter_ends = month_ends & (dates.dt.month() % 3 == 0)
    return len(dates) > 0 and (month_ends.all() or 2 * quarter_ends.sum() > len(dates))


def _figures(sheet: Sheet, reading: Reading, date_format: str | None, decimal: str | None) -> pl.DataFrame:
    sheet, fields = with_period(sheet, choose(sheet, columns.FUNDAMENTALS))
    priced = "close" in fields
    named = fields.pop("name", None)
    # Several names are several companies, unless the file is named by one's code.
    if (
        named is not None
        and sheet.column(named).text().drop_nulls().n_unique() > 1
        and not re.fullmatch(CODE, symbol_in(sheet.names))
    ):
        fields.setdefault("symbol", named)
    # A date beside a fiscal period, or in the name of a day's prices, is when the figures were known.
    stored = sheet.stored
    standard = sheet.is_standard and {*sheet.header[2:]} <= {*FIGURES, "period_end"}
    snapshot = priced and "time" not in with_index(sheet, fields)
    unsure = not (snapshot or {"published", "period"} & fields.keys() or stored)
    if "published" in fields:
        fields["time"] = fields.pop("published")
    elif "time" in fields and "period" in fields and not stored:
        sheet_times = read_times(sheet.column(fields["time"]), date_format)["time"]
        early = sheet_times <= period_ends(sheet.column(fields["period"]), date_format)
        unsure = bool(early.any()) and not standard
    if "period" in fields:
        sheet, time, period = _periods(sheet, fields, reading, date_format)
    else:
        fields = with_index(sheet, fields)
        sheet, times = dated_rows(sheet, fields, FIGURES, reading, date_format)
        time, period = on_clock(times, SEOUL), times["time"].clear(times.height)

    if "symbol" in fields:
        symbols = read_symbol_column(sheet.column(fields["symbol"]))
        sheet.column(fields["symbol"]).refuse(symbols.is_null(), "should name the stock. Fill it in.")
    else:
        reading.note("symbol", "the file's name")
        symbol = tidy_symbol(max(sheet.tickers, default="")) or symbol_in(sheet.names)
        symbols = pl.repeat(symbol, sheet.cells.height, dtype=pl.String, eager=True)
    written = {name: sheet.column(fields[name]) for name in FIGURES if name in fields}
    for column in written.values():
        column.refuse(column.text().str.starts_with("▲"), "could be a rise or a loss. Write a sign, or none.")
    numbers = read_numbers(written, decimal)
    for name, values in numbers.items():
        unknown = values.is_infinite() | ((values == 0) & (name in _ZERO_MEANS_NONE))
        numbers[name] = values.set(unknown.fill_null(False), None)
    numbers = _with_plain_cap(
        sheet, fields, numbers, pl.DataFrame({"symbol": symbols, "time": time}), reading, decimal
    )
    written = {name: column for name, column in written.items() if name in numbers}
    part = reading.part(sheet, fields, {"symbol": symbols, "time": time, "period": period, **numbers})
    # Only in a table of our own does NaN mean that the figure's file lacked it.
    own = stored or (standard and sheet.place == FRAME)
    given = {
        f"has_{name}": pl.when(
            column.values.is_not_nan().fill_null(True) if own and column.values.dtype.is_float() else True
        ).then(True)
        for name, column in written.items()
    }
    return part.with_columns(unsure=pl.col("time").is_not_null() & unsure, **given)


def _with_plain_cap(
    sheet: Sheet,
    fields: Fields,
    numbers: dict[str, pl.Series],
    keys: pl.DataFrame,
    reading: Reading,
    decimal: str | None,
) -> dict[str, pl.Series]:
    """A price and a share count serve only to check the market cap's unit."""
    beside: dict[str, Column] = {
        name: sheet.column(fields[name]) for name in ("close", "shares", "volume") if name in fields
    }
    if "market_cap" in numbers and "close" in beside:
        witnesses = {name: values.abs() for name, values in read_numbers(beside, decimal).items()}
        numbers = in_plain_units(sheet, fields, numbers | witnesses, keys, reading)
    for name in beside:
        fields.pop(name, None)
        reading.mapped.pop(name, None)
    return {name: values for name, values in numbers.items() if name in FIGURES}


def with_period(sheet: Sheet, fields: Fields) -> tuple[Sheet, Fields]:
    """Make one column the fiscal period: a year, a year joined to its quarter, or dates that name no day."""
    if "period" in fields and "year" not in fields:  # 주기 and 결산월 may say how often or when, of no year.
        header = columns.key(sheet.header[fields["period"]])
        if (
            header in ("주기", "결산월")
            and not sheet.column(fields["period"]).text().str.contains(r"\d{4}").any()
        ):
            del fields["period"]
    if "year" in fields and "period" in fields:
        year, period = (sheet.column(fields[name]).text() for name in ("year", "period"))
        quarter = period.replace(_REPORT_QUARTERS).str.extract(r"(?i)^Q?([1-4])(?:Q|분기)?$")
        if columns.key(sheet.header[fields["period"]]) == "결산월":  # A month, and no quarter.
            quarter = quarter.clear(len(quarter))
        whole_year = period.str.contains(r"(?i)^(annual|yearly|fy|연간|결산|\d\d?월?)$").fill_null(False)
        named = (year + "Q" + quarter).fill_null(year.zip_with(whole_year, period))
        sheet = replace(sheet, cells=sheet.cells.with_columns(named.alias(period.name)))
    elif "year" in fields:
        fields["period"] = fields.pop("year")
    elif "time" in fields and "period" not in fields:
        first = sheet.column(fields["time"]).text().drop_nulls().head(1)
        if first.str.contains(r"(?i)^(19|20)\d\d([-./]?\d\d|.?Q[1-4])?$").any():
            fields["period"] = fields.pop("time")
    return sheet, fields


def _periods(
    sheet: Sheet, fields: Fields, reading: Reading, date_format: str | None
) -> tuple[Sheet, pl.Series, pl.Series]:
    """The rows of data, when each was published (null if the file does not say), and its period's end."""
    sheet = replace(sheet, cells=sheet.cells.filter(data_rows(sheet, fields, FIGURES, reading)))
    column = sheet.column(fields["period"])
    period = period_ends(column, date_format)
    time = period.clear(len(period)).cast(TIME)
    if "time" in fields:
        published = sheet.column(fields["time"])
        time = on_clock(read_times(published, date_format), SEOUL)
        refuse_undated(
            published, time.zip_with(published.text().str.contains(r"\d").fill_null(False), period)
        )
    else:
        period = read_periods(column, date_format)
    return sheet, time, period
