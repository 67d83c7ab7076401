"""Finding the header among the first rows: below titles, over several rows, or not there at all."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import accumulate, compress

from dartboard.data.reading import columns
from dartboard.data.reading.headerless import bar_names, text_names
from dartboard.data.reading.sheet import Rows
from dartboard.data.reading.symbols import looks_like_symbol
from dartboard.data.reading.times import looks_like_time

HEAD_ROWS = 60
_SYMBOL_LABELS = frozenset(columns.SYMBOLS["symbol"])
_SERIAL = r"[34]\d{4}(\.0)?"  # Excel's number for a day from 1982 to 2036
_FIELDS = r"(?i:(adj[ ._]?close|adjusted|open|high|low|close|volume))"
# Two header rows joined into one, by pandas, by hand or by quantmod.
_JOINED = re.compile(
    rf"\('([^']*)', '([^']*)'\)|{_FIELDS}[_ ]([A-Z\d^][A-Z\d.=-]+)|([A-Z\d^][A-Z\d.=-]*[A-Z\d])[._ ]{_FIELDS}"
)


@dataclass(frozen=True)
class Header:
    names: list[str]
    start: int
    """How many rows come before the data."""
    score: int = 0
    """How many of the names are known."""
    tickers: list[str] = field(default_factory=list)


def find_header(rows: Rows, known: frozenset[str]) -> Header:
    """The row with most known names; failing that, what the cells show; failing that, the first full row."""
    rows = [[cell.strip() for cell in row] for row in rows[:HEAD_ROWS]]
    if not any(map(any, rows)):
        return Header([], len(rows))
    if wide := _by_stock(rows, known):
        return wide
    scores = [_score(row, known) for row in rows]
    at = scores.index(max(scores))
    if scores[at] < 2 and (bars := bar_names(rows)):
        return Header(*bars, 1)
    dated = (
        i for i, row in enumerate(rows[: at + 1]) if sum(map(looks_like_time, row[2:])) > max(len(row) / 2, 1)
    )
    if scores[at] < 2 and (above := next(dated, None)) is not None and not looks_like_time(rows[above][0]):
        return Header(rows[above], above + 1, 1)
    if not scores[at] and (texts := text_names(rows)):
        return Header(texts, 0, 1)
    if not scores[at]:
        filled = [sum(map(bool, row[1:])) or any(row) / 2 for row in rows]  # An index has no name.
        at = filled.index(max(filled))
        return Header(rows[at], at + 1)

    names, tickers = _unjoined(rows[at])
    start = at + 1
    if columns.candidates(names, columns.PRICES["close"]):
        tickers = tickers or _tickers(rows, at)
        while start < len(rows) and _continues_header(rows[start], tickers):
            start += 1
    for row in rows[max(at - 1, 0) : start]:  # The date's name may stand in the row above or below.
        for i, cell in enumerate(row[: len(names)]):
            unnamed = not names[i] or (tickers and columns.key(names[i]) in ("price", "ticker", "attributes"))
            if unnamed and columns.key(cell) in columns.PRICES["time"]:
                names[i] = cell
    names = _with_units(names, rows[:at], rows[at + 1 : start])
    return Header(names, start, scores[at], tickers or _titled(rows[:at], len(names)))


def _by_stock(rows: Rows, known: frozenset[str]) -> Header | None:
    """A header with a row of symbols and a row of items, as DataGuide and pandas write one."""
    dated = (len(row) > 1 and (looks_like_time(row[0]) or re.fullmatch(_SERIAL, row[0])) for row in rows)
    start = next(compress(range(len(rows)), dated), 0)
    above = [row for row in rows[:start] if any(row[1:])]
    labelled = {columns.key(row[0]): row[1:] for row in above}
    width = len(rows[start]) - 1

    def find(labels: Iterable[str], fits: Callable[[str], bool]) -> tuple[list[str], bool]:
        named = next((labelled[label] for label in labels if label in labelled), [])
        row = named or next((row[1:] for row in above if all(map(fits, filter(None, row[1:])))), [])
        return list(accumulate([*row, *[""] * (width - len(row))], _filled)), bool(named)

    tickers, _ = find(
        columns.SYMBOLS["symbol"], lambda cell: looks_like_symbol(cell) and not _score([cell], known)
    )
    items, named = find(columns.ITEM, lambda cell: bool(_score([cell], known)))
    if not any(tickers) or 2 * _score(tickers, known) > len(tickers):
        return None
    if named or (all(items) and len({*zip(items, tickers, strict=False)}) >= width > len(set(items))):
        return Header(["date", *items], start, 3, ["", *tickers])
    only_stocks = len(set(tickers)) == width > 1 and not any(_score(row[1:], known) for row in above)
    return Header(["date", *tickers], start, 3) if only_stocks else None


def _score(row: list[str], known: frozenset[str]) -> int:
    if not re.search(r"[^\W\d]", "".join(row)):
        return 0
    row = [cell for cell in row if not cell.lstrip("-").replace(".", "").isdigit()]
    return sum(len(cell) < 80 and not known.isdisjoint(columns.keys(cell)) for cell in set(_unjoined(row)[0]))


def _unjoined(row: list[str]) -> tuple[list[str], list[str]]:
    """Names and tickers from ("Close", "AAPL"), Close_AAPL or AAPL.Close."""
    names, tickers = list(row), [""] * len(row)
    for i, cell in enumerate(row):
        if len(cell) < 80 and (match := _JOINED.fullmatch(cell)):
            parts = [part for part in match.groups() if part is not None]
            names[i], tickers[i] = parts if columns.key(parts[0]) in columns.KNOWN else parts[::-1]
    closes = columns.candidates(names, ["close"])
    return (names, tickers) if closes and all(tickers[i] for i in closes) else (list(row), [])


def _tickers(rows: Rows, at: int) -> list[str]:
    """The row of tickers that yfinance writes above or below the field names."""
    closes = columns.candidates(rows[at], columns.PRICES["close"])
    if columns.candidates(rows[at], _SYMBOL_LABELS):
        return []
    for row in rows[at + 1 : at + 2] + rows[max(at - 1, 0) : at]:
        if any(map(looks_like_time, row)):
            continue
        labels = columns.candidates(row, _SYMBOL_LABELS)
        cells = [*row, *[""] * (len(rows[at]) - len(row))]
        tickers = list(accumulate(cells, _filled))
        index = labels or [0]

        tickers = [
            "" if i in index or ticker in [row[j] for j in labels] else ticker
            for i, ticker in enumerate(tickers)
        ]
        if len({tickers[i] for i in closes} - {""}) == len(closes) and (labels or len(closes) > 1):
            return tickers
    return []


def _continues_header(row: list[str], tickers: list[str]) -> bool:
    """Rows of tickers, units or index names, which stand between the names and the data."""
    return not any(re.search(r"\d", cell) for cell in row if cell not in tickers)


def _with_units(names: list[str], titles: Rows, below: Rows) -> list[str]:
    """Names with the unit that stands under each, or that a title such as (단위: 천주, 백만원) gives."""
    title = " ".join(cell for row in titles for cell in row).partition("단위")[2]
    found = list(names)
    for fields, word in ((("volume", "shares"), "주"), (("value", "market_cap"), "원")):
        stated = set(re.findall(rf"(?:{'|'.join(columns.POWERS)}) ?{word}", title))
        for i in (i for name in fields for i in columns.candidates(names, columns.PRICES[name])):
            units = [row[i].strip("()[]") for row in below if i < len(row)] + [*stated] * (len(stated) == 1)
            unit = next((unit for unit in units if columns.power_of_ten(f"({unit})")), None)
            if unit and "(" not in names[i]:
                found[i] += f"({unit})"
    return found


def _titled(titles: Rows, width: int) -> list[str]:
    """The stock that a title such as 삼성전자(005930) names."""
    text = " ".join(cell for row in titles for cell in row)
    codes = set(re.findall(r"(?:[(\[]|(?:코드|[Cc]ode|Symbol|Ticker)[\s:]{0,4})A?(\d{4}[0-9A-Z]{2})\b", text))
    return [*codes] * width if len(codes) == 1 else []


def _filled(left: str, cell: str) -> str:
    """Merged cells are filled once."""
    return cell or left
