"""How long do verdicts take? One cell's interval, the corrected tests, and `dartboard report` on 1,000 runs.

    python benchmarks/reporting.py [--runs 1000] [--folder DIR] [--prepare]

The runs are simulated, and logged to a real MLflow store, which takes longer than reporting on them. To time
only the report, fill a folder with `--prepare`, and then run again with the same `--folder`.
"""

import argparse
import io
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
from dartboard.evaluation.classification import classification_metrics
from dartboard.evaluation.predictions import score_table
from dartboard.evaluation.significance import cell_outputs
from dartboard.evaluation.significance.bootstrap import confidence_set, step_down
from false_winners import Scenario, sweep
from sklearn.metrics import roc_auc_score

from dartboard.outputs import Outputs
from dartboard.tracking import Tracker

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


def our_tests(gains):
    parts = np.add.reduceat(gains, np.arange(32) * len(gains) // 32).T
    step_down(parts, 1.0)
    confidence_set(parts, 1.0)


def arch_tests(gains):
    StepM(np.zeros(len(gains)), -gains, size=0.05, reps=PEER_REPLICATES, seed=0).compute()
    MCS(-gains, size=0.05, reps=PEER_REPLICATES, seed=0).compute()


def log_runs(count):
    """The hardest case: every run is another configuration on one test set, and has a backtest."""
    tracker, rng = Tracker(), np.random.default_rng(0)
    table = next(sweep(Scenario("roc_auc"), 0))
    days = table["known_at"].unique().sort()
    for number in range(count):
        score = rng.random(len(table))
        rows = table.with_columns(score=score, prediction=(score > 0.5).astype(int))
        returns = io.BytesIO()
        pl.DataFrame({"time": days, "strategy": rng.normal(0, 0.01, len(days))}).write_parquet(returns)
        params = {"dataset": "noise", "model": f"model_{number % 5}", "model.C": number // 10}
        params["validation"] = ("wfv", "rwfv")[number // 5 % 2]
        overrides = [f"{key}={value}" for key, value in params.items()]
        tags = {"test_set": "noise", "baselines": '["luck"]', "simulated": "true", "chronological": "true"}
        tags |= {"fingerprint": str(number), "configuration": str(number), "overrides": json.dumps(overrides)}
        tags["command"] = " ".join(["dartboard run", *overrides])
        outputs = (
            score_table(rows, lambda part: classification_metrics(part, 2), ["luck"])
            | cell_outputs(rows, "roc_auc", ["luck"])
            | Outputs(tags=tags, files={"returns.parquet": returns.getvalue()})
        )
        tracker.log(f"run {number}", params | {f"setting_{n}": n for n in range(25)}, outputs)


def report():
    subprocess.run(
        [Path(sys.executable).with_name("dartboard"), "report"], check=True, stdout=subprocess.DEVNULL
    )


def compare(runs):
    print(f"{'':<48}{'ours':>10}{'arch':>12}")
    small, large = (next(sweep(Scenario("roc_auc", stocks=stocks, days=1000), 0)) for stocks in (4, 500))
    cell_outputs(small, "roc_auc", ["luck"])
    show(
        "ROC AUC interval, 4,000 rows",
        seconds(cell_outputs, small, "roc_auc", ["luck"]),
        seconds(arch_interval, small),
    )
    show("ROC AUC interval, 500,000 rows", seconds(cell_outputs, large, "roc_auc", ["luck"]))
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
