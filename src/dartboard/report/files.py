"""The report's three files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dartboard.errors import DartboardError
from dartboard.report.backtests import judge_strategies
from dartboard.report.leaderboard import build_boards, compare_with_leader
from dartboard.report.page import render
from dartboard.report.tables import leaderboard, markdown_report
from dartboard.spreadsheets import csv_bytes
from dartboard.storage import atomic

if TYPE_CHECKING:
    from dartboard.tracking import Record


def write_report(records: Sequence[Record], out: Path) -> Path:
    if not (boards := build_boards(records)):
        raise DartboardError(
            "There is no finished run to report on. Start one with `dartboard run`, or go to the folder that "
            "holds mlflow.db."
        )
    for board in boards:
        compare_with_leader(board)
        judge_strategies(board)
    files = {
        "leaderboard.csv": csv_bytes(leaderboard(boards)),
        "leaderboard.md": markdown_report(boards).encode(),
        "index.html": render(boards).encode(),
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
