"""How often is a question answered yes in a simulated world without skill?

    python benchmarks/false_winners.py [--seeds 200] [--only WORLD ...]

Each world of worlds.py goes from raw tables through `make_samples`, `evaluate` and `compare`.
"""

import argparse
import time

import numpy as np
from worlds import WORLDS

from dartboard import compare

QUESTIONS = ("beats_baseline", "adds_to_baseline", "pays_after_costs")


def yeses(name, seeds):
    """For each question, the share of the seeds in which any try gets a yes; NaN if it never applies."""
    found = []
    for seed in range(seeds):
        verdicts = compare(WORLDS[name](np.random.default_rng(seed))).verdicts.values()
        found.append([np.max(np.array([getattr(v, q) for v in verdicts], float)) for q in QUESTIONS])
    return np.mean(found, axis=0)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=WORLDS, default=WORLDS)
    options = parser.parse_args()
    error = 1.96 * np.sqrt(0.05 * 0.95 / options.seeds)
    print(f"{options.seeds} seeds. A true 5% is measured to within {error:.1%}.")
    print(f"{'':<28}{'beats':>7}{'adds':>7}{'pays':>7}{'CPU s':>7}")
    for name in options.only:
        started = time.process_time()
        rates = "".join(
            f"{'–' if np.isnan(rate) else f'{rate:.1%}':>7}" for rate in yeses(name, options.seeds)
        )
        print(f"{name:<28}{rates}{time.process_time() - started:>7.0f}", flush=True)


if __name__ == "__main__":
    main()
