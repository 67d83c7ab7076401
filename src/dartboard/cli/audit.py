"""`dartboard audit`: check a cell for leakage."""

import argparse

from dartboard.cli.overrides import parse_arguments, shown


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard audit",
        description="Alter the data after several dates, and check that nothing earlier moves. Then shuffle "
        "the targets, and check that skill vanishes. Exits with 1 if a check fails.",
        epilog="example: dartboard audit dataset=direction features=alpha158 model=lightgbm",
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="as for dartboard run")
    parser.add_argument(
        "--cuts", type=int, default=3, help="evenly spaced cut dates, besides those sought out (default: 3)"
    )
    parser.add_argument("--no-fit", action="store_true", help="check the dataset alone, and fit no model")
    if shown(options := parse_arguments(parser, argv)):
        return 0

    from rich.console import Console

    from dartboard.experiment.audit import audit
    from dartboard.experiment.audit.findings import LIMITS

    with Console(stderr=True).status("Reading data") as status:
        audits = audit(options.overrides, cuts=options.cuts, fit=not options.no_fit, on_step=status.update)
    print(*audits, LIMITS, sep="\n\n")
    return 0 if all(result.passed for result in audits) else 1
