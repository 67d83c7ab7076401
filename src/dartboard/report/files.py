"""The report's three files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from dartboard.errors import DartboardError
from dartboard.report.forward import Forward, forward_page
from dartboard.report.page import render
from dartboard.report.tables import markdown_report
from dartboard.spreadsheets import csv_bytes
from dartboard.storage import atomic
from dartboard.verdicts import Board
from dartboard.verdicts.table import leaderboard


def write_forward(test: Forward, out: Path) -> Path:
    """Write a forward test's own page into the folder `out`, and return its path."""
    with atomic(page := out / f"forward-{test.name}.html") as partial:
        partial.write_bytes(forward_page(test).encode())
    return page


def write_report(boards: list[Board], out: Path, tests: Sequence[Forward] = ()) -> Path:
    """Write leaderboard.csv, leaderboard.md and index.html into the folder `out`. Returns the page's path."""
    if not boards:
        raise DartboardError(
            "There is no finished run to report on. Start one with `dartboard run`, or go to the folder that "
            "holds mlflow.db."
        )
    for board in boards:
        board.compare()
    files = {
        "leaderboard.csv": csv_bytes(leaderboard(boards)),
        "leaderboard.md": markdown_report(boards).encode(),
        "index.html": render(boards, tests).encode(),
    }
    for name, content in files.items():
        try:
            with atomic(out / name) as partial:
                partial.write_bytes(content)
        except OSError as error:
            raise DartboardError(
                f"{out / name} cannot be written: {error.strerror}. "
                "Close it if it is open, or choose another --out."
            ) from None
    return out / "index.html"
