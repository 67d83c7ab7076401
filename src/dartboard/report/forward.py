"""A forward test in the terminal, as a page of its own, and as a section of the report."""

from __future__ import annotations

from dataclasses import replace
from importlib.resources import files
from typing import IO

import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from dartboard.report import charts
from dartboard.report import forward_wording as say
from dartboard.report.charts import Chart, Line, chart
from dartboard.report.forward_wording import Forward
from dartboard.verdicts.sequential import Progress

__all__ = ["Forward", "forward_page", "forward_section", "print_forward"]

MAX_POINTS = 800
LEAST, MOST = 1e-2, 1e5
"""Evidence is drawn between these."""


def print_forward(test: Forward, file: IO[str] | None = None) -> None:
    """Print the three answers, and what else needs saying.

    Parameters
    ----------
    test
        What to show.
    file
        By default the terminal.
    """
    console = Console(file=file, markup=False, highlight=False, emoji=False, force_jupyter=False)
    console.print(f"\n{say.title(test)}", style="bold")
    if test.replay:
        console.print(say.REPLAY, style="yellow")
    console.print(say.scope(test), style="dim")
    console.print(say.opening(test), style="bold")
    for question, answer in test.standing.answers.items():
        line = Text(f"{say.QUESTIONS[question]}: {answer}", "bold green" if answer else "bold")
        console.print(line, *[f"(evidence {say.evidence(answer)})"] * (answer.yes is not None))
        text = f"{say.lead(test.standing, question)} {say.wait(answer)}".strip()
        console.print(Padding(text, (0, 0, 0, 2), expand=False))
    for warning in say.warnings(test):
        console.print(warning, style="yellow")
    if notes := say.notes(test):
        console.print(" ".join(notes), style="dim")


def forward_section(test: Forward) -> Markup:
    """The test as a `<section>`, for a page that has the report's style sheet. Every value is escaped.

    Parameters
    ----------
    test
        What to show.

    Returns
    -------
    Markup
    """
    return Markup(_render(test, None))


def forward_page(test: Forward) -> str:
    """The test as one HTML page that needs no other file.

    Parameters
    ----------
    test
        What to show.

    Returns
    -------
    str

    Examples
    --------
    >>> from dartboard.metrics import METRICS
    >>> from dartboard.verdicts.sequential import Standing
    >>> standing = Standing(Progress(False), Progress(), Progress(), METRICS["f1"], 1, 0, 0)
    >>> "This is a replay" in forward_page(Forward("plunges", standing, replay=True))
    True
    """
    from dartboard.report.font import hangul_face

    page = _render(test, (files(__package__) / "templates" / "page.css").read_text("utf-8"))
    return page.replace('<style id="hangul">', f'<style id="hangul">{hangul_face(page)}', 1)


def _render(test: Forward, style: str | None) -> str:

    environment = Environment(
        loader=PackageLoader(__package__), undefined=StrictUndefined, autoescape=True, trim_blocks=True
    )
    environment.globals |= {"charts": charts}
    plots = [_returns(test), _lead(test), _evidence(test), _delays(test)]
    marked = [replace(plot, title=plot.title + " (replay)" * test.replay) for plot in plots if plot]
    return environment.get_template("forward.html").render(test=test, say=say, plots=marked, style=style)


def _thinned(path: pl.DataFrame) -> pl.DataFrame:
    return path[np.unique(np.linspace(0, len(path) - 1, min(len(path), MAX_POINTS)).round().astype(int))]


def _over_band(answer: Progress, name: str, scale: float, skipped: float = 0.0) -> list[Line]:
    """The record, any benchmarks, and then the backtest's line and band."""
    if "record" not in answer.path.columns:
        return []
    path = answer.path.drop_nulls("record")
    path = _thinned(path[int(skipped * len(path)) :])
    time = path["time"].to_numpy()
    styles = {
        "record": (name, "s0"),
        "darts": ("darts", "base b0"),
        "market": ("market", "base"),
        "expected": ("as in the backtest", "promised"),
    }
    lines = [Line(*styles[key], time, scale * path[key].to_numpy()) for key in styles if key in path.columns]
    outline = scale * np.append(path["low"], path["high"].reverse())
    return [*lines, Line("its 95% band", "band", np.append(time, time[::-1]), outline)]


def _returns(test: Forward) -> Chart | None:
    note = "In percent. The band is where the backtest's growth and swings would put it on any one day."
    return chart("Return after costs", note, _over_band(test.standing.pays, "record", 100))


def _lead(test: Forward) -> Chart | None:
    answer, metric = test.standing.beats, test.standing.metric
    lines = _over_band(answer, "record", 100 if metric.percent else 1, skipped=0.05)
    if lines:
        lines.insert(1, Line("no lead", "base b0", lines[0].x, np.zeros(len(lines[0].x))))
    note = f"The mean so far{', in percent a year' * metric.percent}, over the backtest's strongest baseline."
    return chart(f"Lead in {metric.title} over {say.hurdle(answer.drawn)}", note, lines)


def _evidence(test: Forward) -> Chart | None:
    lines, needed = [], 0.0
    for number, (question, answer) in enumerate(test.standing.answers.items()):
        if len(path := answer.path):
            path, needed = _thinned(path), answer.needed
            height = np.log10(path["evidence"].to_numpy().clip(LEAST, max(MOST, 10 * needed)))
            lines.append(Line(say.QUESTIONS[question].lower(), f"s{number}", path["time"].to_numpy(), height))
    if not lines:
        return None
    times = np.sort(np.concatenate([line.x for line in lines]))[[0, -1]]
    lines.append(Line("needed for a yes", "base b0", times, np.log10([needed, needed])))
    note = "What a bet of 1 on the model has grown to. With no skill, it seldom ever reaches the line."
    plot = chart("Evidence", note, lines)
    assert plot is not None
    whole = [(y, float(label)) for y, label in plot.y_ticks if float(label).is_integer()]
    return replace(plot, y_ticks=[(y, f"{10**power:,g}") for y, power in whole])


def _delays(test: Forward) -> Chart | None:
    if test.replay or test.recordings is None or test.recordings.is_empty():
        return None
    days = test.recordings.group_by("late", day=pl.col("known_at").dt.truncate("1d")).agg(pl.max("hours"))
    lines = []
    for late, name, style in ((False, "counts", "dots"), (True, "late", "dots late")):
        part = days.filter(late=late).sort("day")
        dots = np.column_stack([part["hours"].cast(pl.Float64), np.full(len(part), np.nan)]).ravel()
        lines.append(Line(name, style, part["day"].to_numpy().repeat(2), dots))
    note = "In hours. A row is late if the data already held its entry price."
    return chart("Recorded after the close", note, lines)
