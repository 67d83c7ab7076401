"""The RWFV study, tracking included, beside GridSearchCV(n_jobs=2) over the same windows with no tracking.

python benchmarks/rwfv.py [DATA] [--folds 12]
"""

import argparse
import contextlib
import io
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from dartboard.experiment.config import compose
from dartboard.experiment.inputs import build_samples, load_data
from dartboard.models.scaling import Scaler
from dartboard.tracking import Tracker

BLOCK, STEP, VALUES_OF_C = 60, 120, (0.1, 1, 10)
PEERS = {
    "logreg_l1": LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0),
    "logreg_l2": LogisticRegression(solver="newton-cholesky"),
    "svm_rbf": SVC(kernel="rbf"),
    "svm_poly": SVC(kernel="poly"),
}


def peer(model, X, y, folds):
    """Predictions for each value of C. One search per test block covers every window and every C."""
    pipeline = make_pipeline(Scaler(), model)
    name, predictions = f"{pipeline.steps[-1][0]}__C", defaultdict(list)
    for test in range(len(y) - folds * BLOCK, len(y), BLOCK):
        valid = test - BLOCK
        firsts = [valid - size for size in [*range(STEP, valid, STEP), valid]]
        windows = [(np.arange(first, valid), np.arange(valid, test)) for first in firsts]
        search = GridSearchCV(pipeline, {name: VALUES_OF_C}, cv=windows, n_jobs=2, refit=False)
        results = search.fit(X[:test], y[:test]).cv_results_
        for row, C in enumerate(VALUES_OF_C):
            first = max(enumerate(firsts), key=lambda w: (results[f"split{w[0]}_test_score"][row], w[0]))[1]
            fitted = clone(pipeline).set_params(**{name: C}).fit(X[first:test], y[first:test])
            predictions[C].extend(fitted.predict(X[test : test + BLOCK]))
    return predictions


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="../shared/data", type=Path)
    parser.add_argument("--folds", type=int, default=12)
    options = parser.parse_args()
    prices = f"data.prices={(options.data / 'crypto').absolute()}"
    study = ["experiment=rwfv_paper", prices, "validation=rwfv", f"validation.n_splits={options.folds}"]

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "dartboard", "run", *study], check=True, capture_output=True)
        ours, found, busy = time.perf_counter() - started, {}, defaultdict(float)
        for record in Tracker().records():
            model, symbol, C = (record.params[key] for key in ("model", "data.symbols", "model.C"))
            found[model, symbol, float(C)] = pl.read_parquet(io.BytesIO(record.read("predictions.parquet")))
            busy[model] += record.metrics["seconds"]
    print(f"dartboard: {ours:.1f} s", flush=True)

    theirs, same = defaultdict(float), defaultdict(list)
    for symbol in sorted({key[1] for key in found}):
        config = compose(["dataset=direction", prices, f"data.symbols={symbol}"])
        samples = build_samples(config, load_data(config)).labelled()
        X, y = samples.inputs("table", np.arange(len(samples))), samples.labels
        for name, model in PEERS.items():
            started = time.perf_counter()
            predictions = peer(model, X, y, options.folds)
            theirs[name] += time.perf_counter() - started
            for C, expected in predictions.items():
                same[name].extend(found[name, symbol, C]["prediction"].to_numpy() == expected)

    print("model       ours s   peer s   ratio   same predictions")
    rows = [(name, ours * busy[name] / sum(busy.values()), theirs[name], same[name]) for name in PEERS]
    rows.append(("all", ours, sum(theirs.values()), np.concatenate(list(same.values()))))
    for name, mine, other, agree in rows:
        print(f"{name:<10}{mine:8.1f}{other:9.1f}{other / mine:8.2f}{np.mean(agree):12.2%}")
    print("Our one command's time is shared among the models by the time that their cells took.")


if __name__ == "__main__":
    main()
