"""The LSTM and seq2seq models as scikit-learn estimators."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state

from dartboard.errors import DartboardError
from dartboard.models import checks
from dartboard.models.lightning import train
from dartboard.models.sequence.network import Network
from dartboard.models.sequence.runs import Batches, KeepBest, Runs, one_thread_each
from dartboard.outputs import Outputs
from dartboard.validation.timeline import Timeline


class _Recurrent(BaseEstimator):
    """`X` is (samples, `window`, features). To forecast, `y` is (samples, horizon) and continues the first
    feature, on the same scale.

    `runs` independently seeded networks train at once, and are averaged. An epoch draws one in `stride` of
    the windows. The last `valid_size` of the samples choose each run's best epoch, and stop it after
    `patience` worse ones; with `None`, every sample trains for all `epochs`.
    """

    input_kind = "sequence"
    _decoder = False

    def __init__(
        self,
        window: int = 30,
        hidden: int = 32,
        layers: int = 1,
        strategy: str = "direct",
        dropout: float = 0.0,
        epochs: int = 30,
        learning_rate: float = 0.005,
        batch_size: int = 64,
        stride: int = 1,
        valid_size: float | None = 0.2,
        patience: int = 4,
        runs: int = 1,
        random_state: int | None = None,
    ) -> None:
        self.window = window
        self.hidden = hidden
        self.layers = layers
        self.strategy = strategy
        self.dropout = dropout
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.stride = stride
        self.valid_size = valid_size
        self.patience = patience
        self.runs = runs
        self.random_state = random_state

    def check(self, first_test: Any = None) -> None:
        for name, most in {"window": 2000, "hidden": 2048, "layers": 8, "runs": 100}.items():
            checks.whole(f"model.{name}", getattr(self, name), most)
        for name in ("epochs", "batch_size", "stride", "patience"):
            checks.whole(f"model.{name}", getattr(self, name), 1_000_000)
        checks.within("model.dropout", self.dropout, 0, 0.95)
        checks.within("model.learning_rate", self.learning_rate, 0, 1)
        checks.one_of("model.strategy", self.strategy, "direct", "recursive")

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> Self:
        self.check()
        X, y = np.asarray(X, np.float32), np.asarray(y)
        if X.ndim != 3:
            raise DartboardError(f"X has the shape {X.shape}. Give windows: (samples, steps, features).")
        if classify := y.ndim == 1 and not self._decoder:
            self.classes_ = np.unique(y)
            y = y[:, None] == self.classes_
        y = y.astype(np.float32).reshape(len(X), -1)
        early, late = np.arange(len(X)), None
        if self.valid_size is not None:
            split = Timeline(len(X), known_at, label_end).tail(self.valid_size)
            if len(split[0]):  # Otherwise there are too few samples to spare any.
                early, late = split
        self.networks_, batches = self._build(X[early], y[early], classify)
        stopping = [] if late is None else [KeepBest(self.networks_, X[late], y[late], self.patience)]
        with one_thread_each(self.runs) as each:
            runs = Runs(self.networks_, self.learning_rate, each)
            self.outputs_ = train(runs, batches, epochs=self.epochs, callbacks=stopping)
        for kept in stopping:
            self.networks_ = kept.best
            self.outputs_ |= Outputs({"best_epoch": float(kept.epochs.mean())}, {"valid_loss": kept.curve})
        return self

    def _build(self, X: np.ndarray, y: np.ndarray, classify: bool) -> tuple[list[Network], Batches]:
        seeds = check_random_state(self.random_state).randint(2**31, size=self.runs).tolist()
        kind = {
            "decoder": self._decoder,
            "recursive": self.strategy == "recursive" and not classify,
            "classify": classify,
        }
        networks = []
        for seed in seeds:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(seed)
                networks.append(
                    Network(X.shape[2], y.shape[1], hidden=self.hidden, layers=self.layers, **kind)
                )
        generators = [np.random.default_rng(seed) for seed in seeds]
        return networks, Batches(X, y, generators, self.batch_size, self.stride, self.hidden, self.dropout)

    def predict_runs(self, X: Any) -> np.ndarray:
        """Each run's forecasts or class probabilities: (runs, samples, outputs)."""
        values = torch.stack([network.infer(np.asarray(X)).T for network in self.networks_]).double()
        return (values.softmax(-1) if self.networks_[0].classify else values).numpy()

    def predict(self, X: Any) -> np.ndarray:
        mean = self.predict_runs(X).mean(axis=0)
        return self.classes_[mean.argmax(axis=1)] if self.networks_[0].classify else mean


class LSTM(ClassifierMixin, _Recurrent):
    """A plain LSTM. It classifies a 1-D `y`, and forecasts a 2-D one."""

    tasks = ("classification", "ranking", "forecast")

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.predict_runs(X).mean(axis=0)


class Seq2Seq(RegressorMixin, _Recurrent):
    """An LSTM encoder that hands its state to an LSTM decoder, which takes one step per bar ahead."""

    tasks = ("forecast",)
    _decoder = True
