"""Several results, judged together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from dartboard.core.result import Result
from dartboard.errors import DartboardError
from dartboard.verdicts import Board, Verdict, build_boards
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

    def __repr__(self) -> str:
        from dartboard.report.notebook import as_text

        return as_text(self.boards)

    def _repr_html_(self) -> str:
        from dartboard.report.notebook import as_html

        return as_html(self.boards, {})


def compare(results: Mapping[str, Result] | Iterable[Result]) -> Comparison:
    """Rank results, and correct each verdict for the others: the best of many is often just the luckiest.

    Parameters
    ----------
    results
        All that you tried, the failures too: by name, or in a list, where each has its model's class's name.

    Returns
    -------
    Comparison
        Its `table` has the columns of `leaderboard.csv`.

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
    runs, taken = [], Counter[str]()
    for key, result in named:
        name = result.names["model"] if key is None else str(key)
        taken[name] += 1
        runs.append(result.as_run(name if taken[name] == 1 else f"{name} {taken[name]}"))
    boards = build_boards(runs)
    for board in boards:
        board.compare()
    return Comparison(boards)
