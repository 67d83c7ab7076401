"""Names for the columns of a table with no header, where its cells leave no doubt."""

import re
from itertools import pairwise, permutations
from statistics import mean, median, stdev
from unicodedata import normalize

from dartboard.data.reading.sheet import Rows
from dartboard.data.reading.times import looks_like_time

Bars = list[list[float]]
SURE = 2
"""The standard errors by which one order of open and close must beat the other."""


def bar_names(rows: Rows) -> tuple[list[str], int] | None:
    """The names of bars' columns, and how many rows come before the first bar."""
    start = next(
        (i for i, row in enumerate(rows) if len(row) > 1 and any(map(looks_like_time, row[:2]))), None
    )
    if start is None:
        return None
    first = rows[start]
    names = ["date"] if looks_like_time(first[0]) else ["symbol", "date"]
    at = len(names) - 1
    if len(first) > len(names) and ":" in first[len(names)]:
        names.append("time")
    width = max((i + 1 for i, cell in enumerate(first) if cell), default=0) - len(names)
    dated = [row for row in rows[start:] if len(row) >= len(names) + width and looks_like_time(row[at])]
    bars = [[_number(cell) for cell in row[len(names) : len(names) + width]] for row in dated]
    stamps = [row[at : len(names)] for row in dated]
    year_first = all(re.match(r"\d{4}", stamp[0]) for stamp in stamps)
    direction = year_first * ((stamps == sorted(stamps)) - (stamps == sorted(stamps, reverse=True)))
    for skipped in (0, 1):  # One service puts the traded value first.
        prices = [bar[skipped : skipped + 4] for bar in bars if len(bar) >= skipped + 4]
        if (order := _order([bar for bar in prices if all(bar)], direction)) is None:
            continue
        found = [*[""] * skipped, *order, *[""] * (width - skipped - 4)]
        if _name_quantities(found, [bar for bar in bars if all(bar[skipped : skipped + 4])]):
            return [*names, *found], start
    return None


def _number(cell: str) -> float:
    cell = cell.replace(",", "").lstrip("+-▲▼")
    return float(cell) if re.fullmatch(r"(0|[1-9][0-9]*)(\.[0-9]*)?([eE][+-]?[0-9]+)?", cell) else 0


def _order(bars: Bars, direction: int) -> list[str] | None:
    """The high and the low enclose the others. The open is the one that carries on from the bar before."""

    def encloses(high: int, low: int) -> bool:
        nearly = all(bar[high] >= max(bar) * 0.99 and bar[low] <= min(bar) * 1.01 for bar in bars)
        return nearly and sum(bar[high] == max(bar) and bar[low] == min(bar) for bar in bars) >= 0.9 * len(
            bars
        )

    spans = [pair for pair in permutations(range(4), 2) if encloses(*pair)]
    if not bars or median(max(bar) / min(bar) for bar in bars) > 10:
        return None
    if not ((1, 2) in spans or len(spans) == 1):
        return None
    high, low = (1, 2) if (1, 2) in spans else spans[0]
    first, second = (i for i in range(4) if i not in (high, low))
    steps = list(pairwise(bars[::direction])) if direction else []
    # By how much more each bar would jump from the last if the second of the two were the open.
    leads = [abs(bar[second] / last[first] - 1) - abs(bar[first] / last[second] - 1) for last, bar in steps]
    score = mean(leads) / (stdev(leads) / len(leads) ** 0.5 + 1e-12) if len(leads) >= 3 else 0
    if (high, low) == (1, 2) and (len(leads) < 10 or score > -SURE / 2):
        return ["open", "high", "low", "close"]
    if abs(score) < SURE:
        return None
    first, second = (first, second) if score > 0 else (second, first)
    names = {first: "open", second: "close", high: "high", low: "low"}
    return [names[i] for i in range(4)]


def _name_quantities(names: list[str], bars: Bars) -> bool:
    """The volume is the only other column, or gives the value when priced, or follows a fifth price."""
    close, high, low = map(names.index, ("close", "high", "low"))
    free = [i for i, name in enumerate(names) if not name]
    for volume, value in permutations(free, 2):
        ratios = [bar[value] / bar[volume] / bar[close] for bar in bars if bar[volume]]
        if ratios and median(abs(ratio - 1) for ratio in ratios) < 0.05:
            names[volume], names[value] = "volume", "value"
            return True
    if len(free) == 7 and all(looks_like_time(f"{bar[5]:.0f}") for bar in bars):  # Binance's klines
        names[4], names[6] = "volume", "value"
        return True
    if len(free) > 1 and free[0]:
        share = [bar[free[0]] / bar[close] for bar in bars]
        if (
            all(share)
            and len(bars) > 2
            and median(abs(b / a - 1) for a, b in pairwise(share)) < 1e-4
            and len(free) == 2
        ):
            names[free[0]], free = "adj close", free[1:]
        elif any(share) and all(bar[low] <= bar[free[0]] <= bar[high] for bar in bars if bar[free[0]]):
            free = free[1:2]
        elif any(bar[free[0]] % 1 for bar in bars) and not any(bar[i] % 1 for bar in bars for i in free[1:]):
            free = free[:1]  # The others count trades.
    if free[:1] == [0] or len(free) > 1:
        return False
    for position in free:
        names[position] = "volume"
    return True


def text_names(rows: Rows) -> list[str] | None:
    """Sentences beside a label that the first row shares with others, as no header would."""
    rows = [
        [normalize("NFC", cell) for cell in (row if any(row[2:]) else row[:2])] for row in rows if any(row)
    ]
    if len(rows) < 3 or any(len(row) != 2 for row in rows):
        return None
    for text, label in ((0, 1), (1, 0)):
        labels = [row[label] for row in rows]
        few = len(set(labels)) <= max(len(rows) / 2, 2) and max(map(len, labels)) < 30
        sentences = [row[text] for row in rows if re.search(r"[^\W\d] +\S", row[text])]
        if few and all(labels) and labels[0] in labels[1:] and 2 * len(set(sentences)) > len(rows):
            return ["text", "label"] if label else ["label", "text"]
    return None
