"""`dartboard score`: judge, backtest and track predictions that were made elsewhere."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from dartboard.cli.overrides import parse_arguments, shown

if TYPE_CHECKING:
    from dartboard.experiment.scoring import Judged


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard score",
        description="Judge, backtest and track predictions that were made elsewhere. Nothing is fitted. "
        "A score dated on a day is known at that day's close, and traded at the next open.",
        epilog="example: dartboard score pred.csv dataset=winner_loser data.prices=prices",
    )
    add = parser.add_argument
    add("file", metavar="FILE", help="scores or classes, by symbol and date, by receipt number or by text")
    add("overrides", nargs="*", metavar="key=value", help="dataset, data.*, label, metric and backtest.*")
    add("--name", help="what to call it (default: the file's name)")
    add("--column", help="the column to judge, if its name does not show it")
    add("--reverse", action="store_true", help="a lower score is the better one, as with ranks")
    add("--threshold", type=float, help="the score above which it predicts the second class, or holds")
    add("--max-age", type=float, metavar="DAYS", help="how long a score lasts (default: to the next date)")
    add("--since", metavar="DATE", help="the first date to judge")
    if shown(options := parse_arguments(parser, argv)):
        return 0

    from dartboard.core.signals import SignalOptions
    from dartboard.experiment.scoring import score_file

    meant = SignalOptions(options.column, options.reverse, options.threshold, options.max_age, options.since)
    conclude(score_file(options.file, options.overrides, meant, options.name))
    return 0


def conclude(judged: Judged) -> None:
    """Print the verdicts, each new run's own, and any notes."""
    from dartboard.report import differences
    from dartboard.report.terminal import print_boards

    print_boards(judged.boards, [record.run_id for record in judged.records])
    rows = {run_id: row for board in judged.boards for row in board.rows for run_id in row.run_ids}
    for record in judged.records:
        row = rows[record.run_id]
        print(f"\nRun {record.run_id}, {row.name}\n  {row.verdict}")
        if market := {"market_total_return": row.evidence.returns["market"]} if row.evidence.returns else {}:
            print(f"  {differences.traded({name: row.metric(name) for name in record.metrics} | market)}")
    for note in judged.notes:
        print(note, file=sys.stderr)
