"""`dartboard inspect`: how a file is read, and what is wrong in it."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dartboard.errors import DartboardError, some

if TYPE_CHECKING:
    import polars as pl

    from dartboard.data.reading.table import Reading
    from dartboard.datasets.source import Data

SETTINGS = {
    "date_format": "such as %%d/%%m/%%Y, where dates are ambiguous",
    "timezone": "the clock for times that carry a zone",
    "decimal": "the decimal mark, where it is ambiguous",
    "stamps": "start or end: which moment of an intraday bar its time is",
    "symbols": "codes separated by commas, or a file of them",
    "market": "krx, crypto or other: whose rules to check prices by",
    "bodies": "a folder or ZIP of filing bodies",
    "reporting_lag": "days from a fiscal period's end until its figures are public",
    "text_column": "the column of texts",
    "label_column": "the column of labels",
    "time_column": "the column of the texts' times",
}
_OFTEN_BLANK = ("body", "category", "base_price", "period_end", "board")
Lines = Iterator[tuple[str, str]]


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard inspect",
        description="Show how a file or folder is read, and what is wrong in it.",
        epilog="A setting can also be written as for `dartboard run`: data.date_format=%d/%m/%Y.",
    )
    parser.add_argument("file", help="a table, a folder of tables, or a filing's body")
    parser.add_argument("--csv", action="store_true", help="print the table as read")
    kinds = ["prices", "filings", "fundamentals", "texts", "symbols", "body"]
    parser.add_argument("--kind", choices=kinds, help="by default, judged by the columns")
    for name, summary in SETTINGS.items():
        parser.add_argument(
            f"--{name.replace('_', '-')}", help=summary, type=int if name == "reporting_lag" else str
        )
    options = parser.parse_args([re.sub(r"^data\.(\w+)=", _flag, argument) for argument in argv])

    from dartboard.data.reading.kinds import kind_of

    kind = options.kind or ("texts" if options.text_column else kind_of(options.file))
    if kind == "body":
        from dartboard.data.markup import MAX_BODY, body_text
        from dartboard.data.reading.files import existing, read_file

        _write(body_text(read_file(existing(options.file), MAX_BODY), options.file))
        return 0
    reading, data = _read(kind, options)
    if options.csv:
        from dartboard.spreadsheets import csv_bytes

        sys.stdout.flush()
        sys.stdout.buffer.write(csv_bytes(_iso_times(reading.table)).removeprefix(b"\xef\xbb\xbf"))
        return 0
    lines = [("read as", kind), *_how_read(reading), *_contents(reading.table)]
    lines += _market(data) if kind == "prices" else ()
    problems = [
        *(f"left out {count:,} {reason}" for reason, count in reading.dropped.items()),
        *reading.problems[:8],
        *_problems(kind, reading.table, data),
    ]
    lines += [("" if i else "problems", problem) for i, problem in enumerate(problems or ["none found"])]
    _write("\n".join(f"{label:<10}{text}" for label, text in lines))
    return 0


def _flag(match: re.Match[str]) -> str:
    return f"--{match[1].replace('_', '-')}="


def _write(text: str) -> None:
    """A file's text never steers the terminal, nor fails on one that lacks its letters."""
    encoding = sys.stdout.encoding or "utf-8"
    print(
        re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
        .encode(encoding, "backslashreplace")
        .decode(encoding)
    )


def _read(kind: str, options: Any) -> tuple[Reading, Data]:
    """The file as a run would read it."""
    import polars as pl

    from dartboard.data.reading.symbol_lists import symbol_list
    from dartboard.data.reading.table import Reading
    from dartboard.datasets.source import Data

    if options.symbols and kind != "prices":
        raise DartboardError(
            f"--symbols chooses among prices, and {options.file} is read as {kind}. Leave it out."
        )
    if kind == "symbols":
        return Reading(pl.DataFrame({"symbol": symbol_list(Path(options.file))}), [options.file]), Data()
    data = Data(**{kind: options.file}, **{name: getattr(options, name) for name in SETTINGS})
    getattr(data, kind)
    return data.readings[kind], data


def _iso_times(table: pl.DataFrame) -> pl.DataFrame:
    if "time" not in table.columns:
        return table
    times = table["time"]
    daily = (times == times.dt.truncate("1d")).all()
    return table.with_columns(times.dt.to_string("%Y-%m-%d" if daily else "%Y-%m-%dT%H:%M:%S%.f"))


def _when(time: datetime) -> str:
    return str(time).removesuffix(" 00:00:00")


def _how_read(reading: Reading) -> Lines:
    yield "from", some(list(dict.fromkeys(reading.places)))
    for i, (field, sources) in enumerate(reading.mapped.items()):
        yield "" if i else "columns", f"{field:<15}<- {some(list(sources))}"
    if reading.ignored:
        yield "ignored", some(list(reading.ignored))


def _contents(table: pl.DataFrame) -> Lines:
    from dartboard.data.resample import bar_length

    yield "rows", f"{table.height:,}"
    if "symbol" in table.columns:
        symbols = table["symbol"].drop_nulls().unique().sort().to_list()
        yield "symbols", f"{len(symbols):,}: {some(symbols)}"
    if "time" in table.columns:
        yield "span", " to ".join(map(_when, (table["time"].min(), table["time"].max())))  # type: ignore[arg-type]
    if "close" in table.columns and (length := bar_length(table)):
        yield "interval", _length(length)
    for name in {"label", "category"} & set(table.columns):
        counts = table[name].fill_null("none").value_counts().sort("count", name, descending=[True, False])
        yield name, some([f"{value} {count:,}" for value, count in counts.iter_rows()])
    if "body" in table.columns:
        yield "bodies", f"{table['body'].count():,}"


def _length(length: timedelta) -> str:
    seconds = length.total_seconds()
    units = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60}
    return next(
        (f"{seconds // size:.0f}{unit}" for unit, size in units.items() if not seconds % size),
        f"{seconds:g}s",
    )


def _problems(kind: str, table: pl.DataFrame, data: Data) -> Iterator[str]:
    from dartboard.labels.events import CORRECTION

    for name in table.columns:
        if (blank := table[name].null_count()) and name not in _OFTEN_BLANK:
            yield f"no {name} in {'any row' if blank == table.height else f'{blank:,} rows'}"
    if kind == "prices" and table["volume"].count() and not table["volume"].sum():
        yield "no volume in any row: all are 0"
    if kind == "prices":
        yield from _price_problems(data)
    if kind == "texts" and (repeated := table.height - table["text"].n_unique()):
        yield f"{repeated:,} repeated texts"
    if kind == "filings" and (corrections := table["title"].str.contains(CORRECTION).sum()):
        yield f"{corrections:,} corrections, which are not new events"


def _market(data: Data) -> Lines:
    with suppress(DartboardError):  # It is then among the problems.
        yield "market", data.market.name


def _price_problems(data: Data) -> Iterator[str]:
    import polars as pl

    from dartboard.data.reading.columns import OHLCV
    from dartboard.data.resample import bar_length

    try:
        prices, market, bars = data.prices, data.market, data.bars
    except DartboardError as error:
        yield str(error)
        return
    length = bar_length(prices) or timedelta(days=1)
    same = pl.col("symbol") == pl.col("symbol").shift()
    outside = (pl.max_horizontal("open", "close", "low") > 1.01 * pl.col("high")) | (
        pl.min_horizontal("open", "close") < 0.99 * pl.col("low")
    )
    copied = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in OHLCV)
    checks = {
        "gaps in time": same & _after_gap(prices, length, market.name == "crypto"),
        "bars less than an interval after the one before": same
        & (pl.col("time").diff() < min(length, timedelta(days=1))),
        "bars halted or without a price": ~pl.col("traded"),
        f"jumps that {market.name} rules forbid": pl.col("fault"),
        "jumps past the limit just before delisting": same
        & (pl.col("segment").diff() > 0)
        & ~pl.col("fault"),
        "splits or dividends adjusted for": same & (pl.col("factor") != pl.col("factor").shift()),
        "bars that copy the one before": same & copied & (pl.col("high") > pl.col("low")),
        "bars that open or close outside their high and low": pl.col("traded") & outside,
    }
    for problem, condition in checks.items():
        rows = bars.select(condition.arg_true()).to_series()
        if len(rows):
            symbol, time = bars.select("symbol", "time").row(rows[0])
            yield f"{problem}: {len(rows):,}, first {symbol} at {_when(time)}"
            if problem.endswith("rules forbid"):
                before, after = bars["close"][rows[0] - 1 : rows[0] + 1]
                yield (
                    f"  That one is {after / before - 1:+.0%}, as after a split that was not adjusted. "
                    "You can go on: no such jump counts as a return."
                )


def _after_gap(prices: pl.DataFrame, length: timedelta, always_open: bool) -> pl.Expr:
    """Nights, weekends and holidays are no gaps, but a day on which other symbols traded is."""
    import polars as pl

    time = pl.col("time")
    late = time.diff() > length * 1.5
    if always_open:
        return late
    days = prices["time"].dt.date().unique().sort()
    skipped = pl.lit(days).search_sorted(time.dt.date()).cast(pl.Int64).diff() > 1
    same_day = time.dt.date() == time.dt.date().shift()
    return late & (same_day | skipped | (time.diff() > timedelta(days=11)))
