"""`dartboard backtest`: trade a run's stored predictions again, with no new fit."""

import argparse

from dartboard.cli.score import conclude


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard backtest",
        description="Trade a run's stored predictions on other terms, with no new fit. Each setting is "
        "tracked as a try of whether it pays, and as no new try of skill.",
        epilog="example: dartboard backtest 3f9c backtest.capital=1e9 backtest.top_k=20,50",
    )
    parser.add_argument("run", metavar="RUN", help="a run's id, its start, or a model's URI")
    parser.add_argument("overrides", nargs="*", metavar="backtest.key=value", help="a,b tries each value")
    options = parser.parse_intermixed_args(argv)

    from dartboard.experiment.scoring import backtest_run

    conclude(backtest_run(options.run, options.overrides))
    return 0
