"""The LSTM and seq2seq models as scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dartboard.models import checks
from dartboard.models.neural import NeuralNet
from dartboard.models.runs import Batches
from dartboard.models.sequence.network import Network


class _Recurrent(NeuralNet):
    """`NeuralNet` around `Network`. Dropout's masks come with the batches, so that runs can share threads."""

    objective, sizes, trainer, weight_decay = "auto", None, None, 0.0
    _side_by_side, _decoder = True, False

    def __init__(
        self,
        window: int = 30,
        hidden: int = 32,
        layers: int = 1,
        strategy: str = "direct",
        dropout: float = 0.0,
        epochs: int = 30,
        learning_rate: float = 0.005,
        batch_size: int | None = None,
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
        for name, most in {"window": 2000, "hidden": 2048, "layers": 8}.items():
            checks.whole(f"model.{name}", getattr(self, name), most)
        checks.within("model.dropout", self.dropout, 0, 0.95)
        checks.one_of("model.strategy", self.strategy, "direct", "recursive")
        super().check()

    def _module(self) -> Callable[..., Network]:
        recursive = self.strategy == "recursive" and not (hasattr(self, "classes_") or self._flat)
        sizes = {"hidden": self.hidden, "layers": self.layers}
        return partial(Network, **sizes, decoder=self._decoder, recursive=recursive)

    def _batches(self, X: np.ndarray, y: np.ndarray, generator: np.random.Generator) -> Batches:
        return replace(super()._batches(X, y, generator), draw=self._masks)

    def _masks(self, generator: np.random.Generator, count: int) -> list[np.ndarray]:
        kept = generator.random((count, self.hidden), np.float32) >= self.dropout
        return [kept / np.float32(1 - self.dropout)]


class LSTM(_Recurrent):
    """A plain LSTM. It classifies, regresses on a 1-D `y` with fractions, and forecasts a 2-D one.

    `X` is (samples, `window`, features). To forecast, `y` is (samples, horizon) and continues the first
    feature, on the same scale. The untrained network predicts no change, or even odds, and is kept if no
    epoch does better on the validation samples.

    Parameters
    ----------
    window, hidden, layers
        The bars that it reads, and the width and the number of its layers.
    strategy
        `direct` predicts every bar ahead at once. With `recursive`, each predicted bar feeds the next.
    dropout
        The share of the last layer's values that are dropped in training.
    stride
        An epoch draws one in this many windows.
    epochs, learning_rate, batch_size, valid_size, patience, runs, random_state
        As for `dartboard.models.neural.NeuralNet`. The runs train at once, on a core each.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 5, 2))
    >>> LSTM(window=5, epochs=2).fit(X, X[:, -1, 0] > 0).predict_proba(X).shape
    (100, 2)
    """


class Seq2Seq(_Recurrent):
    """An LSTM encoder that hands its state to an LSTM decoder, which takes one step per bar ahead.

    It only forecasts. Its parameters are those of `LSTM`.

    Examples
    --------
    >>> series = np.lib.stride_tricks.sliding_window_view(np.sin(np.arange(100)), 8)
    >>> X, y = series[:, :5, None], series[:, 5:]
    >>> Seq2Seq(window=5, strategy="recursive", epochs=2).fit(X, y).predict(X).shape
    (93, 3)
    """

    objective, tasks, _decoder = "regression", ("forecast",), True
