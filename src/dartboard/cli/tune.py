"""`dartboard tune`: search a model's settings, then score the winner once."""

import argparse
import math
import sys
from functools import partial

from dartboard.cli.overrides import parse_arguments, shown


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard tune",
        description="Search a model's settings on the samples before the test period, write the winner to "
        "conf/model, and score it once. The same command resumes a search, or extends it with more --trials.",
        epilog="example: dartboard tune dataset=direction model=lightgbm --trials 50",
    )
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help="as for dartboard run; search= picks the space"
    )
    parser.add_argument("--trials", type=int, default=30, help="in all, earlier ones included (default: 30)")
    parser.add_argument("-j", "--jobs", type=int, help="trials at once (default: up to 4, as cores allow)")
    parser.add_argument(
        "--timeout", type=float, default=math.inf, metavar="SECONDS", help="start no trial after this long"
    )
    if shown(options := parse_arguments(parser, argv)):
        return 0

    from dartboard.cli.run import conclude
    from dartboard.experiment.tuning.run import describe, tune

    tuning = tune(
        options.overrides,
        trials=options.trials,
        jobs=options.jobs,
        timeout=options.timeout,
        tell=partial(print, file=sys.stderr),
    )
    best = tuning.study.best
    print(
        f"Best of {len(tuning.study.trials)} trials: {describe(best, tuning.metric)} in validation, "
        f"baseline {best.outcome.baseline:.4g}.\n"
        "That score was picked for being the best, so trust only the test score below.\n"
        f"Written to {tuning.config_file}. To reuse it: {tuning.winner.command}\n"
        f"Trials and plots: {tuning.record.url}\n"
    )
    return conclude(tuning.sweep)
