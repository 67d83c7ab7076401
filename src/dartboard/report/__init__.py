"""The leaderboard, its verdicts and its HTML page. Each function loads only what it needs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dartboard.tracking import Record

__all__ = ["print_summary", "publish", "verdict_tags"]


def print_summary(records: Sequence[Record], focus: Collection[str] | None = None) -> None:
    """Print a short table and the verdict for the test sets of the run ids in `focus`, or for all."""
    from dartboard.report.leaderboard import build_boards
    from dartboard.report.terminal import print_boards

    print_boards(build_boards(records, focus), focus)


def verdict_tags(
    records: Sequence[Record], focus: Collection[str] | None = None
) -> dict[str, dict[str, str]]:
    """Tags for each run id on those test sets. A new try can take an earlier run's win away."""
    from dartboard.report.leaderboard import build_boards

    return {
        run_id: {"verdict": row.verdict, "beats_baseline": str(row.beats_baseline).lower()}
        for board in build_boards(records, focus)
        for row in board.rows
        for run_id in row.run_ids
    }


def publish(records: Sequence[Record], out: Path | str) -> Path:
    """Write leaderboard.csv, leaderboard.md and index.html into the folder `out`. Returns the page's path."""
    from dartboard.report.files import write_report

    return write_report(records, Path(out))
