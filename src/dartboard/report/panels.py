"""The small tables of a board's section: its grid, confusion matrices, mistakes and provenance."""

import json
from dataclasses import dataclass
from math import isfinite

import numpy as np
import polars as pl

from dartboard.report.plots import MAX_LINES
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

    def shade(self, row: Row) -> float:
        """From -1 to 1. Full colour takes a lead of the widest interval, so that noise stays pale."""
        rows = [best for best, _ in self.cells.values()]
        sizes = [size for best in rows for size in (abs(best.lead), np.ptp(best.evidence.interval))]
        widest = max(filter(isfinite, sizes), default=0.0)
        return row.lead / widest if widest and isfinite(row.lead) else 0.0

    def table(self) -> pl.DataFrame:
        scores = {key: row.score for key, (row, _) in self.cells.items()}
        columns = {name: [scores.get((model, name)) for model in self.models] for name in self.validations}
        return pl.DataFrame({"model": self.models, **columns})


def grid(board: Board) -> Grid:
    def place(row: Row) -> tuple[str, str]:
        return row.param("model"), row.param("validation")

    cells = {place(rows[0]): (rows[0], len(rows)) for rows in groups(board.rows, place)}
    validations = sorted({name for _, name in cells}, key=lambda name: (name != "wfv", name))
    return Grid(list(dict.fromkeys(model for model, _ in cells)), validations, cells)


def pairs_table(view: PairedView) -> pl.DataFrame:
    rows = [(pair.name, pair.wfv, pair.rwfv, pair.difference) for pair in view.pairs]
    return pl.DataFrame(rows, schema=["model", "wfv", "rwfv", "difference"], orient="row")


def confusions(board: Board) -> list[tuple[Row, list[str], np.ndarray]]:
    """The best rows, each with its class names and its first seed's counts."""
    found = []
    for row in board.rows[:MAX_LINES]:
        if counts := row.evidence.curves.get("confusion"):
            names = json.loads(row.tag("classes") or "[]") or [str(index) for index in range(len(counts))]
            found.append((row, names[: len(counts)], np.array(counts)))
    return found


def mistakes(board: Board) -> tuple[Row, pl.DataFrame] | None:
    """Those of the best row that read text."""
    for row in board.rows[:MAX_LINES]:
        if stored := row.runs[0].read("confident_mistakes.csv"):
            table = pl.read_csv(stored, infer_schema=False).head(MAX_MISTAKES)
            names = {str(index): name for index, name in enumerate(json.loads(row.tag("classes") or "[]"))}
            shown = table.select("text", pl.col("target", "prediction").replace(names), "times", "symbol")
            shown = shown.drop(column.name for column in shown if column.is_null().all())
            return (row, shown) if len(shown) else None
    return None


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
