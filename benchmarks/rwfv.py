"""The RWFV study beside GridSearchCV over the same windows, with no tracking and no start-up on its side.

python benchmarks/rwfv.py [PRICES] [--folds 12]

Both the peer and `dartboard.evaluate` run on a pool of processes that is already warm. The peer gets one
search for each symbol and test block, so that no core waits, and skips scikit-learn's input checks.
"""

import argparse
import contextlib
import io
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import dartboard
from dartboard.experiment.config import compose
from dartboard.experiment.inputs import build_model
from dartboard.models.scaling import Scaler
from dartboard.tracking import Tracker
from dartboard.validation import ReverseWalkForward

BLOCK, STEP, VALUES_OF_C = 60, 120, (0.1, 1, 10)
PEERS = {
    "logreg_l1": LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0),
    "logreg_l2": LogisticRegression(solver="newton-cholesky"),
    "svm_rbf": SVC(kernel="rbf"),
    "svm_poly": SVC(kernel="poly"),
}
LOGISTIC = ["logreg_l1", "logreg_l2"]


def peer(model, X, y, test):
    """One test block's predictions for each value of C. One search covers every window and every C."""
    pipeline, valid = make_pipeline(Scaler(), model), test - BLOCK
    name, predictions = f"{pipeline.steps[-1][0]}__C", []
    firsts = [valid - size for size in [*range(STEP, valid, STEP), valid]]
    windows = [(np.arange(first, valid), np.arange(valid, test)) for first in firsts]
    search = GridSearchCV(pipeline, {name: VALUES_OF_C}, scoring=accuracy, cv=windows, refit=False)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        results = search.fit(X[:test], y[:test]).cv_results_
    for row, C in enumerate(VALUES_OF_C):
        first = max(enumerate(firsts), key=lambda w: (results[f"split{w[0]}_test_score"][row], w[0]))[1]
        fitted = clone(pipeline).set_params(**{name: C}).fit(X[first:test], y[first:test])
        predictions.append(fitted.predict(X[test : test + BLOCK]))
    return predictions


def accuracy(model, X, y):
    """Quicker than scikit-learn's scorer."""
    return np.mean(model.predict(X) == y)


def evaluated(model, samples, folds):
    cv = ReverseWalkForward(folds, BLOCK, valid_size=BLOCK, min_train=STEP, step=STEP)
    return dartboard.evaluate(model, samples, cv).predictions["prediction"].to_numpy()


def command(prices, folds, models):
    """The seconds that `dartboard run` takes in a new folder, each model's share, and its predictions."""
    study = ["experiment=rwfv_paper", f"data.prices={prices}", "validation=rwfv", f"model={','.join(models)}"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        started = time.perf_counter()
        line = [sys.executable, "-m", "dartboard", "run", "-m", *study, f"validation.n_splits={folds}"]
        subprocess.run(line, check=True, capture_output=True)
        seconds, found, busy = time.perf_counter() - started, {}, defaultdict(float)
        for record in Tracker().records():
            model, symbol, C = (record.params[key] for key in ("model", "data.symbols", "model.C"))
            table = pl.read_parquet(io.BytesIO(record.read("predictions.parquet")))
            found[model, symbol, float(C)] = table["prediction"].to_numpy()
            busy[model] += record.metrics["seconds"]
    return seconds, {model: seconds * own / sum(busy.values()) for model, own in busy.items()}, found


def timed(pool, function, calls):
    started = time.perf_counter()
    results = pool(joblib.delayed(function)(*call) for call in calls)
    return time.perf_counter() - started, results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices", nargs="?", default="../shared/data/crypto", type=Path)
    parser.add_argument("--folds", type=int, default=12)
    options = parser.parse_args()
    prices, folds = options.prices.absolute(), options.folds
    symbols = dartboard.read_prices(prices)["symbol"].unique().sort().to_list()
    samples = [dartboard.make_samples("direction", prices=prices, symbols=[s]).labelled() for s in symbols]
    arrays = [(each.inputs("table", np.arange(len(each))), each.labels) for each in samples]
    blocks = [(X, y, len(y) - BLOCK * left) for X, y in arrays for left in range(folds, 0, -1)]

    seconds, expected, same = defaultdict(dict), {}, defaultdict(list)
    with joblib.Parallel(n_jobs=-1, batch_size=1) as pool:
        for name, theirs in PEERS.items():
            ours = [build_model(compose([f"model={name}", f"model.C={C}"])) for C in VALUES_OF_C]
            timed(pool, peer, [(theirs, *arrays[0], 3 * STEP)] * 2 * joblib.cpu_count())
            timed(pool, evaluated, [(ours[0], samples[0], folds)] * joblib.cpu_count())
            seconds[name]["peer"], found = timed(pool, peer, [(theirs, *block) for block in blocks])
            found = np.reshape(found, (len(symbols), folds, -1, BLOCK)).swapaxes(1, 2)
            keys = list(product([name], symbols, VALUES_OF_C))
            expected |= zip(keys, found.reshape(len(keys), -1), strict=True)
            calls = [(model, each, folds) for each, model in product(samples, ours)]
            seconds[name]["evaluate"], found = timed(pool, evaluated, calls)
            same[name] += [expected[key] == own for key, own in zip(keys, found, strict=True)]
    alone, _, _ = command(prices, folds, LOGISTIC)
    _, shares, found = command(prices, folds, PEERS)
    for key, own in found.items():
        same[key[0]].append(expected[key] == own)

    print(f"{len(symbols)} symbols, {sum(map(len, samples)):,} samples, {folds} folds")
    print("              peer s   evaluate s   ratio    run s   ratio   same predictions")
    for label, names in [*((name, [name]) for name in PEERS), ("logistic", LOGISTIC), ("all", PEERS)]:
        other, mine = (sum(seconds[name][side] for name in names) for side in ("peer", "evaluate"))
        share, agree = sum(shares[name] for name in names), np.mean([same[name] for name in names])
        print(
            f"{label:<10}{other:10.1f}{mine:13.1f}{other / mine:8.1f}"
            f"{share:9.1f}{other / share:8.1f}{agree:12.2%}"
        )
    print("`run` is one command, start-up and tracking included, shared out by what each model's cells took.")
    other = sum(seconds[name]["peer"] for name in LOGISTIC)
    print(f"A command for the logistic regressions alone: {alone:.1f} s, ratio {other / alone:.1f}")


if __name__ == "__main__":
    main()
