"""Tables from users' files. A path is a CSV, TSV, xlsx, Parquet or JSON file, or a folder of them."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from dartboard.data.reading.filings import filings_reading
from dartboard.data.reading.fundamentals import REPORTING_LAG, fundamentals_reading
from dartboard.data.reading.prices import price_reading
from dartboard.data.reading.symbol_lists import symbol_list
from dartboard.data.reading.texts import texts_reading

Symbols = Iterable[str | int] | str | int | Path


def read_prices(
    path: str | Path,
    *,
    symbols: Symbols | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    decimal: str | None = None,
) -> pl.DataFrame:
    """Bars by symbol and time: open, high, low, close, volume; value, market_cap, adj_close if present.

    `time` is the bar's start on the market's clock, and midnight for a daily bar. Times that carry a zone go
    on the clock of `timezone`; by default that is Seoul's for Korean stocks, and otherwise the one written.
    Values are the file's: halts stay as zeros and splits are not adjusted.
    """
    chosen = None if symbols is None else symbol_list(symbols)
    return price_reading(path, chosen, date_format, timezone, decimal).table


def read_filings(
    path: str | Path, *, bodies: str | Path | None = None, date_format: str | None = None
) -> pl.DataFrame:
    """Filings by time: filing_id, symbol, time (the receipt date), company, title, category and body.

    `bodies` is a folder or ZIP of files named by receipt number; by default, `bodies/` beside the list.
    Corrections stay in.
    """
    return filings_reading(path, bodies, date_format).table


def read_fundamentals(
    path: str | Path,
    *,
    date_format: str | None = None,
    reporting_lag: int = REPORTING_LAG,
    decimal: str | None = None,
) -> pl.DataFrame:
    """Company figures by symbol and time, where `time` is when they became public.

    Figures dated only by their fiscal period count as public `reporting_lag` days after it ends. A
    figure is null where a report has none, and NaN where that row's file has no such column.
    """
    return fundamentals_reading(path, date_format, reporting_lag, decimal).table


def read_texts(
    path: str | Path,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    time_column: str | None = None,
    date_format: str | None = None,
) -> pl.DataFrame:
    """`text`, with `label` and `time` where the file has them, in the file's order."""
    return texts_reading(path, text_column, label_column, time_column, date_format).table


def read_symbols(symbols: Symbols) -> list[str]:
    """Symbols from a list or a file, spelled as the tables spell them: 005930 for 005930.KS."""
    return symbol_list(symbols)
