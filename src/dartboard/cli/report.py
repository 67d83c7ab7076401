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

    from dartboard import report, tracking

    tracker = None if arguments.results else tracking.Tracker()
    records = tracker.records() if tracker else tracking.exported_records(arguments.results)
    page = report.publish(records, arguments.out)
    report.print_summary(records)
    if tracker:
        tracker.set_tags(report.verdict_tags(records), records)
    print(f"\nWrote {page}, with leaderboard.csv and leaderboard.md beside it.")
    return 0
