"""The small tables of a board's section: its grid, confusion matrices, mistakes and provenance."""

from dataclasses import dataclass
from functools import partial
from math import isfinite, nan

import numpy as np
import polars as pl

from dartboard.metrics import Metric
from dartboard.report.plots import MAX_LINES
from dartboard.report.stored import Stored
from dartboard.report.subjects import class_names
from dartboard.verdicts import Board, Row
from dartboard.verdicts.boards import groups
from dartboard.verdicts.pairs import PairedView

MAX_MISTAKES = 10


@dataclass(frozen=True)
class Grid:
    """The best row of each model and validation scheme, and how many rows it is the best of."""

    models: list[str]
    validations: list[str]
    cells: dict[tuple[str, str], tuple[Row, int]]

    def shades(self, metric: Metric) -> dict[tuple[str, str], float]:
        """From -1 to 1. Full colour takes a lead of the widest interval, so that noise stays pale."""
        leads = {key: _lead(row, metric) for key, (row, _) in self.cells.items()}
        spans = [np.ptp(row.evidence.interval) for row, _ in self.cells.values()]
        widest = max(filter(isfinite, [*map(abs, leads.values()), *spans]), default=0.0)
        return {key: lead / widest if widest and isfinite(lead) else 0.0 for key, lead in leads.items()}

    def table(self, metric: Metric) -> pl.DataFrame:
        scores = {key: value(row, metric) for key, (row, _) in self.cells.items()}
        columns = {name: [scores.get((model, name)) for model in self.models] for name in self.validations}
        return pl.DataFrame({"model": self.models, **columns})


def value(row: Row, metric: Metric) -> float:
    return row.score if metric.name == row.headline.name else row.metric(metric.name)


def _lead(row: Row, metric: Metric) -> float:
    if metric.name == row.headline.name:
        return row.lead
    return metric.direction * (row.metric(metric.name) - row.evidence.strongest.get(metric.name, nan))


def grid(board: Board) -> Grid:
    def place(row: Row) -> tuple[str, str]:
        return row.param("model"), row.param("validation")

    cells = {place(rows[0]): (rows[0], len(rows)) for rows in groups(board.rows, place)}
    validations = sorted({name for _, name in cells}, key=lambda name: (name != "wfv", name))
    return Grid(list(dict.fromkeys(model for model, _ in cells)), validations, cells)


def pairs_table(view: PairedView) -> pl.DataFrame:
    rows = [(pair.name, pair.wfv, pair.rwfv, pair.difference) for pair in view.pairs]
    return pl.DataFrame(rows, schema=["model", "wfv", "rwfv", "difference"], orient="row")


def confusions(board: Board) -> list[tuple[int, Row, list[str], list[list[float]]]]:
    """Every row that has one, with its rank, its class names, and its counts averaged over its seeds."""
    found = []
    for rank, row in enumerate(board.rows, 1):
        if seeds := [counts for run in row.runs if (counts := run.evidence.curves.get("confusion"))]:
            names = class_names(row) or [str(index) for index in range(len(seeds[0]))]
            found.append((rank, row, names[: len(seeds[0])], np.mean(seeds, axis=0).tolist()))
    return found


def mistakes(board: Board, stored: Stored) -> tuple[Row, pl.DataFrame] | None:
    """Those of the best row that read text."""
    for row in board.rows[:MAX_LINES]:
        if (shown := stored.read(row.runs[0], "confident_mistakes.csv", partial(_mistakes, row))) is not None:
            return (row, shown) if len(shown) else None
    return None


def _mistakes(row: Row, content: bytes) -> pl.DataFrame:
    table = pl.read_csv(content, infer_schema=False).head(MAX_MISTAKES)
    names = {str(index): name for index, name in enumerate(class_names(row))}
    shown = table.select("text", pl.col("target", "prediction").replace(names), "times", "symbol")
    return shown.drop(column.name for column in shown if column.is_null().all())


def provenance(board: Board) -> list[tuple[str, str]]:
    found = set()
    for run in (run for row in board.rows for run in row.runs):
        found |= {
            (key.removeprefix("input_"), text) for key, text in run.tags.items() if key.startswith("input_")
        }
        if commit := run.tags.get("git_commit"):
            changes = ", with uncommitted changes" if run.tags.get("git_dirty") == "true" else ""
            found.add(("commit", commit + changes))
        if market := run.tags.get("market"):
            found.add(("market", market))
    evidence = board.evidence
    blocks = f", tested in {len(evidence.shares)} blocks" if evidence.beats.enough else ""
    return [("test set", f"{evidence.test_set}{blocks}"), *sorted(found)]
