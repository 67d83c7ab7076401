"""Kill a sweep at random moments, finish it, and compare it with an unbroken one.

python benchmarks/kills.py [--kills 20]
"""

import argparse
import contextlib
import random
import subprocess
import sys
import tempfile
import time

from dartboard.tracking import Tracker

CELLS = ["dataset=direction", "model=logreg_l1,gaussian_nb", "validation=wfv,holdout", "seed=range(12)"]
COMMAND = [sys.executable, "-m", "dartboard", "run", "-m", *CELLS]


def kill_once(rng, while_starting):
    """Either anywhere in the start-up, or just after a cell ends, while runs are being written."""
    with subprocess.Popen(COMMAND, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as sweep:
        if not while_starting:
            next((line for line in sweep.stderr if line.startswith("[1/")), None)
        time.sleep(rng.uniform(0, 4 if while_starting else 0.3))
        sweep.kill()
    return sweep.returncode != 0


def results(kills):
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        landed = sum(kill_once(rng, while_starting=number < kills // 2) for number in range(kills))
        subprocess.run(COMMAND, check=True, capture_output=True)
        tracker = Tracker()
        statuses = [run.info.status for run in tracker.client.search_runs([tracker.experiment_id()])]
        stored = [
            (record.tags["fingerprint"], record.tags["beats_baseline"], record.read("predictions.parquet"))
            for record in tracker.records()
        ]
    return landed, statuses, sorted(stored)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    landed, statuses, stored = results(parser.parse_args().kills)
    _, expected_statuses, expected = results(0)
    print(
        f"{landed} kills: {statuses.count('FINISHED')} of {len(statuses)} runs finished; {len(expected)} due"
    )
    print(f"identical predictions and verdicts: {stored == expected}")
    sys.exit((statuses, stored) != (expected_statuses, expected))


if __name__ == "__main__":
    main()
