"""The short table that ends a run."""

from collections.abc import Collection
from math import isnan

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dartboard.report import wording
from dartboard.report.leaderboard import Board
from dartboard.report.pairs import paired_view
from dartboard.report.rows import Row

MAX_ROWS = 10
MAX_BOARDS = 12
"""Past this, as in a sweep over many symbols, only the opening sentences cover the rest."""


def print_boards(boards: list[Board], focus: Collection[str] | None) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for board in boards[:MAX_BOARDS]:
        shown = _shown(board, set(focus or ()))
        console.print(f"\n{wording.title(board)}", style="bold")
        console.print(wording.scope(board), style="dim")
        console.print(_table(board, shown))
        if hidden := len(board.rows) - len(shown):
            console.print(f"{hidden:,} more in the page that `dartboard report` writes.", style="dim")
        answer = Text(wording.answer(board), "bold green" if board.winners else "bold")
        console.print(answer, wording.reason(board))
        if figures := wording.paper_figures(board.leader):
            console.print(figures)
        if view := paired_view(board):
            console.print(wording.paired(view, board.evidence.headline))
    if len(boards) > MAX_BOARDS:
        console.print(f"\n{len(boards) - MAX_BOARDS:,} more test sets in the page.", style="dim")
    if len(boards) > 1:
        console.print("", *wording.opening(boards), sep="\n", style="bold")
    if caveats := dict.fromkeys(caveat for board in boards for caveat in wording.caveats(board)):
        console.print("", *caveats, sep="\n", style="dim")


def _shown(board: Board, focus: set[str]) -> list[tuple[int, Row]]:
    """The leader, then the rows that were just run, then the best of the rest."""
    ranked = list(enumerate(board.rows, 1))
    ranked.sort(key=lambda item: (item[0] > 1, focus.isdisjoint(item[1].run_ids)))
    return sorted(ranked[:MAX_ROWS], key=lambda item: item[0])


def _table(board: Board, shown: list[tuple[int, Row]]) -> Table:
    headline = board.evidence.headline
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column("#", justify="right", no_wrap=True)
    table.add_column("model", overflow="fold")
    for name in (wording.metric_name(headline), "95% interval", "p"):
        table.add_column(name, justify="right", no_wrap=True)
    table.add_column("verdict", no_wrap=True)
    for rank, row in shown:
        score = wording.number(row.score, headline)
        if not isnan(row.spread):
            score += f"\n±{wording.number(row.spread, headline)}"
        seeds = f"\nmean ± sd of {len(row.runs)} seeds" if len(row.runs) > 1 else ""
        cells = score, wording.interval(row), wording.p_text(row.p_value), wording.VERDICTS[row.verdict]
        table.add_row(str(rank), row.name + seeds, *cells, style="green" if row.beats_baseline else None)
    for name, value in board.leader.baselines.items():
        table.add_row(
            "", wording.metric_name(name), wording.number(value, headline), "", "", "baseline", style="dim"
        )
    return table
