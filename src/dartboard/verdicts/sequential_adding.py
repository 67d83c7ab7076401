"""Each day's correlation of what the baselines leave of the score with what they leave of the outcome."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from dartboard.tasks import Task
from dartboard.verdicts.sequential_gains import Cohorts

KNOTS = 33
OF_LATE = 10
"""A score's recent level is taken over this many cohorts."""
NOTHING_LEFT = 1e-3
"""A score is a copy of the baselines if they leave less than this share of its deviation."""
ROWS_PER_CONTROL, FURTHEST, MAX_CLASSES = 2, 5, 20


@dataclass(frozen=True)
class Known:
    """What the baselines said of the outcome in the backtest. It is never fitted again.

    A fit to recent outcomes would be wrong in a way that "buy what has fallen" foretells. The score's own fit
    reads no outcome, so that one does follow the record.
    """

    knots: dict[str, list[float]]
    """Quantiles of each baseline's score and each clue."""
    outcome: list[float]
    """Its quantiles, or the classes that are followed where they have no order."""
    slopes: list[list[float]]
    usual: list[float]
    spread: float
    symbols: dict[str, list[float]]
    """Each one's mean score."""
    accounted: float
    """How much of the score's correlation with the outcome the baselines accounted for."""

    @classmethod
    def of(cls, task: Task, table: pl.DataFrame, baselines: Sequence[str]) -> Known:
        table = table.filter(~pl.col("tied").fill_null(False)) if "tied" in table.columns else table
        if (ordered := task.outcomes(table)) is None:
            outcome = (
                table["target"].value_counts().sort("count", "target")["target"].tail(MAX_CLASSES).to_list()
            )
        else:
            outcome = _knots(ordered)
        clues = _clues(table, baselines, outcome if ordered is None else ())
        knots = {clue.name: own for clue in clues if np.ptp(own := _knots(clue)) > 1e-12 * np.abs(own).max()}
        said, outcomes = _said_and_true(task, table, outcome)
        controls = _controls(clues, knots)
        slopes = np.linalg.solve(controls.T @ controls + np.eye(controls.shape[1]), controls.T @ outcomes)
        means = pl.DataFrame(said - said.mean(axis=0)).group_by(_symbols(table)).mean().sort("symbol")
        said, surprises = said - said.mean(axis=0), outcomes - controls @ slopes
        left = said - controls @ np.linalg.lstsq(controls.T @ controls, controls.T @ said, rcond=1e-13)[0]
        scale = np.linalg.norm(left) * np.linalg.norm(surprises)
        return cls(
            knots,
            outcome,
            slopes.tolist(),
            outcomes.mean(axis=0).tolist(),
            float(surprises.std()) or 1.0,
            {symbol: own for symbol, *own in means.rows()},
            max(0.0, float(np.vdot(said - left, outcomes) / scale)) if scale else 0.0,
        )

    def correlations(
        self, task: Task, cohorts: Cohorts, baselines: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of each new cohort: with what the baselines know taken out, and with only the means."""
        table, edges = cohorts.table, cohorts.edges
        said, outcomes = _said_and_true(task, table, self.outcome)
        classes = self.outcome if task.outcomes(table) is None else ()
        controls = _controls(_clues(table, baselines, classes), self.knots)
        moved = ~table["tied"].fill_null(False).to_numpy()[:, None] if "tied" in table.columns else True
        surprises = [(outcomes - fit) * moved / self.spread for fit in (controls @ self.slopes, self.usual)]

        numbers = {symbol: number for number, symbol in enumerate(self.symbols)}
        symbol = _symbols(table).replace_strict(numbers, default=-1).to_numpy()
        usual = np.array([*self.symbols.values(), np.zeros(said.shape[1])])[symbol]
        sums = np.vstack([np.zeros(said.shape[1]), said.cumsum(axis=0)])[edges]
        since = np.maximum(np.arange(1, len(edges)) - OF_LATE, 0)
        level = (sums[1:] - sums[since]) / (edges[1:] - edges[since])[:, None]
        every = np.hstack([controls, usual, level.repeat(np.diff(edges), axis=0), said])
        parts = np.split(every, edges[1:-1])
        grams, found = np.array([part.T @ part for part in parts]), np.full((2, len(cohorts.new)), np.nan)
        for place, cohort in enumerate(cohorts.new):
            gram = grams[cohorts.context[cohort] : cohort + 1].sum(axis=0)
            for kind, width in enumerate((every.shape[1] - said.shape[1], 1)):
                if gram[0, 0] >= ROWS_PER_CONTROL * width:
                    left = _left(parts[cohort], gram, width, said.shape[1])
                    found[kind, place] = np.mean(left * surprises[kind][edges[cohort] : edges[cohort + 1]])
        return found[0], found[1]


def within_dates(task: Task, cohorts: Cohorts, baselines: Sequence[str]) -> np.ndarray:
    """Where a score is only compared with the others of its date, each cohort is explained on its own."""
    found, edges = np.full(len(cohorts.new), np.nan), cohorts.edges[cohorts.first :]
    if (knowledge := task.knowledge(cohorts.table.slice(edges[0]), baselines)) is None:
        return found
    frames = (knowledge.controls, knowledge.said, knowledge.outcomes)
    controls, said, outcomes = (_numbers(frame) for frame in frames)
    every = np.hstack([np.ones((len(said), 1)), controls, said])
    cuts = np.searchsorted(knowledge.rows, edges[1:-1] - edges[0])
    for place, (part, outcome) in enumerate(
        zip(np.split(every, cuts), np.split(outcomes, cuts), strict=True)
    ):
        if len(part) > 1 and outcome.std() > 0:
            width = 1 + controls.shape[1] * (len(part) >= ROWS_PER_CONTROL * (1 + controls.shape[1]))
            left = _left(part, part.T @ part, width, said.shape[1]) * (part[:, -1].std() > 1e-6)
            found[place] = np.mean(left * outcome) / outcome.std()
    return found


def _left(rows: np.ndarray, gram: np.ndarray, width: int, scores: int) -> np.ndarray:
    """The last `scores` columns less their fit on the first `width`, in units of what is usually left."""
    size = np.sqrt(np.diag(gram)[:width, None]) + 1e-150
    pulls, own = gram[:width, -scores:], np.diag(gram)[-scores:]
    slopes = (
        np.linalg.solve(gram[:width, :width] / size / size.T + 1e-10 * np.eye(width), pulls / size) / size
    )
    left, whole = (own - (slopes * pulls).sum(axis=0)).sum(), (own - pulls[0] ** 2 / gram[0, 0]).sum()
    if left <= max(NOTHING_LEFT**2 * whole, 1e-9 * own.sum()):
        return np.zeros((len(rows), scores))
    remainder = rows[:, -scores:] - rows[:, :width] @ slopes
    return np.clip(remainder / np.sqrt(left / gram[0, 0] / scores), -FURTHEST, FURTHEST)


def _symbols(table: pl.DataFrame) -> pl.Series:
    return table["symbol"].cast(pl.String).fill_null("")


def _numbers(frame: pl.DataFrame) -> np.ndarray:
    return np.nan_to_num(frame.cast(pl.Float64).to_numpy(), posinf=0, neginf=0)


def _said_and_true(task: Task, table: pl.DataFrame, outcome: list[float]) -> tuple[np.ndarray, np.ndarray]:
    if (ordered := task.outcomes(table)) is not None:
        return _numbers(table.select("score")), _ranks(ordered, outcome)[:, None]
    said = _numbers(table.select(f"score_{index}" for index in outcome))
    return said, (table["target"].to_numpy()[:, None] == outcome).astype(float)


def _clues(table: pl.DataFrame, baselines: Sequence[str], classes: Sequence[float]) -> pl.DataFrame:
    """A baseline's score is that of the class that it names, so each of `classes` makes a clue of it."""
    named = [
        ((pl.col(f"baseline_{name}_prediction") == index) * pl.col(f"baseline_{name}_score")).alias(
            f"{name} {index}"
        )
        for name in baselines
        for index in classes
    ]
    return table.select(*(f"baseline_{name}_score" for name in baselines), "^clue_.*$", *named)


def _knots(values: pl.Series) -> list[float]:
    numbers = values.cast(pl.Float64).to_numpy()
    numbers = numbers[np.isfinite(numbers)]
    shares = np.linspace(0.002, 0.998, KNOTS)
    return np.quantile(numbers, shares, method="nearest").tolist() if len(numbers) else [0.0] * KNOTS


def _ranks(values: pl.Series, knots: list[float]) -> np.ndarray:
    """From -0.5 to 0.5, and 0 for a missing value."""
    levels, counts = np.unique(knots, return_counts=True)
    middles = (counts.cumsum() - counts / 2) / len(knots) - 0.5
    return np.nan_to_num(np.interp(values.cast(pl.Float64).to_numpy(), levels, middles))


def _controls(clues: pl.DataFrame, knots: dict[str, list[float]]) -> np.ndarray:
    """A constant, each clue as it is, and cubics of the baselines' ranks."""
    columns = [np.ones(len(clues))]
    for name, own in knots.items():
        plain = (clues[name].cast(pl.Float64).to_numpy() - np.mean(own)) / np.std(own)
        columns.append(np.nan_to_num(plain.clip(-2 * FURTHEST, 2 * FURTHEST)))
        if name.startswith("baseline_"):
            ranks = 2 * _ranks(clues[name], own)
            columns += [ranks, ranks * ranks, ranks * ranks * ranks]
    return np.column_stack(columns)
