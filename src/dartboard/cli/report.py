"""Print the leaderboard, and write it as CSV, Markdown and one HTML page."""

import argparse
import os
import re
from dataclasses import replace
from pathlib import Path

from dartboard.errors import DartboardError


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="dartboard report", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("report"), metavar="DIR", help="default: report")
    parser.add_argument(
        "--results", type=Path, metavar="DIR", help="read the grid stage's export instead of the tracked runs"
    )
    parser.add_argument(
        "--port", type=int, help="of the links to MLflow; default: the one that `dartboard ui` last had here"
    )
    arguments = parser.parse_args(argv)

    from dartboard.report.files import write_report
    from dartboard.report.terminal import print_boards
    from dartboard.tracking import Tracker, exported_records
    from dartboard.tracking.results import Tries, as_runs
    from dartboard.tracking.server import HOST, last_port
    from dartboard.verdicts import build_boards
    from dartboard.verdicts.boards import DAMAGE

    runs = as_runs(exported_records(arguments.results)) if arguments.results else Tries(Tracker()).runs
    served = os.environ.get("MLFLOW_TRACKING_URI", "").startswith("http")
    if port := arguments.port or (not served and last_port()):
        local = re.compile(rf"^(http://{re.escape(HOST)}):\d+")
        runs = [replace(run, url=local.sub(rf"\1:{port}", run.url)) for run in runs]
    boards = build_boards(runs)
    if not boards and (damaged := [run.tags[DAMAGE] for run in runs if DAMAGE in run.tags]):
        raise DartboardError(" ".join(["There is no whole run to report on.", *damaged]))
    page = write_report(boards, arguments.out)
    print_boards(boards)
    print(f"\nWrote {page}, with leaderboard.csv and leaderboard.md beside it.")
    return 0
