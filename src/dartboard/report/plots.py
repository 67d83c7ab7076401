"""Which charts a board gets, and what is on them."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from dartboard.report import wording
from dartboard.report.charts import BOTTOM, LEFT, RIGHT, TOP, Chart, Line, chart
from dartboard.report.stored import Stored
from dartboard.verdicts import Board, Row

MAX_LINES = 4
"""The best rows are drawn at first. The page's script draws any others that are ticked."""
MAX_POINTS = 240
_LEVELS = 254


@dataclass(frozen=True)
class Plot:
    """A chart of the best rows, and every line that it can have."""

    chart: Chart
    rows: list[Line | None]
    fixed: list[Line]

    def packed(self) -> dict[str, Any]:
        """For page.js. Lines often share their x, and a byte for each y is finer than a pixel."""
        places: dict[str, int] = {}

        def pack(line: Line | None) -> list[Any] | None:
            if line is None or not (drawn := np.isfinite(y := np.asarray(line.y, float))).any():
                return None
            low, span = y[drawn].min(), np.ptp(y[drawn])
            levels = np.where(drawn, np.round((y - low) / (span or 1) * _LEVELS), _LEVELS + 1)
            x = _text(np.round(10 * self.chart.across(line.x)), "<u2")
            ends = [float(f"{value:.6g}") for value in (low, span / _LEVELS)]
            return [places.setdefault(x, len(places)), *ends, _text(levels, "u1")]

        rows = list(map(pack, self.rows))
        fixed = [[line.name, line.style, found] for line in self.fixed if (found := pack(line))]
        return {"rows": rows, "fixed": fixed, "x": list(places), "box": [LEFT, RIGHT, TOP, BOTTOM]}


def _text(values: np.ndarray, kind: str) -> str:
    return b64encode(np.nan_to_num(values).astype(kind).tobytes()).decode()


def plots(board: Board, stored: Stored) -> list[Plot]:
    rows = board.rows
    drawn = [_equity(rows, stored), *_over_time(rows), _precision_recall(rows), _calibration(rows)]
    return [plot for plot in drawn if plot]


def _plot(
    title: str, note: str, rows: list[Line | None], fixed: list[Line], x_label: str = ""
) -> Plot | None:
    if not any(rows):
        return None
    shown = [*filter(None, rows[:MAX_LINES]), *fixed]
    drawn = chart(title, note, shown, x_label, hidden=list(filter(None, rows[MAX_LINES:])))
    return Plot(drawn, rows, fixed) if drawn else None


def _over_time(rows: list[Row]) -> list[Plot | None]:
    leader, evidence = rows[0], rows[0].evidence
    if len(evidence.edges) < 3:
        return []
    edges = np.array(evidence.edges, dtype="datetime64[us]")
    middles = edges[:-1] + np.diff(edges) // 2
    metric, rival = leader.headline.title, wording.spoken(leader.rival)
    scores: list[Line | None] = []
    leads: list[Line | None] = []
    for n, row in enumerate(rows):
        gains = row.evidence.beats.gains[list(row.baselines).index(row.rival)]
        scores.append(Line(row.name, f"s{n}", middles, row.evidence.alone[0]))
        leads.append(Line(row.name, f"s{n}", edges, np.append(0, gains.cumsum())))
    theirs = evidence.alone[1 + list(leader.baselines).index(leader.rival)]
    unit = metric if leader.headline.additive(0.5) == 0.5 else "log growth"
    return [
        _plot(
            "Scores over time",
            f"Each point is one block's {metric}.",
            scores,
            [Line(rival, "base b0", middles, theirs)],
        ),
        _plot(
            "Lead over the strongest baseline",
            f"In {unit}, added up. Skill climbs steadily; luck wanders.",
            leads,
            [Line(rival, "base b0", edges[[0, -1]], [0, 0])],
        ),
    ]


def _equity(rows: list[Row], stored: Stored) -> Plot | None:
    lines: list[Line | None] = []
    fixed: list[Line] = []
    for n, row in enumerate(rows):
        seeds = [grown for run in row.runs if (grown := stored.read(run, "returns.parquet", _grown))]
        if not seeds:
            lines.append(None)
            continue
        time = seeds[0].pop("time")
        alike = [seed for seed in seeds if len(seed["strategy"]) == len(time)]
        mean = {name: np.mean([seed[name] for seed in alike], axis=0) for name in seeds[0]}
        lines.append(Line(row.name, f"s{n}", time, mean.pop("strategy")))
        fixed = fixed or [
            Line(wording.spoken(name), f"base b{k}", time, y) for k, (name, y) in enumerate(mean.items())
        ]
    return _plot("Equity", "What one unit grew to, after costs.", lines, fixed)


def _grown(content: bytes) -> dict[str, np.ndarray]:
    """What one unit grew to: `time`, `strategy` and a column per benchmark."""
    table = pl.read_parquet(content, parallel="none")
    kept = np.unique(np.linspace(0, len(table) - 1, MAX_POINTS).round().astype(int))
    names = dict.fromkeys(["strategy", *(name for name in table.columns if name not in ("time", "market"))])
    grown = {name: np.cumprod(1 + table[name].to_numpy())[kept] for name in names}
    return {"time": table["time"].to_numpy()[kept]} | grown


def _precision_recall(rows: list[Row]) -> Plot | None:
    baseline = rows[0].evidence.curves.get("baseline_precision_recall")
    fixed = [Line(wording.spoken(next(iter(rows[0].baselines))), "base b0", *baseline)] if baseline else []
    note = "Precision at each recall. Folds are pooled; first seed."
    return _plot("Precision and recall", note, _curves(rows, "precision_recall"), fixed, "recall")


def _calibration(rows: list[Row]) -> Plot | None:
    lines = _curves(rows, "calibration")
    if not (scores := [x for line in lines if line for x in line.x]):
        return None
    ends = [min(scores), max(scores)]
    note = "The share of positives in each tenth of the scores; first seed."
    return _plot("Calibration", note, lines, [Line("calibrated", "base b0", ends, ends)], "mean score")


def _curves(rows: list[Row], name: str) -> list[Line | None]:
    return [
        Line(row.name, f"s{n}", *row.evidence.curves[name]) if name in row.evidence.curves else None
        for n, row in enumerate(rows)
    ]
