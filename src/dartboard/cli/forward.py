"""`dartboard forward`: record predictions before their outcomes, and judge them as those arrive."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from dartboard.errors import DartboardError

if TYPE_CHECKING:
    from dartboard.forward import Shown

STATUSES = (
    "exit status: 0 done, or nothing new; 2 bad input; 3 stale or partial data, or a failed download, so try "
    "again later; 4 the record has been changed"
)


def main(argv: list[str]) -> int:
    parser = _parser()
    options, rest = parser.parse_known_args(argv)
    given = [*getattr(options, "files", []), *rest]
    if any(text.startswith("-") for text in rest) or (rest and options.action == "show"):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    overrides = [text for text in given if "=" in text and not Path(text).exists()]
    file, *others = [text for text in given if text not in overrides] or [None]
    if others:
        raise DartboardError(f"{others[0]}: give one FILE, and any other as in data.prices={others[0]}.")

    from dartboard import forward
    from dartboard.report.forward import print_forward
    from dartboard.report.forward_list import print_list

    if options.action == "show":
        return _show(forward.show(options.name), options)
    if options.action != "update":
        since = getattr(options, "since", None)
        begun = forward.start(
            options.name, options.run, file, overrides, refit_every=options.refit_every, replay_since=since
        )
        print(
            f"Froze {options.name} in {begun.record.folder}.",
            *(f"  {k}: {v}" for k, v in begun.test.facts.items()),
            *begun.notes,
            sep="\n",
        )
        if options.action == "start":
            print(f"Next, after each close: dartboard forward update {options.name}")
            return 0
    failed = [] if file is not None or options.action == "replay" else _download(options.name)
    shown = _update(options, file, overrides)
    done = "Recorded up to" if shown.added else "Nothing is new since"
    print(f"{done} {forward.clock.shown(shown.through)}.", *shown.notes, sep="\n")
    print_list(shown.listing, shown.orders, shown.money)
    print_forward(shown.test)
    if failed:
        raise forward.NotReady(
            f"The download {failed[0]} failed, so the files may be stale. Try again later."
        )
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dartboard forward",
        description="Record predictions before their outcomes, and judge them as those arrive.",
        epilog=STATUSES,
    )
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    start, update, show, replay = (
        actions.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        for name, text in {
            "start": "freeze a run's model or signal, with its baselines, metric, costs and refits",
            "update": "download, predict what is new, settle what has matured, and print today's list",
            "show": "print the three answers, and write the test's page",
            "replay": "rehearse a test on history, one bar at a time",
        }.items()
    )
    for each in (start, update, show, replay):
        each.add_argument("name", metavar="NAME", help="the test's, which is kept in forward/NAME")
    for each in (start, replay):
        each.add_argument("run", metavar="RUN", help="a run's id, its start, or models:/NAME@ALIAS")
        each.add_argument(
            "--refit-every",
            type=int,
            metavar="N",
            help="dates with samples between refits; 0 is never (default: as in the run's walk-forward)",
        )
    for each in (start, update, replay):
        each.add_argument(
            "files",
            nargs="*",
            metavar="FILE",
            help="the prices, filings or signal with their history, and others as data.KEY=FILE "
            "(default: the last ones given, or the run's)",
        )
    replay.add_argument("--since", required=True, metavar="DATE", help="the first day to predict")
    for each in (update, replay):
        each.add_argument("--until", metavar="DATE", help="a replay's last day (default: the data's)")
        each.add_argument("--as-is", action="store_true", help="take data that looks partial to be right")
    tables = show.add_mutually_exclusive_group()
    tables.add_argument("--csv", action="store_true", help="print the record as CSV")
    tables.add_argument("--orders", action="store_true", help="print the next open's orders as CSV")
    tables.add_argument("--trades", action="store_true", help="print the trades so far as CSV")
    show.add_argument("--out", type=Path, default=Path("report"), metavar="DIR", help="default: report")
    return parser


def _download(name: str) -> list[str]:
    """Those of params.yaml, as `dvc repro` would run them. Returns the ones that failed."""
    from contextlib import redirect_stdout

    from dartboard.cli import main as dartboard
    from dartboard.experiment.pipeline import Params
    from dartboard.forward.record import names

    downloads = Params.read().downloads if Path("params.yaml").exists() and name in names() else {}
    with redirect_stdout(sys.stderr):
        statuses = {own: dartboard(["stage", "fetch", own]) for own in downloads}
    if 130 in statuses.values():
        raise KeyboardInterrupt
    return [own for own, status in statuses.items() if status]


def _update(options: argparse.Namespace, file: str | None, overrides: list[str]) -> Shown:
    from tqdm import tqdm

    from dartboard.forward import update

    with tqdm(unit="bar", leave=False, disable=None, delay=5) as bar:

        def on_day(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        return update(options.name, file, overrides, as_is=options.as_is, until=options.until, on_day=on_day)


def _show(shown: Shown, options: argparse.Namespace) -> int:
    from dartboard.report.files import write_forward
    from dartboard.report.forward import print_forward
    from dartboard.report.forward_list import print_list
    from dartboard.spreadsheets import csv_bytes

    if options.csv or options.orders or options.trades:
        table = shown.predictions() if options.csv else shown.orders if options.orders else shown.trades()
        if table is None:
            print(
                f"{options.name} has no {'orders' if options.orders else 'final trades'} yet.",
                file=sys.stderr,
            )
        else:
            sys.stdout.buffer.write(csv_bytes(table))
        return 0
    print_list(shown.listing, shown.orders, shown.money)
    print_forward(shown.test)
    print(f"\nWrote {write_forward(shown.test, options.out)}.")
    return 0
