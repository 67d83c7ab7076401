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
from dartboard.models.wrapper import WindowsOnlyMixin

BLOCK = 128
"""Windows encoded at a time when predicting."""


class PolicyTrader(WindowsOnlyMixin, BaseEstimator):
    """An LSTM policy that is long or flat in one asset, trained by a policy gradient, after costs.

    `X` is windows of consecutive bars. `y` is each next bar's `Quotes`, a column per field. In training, the
    LSTM reads on through an episode from the window of its first bar. In `predict`, every decision reads its
    own window alone.

    Parameters
    ----------
    window, layers, layer_norm
        The bars that it reads, the width of each LSTM layer, and whether the layers are normalised.
    algorithm
        `reinforce`, with a baseline, or `actor_critic`.
    epochs, updates, batch_size, episode_length, rollouts
        An epoch is `updates` steps, each on `batch_size` episodes of `episode_length` decisions, with
        `rollouts` action sequences drawn through each.
    learning_rate
        At first. It is half that after 40 updates, and a third after 80.
    discount, entropy
        The weight of each later reward, and of the bonus for exploring.
    random_state
        Seeds the weights, the episodes and the actions.

    Examples
    --------
    A price that gains 1% a bar, and can always be traded at no cost:

    >>> close, one = 1.01 ** np.arange(41), np.ones(40)
    >>> quotes = np.column_stack([close[:-1], close[:-1], close[1:], one, one, 0 * one, 0 * one])
    >>> trader = PolicyTrader(window=2, layers=[4], epochs=3, learning_rate=0.05, random_state=0)
    >>> trader.fit(np.zeros((40, 2, 1)), quotes).predict(np.zeros((3, 2, 1))).tolist()
    [1, 1, 1]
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
        X, y = checks.numbers(self, X, fitting=True, dtype=np.float32), np.asarray(y, float)
        if X.ndim != 3 or y.shape != (len(X), 7):
            raise DartboardError(
                f"X has the shape {X.shape}, and y {y.shape}. Give windows of (samples, steps, features), "
                "and the seven fields of each next bar's Quotes."
            )
        quotes = as_quotes(y)
        if len(X) < 2 or not np.array_equal(quotes.previous_close[1:], quotes.close[:-1]):
            raise DartboardError(
                "The trader needs two or more training bars, in order and with none left out. "
                f"It has {len(X):,} samples."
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
        blocks = torch.tensor(checks.numbers(self, X, dtype=np.float32)).split(BLOCK)
        return torch.cat([self.policy_(block)[0][:, 0] for block in blocks]).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """1 to be long from the next open and 0 to be flat, taking the likeliest action and starting flat."""
        return walk(self.log_odds(X) > 0)[1:].astype(np.int64)
