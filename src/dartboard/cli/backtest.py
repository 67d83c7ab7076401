"""`dartboard backtest`: trade a run's stored predictions again, with no new fit."""

import argparse
from pathlib import Path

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
    parser.add_argument("--out", type=Path, metavar="DIR", help="also save its tables there, as CSV files")
    options = parser.parse_intermixed_args(argv)

    from dartboard.experiment.overrides import parse
    from dartboard.experiment.scoring import backtest_run
    from dartboard.report.differences import portfolio
    from dartboard.spreadsheets import csv_bytes

    if options.out and any(len(parse(text)) > 1 for text in options.overrides):
        parser.error("--out takes one value of each setting")
    conclude(judged := backtest_run(options.run, options.overrides))
    if len(judged.results) > 1:
        return 0
    backtest = judged.results[0].backtest()
    curve = backtest.by_capital()
    print(*(f"  {line}".rstrip() for line in portfolio(backtest, curve)), sep="\n")
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        tables = {name: getattr(backtest, name) for name in ("returns", "holdings", "trades")} | {
            "capital": curve
        }
        for name, table in tables.items():
            (options.out / f"{name}.csv").write_bytes(csv_bytes(table))
        print(f"\nWrote {', '.join(f'{name}.csv' for name in tables)} to {options.out}.")
    return 0
