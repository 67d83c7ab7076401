"""How long do verdicts take? One cell's interval, the corrected tests, and `dartboard report` on 1,000 runs.

    python benchmarks/reporting.py [--runs 1000] [--folder DIR] [--prepare]

The runs are simulated, and logged to a real MLflow store, which takes longer than reporting on them. To time
only the report, fill a folder with `--prepare`, and then run again with the same `--folder`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl
from arch.bootstrap import MCS, CircularBlockBootstrap, StepM
from power import Scenario, results, sweep
from sklearn.metrics import roc_auc_score

from dartboard.backtest import Backtest
from dartboard.metrics import METRICS
from dartboard.outputs import Outputs
from dartboard.tracking import Tracker
from dartboard.verdicts.blocks import cut_blocks
from dartboard.verdicts.bootstrap import confidence_set, margin, step_down, weakest
from dartboard.verdicts.weighing import with_returns

PEER_REPLICATES = 200
"""A twentieth of ours, to keep the wait short."""


def seconds(work, *arguments):
    started = perf_counter()
    work(*arguments)
    return perf_counter() - started


def show(name, ours, peer=None):
    against = "" if peer is None else f"{peer:>10.2f} s{peer / ours:>8.0f}×"
    print(f"{name:<48}{ours:>8.3f} s{against}", flush=True)


def arch_interval(table):
    bootstrap = CircularBlockBootstrap(240, table["target"].to_numpy(), table["score"].to_numpy(), seed=0)
    bootstrap.conf_int(roc_auc_score, reps=PEER_REPLICATES, method="percentile")


def our_interval(table):
    blocks = cut_blocks(table, len(table))
    split, shares = (
        METRICS["roc_auc"].split(table, blocks.of_row, blocks.count),
        np.bincount(blocks.of_row) / len(table),
    )
    margin((1 - shares) * (split.whole - split.without), shares, blocks.inflation)


def our_tests(gains):
    parts = np.add.reduceat(gains, np.arange(32) * len(gains) // 32).T
    step_down([weakest(row[None], 1.0) for row in parts])
    confidence_set(parts, 1.0)


def arch_tests(gains):
    StepM(np.zeros(len(gains)), -gains, size=0.05, reps=PEER_REPLICATES, seed=0).compute()
    MCS(-gains, size=0.05, reps=PEER_REPLICATES, seed=0).compute()


def log_runs(count):
    """The hardest case: every run is another configuration on one test set, and has a backtest."""
    tracker, rng = Tracker(), np.random.default_rng(0)
    table = next(sweep(Scenario("roc_auc"), 0))
    days = table["known_at"].unique().sort()
    scores = (rng.random(len(table)) for _ in range(count))
    tables = (table.with_columns(score=score, prediction=(score > 0.5).astype(int)) for score in scores)
    for number, result in enumerate(results(tables, "roc_auc")):
        returns = pl.DataFrame({"time": days, "strategy": rng.normal(0, 0.01, len(days)), "market": 0.0})
        evidence = with_returns(result.evidence, returns, {}, result.task)
        params = {"dataset": "noise", "model": f"model_{number % 5}", "model.C": number // 10}
        params["validation"] = ("wfv", "rwfv")[number // 5 % 2]
        overrides = [f"{key}={value}" for key, value in params.items()]
        tags = dict(result.as_run().tags)
        tags |= {"fingerprint": str(number), "configuration": str(number), "overrides": json.dumps(overrides)}
        tags["command"] = " ".join(["dartboard run", *overrides])
        files = Backtest(returns, {}, {}, {}).files() | {"evidence.json": evidence.to_bytes()}
        outputs = Outputs(result.metrics, tags=tags, files=files)
        tracker.log(f"run {number}", params | {f"setting_{n}": n for n in range(25)}, outputs)


def report():
    subprocess.run(
        [Path(sys.executable).with_name("dartboard"), "report"], check=True, stdout=subprocess.DEVNULL
    )


def compare(runs):
    print(f"{'':<48}{'ours':>10}{'arch':>12}")
    small, large = (next(sweep(Scenario("roc_auc", stocks=stocks, days=1000), 0)) for stocks in (4, 500))
    our_interval(small)
    show(
        "ROC AUC interval, 4,000 rows",
        seconds(our_interval, small),
        seconds(arch_interval, small),
    )
    show("ROC AUC interval, 500,000 rows", seconds(our_interval, large))
    for count in (20, 200):
        gains = np.random.default_rng(0).normal(size=(750, count))
        show(
            f"step-down and confidence set, {count} models",
            seconds(our_tests, gains),
            seconds(arch_tests, gains),
        )
    show(f"dartboard report, {runs:,} runs, tagging them all", seconds(report))
    show(f"dartboard report, {runs:,} runs, again", seconds(report))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--folder", type=Path, help="default: a temporary one")
    parser.add_argument("--prepare", action="store_true", help="only log the runs")
    options = parser.parse_args()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        if not Path("mlflow.db").exists():
            log_runs(options.runs)
        if not options.prepare:
            compare(options.runs)


if __name__ == "__main__":
    main()
