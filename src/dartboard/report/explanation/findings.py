"""An explanation's main findings, a sentence or two for each part."""

import io
from typing import IO, Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table

from dartboard.explanation import Explanation
from dartboard.explanation.record import SCORE
from dartboard.report.explanation.panels import excludes_zero, factors_panel, features_of, headline_of, signed
from dartboard.report.wording import counted, spoken

NAMED = 3
PRINTED_FACTORS = 15
LEANING = 0.1
"""A smaller exposure goes unmentioned."""
_LEANS = {
    "size": ("small stocks", "large stocks"),
    "volatility": ("low volatility", "high volatility"),
    "momentum": ("past losers", "past winners"),
    "value": ("dear stocks", "cheap stocks"),
}
_TOO_LITTLE = "There is too little data to tell any from noise."


def findings(found: Explanation) -> list[tuple[str, str]]:
    """Each with its topic."""
    parts = {
        "Importance": _importance,
        "Words": _words,
        "Score": _score,
        "Factors": _factors,
        "Where": _where,
        "Exposure": _exposure,
    }
    return [(topic, text) for topic, part in parts.items() if (text := part(found))]


def print_explanation(found: Explanation, file: IO[str] | None = None) -> None:
    console = Console(file=file, markup=False, highlight=False, emoji=False, force_jupyter=False)
    console.print(found.title, "", sep="\n", style="bold")
    if found.factors.height and found.factors.height == features_of(found).height:
        panel = factors_panel(found, PRINTED_FACTORS)
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for number, name in enumerate(panel.header):
            table.add_column(name, justify="right" if number else "left", no_wrap=number > 0, overflow="fold")
        for row in panel.rows:
            table.add_row(*row.cells, style=None if row.clear else "dim")
        console.print(table, "")
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for finding in findings(found):
        grid.add_row(*finding)
    console.print(grid)
    for text in found.texts if len(found.texts) <= NAMED else []:
        marked = "".join(
            f"[{piece} {weight:+.1f}]" if abs(weight) >= 0.2 else piece for piece, weight in text.pieces
        )
        console.print(f"\n{text.sample_id}, for (+) or against {text.toward}: {marked}")
    if found.notes:
        console.print("", *found.notes, sep="\n", style="dim")


def as_text(found: Explanation) -> str:
    text = io.StringIO()
    print_explanation(found, text)
    return "\n".join(line.rstrip() for line in text.getvalue().strip().splitlines())


def _with_interval(row: dict[str, Any], name: str) -> str:
    interval = "" if row["low"] is None else f" ({signed(row['low'])} to {signed(row['high'])})"
    return signed(row[name]) + interval


def _importance(found: Explanation) -> str:
    if (groups := found.groups).is_empty():
        return ""
    if (clear := groups.filter("clear")).is_empty():
        top = groups.row(0, named=True)
        none = _TOO_LITTLE if top["p_value"] is None else "No feature matters more than noise would."
        return f"{none} Shuffling {top['group']} costs the most IC: {_with_interval(top, 'importance')}."
    named = [f"{row['group']} {_with_interval(row, 'importance')}" for row in clear.head(NAMED).to_dicts()]
    count = f"{clear.height:,} of {counted(groups.height, 'group')}"
    return f"{count} of features clearly mattered. IC lost by shuffling: {'; '.join(named)}."


def _words(found: Explanation) -> str:
    if found.words.is_empty():
        return ""
    by_class = found.words.group_by("class", maintain_order=True).agg(pl.col("word").head(5)).head(2 * NAMED)
    named = " ".join(f"Toward {name}: {', '.join(words)}." for name, words in by_class.rows())
    clear = found.words.filter("clear")["word"]
    return (
        f"{named} Test samples bear out {', '.join(clear.head(5)) or 'none of them beyond noise'}"
        + f" and {len(clear) - 5} more" * (len(clear) > 5)
        + "."
    )


def _score(found: Explanation) -> str:
    if found.factors.height == features_of(found).height:
        return ""
    row = found.factors.row(0, named=True)
    if row["ic"] is None:
        return "It is the same for all that it would rank, and so has no IC."
    noise = ", which noise could give" * (row["p_value"] is not None and not row["clear"])
    decay = found.decay.filter(factor=SCORE).drop_nulls("ic") if found.decay.height else found.decay
    steps = ", ".join(f"{signed(step['ic'])} at {step['horizon']}" for step in decay.to_dicts())
    return (
        f"IC with the target {_with_interval(row, 'ic')}{noise}."
        + f" With returns, by bars held: {steps}." * bool(steps)
    )


def _factors(found: Explanation) -> str:
    if (factors := features_of(found)).is_empty():
        return ""
    if factors["p_value"].is_null().all():
        return _TOO_LITTLE
    if (clear := factors.filter("clear")).is_empty():
        return (
            f"None of {counted(factors.height, 'factor')} has an IC beyond noise, allowing for their number."
        )
    named = ", ".join(f"{row['factor']} {signed(row['ic'])}" for row in clear.head(NAMED).to_dicts())
    return (
        f"{clear.height:,} of {counted(factors.height, 'factor')} {'has' if clear.height == 1 else 'have'} "
        f"an IC beyond noise, allowing for their number. The strongest: {named}."
    )


def _where(found: Explanation) -> str:
    if found.segments.is_empty():
        return ""
    if found.segments["p_value"].is_null().all():
        return "There is too little data to tell the segments apart."
    metric, clear = headline_of(found), found.segments.filter("clear")
    named = "; ".join(
        f"{row['by']} {row['segment']}, {metric.text(row['score'])} against {metric.text(row['baseline'])}"
        for row in (clear.head(NAMED) if clear.height else found.segments.head(1)).to_dicts()
    )
    subject = f"lead in {metric.title} over {spoken(found.baseline)}"
    if clear.height:
        return f"Its {subject} is clearly larger than elsewhere in: {named}."
    return f"Its {subject} differs between segments by no more than noise. The nearest: {named}."


def _exposure(found: Explanation) -> str:
    if found.exposures.is_empty():
        return ""
    rows = sorted(found.exposures.to_dicts(), key=lambda row: -abs(row["exposure"]))
    leans = [
        _LEANS[row["style"]][row["exposure"] > 0]
        for row in rows
        if abs(row["exposure"]) >= LEANING and excludes_zero(row)
    ]
    figures = ", ".join(
        f"{row['style']} {row['exposure']:+z.2f}" + " (too few dates to test)" * (row["low"] is None)
        for row in rows
    )
    return f"High scores go with {', '.join(leans) or 'no style clearly'}. Rank correlations: {figures}."
