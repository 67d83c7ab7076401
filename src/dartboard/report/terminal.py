"""The short table that ends a run."""

from collections.abc import Collection
from itertools import zip_longest
from math import isnan
from typing import IO

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from dartboard.report import subjects, wording
from dartboard.verdicts import Board, Row
from dartboard.verdicts.pairs import paired_view

MAX_ROWS = 10
MAX_BOARDS = 12
"""Past this, as in a sweep over many symbols, only the opening sentences cover the rest."""
_NAME, _RIGHT, _ROOMY = 1, (0, 2, 3, 4), 24
"""The column of names, those of numbers, and the width of names at which columns can be two apart."""


def print_boards(
    boards: list[Board], focus: Collection[str] | None = None, file: IO[str] | None = None
) -> None:
    """A short table and the verdict for each board. The rows of the run ids in `focus` are always shown."""
    console = Console(file=file, markup=False, highlight=False, emoji=False, force_jupyter=False)
    for board, title in zip(boards[:MAX_BOARDS], subjects.titles(boards), strict=False):
        shown = _shown(board, set(focus or ()))
        console.print(f"\n{title}", style="bold")
        console.print(subjects.about(board), style="dim")
        _print_table(console, _cells(board, shown))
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
    if any(map(paired_view, boards)):
        console.print("", subjects.SCHEMES, sep="\n", style="dim")
    if caveats := dict.fromkeys(caveat for board in boards for caveat in wording.caveats(board)):
        console.print("", *caveats, sep="\n", style="dim")
    if boards and boards[0].damaged:
        console.print("", *boards[0].damaged, sep="\n", style="yellow")


def _shown(board: Board, focus: set[str]) -> list[tuple[int, Row]]:
    """The leader, then the rows that were just run, then the best of the rest."""
    ranked = list(enumerate(board.rows, 1))
    ranked.sort(key=lambda item: (item[0] > 1, focus.isdisjoint(item[1].run_ids)))
    return sorted(ranked[:MAX_ROWS], key=lambda item: item[0])


def _cells(board: Board, shown: list[tuple[int, Row]]) -> list[tuple[list[str], str]]:
    """Each line's cells and its style, the header first."""
    headline = board.leader.headline
    lines = [(["#", "model", headline.title, "95% interval", "p", "verdict", "adds", "pays"], "bold")]
    for rank, row in shown:
        verdict, style = row.verdict, "green" if row.verdict.beats else ""
        pays = f"{verdict.pays}, {wording.earned(row)}" if row.evidence.returns else str(verdict.pays)
        figures = headline.text(row.score), wording.interval(row), wording.p_text(verdict.beats.p_value)
        answers = wording.VERDICTS[verdict.status], str(verdict.adds), pays
        lines.append(([str(rank), row.name, *figures, *answers], style))
        if not isnan(row.spread):
            lines.append((["", f"sd of {len(row.runs)} seeds", f"±{headline.text(row.spread)}"], style))
    for name, value in board.leader.baselines.items():
        lines.append((["", wording.spoken(name), headline.text(value), "", "", "baseline"], "dim"))
    return lines


def _print_table(console: Console, lines: list[tuple[list[str], str]]) -> None:
    """A name that is too long for its column gets the whole width, and its figures the next line."""
    columns = zip_longest(*(cells for cells, _ in lines), fillvalue="")
    widths = [max(map(cell_len, column)) for column in columns]
    left = console.width - sum(widths) + widths[_NAME]
    gap = 2 if left - 2 * (len(widths) - 1) >= min(widths[_NAME], _ROOMY) else 1
    indent, gaps = widths[0] + 2, 2 + gap * (len(widths) - 2)
    widths[_NAME] = max(min(widths[_NAME], left - gaps), len("model"))
    for number, (cells, style) in enumerate(lines):
        if cell_len(cells[_NAME]) > widths[_NAME]:
            first, *rest = Text(cells[_NAME]).wrap(console, max(console.width - indent, _ROOMY))
            starts = [cells[0].rjust(widths[0]).ljust(indent), *[" " * indent] * len(rest)]
            for start, part in zip(starts, [first, *rest], strict=True):
                console.print(start + part.plain.rstrip(), style=style, soft_wrap=True)
            cells = ["", "", *cells[2:]]
        rank, *padded = (
            " " * (width - cell_len(cell)) + cell if index in _RIGHT else set_cell_size(cell, width)
            for index, (cell, width) in enumerate(zip(cells, widths, strict=False))
        )
        console.print(f"{rank}  {(' ' * gap).join(padded)}".rstrip(), style=style, soft_wrap=True)
        if not number:
            rule = "-" if console.options.ascii_only else "─"
            console.print(rule * min(sum(widths) + gaps, console.width))
