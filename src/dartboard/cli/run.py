"""`dartboard run`: one cell, or a grid of them."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from dartboard.cli.overrides import parse_arguments, shown

if TYPE_CHECKING:
    from dartboard.experiment.sweep import Sweep


def main(argv: list[str]) -> int:
    from dartboard.workspace import config_groups

    choices = "\n".join(f"  {group}: {', '.join(names)}" for group, names in config_groups().items())
    example = "dartboard run -m dataset=direction model=logreg_l2,lightgbm validation=wfv,rwfv"
    parser = argparse.ArgumentParser(
        prog="dartboard run",
        description="Train, score beside the baselines, and track in MLflow. Finished cells are skipped.",
        epilog=f"example:\n  {example}\n\nchoices:\n{choices}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="Hydra overrides")
    parser.add_argument("-m", "--multirun", action="store_true", help="run every combination of a,b values")
    parser.add_argument("-j", "--jobs", type=int, help="cells at once (default: what cores and memory allow)")
    parser.add_argument(
        "--force", action="store_true", help="also rerun finished cells, and reuse no earlier fit"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="check the cells, list them, and count their fits"
    )
    if shown(options := parse_arguments(parser, argv)):
        return 0

    from dartboard.experiment.config import Composer

    cells = Composer().cells(options.overrides, options.multirun)

    from dartboard.experiment.sweep import run_cells

    sweep = run_cells(cells, force=options.force, jobs=options.jobs, dry_run=options.dry_run)
    if options.dry_run:
        for job in sweep.jobs:
            print(f"{'skip' if job.fingerprint in sweep.finished else 'run '}  {job.name}")
        print(f"{len(sweep.pending)} to run, {len(sweep.finished)} already finished.")
        if sweep.fits and sweep.fits.asked:
            asked, needed = sweep.fits
            saved = f", of {asked:,} without sharing" if needed < asked else ""
            print(f"Fits to make: at most {needed:,}{saved}.")
        return 0
    return conclude(sweep)


def conclude(sweep: Sweep) -> int:
    """Print the verdicts, then the failures. Returns the exit status."""
    from dartboard.report.terminal import print_boards
    from dartboard.verdicts import build_boards

    focus = [record.run_id for record in sweep.records]
    print_boards(build_boards(sweep.runs, focus), focus)
    if sweep.failures:
        print(
            f"{len(sweep.failures)} of {len(sweep.jobs)} cells failed. MLflow has their tracebacks.",
            file=sys.stderr,
        )
    for job in sweep.jobs:
        if failure := sweep.failures.get(job.fingerprint):
            print(f"  {job.name}: {failure.cause}", file=sys.stderr)
    return 1 if sweep.failures else 0
