"""Groups runs into boards that may be ranked, and judges each row against everything that was tried."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import TypeVar

import numpy as np

from dartboard.verdicts.answers import Answer, Verdict, answers, smallest_lead
from dartboard.verdicts.bootstrap import confidence_set, p_values
from dartboard.verdicts.evidence import QUESTIONS, Evidence
from dartboard.verdicts.rows import Row, Run
from dartboard.verdicts.strategies import deflated_sharpe, overfitting_probability

T = TypeVar("T")

MAX_CONFIDENCE_SET = 3000
DAMAGE = "caveat_damaged"
"""The tag that names a run which counts as a try, but cannot be shown."""


@dataclass
class Board:
    """Rows that scored the same samples by the same metric, the best first."""

    rows: list[Row]
    shared: list[str]
    """The overrides that all rows have."""
    overfitting: float = nan
    damaged: Sequence[str] = ()
    """A sentence on each damaged run among all that were judged."""

    @property
    def leader(self) -> Row:
        return self.rows[0]

    @property
    def evidence(self) -> Evidence:
        return self.leader.evidence

    def winners(self, question: str = "beats") -> list[Row]:
        return [row for row in self.rows if getattr(row.verdict, question)]

    def compare(self) -> None:
        """Fill in how each row stands to the leader, and what its backtest owes to the search."""
        if rows := [row for row in self.rows if row.testable]:
            inflation = self.evidence.beats.inflation
            parts = self.leader.headline.direction * np.nan_to_num([row.evidence.parts for row in rows])
            for row, p_value in zip(rows[1:], p_values(parts[0] - parts[1:], inflation), strict=True):
                row.p_vs_leader = min(2 * float(p_value), 1.0)
            for row, kept in zip(
                rows,
                confidence_set(parts, inflation) if len(rows) <= MAX_CONFIDENCE_SET else (),
                strict=False,
            ):
                row.among_best = bool(kept)
        if traded := [row for row in self.rows if row.evidence.slices.size]:
            sums = np.array([row.evidence.slices for row in traded])
            for row, probability in zip(traded, deflated_sharpe(sums), strict=True):
                row.deflated_sharpe = float(probability)
            self.overfitting = overfitting_probability(sums) if len(traded) > 1 else nan


def build_boards(runs: Sequence[Run], focus: Collection[str] | None = None) -> list[Board]:
    """Boards for the test sets that the run ids in `focus` belong to, or for all. `runs` are newest first."""
    wanted = None if focus is None else set(focus)
    rows = sorted(
        _judged(runs),
        key=lambda row: (row.standing(row.score), row.param("model"), row.runs[0].configuration),
    )
    boards: list[Board] = []
    for same in groups((row for row in rows if row.run_ids), lambda row: row.evidence.test_set):
        if wanted is None or any(not wanted.isdisjoint(row.run_ids) for row in same):
            boards += map(_board, groups(same, _layout))
    damaged = sorted(run.tags[DAMAGE] for run in runs if DAMAGE in run.tags)
    return sorted((replace(board, damaged=damaged) for board in boards), key=_order)


def verdict_tags(runs: Sequence[Run]) -> dict[str, dict[str, str]]:
    """Tags for each run id. A new try can take an earlier run's win away."""
    return {run_id: row.verdict.tags() for row in _judged(runs) for run_id in row.run_ids}


def groups(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return list(found.values())


def _judged(runs: Sequence[Run]) -> list[Row]:
    """A row is corrected for every row of its dataset whose test period overlaps its own."""
    rows = [Row.of(seeds) for seeds in groups(runs, lambda run: (run.evidence.test_set, run.configuration))]
    dated = [row for row in rows if row.evidence.chronological]
    for study in groups(
        dated, lambda row: (row.runs[0].dataset, row.evidence.simulated, bool(row.evidence.edges))
    ):
        periods = groups(study, _period)
        starts, ends = np.array([_period(same[0]) for same in periods]).T
        overlapping = ((starts <= end) & (ends >= start) for start, end in zip(starts, ends, strict=True))
        for family in groups(zip(periods, overlapping, strict=True), lambda pair: pair[1].tobytes()):
            tried = [row for number in np.flatnonzero(family[0][1]) for row in periods[number]]
            _judge([row for same, _ in family for row in same], tried)
    return rows


def _period(row: Row) -> tuple[str, str]:
    edges = row.evidence.edges or [""]
    return edges[0], edges[-1]


def _judge(rows: list[Row], tried: list[Row]) -> None:
    found = {
        name: answers([lead for row in tried if (lead := getattr(row.evidence, name))]) for name in QUESTIONS
    }
    for row in rows:
        leads = {name: getattr(row.evidence, name) for name in QUESTIONS}
        beats, adds, pays = (found[name][lead] if lead else Answer() for name, lead in leads.items())
        smallest = smallest_lead(row.evidence.beats, beats, len(row.baselines))
        row.verdict = Verdict(beats, adds, pays, float(row.headline.natural(smallest)))


def _layout(row: Row) -> tuple[bool, str, int]:
    return not row.evidence.chronological, row.headline.name, len(row.evidence.shares)


def _order(board: Board) -> tuple:
    row = board.leader
    names = row.param("dataset"), row.param("label")
    return row.evidence.simulated, *names, _layout(row)[0], board.shared, row.evidence.test_set, _layout(row)


def _board(rows: list[Row]) -> Board:
    shared = set.intersection(*(set(row.overrides) for row in rows))
    for row in rows:
        named = [
            f"{key}={row.param(key)}" for key in ("dataset", "label") if row.param(key) != rows[0].param(key)
        ]
        row.settings = " ".join([*named, *(text for text in row.overrides if text not in shared)])
    for twins in groups(rows, lambda row: row.name):
        for row in twins if len(twins) > 1 else ():  # The code or a config file changed between them.
            row.settings = f"{row.settings} version {row.runs[0].configuration[:6]}".strip()
    return Board(rows, [text for text in rows[0].overrides if text in shared])
