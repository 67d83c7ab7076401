"""Peak memory of making daily Alpha158 samples of the whole Korean market, beside the factors' own size.

    python benchmarks/factors_memory.py [--data ../shared/data] [--starts 2021 2014] [--dataset winner_loser]

Each start runs in a fresh process. Needs Linux.
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import dartboard


def measure(prices, dataset, start):
    daily = {} if dataset == "direction" else {"rebalance": "daily"}
    samples = dartboard.make_samples(dataset, prices=prices, features="alpha158", start=start, **daily)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    own = 4 * samples.features.height * len(samples.feature_names)
    return f"from {start}: {len(samples):,} samples, factors {own / 1e9:.1f} GB, peak {peak / 1e9:.1f} GB"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--starts", nargs="+", default=["2021", "2014"])
    parser.add_argument("--dataset", default="winner_loser", choices=["winner_loser", "plunges", "direction"])
    options = parser.parse_args()
    for start in options.starts:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            print(process.submit(measure, options.data / "krx/whole-market", options.dataset, start).result())


if __name__ == "__main__":
    main()
