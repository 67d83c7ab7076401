"""Each command as a user types it, start-up included, on a small input and on the whole Korean market.

python benchmarks/commands.py [DATA]
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dartboard.tracking import Tracker


def seconds(*arguments):
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "dartboard", *map(str, arguments)], capture_output=True)
    if done.returncode:
        sys.exit(done.stdout.decode() + done.stderr.decode())
    return time.perf_counter() - started


def timings(prices, cell, filings):
    cell = [*cell, f"data.prices={prices}"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return {
            "init": seconds("init", "study"),
            "inspect": seconds("inspect", prices),
            "run": seconds("run", *cell),
            "run, already finished": seconds("run", *cell),
            "predict": seconds("predict", Tracker().records()[0].run_id, prices, "--out", "scores.parquet"),
            "report": seconds("report"),
            "tune, 10 trials": seconds("tune", *cell, "--trials", 10),
            "audit": seconds("audit", *cell),
            "study events": seconds("study", "events", *filings),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="../shared/data", type=Path)
    data = parser.parse_args().data.resolve()
    small = timings(data / "krx/005930.KS.csv", ["dataset=direction"], [])
    filings = [f"data.filings={data / 'filings/list.csv'}", f"data.prices={data / 'krx/daily'}"]
    large = timings(data / "krx/daily", ["experiment=naive_bayes_winners"], filings)
    print(f"{'seconds':<24}{'small':>8}{'large':>8}")
    for name in small:
        print(f"{name:<24}{small[name]:8.1f}{large[name]:8.1f}")


if __name__ == "__main__":
    main()
