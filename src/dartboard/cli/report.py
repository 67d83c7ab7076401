"""Print the leaderboard, and write it as CSV, Markdown and one HTML page."""

import argparse
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dartboard.errors import DartboardError

if TYPE_CHECKING:
    from dartboard.report.forward import Forward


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

    from dartboard.report.files import write_forward, write_report
    from dartboard.report.forward import print_forward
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
    tests = _forward_tests() if arguments.results is None and Path("forward").is_dir() else []
    if tests and not boards:  # As in a clone, which has the records and no runs.
        for test in tests:
            print_forward(test)
            print(f"\nWrote {write_forward(test, arguments.out)}.")
        return 0
    page = write_report(boards, arguments.out, tests)
    print_boards(boards)
    for test in tests:
        print_forward(test)
    print(f"\nWrote {page}, with leaderboard.csv and leaderboard.md beside it.")
    return 0


def _forward_tests() -> "list[Forward]":
    """One whose record has been changed is named, and left out."""
    from dartboard.forward import Altered, show
    from dartboard.forward.record import names

    tests = []
    for name in names():
        try:
            tests.append(show(name).test)
        except Altered as error:
            print(error, file=sys.stderr)
    return tests
