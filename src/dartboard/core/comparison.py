"""Several results, judged together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import comb, nan

import numpy as np
import polars as pl

from dartboard.core.blending import on_samples, shared_samples
from dartboard.core.result import Result
from dartboard.errors import DartboardError
from dartboard.tasks.predictions import scored_rows_digest
from dartboard.verdicts import Board, Row, Verdict, build_boards
from dartboard.verdicts.bootstrap import margin
from dartboard.verdicts.table import leaderboard


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns. Printing it gives the verdicts in words, and a notebook shows its tables."""

    boards: list[Board]
    """One for each test set and headline metric, since only rows that share both can be ranked."""

    @property
    def table(self) -> pl.DataFrame:
        """A row per result, with the columns of `leaderboard.csv`."""
        return leaderboard(self.boards)

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """By name, each corrected for the others."""
        return {row.param("model"): row.verdict for board in self.boards for row in board.rows}

    @property
    def pairs(self) -> pl.DataFrame:
        """Each `other` row against its board's `leader`, block by block on the same samples.

        `lead` is in the `headline`, with the `margin` of its 95% interval. `p_value` is two-sided, and is
        multiplied by the number of pairs that the rows make, since the leader was chosen among them.
        """
        rows = [_pair(board, row) for board in self.boards for row in board.rows[1:]]
        names = dict.fromkeys(("leader", "other", "headline"), pl.String)
        numbers = dict.fromkeys(("lead", "margin", "p_value"), pl.Float64)
        return pl.DataFrame(rows, names | numbers, orient="row").fill_nan(None)

    def __repr__(self) -> str:
        from dartboard.report.notebook import as_text

        return as_text(self.boards, self.pairs)

    def _repr_html_(self) -> str:
        from dartboard.report.notebook import as_html

        return as_html(self.boards, {})


def _pair(board: Board, row: Row) -> tuple[str, str, str, float, float, float]:
    leader, evidence, half = board.leader, board.evidence, nan
    if row.testable and evidence.metric.additive(0.5) == 0.5:  # Otherwise its parts are on another scale.
        half = margin(evidence.parts - row.evidence.parts, evidence.shares, evidence.beats.inflation)
    p_value = float(np.minimum(1, row.p_vs_leader * comb(len(board.rows), 2)))
    return leader.name, row.name, leader.headline.name, abs(leader.score - row.score), half, p_value


def compare(results: Mapping[str, Result] | Iterable[Result], shared: bool = True) -> Comparison:
    """Rank results, and correct each verdict for the others: the best of many is often just the luckiest.

    Parameters
    ----------
    results
        All that you tried, the failures too: by name, or in a list, where each has its model's class's name.
    shared
        Where their test sets overlap and differ, whether to judge all on the samples that they share.
        Otherwise each test set is ranked apart.

    Returns
    -------
    Comparison
        Its `table` has the columns of `leaderboard.csv`, and its `pairs` each row's difference from the best.

    Examples
    --------
    >>> import dartboard
    >>> from sklearn.linear_model import LogisticRegression
    >>> samples = dartboard.make_samples("direction")
    >>> tries = {f"C={C}": dartboard.evaluate(LogisticRegression(C=C), samples) for C in (0.001, 1)}
    >>> compare(tries).table.select("beats_baseline", "tried").rows()
    [(False, 2), (False, 2)]
    """
    named = list(results.items()) if isinstance(results, Mapping) else [(None, result) for result in results]
    if not named or not all(isinstance(result, Result) for _, result in named):
        raise DartboardError("compare takes one or more results of dartboard.evaluate, in a dict or a list.")
    if shared and len({scored_rows_digest(result.predictions) for _, result in named}) > 1:
        ids = shared_samples([result for _, result in named])
        if len(ids) and all(result.chronological for _, result in named):
            named = [(key, on_samples(result, ids)) for key, result in named]
    runs, taken = [], Counter[str]()
    for key, result in named:
        name = result.names["model"] if key is None else str(key)
        taken[name] += 1
        runs.append(result.as_run(name if taken[name] == 1 else f"{name} {taken[name]}"))
    boards = build_boards(runs)
    for board in boards:
        board.compare()
    return Comparison(boards)
