"""Wide tables, with a column for each stock or for each date, as long ones."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, permutations

import numpy as np
import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.sheet import Sheet
from dartboard.data.reading.symbols import looks_like_symbol, symbol_in
from dartboard.data.reading.times import looks_like_time
from dartboard.errors import DartboardError

_FIGURES = columns.vocabulary(
    {name: columns.PRICES[name] for name in (*columns.NUMBERS, *columns.ADJUSTED)},
    {name: columns.FUNDAMENTALS[name] for name in columns.FIGURES},
)
_NOT_PRICES = re.compile(
    r"(?i)(^|[^a-z])(ret(urn)?|weight|signal|score|ratio|flow|factor|beta|volatility)s?([^a-z]|$)"
    r"|수익률|등락률|순매수|비중|비율"
)
_PERIOD = re.compile(r"(19|20)\d\d([-./]?(0[1-9]|1[0-2]|Q[1-4]))?$")
ASSUMED = " (assumed)"
"""Ends the name of an item that the file does not give."""


def lengthened(sheet: Sheet, assumed: str | None) -> Sheet:
    """A sheet with a row for each symbol and date. Any that is not wide comes back as it is.

    Where neither the header nor the file's name says what the figures are, they are `assumed`.
    """
    if len(set(sheet.tickers) - {""}) > 1:
        return _stacked(sheet)
    if (stocks := _stock_columns(sheet)) and (item := _item(sheet, assumed)):
        tickers = [name if i in stocks else "" for i, name in enumerate(sheet.header)]
        header = [item if ticker else name for name, ticker in zip(sheet.header, tickers, strict=True)]
        return _stacked(replace(sheet, header=header, tickers=tickers))
    periods = bool(columns.candidates(sheet.header, columns.ITEM))
    dates = [
        i for i, name in enumerate(sheet.header) if looks_like_time(name) or (periods and _PERIOD.match(name))
    ]
    if len(dates) > 1 and dates[0] > 0 and not _holds_times(sheet.cells[str(dates[0])]):
        return _by_date(sheet, dates, _item(sheet, assumed))
    return sheet


def side_by_side(sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    """Wide sheets of different items, such as open.csv and close.csv, become one. Others pass through."""
    by_items: dict[tuple[str, ...], list[Sheet]] = {}
    for sheet in sheets:
        if sheet.was_wide:
            by_items.setdefault(tuple(sheet.header[2:]), []).append(sheet)
        else:
            yield sheet
    items = [item for header in by_items for item in header]
    if len(by_items) < 2 or len(set(items)) < len(items):
        yield from (sheet for group in by_items.values() for sheet in group)
        return
    groups = [pl.concat(map(_keyed, group), how="vertical_relaxed") for group in by_items.values()]
    cells = groups[0]
    for group in groups[1:]:
        cells = cells.join(group, on=["0", "1"], how="full", coalesce=True, maintain_order="left_right")
        cells = cells.with_columns(line=pl.coalesce("line", "line_right")).drop("line_right")
    first = [group[0] for group in by_items.values()]
    cells = cells.select(
        "line", "0", "1", *(pl.col(f"item {x}").alias(str(i)) for i, x in enumerate(items, 2))
    )
    place = " and ".join(sheet.place for sheet in first)
    yield replace(first[0], place=place, header=[*first[0].header[:2], *items], cells=cells)


def _keyed(sheet: Sheet) -> pl.DataFrame:
    keys = [sheet.column(i).text().str.replace(r"[ T]00:00:00(\.0+)?$", "") for i in (0, 1)]
    names = {str(i): f"item {name}" for i, name in enumerate(sheet.header) if i > 1}
    return sheet.cells.with_columns(keys).rename(names).drop_nulls("0")


def _item(sheet: Sheet, assumed: str | None) -> str | None:
    """What the figures are, by the name of the worksheet or file, as in kospi_volume.csv."""
    for name in (name.rpartition(".")[0] or name for name in sheet.names[:-1]):
        if _NOT_PRICES.search(name):
            return None
        words = re.findall(r"[^\W_]+", name)
        pairs = [left + right for left, right in pairwise(words)]
        found = [
            spelling
            for word in (name, *pairs, *words)
            for spelling in (word, word.removesuffix("s"))
            if len(spelling) > 1 and not _FIGURES.isdisjoint(columns.keys(spelling))
        ]
        if found:  # In open_prices, the word that says more.
            return min(found, key=lambda word: columns.key(word) in ("price", "가격", "value", "last"))
    return assumed and assumed + ASSUMED


def _stock_columns(sheet: Sheet) -> list[int]:
    """The columns after a first one of dates, if each holds one stock's numbers."""
    header, top = sheet.header, sheet.cells.head(200)
    if columns.candidates(header, ["close", "종가"]):
        return []
    # pandas stores a named index last.
    dated = [i for i in range(len(header)) if (i < 2 or i == len(header) - 1) and _are_dates(sheet, i)]
    if not dated or looks_like_time(header[dated[0]]):
        return []
    stocks = [i for i in range(dated[0] == 1 < len(header) - 1, len(header)) if header[i] and i != dated[0]]
    names = [header[i] for i in stocks]
    known = [name for name in names if not columns.KNOWN.isdisjoint(columns.keys(name))]
    only_numbered = all(
        re.fullmatch(r"(?i)(column_?|col|field|unnamed: |[vx])?\d\d?", name) for name in names
    )
    if only_numbered or len(set(names)) < len(names):
        return []
    if 2 * sum(map(looks_like_symbol, names)) > len(names):  # Some tickers are also names: C, V, LOW.
        letters = sum(len(name) == 1 for name in known)
        if (letters > 3 and len(names) < 10) or len(known) - letters > len(names) // 5:
            return []
    elif known or len(names) < 2:
        return []
    numbers = top.select(
        pl.col(map(str, stocks[:8]))
        .cast(pl.String)
        .str.replace_all(r"[^\w.-]", "")
        .cast(pl.Float64, strict=False)
    )
    worded = top.select(pl.col(map(str, stocks[:8])).cast(pl.String).str.contains(r"\p{L}.*\p{L}{3}").mean())
    is_numeric = any(numbers.count().row(0)) and not any((share or 0) > 0.5 for share in worded.row(0))
    coded = any(re.search(r"\d{4}|-", name) for name in names)
    return stocks if is_numeric and (coded or not _is_one_bar(numbers)) else []


def _are_dates(sheet: Sheet, position: int) -> bool:
    named = columns.candidates([sheet.header[position]], ["date", "dates", "날짜", "일자"])
    return bool(named) or _holds_times(sheet.cells[str(position)])


def _holds_times(cells: pl.Series) -> bool:
    return not cells.dtype.is_nested() and any(
        looks_like_time(str(cell).strip()) for cell in cells.drop_nulls().head(3)
    )


def _is_one_bar(numbers: pl.DataFrame) -> bool:
    """Whether two of the columns are a high and a low, under names that we do not know."""
    rows = numbers.filter(pl.all_horizontal(pl.all() > 0)).to_numpy().T
    for high, low in permutations(rows, 2) if rows.size else ():
        within = [((low <= column) & (column <= high) & (high <= 2 * low)).mean() > 0.9 for column in rows]
        if sum(within) >= 4 and np.median(high / low) < 1.15:
            return True
    return False


def _stacked(sheet: Sheet) -> Sheet:
    """One ticker's columns below another's, with the columns that have no ticker repeated."""
    tickers = [*sheet.tickers, *[""] * len(sheet.header)][: len(sheet.header)]
    shared = [i for i, ticker in enumerate(tickers) if not ticker]
    dates = [i for i in shared if _are_dates(sheet, i)]
    if not dates:
        raise DartboardError(f"{sheet.place}: has a column for each stock, but none of dates. Add one.")
    owned: dict[str, dict[str, int]] = {}
    for i, (ticker, name) in enumerate(zip(tickers, sheet.header, strict=True)):
        if ticker and name and owned.setdefault(ticker, {}).setdefault(name, i) != i:
            raise DartboardError(f"{sheet.place}: has two columns for the {name} of {ticker}. Remove one.")
    items = list(dict.fromkeys(name for own in owned.values() for name in own))
    values = [_end_to_end(sheet.cells, [own.get(item) for own in owned.values()]) for item in items]
    rows = pl.int_range(sheet.cells.height * len(owned), eager=True)
    again, owner = rows % max(sheet.cells.height, 1), rows // max(sheet.cells.height, 1)
    keys = [sheet.cells[str(dates[0])].gather(again), pl.Series(list(owned), dtype=pl.String).gather(owner)]
    others = [i for i in shared if i != dates[0] and sheet.header[i]]
    values += [sheet.cells[str(i)].gather(again) for i in others]
    header = [sheet.header[dates[0]], "symbol", *items, *(sheet.header[i] for i in others)]
    return _long(sheet, header, [*keys, *values], sheet.cells["line"].gather(again))


def _by_date(sheet: Sheet, dates: list[int], item: str | None) -> Sheet:
    """A row for each stock, or for each stock and item, and a column for each date."""
    labels = sheet.header[: dates[0]]
    symbol = columns.candidates(labels, [*columns.PRICES["symbol"], *columns.PRICES["name"]])
    named = columns.candidates(labels, columns.ITEM)
    if not named and (listed := [i for i in range(len(labels)) if _holds_items(sheet.cells[str(i)])]):
        named = listed
    if not named and not item:
        return sheet
    symbol = symbol or [i for i in range(len(labels)) if i not in named]
    rows = sheet.cells.with_columns(
        symbol=sheet.column(symbol[0]).text() if symbol else pl.lit(symbol_in(sheet.names)),
        item=sheet.column(named[0]).text() if named else pl.lit(item),
    ).drop_nulls("item")
    rows = rows.with_columns(pl.col("symbol").forward_fill() if named else "symbol").drop_nulls("symbol")
    if (repeated := ~rows.select(pl.struct("symbol", "item").is_first_distinct()).to_series()).any():
        row = rows.row(repeated.arg_true()[0], named=True)
        raise DartboardError(
            f"{sheet.place}, {sheet.unit} {row['line']}: is the second row for the {row['item']} of "
            f"{row['symbol']}. Remove one, or add a column Item that says what each row holds."
        )
    stocks = rows.unique("symbol", keep="first", maintain_order=True).select("symbol", "line")
    items = rows.partition_by("item", as_dict=True)
    values = [
        _end_to_end(stocks.join(own, on="symbol", how="left", maintain_order="left"), dates)
        for own in items.values()
    ]
    at, count = pl.int_range(stocks.height * len(dates), eager=True), max(stocks.height, 1)
    keys = [
        pl.Series([sheet.header[i] for i in dates]).gather(at // count),
        stocks["symbol"].gather(at % count),
    ]
    header = ["date", "symbol", *(name for (name,) in items)]
    return _long(sheet, header, [*keys, *values], stocks["line"].gather(at % count))


def _holds_items(cells: pl.Series) -> bool:
    names = [str(name) for name in cells.drop_nulls().head(20)]
    return 2 * sum(len(name) > 1 and not _FIGURES.isdisjoint(columns.keys(name)) for name in names) > len(
        names
    )


def _end_to_end(cells: pl.DataFrame, positions: Sequence[int | None]) -> pl.Series:
    parts = [cells["line"].clear(cells.height) if i is None else cells[str(i)] for i in positions]
    kind = pl.Float64 if all(part.dtype.is_numeric() or not part.count() for part in parts) else pl.String
    return pl.concat([part.cast(kind) for part in parts], rechunk=True)


def _long(sheet: Sheet, header: list[str], values: list[pl.Series], lines: pl.Series) -> Sheet:
    """Less the dates on which a stock has no figure at all, such as those before its listing."""
    cells = pl.DataFrame({"line": lines, **{str(i): column for i, column in enumerate(values)}})
    cells = cells.filter(
        pl.any_horizontal(False, *(pl.col(str(i)).is_not_null() for i in range(2, len(header))))
    )
    return replace(sheet, header=header, cells=cells, tickers=[], was_wide=True)
