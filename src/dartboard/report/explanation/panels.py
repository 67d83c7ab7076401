"""An explanation's tables as they are shown: a few rows of text, each with a bar for its figure."""

from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from typing import Any

import polars as pl

from dartboard.explanation import Explanation
from dartboard.explanation.record import SCORE
from dartboard.metrics import METRICS, Metric
from dartboard.report.wording import p_text, spoken

MAX_ROWS, MAX_WORDS, MAX_CLASSES = 12, 10, 8
_CUTS = ("year", "size", "liquidity", "market trend", "market volatility")

Values = dict[str, Any]


@dataclass(frozen=True)
class Cells:
    cells: list[str]
    clear: bool
    """False of a figure that noise could give."""
    marks: list[float | None]
    """Where 0, the figure and the ends of its interval lie along the bar, from 0 to 100."""
    hint: str = ""


@dataclass(frozen=True)
class Panel:
    title: str
    note: str
    header: list[str]
    rows: list[Cells]
    name: str
    table: pl.DataFrame
    """All its rows, to download."""
    wide: bool = False


def signed(value: float | None) -> str:
    return "-" if value is None else f"{value:+z.3f}"


def excludes_zero(row: Values) -> bool:
    return row["low"] is not None and row["low"] * row["high"] > 0


def headline_of(found: Explanation) -> Metric:
    return METRICS.get(found.metric) or Metric(found.metric, float)


def features_of(found: Explanation) -> pl.DataFrame:
    """The factors other than the score."""
    return found.factors.filter(pl.col("factor") != SCORE) if found.factors.height else found.factors


def panels(found: Explanation) -> list[Panel]:
    shown = _words(found) if found.words.height else []
    if 0 < found.groups.height < found.importance.height:
        note = "The IC lost when correlated features are shuffled together, so that none hides another."
        shown.append(_importance("Importance by group", note, "groups", found.groups))
    if found.importance.height:
        note = "The IC that the score loses when this feature alone is shuffled among test rows."
        shown.append(_importance("Importance by feature", note, "importance", found.importance))
    if found.factors.height:
        shown.append(factors_panel(found, MAX_ROWS if SCORE in found.factors["factor"] else 5 * MAX_ROWS))
    if found.segments.height:
        shown.append(_segments(found))
    if (table := found.exposures).height:
        rows = _rows(table, "exposure", lambda row: [row["style"], signed(row["exposure"]), _interval(row)])
        note = "The score's rank correlation with each style."
        shown.append(Panel("Exposure", note, ["style", "exposure", "95% interval"], rows, "exposures", table))
    return shown


def factors_panel(found: Explanation, most: int) -> Panel:
    def cells(row: Values) -> list[str]:
        icir = "-" if row["icir"] is None else f"{row['icir']:+z.2f}"
        spread = "-" if row["spread"] is None else f"{row['spread']:+z.4f}"
        return [row["factor"], signed(row["ic"]), _interval(row), icir, spread, _p(row)]

    note = (
        "Rank correlation with the target. Spread is the top fifth's mean target less the bottom one's. "
        f"p allows for the number of factors.{_first(most, found.factors)}"
    )
    header = ["factor", "IC", "95% interval", "ICIR", "spread", "p"]
    rows = _rows(found.factors.head(most), "ic", cells)
    return Panel("Factors", note, header, rows, "factors", found.factors, wide=True)


def _importance(title: str, note: str, name: str, table: pl.DataFrame) -> Panel:
    subject = table.columns[0]
    rows = _rows(table.head(MAX_ROWS), "importance", lambda r: [r[subject], signed(r["importance"]), _p(r)])
    return Panel(title, note + _first(MAX_ROWS, table), [subject, "IC lost", "p"], rows, name, table)


def _segments(found: Explanation) -> Panel:
    metric = headline_of(found)

    def cells(row: Values) -> list[str]:
        scores = [metric.text(row["score"]), metric.text(row["baseline"]), metric.text(row["lead"], "+")]
        return [f"{row['by']}: {row['segment']}", f"{row['samples']:,}", *scores, _p(row)]

    note = (
        "Bars show the lead over the strongest baseline. Size, liquidity and the market's state are as known "
        "at the time. p tests whether the lead is larger here than in the other segments of its kind."
    )
    table = found.segments.sort(pl.col("by").cast(pl.Enum(_CUTS)), "order")
    header = ["segment", "samples", metric.title, spoken(found.baseline), "lead", "p"]
    rows = _rows(table, "lead", cells)
    return Panel("Where it works", note, header, rows, "segments", found.segments, wide=True)


def _words(found: Explanation) -> list[Panel]:
    def cells(row: Values) -> list[str]:
        rate = "-" if row["rate"] is None else f"{row['rate']:.0%}"
        return [row["word"], signed(row["effect"]), f"{row['samples']:,}", rate]

    shown = []
    for table in found.words.partition_by("class")[:MAX_CLASSES]:
        name, usual = table["class"][0], table["base_rate"][0]
        note = (
            "What the class's score loses when the word is taken out, and how many test samples with it were "
            f"of this class. Of all test samples, {usual:.0%} were. Blue if that bears the model out."
        )
        rows = _rows(table.head(MAX_WORDS), "effect", cells)
        shown.append(
            Panel(f"Words for {name}", note, ["word", "effect", "samples", "were"], rows, "words", table)
        )
    return shown


def _rows(table: pl.DataFrame, figure: str, cells: Callable[[Values], list[str]]) -> list[Cells]:
    rows = table.to_dicts()
    marks = [[0.0, row[figure], row.get("low"), row.get("high")] for row in rows]
    known = [mark for own in marks for mark in own if mark is not None]
    low, span = min(known), (max(known) - min(known)) or 1
    return [
        Cells(
            cells(row),
            row["clear"] if "clear" in row else excludes_zero(row),
            [None if mark is None else round(4 + 92 * (mark - low) / span, 1) for mark in own],
            row.get("features", row.get("group", "")),
        )
        for row, own in zip(rows, marks, strict=True)
    ]


def _interval(row: Values) -> str:
    return "-" if row["low"] is None else f"{signed(row['low'])} to {signed(row['high'])}"


def _p(row: Values) -> str:
    return p_text(nan if row["p_value"] is None else row["p_value"])


def _first(most: int, table: pl.DataFrame) -> str:
    return f" The first {most} of {table.height:,}." * (table.height > most)
