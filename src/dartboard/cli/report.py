"""Print the leaderboard, and write it as CSV, Markdown and one HTML page."""

import argparse
from pathlib import Path


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="dartboard report", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("report"), metavar="DIR", help="default: report")
    parser.add_argument(
        "--results", type=Path, metavar="DIR", help="read the grid stage's export instead of the tracked runs"
    )
    arguments = parser.parse_args(argv)

    from dartboard.report.files import write_report
    from dartboard.report.terminal import print_boards
    from dartboard.tracking import Tracker, exported_records
    from dartboard.tracking.results import Tries, as_runs
    from dartboard.verdicts import build_boards

    runs = as_runs(exported_records(arguments.results)) if arguments.results else Tries(Tracker()).runs
    boards = build_boards(runs)
    page = write_report(boards, arguments.out)
    print_boards(boards)
    print(f"\nWrote {page}, with leaderboard.csv and leaderboard.md beside it.")
    return 0
