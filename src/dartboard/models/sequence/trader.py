"""The LSTM policy trader as a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from dartboard.errors import DartboardError
from dartboard.models import checks
from dartboard.models.lightning import seeded, train
from dartboard.models.sequence.policy import Policy, RandomEpisodes, as_quotes, walk

BLOCK = 128
"""Windows encoded at a time when predicting."""


class PolicyTrader(BaseEstimator):
    """`X` is windows of one asset's consecutive bars. `y` is each next bar's `Quotes`, a column per field.

    An epoch is `updates` steps, each on `batch_size` episodes of `episode_length` decisions, with `rollouts`
    action sequences drawn through each. In training, the LSTM reads on through an episode from the window of
    its first bar. In `predict`, every decision reads its own window alone.
    """

    input_kind = "sequence"
    tasks = ("trading",)

    def __init__(
        self,
        window: int = 60,
        layers: Sequence[int] = (256, 128, 64, 32),
        layer_norm: bool = False,
        algorithm: str = "reinforce",
        epochs: int = 10,
        updates: int = 10,
        batch_size: int = 8,
        episode_length: int = 60,
        rollouts: int = 16,
        learning_rate: float = 0.003,
        discount: float = 0.9,
        entropy: float = 0.03,
        random_state: int | None = None,
    ) -> None:
        self.window = window
        self.layers = layers
        self.layer_norm = layer_norm
        self.algorithm = algorithm
        self.epochs = epochs
        self.updates = updates
        self.batch_size = batch_size
        self.episode_length = episode_length
        self.rollouts = rollouts
        self.learning_rate = learning_rate
        self.discount = discount
        self.entropy = entropy
        self.random_state = random_state

    def check(self, first_test: Any = None) -> None:
        if not isinstance(self.layers, list | tuple) or not 1 <= len(self.layers) <= 8:
            raise DartboardError(f"model.layers={self.layers}: give a list of 1 to 8 sizes, such as [64,32].")
        for size in self.layers:
            checks.whole("model.layers", size, 2048)
        limits = {
            "window": 2000,
            "episode_length": 2000,
            "batch_size": 1024,
            "epochs": 10**6,
            "updates": 10**6,
        }
        for name, most in limits.items():
            checks.whole(f"model.{name}", getattr(self, name), most)
        checks.whole("model.rollouts", self.rollouts, 1024, least=2)
        for name in ("learning_rate", "discount", "entropy"):
            checks.within(f"model.{name}", getattr(self, name), 0, 1)
        checks.one_of("model.algorithm", self.algorithm, "actor_critic", "reinforce")
        checks.one_of("model.layer_norm", self.layer_norm, True, False)

    def fit(self, X: Any, y: Any) -> Self:
        self.check()
        X, y = np.asarray(X, np.float32), np.asarray(y, float)
        quotes = as_quotes(y)
        if len(X) < 2 or not np.array_equal(quotes.previous_close[1:], quotes.close[:-1]):
            raise DartboardError(
                "The trader needs two or more training bars, in order and with none left out."
            )
        seed = check_random_state(self.random_state).randint(2**31)
        with seeded(seed):
            self.policy_ = Policy(
                X.shape[2],
                self.layers,
                layer_norm=self.layer_norm,
                critic=self.algorithm == "actor_critic",
                learning_rate=self.learning_rate,
                discount=self.discount,
                entropy=self.entropy,
                unit=float(np.log(quotes.close / quotes.previous_close).std() + quotes.buy_cost.mean())
                or 1.0,
            )
        length = min(self.episode_length, len(X) - 1)
        sizes = (length, self.batch_size, self.rollouts, self.updates)
        episodes = RandomEpisodes(X, y, *sizes, np.random.default_rng(seed))
        self.outputs_ = train(self.policy_, episodes, epochs=self.epochs, gradient_clip_val=1.0)
        self.outputs_.metrics["market_steps"] = self.epochs * self.updates * self.batch_size * length
        return self

    @torch.no_grad()
    def log_odds(self, X: Any) -> np.ndarray:
        """Of choosing to be long at each window: a column for when flat, and one for when long."""
        blocks = torch.tensor(np.asarray(X), dtype=torch.float32).split(BLOCK)
        return torch.cat([self.policy_(block)[0][:, 0] for block in blocks]).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """1 to be long from the next open and 0 to be flat, taking the likeliest action and starting flat."""
        return walk(self.log_odds(X) > 0)[1:].astype(np.int64)
