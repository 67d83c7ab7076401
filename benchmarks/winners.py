"""The monthly naive Bayes study on the whole Korean market: wall time, peak memory and results.

    python benchmarks/winners.py [--data ../shared/data] [--fundamentals] [override ...]

It times the whole command in an empty folder: reading, factors, walk-forward, backtest and tracking.
"""

import argparse
import contextlib
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dartboard.tracking import Tracker

SHOWN = ("rank_ic", "rank_icir", "total_return", "sharpe", "max_drawdown", "annual_", "darts_", "quantile_")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--fundamentals", action="store_true", help="add size, ROE, EPS, PER and PBR")
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()
    files = {"prices": "krx/daily", "index": "krx/KOSPI.csv"}
    if options.fundamentals:
        files["fundamentals"] = "fundamentals"
    command = [Path(sys.executable).with_name("dartboard"), "run", "experiment=naive_bayes_winners"]
    command += [f"data.{name}={options.data.resolve() / path}" for name, path in files.items()]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        started = time.perf_counter()
        subprocess.run([*command, *options.overrides], check=True)
        seconds = time.perf_counter() - started
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        (record,) = Tracker().records()
    for name, value in sorted(record.metrics.items()):
        if any(part in name for part in SHOWN) and not name.startswith("fold_"):
            print(f"{name:45} {value:8.3f}")
    print(f"{seconds:.1f} s, {peak:.2f} GB")


if __name__ == "__main__":
    main()
