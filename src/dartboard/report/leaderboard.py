"""Groups runs into boards that may be ranked, and judges each row against everything tried beside it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from math import nan
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from dartboard.evaluation.significance import Evidence
from dartboard.evaluation.significance.bootstrap import LEVEL, confidence_set, p_values, step_down
from dartboard.report.rows import BEATS, NO_BETTER, NOT_CHRONOLOGICAL, Row

if TYPE_CHECKING:
    from dartboard.tracking import Record

T = TypeVar("T")

MAX_CONFIDENCE_SET = 3000


@dataclass
class Board:
    """Rows that scored the same samples by the same metric, the best first."""

    rows: list[Row]
    tried: int
    """The configurations that the p-values are corrected for, those under another headline included."""
    shared: list[str]
    """The overrides that all rows have."""
    overfitting: float = nan

    @property
    def leader(self) -> Row:
        return self.rows[0]

    @property
    def evidence(self) -> Evidence:
        return self.leader.evidence

    @property
    def winners(self) -> list[Row]:
        return [row for row in self.rows if row.beats_baseline]

    @property
    def simulated(self) -> bool:
        return self.leader.tag("simulated") == "true"


def build_boards(records: Sequence[Record], focus: Collection[str] | None = None) -> list[Board]:
    """Boards for the test sets that the run ids in `focus` belong to, or for all."""
    cells = [record for record in records if "test_set" in record.tags]
    wanted = None if focus is None else set(focus)
    boards = []
    for runs in groups(cells, lambda record: record.tags["test_set"]):
        if wanted is None or any(run.run_id in wanted for run in runs):
            rows = [Row.of(seeds) for seeds in groups(runs, lambda run: run.tags["configuration"])]
            rows.sort(key=lambda row: (row.standing(row.score), row.param("model"), row.tag("configuration")))
            for family in groups(rows, lambda row: row.chronological):
                _judge(family)
                boards += [_board(same, len(family)) for same in groups(family, _layout)]
    return sorted(boards, key=_order)


def groups(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return list(found.values())


def _layout(row: Row) -> tuple[str, int]:
    return row.evidence.headline, len(row.evidence.shares)


def _order(board: Board) -> tuple:
    row = board.leader
    names = row.param("dataset"), row.param("label")
    return board.simulated, *names, not row.chronological, board.shared, row.tag("test_set"), _layout(row)


def _judge(family: list[Row]) -> None:
    """Test the rows of one test set against their baselines.

    Rows are stepped down together if they share their blocks. A rare class can give a headline fewer blocks
    than another has, and each such group then gets its share of the error rate.
    """
    if not family[0].chronological:
        for row in family:
            row.verdict = NOT_CHRONOLOGICAL
        return
    testable = [row for row in family if row.testable]
    for rows in groups(testable, lambda row: len(row.evidence.shares)):
        inflation = max(row.evidence.inflation for row in rows)
        hurdles = [
            np.nan_to_num([row.evidence.gains[hurdle % len(row.evidence.gains)] for row in rows])
            for hurdle in range(max(len(row.evidence.gains) for row in rows))
        ]
        alone = np.max([p_values(gains, inflation) for gains in hurdles], axis=0)
        together = (
            np.max([step_down(gains, inflation) for gains in hurdles], axis=0) * len(testable) / len(rows)
        )
        for row, uncorrected, corrected in zip(rows, alone, together, strict=True):
            darts = (
                np.nan_to_num(row.metric("darts_p_value"), nan=1.0) if row.tag("task") == "trading" else 0.0
            )
            row.p_uncorrected, row.p_value = (
                float(max(uncorrected, darts)),
                float(min(max(corrected, darts), 1)),
            )
            row.verdict = BEATS if row.p_value <= LEVEL and row.lead > 0 else NO_BETTER


def _board(rows: list[Row], tried: int) -> Board:
    shared = set.intersection(*(set(row.overrides) for row in rows))
    for row in rows:
        named = [
            f"{key}={row.param(key)}" for key in ("dataset", "label") if row.param(key) != rows[0].param(key)
        ]
        row.settings = " ".join([*named, *(text for text in row.overrides if text not in shared)])
    for twins in groups(rows, lambda row: row.name):
        for row in twins if len(twins) > 1 else ():  # The code or a config file changed between them.
            row.settings = f"{row.settings} version {row.tag('configuration')[:6]}".strip()
    return Board(rows, tried, [text for text in rows[0].overrides if text in shared])


def compare_with_leader(board: Board) -> None:
    """Fill in each row's two-sided p-value against the leader, and whether it is among the best."""
    if not (rows := [row for row in board.rows if row.testable]):
        return
    inflation = board.evidence.inflation
    parts = board.evidence.direction * np.nan_to_num([row.evidence.parts for row in rows])
    for row, p_value in zip(rows[1:], p_values(parts[0] - parts[1:], inflation), strict=True):
        row.p_vs_leader = min(2 * float(p_value), 1.0)
    if len(rows) <= MAX_CONFIDENCE_SET:
        for row, kept in zip(rows, confidence_set(parts, inflation), strict=True):
            row.among_best = bool(kept)
