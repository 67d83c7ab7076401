"""The short table that ends a run."""

from collections.abc import Collection
from math import isnan
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dartboard.report import wording
from dartboard.verdicts import Board, Row
from dartboard.verdicts.pairs import paired_view

MAX_ROWS = 10
MAX_BOARDS = 12
"""Past this, as in a sweep over many symbols, only the opening sentences cover the rest."""


def print_boards(
    boards: list[Board], focus: Collection[str] | None = None, file: IO[str] | None = None
) -> None:
    """A short table and the verdict for each board. The rows of the run ids in `focus` are always shown."""
    console = Console(file=file, markup=False, highlight=False, emoji=False, force_jupyter=False)
    for board in boards[:MAX_BOARDS]:
        shown = _shown(board, set(focus or ()))
        console.print(f"\n{wording.title(board)}", style="bold")
        console.print(wording.scope(board), style="dim")
        console.print(_table(board, shown))
        if hidden := len(board.rows) - len(shown):
            console.print(f"{hidden:,} more in the page that `dartboard report` writes.", style="dim")
        answer = Text(wording.answer(board), "bold green" if board.winners() else "bold")
        console.print(answer, wording.reason(board))
        if figures := wording.paper_figures(board.leader):
            console.print(figures)
        if view := paired_view(board):
            console.print(wording.paired(view, board.leader.headline))
    if len(boards) > MAX_BOARDS:
        console.print(f"\n{len(boards) - MAX_BOARDS:,} more test sets in the page.", style="dim")
    if len(boards) > 1:
        console.print("", *wording.opening(boards), sep="\n", style="bold")
    if caveats := dict.fromkeys(caveat for board in boards for caveat in wording.caveats(board)):
        console.print("", *caveats, sep="\n", style="dim")
    if boards and boards[0].damaged:
        console.print("", *boards[0].damaged, sep="\n", style="yellow")


def _shown(board: Board, focus: set[str]) -> list[tuple[int, Row]]:
    """The leader, then the rows that were just run, then the best of the rest."""
    ranked = list(enumerate(board.rows, 1))
    ranked.sort(key=lambda item: (item[0] > 1, focus.isdisjoint(item[1].run_ids)))
    return sorted(ranked[:MAX_ROWS], key=lambda item: item[0])


def _table(board: Board, shown: list[tuple[int, Row]]) -> Table:
    headline = board.leader.headline
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column("#", justify="right", no_wrap=True)
    table.add_column("model", overflow="fold")
    for name in (headline.title, "95% interval", "p"):
        table.add_column(name, justify="right", no_wrap=True)
    for name in ("verdict", "adds", "pays"):
        table.add_column(name, no_wrap=True)
    for rank, row in shown:
        score, verdict = headline.text(row.score), row.verdict
        if not isnan(row.spread):
            score += f"\n±{headline.text(row.spread)}"
        seeds = f"\nmean ± sd of {len(row.runs)} seeds" if len(row.runs) > 1 else ""
        pays = f"{verdict.pays}, {wording.earned(row)}" if row.evidence.returns else str(verdict.pays)
        cells = (
            wording.p_text(verdict.beats.p_value),
            wording.VERDICTS[verdict.status],
            str(verdict.adds),
            pays,
        )
        table.add_row(
            str(rank),
            row.name + seeds,
            score,
            wording.interval(row),
            *cells,
            style="green" if verdict.beats else None,
        )
    for name, value in board.leader.baselines.items():
        table.add_row("", wording.spoken(name), headline.text(value), "", "", "baseline", style="dim")
    return table
