"""The Samsung study's ten networks trained together, beside a plain PyTorch loop over the same ten.

    python benchmarks/forecasters.py [DATA_FOLDER] [--epochs N] [--models seq2seq lstm] [--windows 5 30]

The loop gets each run's own torch.nn.LSTM, initial weights, batches and dropout masks. It is timed as PyTorch
starts, and again held to one thread, which suits a network this small. Each time runs from windows to ten
forecast paths, without the extra fit that calibrates intervals, and is the best of three.
"""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
import torch
from sklearn.base import clone

from dartboard.core import Evaluation
from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.config import compose_cell
from dartboard.experiment.inputs import build_samples, load_data
from dartboard.models.sequence.estimators import LSTM, Seq2Seq


class PlainLoop:
    """Takes the place of an estimator's training."""

    def _train(self, blueprint, seeds, past, later):
        for seed in seeds:
            network, batches = (
                blueprint.build(seed).train(),
                self._batches(*past, np.random.default_rng(seed)),
            )
            optimiser = torch.optim.Adam(network.parameters(), self.learning_rate)
            for window, truth, keep in (batch for _ in range(self.epochs) for batch in batches):
                optimiser.zero_grad()
                torch.nn.functional.mse_loss(network(window, truth, keep), truth).backward()
                optimiser.step()
            self.networks_.append(network.eval())
        return {}, []


class PlainLSTM(PlainLoop, LSTM):
    pass


class PlainSeq2Seq(PlainLoop, Seq2Seq):
    pass


def timed(cell: Evaluation, model) -> tuple[float, float]:
    """Seconds, and the mean RMSE of the runs' paths."""
    (train, test), task = cell.splits[0], cell.task
    prepared = clone(task.prepare(model))
    X, y = task.inputs(prepared, train), task.targets(prepared, train)
    started = time.perf_counter()
    predictions = task.predict(prepared.fit(X, y), test)
    seconds = time.perf_counter() - started
    errors = predictions.select(r"^run_\d+$").to_numpy() - predictions.select("target").to_numpy()
    return seconds, np.sqrt((errors**2).mean(axis=0)).mean()


def best(cell: Evaluation, model) -> tuple[float, float]:
    return min(timed(cell, model) for _ in range(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--epochs", type=int, default=300)
    parser.add_argument("--models", nargs="+", default=["seq2seq", "lstm"])
    parser.add_argument("--windows", nargs="+", type=int, default=[5, 30])
    parser.add_argument("--set", nargs="+", default=[], help="more overrides, such as model.batch_size=32")
    args = parser.parse_args()
    study = [
        "experiment=samsung_seq2seq",
        f"data.prices={args.data / 'krx' / '005930.KS.csv'}",
        "dataset.coverage=null",
    ]
    threads = torch.get_num_threads()
    print(f"{threads} threads, {args.epochs} epochs")
    print("model    window  ours s  plain s  ratio  1 thread s  ratio  ours RMSE  plain RMSE")
    for name, window in product(args.models, args.windows):
        config = compose_cell(
            [*study, *args.set, f"model={name}", f"model.window={window}", f"model.epochs={args.epochs}"]
        )
        cell = evaluation_of(config, build_samples(config.config, load_data(config.config)).labelled())
        models = cell.model, {"lstm": PlainLSTM, "seq2seq": PlainSeq2Seq}[name](**cell.model.get_params())
        for model in models:  # Lazy imports and kernel set-up are nobody's training time.
            timed(cell, clone(model).set_params(epochs=1))
        (ours, our_error), (plain, plain_error) = (best(cell, model) for model in models)
        torch.set_num_threads(1)
        single = best(cell, models[1])[0]
        torch.set_num_threads(threads)
        print(
            f"{name:8} {window:6} {ours:7.2f} {plain:8.2f} {plain / ours:6.2f}"
            f" {single:11.2f} {single / ours:6.2f}"
            f" {our_error:10.1f} {plain_error:11.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
