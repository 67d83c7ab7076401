"""Which charts a board gets, and what is on them."""

import numpy as np
import polars as pl

from dartboard.report import wording
from dartboard.report.charts import Chart, Line, chart
from dartboard.verdicts import Board, Row

MAX_LINES = 4
"""Only the best rows are drawn. Each run's own plots are in MLflow."""
MAX_POINTS = 400


def plots(board: Board) -> list[Chart]:
    rows = board.rows[:MAX_LINES]
    drawn = [_equity(rows), *_over_time(rows), _precision_recall(rows), _calibration(rows)]
    return [plot for plot in drawn if plot]


def _over_time(rows: list[Row]) -> list[Chart | None]:
    leader, evidence = rows[0], rows[0].evidence
    if len(evidence.edges) < 3:
        return []
    edges = np.array(evidence.edges, dtype="datetime64[us]")
    middles = edges[:-1] + np.diff(edges) // 2
    metric = leader.headline.title
    scores = [Line(row.name, f"s{n}", middles, row.evidence.alone[0]) for n, row in enumerate(rows)]
    rival = 1 + list(leader.baselines).index(leader.rival)
    scores.append(Line(wording.spoken(leader.rival), "base b0", middles, evidence.alone[rival]))
    leads = [
        Line(
            row.name,
            f"s{n}",
            edges,
            np.append(0, row.evidence.beats.gains[list(row.baselines).index(row.rival)].cumsum()),
        )
        for n, row in enumerate(rows)
    ]
    leads.append(Line(wording.spoken(leader.rival), "base b0", edges[[0, -1]], [0, 0]))
    unit = metric if leader.headline.additive(0.5) == 0.5 else "log growth"
    return [
        chart("Scores over time", f"Each point is one block's {metric}.", scores),
        chart(
            "Lead over the strongest baseline",
            f"In {unit}, added up. Skill climbs steadily; luck wanders.",
            leads,
        ),
    ]


def _equity(rows: list[Row]) -> Chart | None:
    tables = [(n, row, table) for n, row in enumerate(rows) if (table := _grown(row)) is not None]
    if not tables:
        return None
    lines = [
        Line(row.name, f"s{n}", table["time"].to_numpy(), table["strategy"].to_numpy())
        for n, row, table in tables
    ]
    first = tables[0][2]
    lines += [
        Line(wording.spoken(column.name), f"base b{n}", first["time"].to_numpy(), column.to_numpy())
        for n, column in enumerate(first.drop("time", "strategy"))
    ]
    return chart("Equity", "What one unit grew to, after costs.", lines)


def _grown(row: Row) -> pl.DataFrame | None:
    """What one unit grew to, averaged over seeds: `time`, `strategy` and a column per benchmark."""
    if not (
        seeds := [pl.read_parquet(stored) for run in row.runs if (stored := run.read("returns.parquet"))]
    ):
        return None
    grown = pl.concat(seed.with_columns((pl.exclude("time") + 1).cum_prod()) for seed in seeds)
    mean = grown.drop("market", strict=False).group_by("time").mean().sort("time")
    return mean[np.unique(np.linspace(0, len(mean) - 1, MAX_POINTS).round().astype(int))]


def _precision_recall(rows: list[Row]) -> Chart | None:
    lines = _curves(rows, "precision_recall")
    if baseline := rows[0].evidence.curves.get("baseline_precision_recall"):
        lines.append(Line(wording.spoken(next(iter(rows[0].baselines))), "base b0", *baseline))
    return chart(
        "Precision and recall", "Precision at each recall. Folds are pooled; first seed.", lines, "recall"
    )


def _calibration(rows: list[Row]) -> Chart | None:
    if not (lines := _curves(rows, "calibration")):
        return None
    ends = [min(min(line.x) for line in lines), max(max(line.x) for line in lines)]
    lines.append(Line("calibrated", "base b0", ends, ends))
    return chart(
        "Calibration", "The share of positives in each tenth of the scores; first seed.", lines, "mean score"
    )


def _curves(rows: list[Row], name: str) -> list[Line]:
    return [
        Line(row.name, f"s{n}", *row.evidence.curves[name])
        for n, row in enumerate(rows)
        if name in row.evidence.curves
    ]
