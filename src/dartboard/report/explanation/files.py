"""An explanation as HTML, in the report or a notebook, and as the files of a run."""

from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from dartboard.explanation import Explanation
from dartboard.explanation.record import ARTIFACT, TAG
from dartboard.report.charts import Chart
from dartboard.report.explanation.findings import findings
from dartboard.report.explanation.panels import Panel, panels
from dartboard.report.explanation.plots import charts_of, picture
from dartboard.report.stored import Stored
from dartboard.spreadsheets import csv_bytes
from dartboard.storage import atomic
from dartboard.verdicts import Board

MAX_EXPLAINED = 6
"""Of each board's rows."""


@dataclass(frozen=True)
class View:
    """What the template shows."""

    found: Explanation

    @property
    def findings(self) -> list[tuple[str, str]]:
        return findings(self.found)

    @property
    def panels(self) -> list[Panel]:
        return panels(self.found)

    @property
    def charts(self) -> list[Chart]:
        return charts_of(self.found)

    @property
    def fifths(self) -> list[tuple[str, list[str]]]:
        """The first factor's excess return in each quantile, for each horizon."""
        if (table := self.found.quantiles).is_empty():
            return []
        table = table.filter(
            pl.col("factor") == self.found.factors["factor"][0],
            pl.col("excess").count().over("factor", "horizon") > 0,
        ).drop_nulls("horizon")
        return [
            (
                str(part["horizon"][0]),
                ["-" if value is None else f"{value:+z.2%}" for value in part["excess"]],
            )
            for part in table.partition_by("horizon")
        ]


def explained(board: Board, stored: Stored) -> list[tuple[int, str, View]]:
    """The best rows that have an explanation, each with its rank and name."""
    runs = [
        (rank, row, run)
        for rank, row in enumerate(board.rows, 1)
        for run in [run for run in row.runs if TAG in run.tags][:1]
    ]
    return [
        (rank, row.name, View(found))
        for rank, row, run in runs[:MAX_EXPLAINED]
        if (found := stored.read(run, ARTIFACT, Explanation.from_bytes))
    ]


def as_html(found: Explanation) -> str:
    """It has no style or script that could reach the rest of a notebook."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("dartboard.report"), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("explanation.html").render(
        view=View(found), picture=b64encode(picture(found) or b"").decode()
    )


def explanation_files(found: Explanation, prefix: str = "explanation_") -> dict[str, bytes]:
    """The record, each table as CSV under `prefix`, and the plots."""
    files = {f"{prefix}{name}.csv": csv_bytes(table) for name, table in found.tables.items()}
    drawn = picture(found)
    return files | ({"explanation.png": drawn} if drawn else {}) | {ARTIFACT: found.to_bytes()}


def write_explanation(found: Explanation, out: Path) -> None:
    """Into a folder, in place of all that an earlier explanation left there. Other files stay."""
    files, earlier = explanation_files(found, prefix=""), []
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        tables = Explanation.from_bytes((out / ARTIFACT).read_bytes()).tables
        earlier = ["explanation.png", *(f"{name}.csv" for name in tables)]
    for name in set(earlier) - files.keys():
        (out / name).unlink(missing_ok=True)
    for name, content in files.items():
        with atomic(out / name) as partial:
            partial.write_bytes(content)
