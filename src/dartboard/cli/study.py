"""`dartboard study`: describe filings and prices, with no model trained."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from dartboard.cli.overrides import parse_arguments, shown

if TYPE_CHECKING:
    from dartboard.studies.findings import Findings

STUDIES = {
    "plunges": "the worst fallers of each span, and their filings by category",
    "labels": "how well lexicon labels agree with later prices",
    "events": "mean abnormal return around filings, by label and filing type",
    "turnover": "traded value over market value; data.prices=a,b compares two sources",
    "label-diff": "which filings changed label between two git revisions, and why",
}


def main(argv: list[str]) -> int:
    chooser = argparse.ArgumentParser(
        prog="dartboard study",
        description="Write tables and plots, and log them to the MLflow experiment `studies`.",
        epilog="studies:\n" + "\n".join(f"  {name:<12}{summary}" for name, summary in STUDIES.items()),
        usage="%(prog)s STUDY [--help] [key=value ...]",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    chooser.add_argument("study", choices=STUDIES, metavar="STUDY")
    name = chooser.parse_args(argv[:1] or ["--help"]).study
    parser = _parser(name)
    if shown(parsed := parse_arguments(parser, argv[1:]), ["label=lexicon"]):
        return 0
    options = vars(parsed)
    overrides, out = options.pop("overrides"), options.pop("out")
    if name == "label-diff":
        revisions = [argument for argument in overrides if "=" not in argument]
        overrides = [argument for argument in overrides if "=" in argument]
        revisions = [end for revision in revisions for end in revision.split("..") if end]
        if len(revisions) > 2:
            parser.error("give at most two revisions")
        options |= dict(zip(("old", "new"), revisions, strict=False))

    from dartboard.studies.run import run_study

    _print(run_study(name, overrides, out, **options), out)
    return 0


def _parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"dartboard study {name}", description=STUDIES[name], argument_default=argparse.SUPPRESS
    )
    add = parser.add_argument
    if name == "label-diff":
        about = "OLD (default: HEAD), NEW (default: the working folder), and overrides as for `dartboard run`"
        add("overrides", nargs="*", default=[], metavar="OLD NEW key=value", help=about)
    else:
        add("overrides", nargs="*", default=[], metavar="key=value", help="as for `dartboard run`")
    add("--out", type=Path, default=Path("results/studies", name), help="folder (default: %(default)s)")
    if name == "plunges":
        add("--spans", type=days, help="trading days (default: 10,20,30,40,50)")
        add("--top", type=int, help="fallers per span (default: 10)")
    if name == "labels":
        add("--thresholds", type=shares, help="of the lexicon's step 3 (default: 0.5,0.6,0.75,0.9)")
        add("--horizon", type=int, help="trading days (default: as in label=outcome, 20)")
        add("--move", type=float, help="the return that counts as a rise or fall (default: likewise, 0.1)")
        add("--excess", action="store_true", help="subtract the return of data.index")
    if name == "events":
        add("--before", type=int, help="trading days (default: 10)")
        add("--after", type=int, help="trading days (default: 20)")
    return parser


def days(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def shares(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def _print(findings: Findings, out: Path) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column in findings.summary:
        numeric = not column.str.contains(r"\p{L}").any()
        table.add_column(
            column.name, justify="right" if numeric else "left", no_wrap=numeric, overflow="fold"
        )
    for row in findings.summary.iter_rows():
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(findings.title, style="bold")
    if table.row_count:
        console.print(table)
    console.print(*findings.remarks, f"Tables and plots are in {out}.", sep="\n")
