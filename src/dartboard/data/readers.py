"""Standard tables from users' files, folders and frames."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from dartboard.data.reading.filings import filings_reading
from dartboard.data.reading.frames import Source
from dartboard.data.reading.fundamentals import REPORTING_LAG, fundamentals_reading
from dartboard.data.reading.prices import price_reading
from dartboard.data.reading.symbol_lists import symbol_list
from dartboard.data.reading.texts import texts_reading

Symbols = Iterable[str | int] | str | int | Path


def read_prices(
    path: Source,
    *,
    symbols: Symbols | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    decimal: str | None = None,
    stamps: str | None = None,
) -> pl.DataFrame:
    """Read prices into the standard table of bars.

    Parameters
    ----------
    path
        A file, a folder of files, or a pandas or Polars frame. It needs a date and a close. It may have a row
        for each symbol and date, or a column for each symbol or each date. With no symbol in it, the symbol
        is the file's name, or UNNAMED for a frame.
    symbols
        The symbols to keep: a list, or a file of them. By default, all.
    date_format
        Such as "%d/%m/%Y", for dates that could be read in two ways.
    timezone
        The clock for times that carry a zone. By default it is Seoul's for Korean stocks, and otherwise the
        zone that is written.
    decimal
        "." or ",", for numbers that could be read in two ways.
    stamps
        "start" or "end": which moment of an intraday bar its time is. By default it is the start, unless each
        day's first bar comes one bar after the open.

    Returns
    -------
    polars.DataFrame
        `symbol`, `time`, `open`, `high`, `low`, `close` and `volume`, sorted by symbol and time; and `value`,
        `market_cap`, `shares`, `adj_close`, `base_price` and a Korean code's `name` and `board`, where the
        source gives them. `time` is the bar's start on the market's clock, and midnight for a daily bar.
        Halts stay as zeros, and splits are not adjusted.

    Examples
    --------
    >>> import pandas as pd
    >>> closes = pd.DataFrame({"005930.KS": [79600, 77000]}, index=pd.date_range("2024-01-02", periods=2))
    >>> read_prices(closes).select("symbol", "close").rows()
    [('005930', 79600.0), ('005930', 77000.0)]
    """
    chosen = None if symbols is None else symbol_list(symbols)
    return price_reading(path, chosen, date_format, timezone, decimal, stamps).table


def read_filings(
    path: Source, *, bodies: str | Path | None = None, date_format: str | None = None
) -> pl.DataFrame:
    """Read a list of filings, with their bodies if there are any.

    Parameters
    ----------
    path
        A file, a folder of files, or a pandas or Polars frame. It needs a title and a receipt date.
    bodies
        A folder or ZIP of files that are named by receipt number. By default, `bodies/` beside the list.
    date_format
        Such as "%d/%m/%Y", for dates that could be read in two ways.

    Returns
    -------
    polars.DataFrame
        `filing_id`, `symbol`, `time`, `company`, `title`, `category` and `body`, sorted by time. `time` is on
        Seoul's clock, and midnight means some time that day. A list with no categories has them inferred.
        Corrections stay in.

    Examples
    --------
    >>> listed = pl.DataFrame({"접수일자": [20240102], "종목코드": [5930], "보고서명": ["분기보고서"]})
    >>> read_filings(listed).select("symbol", "category").rows()
    [('005930', 'A')]
    """
    return filings_reading(path, bodies, date_format).table


def read_fundamentals(
    path: Source,
    *,
    date_format: str | None = None,
    reporting_lag: int = REPORTING_LAG,
    decimal: str | None = None,
) -> pl.DataFrame:
    """Read company figures, and date each by when it became public.

    Parameters
    ----------
    path
        A file, a folder of files, or a pandas or Polars frame. It needs a figure such as EPS or PBR, and a
        date or a fiscal period.
    date_format
        Such as "%d/%m/%Y", for dates that could be read in two ways.
    reporting_lag
        Figures that are dated only by their fiscal period count as public this many days after it ends.
    decimal
        "." or ",", for numbers that could be read in two ways.

    Returns
    -------
    polars.DataFrame
        `symbol`, `time` and the figures, sorted by symbol and time. A figure is null where a report has none,
        and NaN where that row's file has no such column. `period_end` is there when a ratio to the price is
        dated by its period, or when `time` could itself be mistaken for a period's end.

    Examples
    --------
    >>> annual = pl.DataFrame({"code": ["005930"], "year": [2022], "EPS": [8057]})
    >>> print(read_fundamentals(annual)["time"][0])
    2023-03-31 00:00:00
    """
    return fundamentals_reading(path, date_format, reporting_lag, decimal).table


def read_texts(
    path: Source,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    time_column: str | None = None,
    date_format: str | None = None,
) -> pl.DataFrame:
    """Read texts, with their labels and times if they have any.

    Parameters
    ----------
    path
        A file, a folder of files, or a pandas or Polars frame.
    text_column, label_column, time_column
        The columns to read, where their names are not usual ones such as text, label and date.
    date_format
        Such as "%d/%m/%Y", for dates that could be read in two ways.

    Returns
    -------
    polars.DataFrame
        `text`, with `label` and `time` where the source has them, in the source's order.

    Examples
    --------
    >>> read_texts(pl.DataFrame({"문장": ["이익이 늘었다"], "감성": ["긍정"]})).rows()
    [('이익이 늘었다', '긍정')]
    """
    return texts_reading(path, text_column, label_column, time_column, date_format).table


def read_symbols(symbols: Symbols) -> list[str]:
    """Spell symbols as the tables spell them.

    Parameters
    ----------
    symbols
        A list, symbols separated by commas, or a file of them.

    Returns
    -------
    list of str
        Each symbol once, in the order given.

    Examples
    --------
    >>> read_symbols(["005930.KS", "A000660", "krw-btc"])
    ['005930', '000660', 'KRW-BTC']
    """
    return symbol_list(symbols)
