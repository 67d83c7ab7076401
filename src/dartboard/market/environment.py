"""One asset's market as a Gymnasium environment, with the backtester's fills and costs."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from dartboard.errors import DartboardError
from dartboard.market.fills import Quotes, fills, step_growth

BUY, SELL, HOLD = range(3)
Observation = dict[str, Any]


class TradingEnv(gymnasium.Env[Observation, int]):
    """An account that is all in or all out. It acts at a bar's close, and its order fills at the next open.

    An observation has the last `window` rows and the `position` last asked for, since an order that cannot
    fill stands. The reward is the log growth of the account from this close to the next, after costs.

    `info` has the `bar`, whether the asset is `held`, and the account's `value`, which starts at 1. An order
    fills whatever its size: `backtest.Account` trades the same positions with a stated capital.

    Parameters
    ----------
    features
        A row per bar of `quotes`, as known at that bar's close. Missing values are shown as 0.
    quotes
        The asset's terms of trade.
    window
        How many rows an observation has.
    episode_length
        An episode starts flat at a random bar and is truncated after this many steps. With None, it runs
        from the first full window to the last bar.

    Examples
    --------
    >>> price, yes, free = np.array([100.0, 110.0]), np.ones(2, bool), np.zeros(2)
    >>> quotes = Quotes(price[[0, 0]], price[[0, 0]], price, yes, yes, free, free)
    >>> market = TradingEnv(np.zeros((2, 1)), quotes, window=1, episode_length=None)
    >>> _ = market.reset(seed=0)
    >>> market.step(BUY)[-1]
    {'bar': 1, 'held': True, 'value': 1.1}
    """

    def __init__(
        self, features: np.ndarray, quotes: Quotes, window: int = 60, episode_length: int | None = 60
    ) -> None:
        features = np.asarray(features, np.float32)
        if features.ndim != 2 or len(features) != len(quotes):
            raise DartboardError(
                f"features has the shape {features.shape}. Give a row for each of {len(quotes)} bars."
            )
        self.length = len(quotes) - window if episode_length is None else episode_length
        if min(window, self.length) < 1 or window + self.length > len(quotes):
            raise DartboardError(
                f"window={window} and episode_length={episode_length} do not fit in {len(quotes)} bars. "
                "Both must be 1 or more, and together no more than the bars."
            )
        self.features, self.quotes, self.window = np.nan_to_num(features), quotes, window
        largest = np.finfo(np.float32).max
        self.action_space: spaces.Space[Any] = spaces.Discrete(3)
        self.observation_space = spaces.Dict(
            window=spaces.Box(-largest, largest, (window, features.shape[1])), position=spaces.Discrete(2)
        )
        self.bar = self.last_bar = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.bar = int(self.np_random.integers(self.window - 1, len(self.quotes) - self.length))
        self.last_bar = self.bar + self.length
        self.wanted, self.held, self.value = False, False, 1.0
        return self._observation(), self._info()

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self.bar == self.last_bar:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset().")
        if action not in (BUY, SELL, HOLD):
            raise DartboardError(f"The action {action} is not known. Use 0 to buy, 1 to sell or 2 to hold.")
        self.bar += 1
        quote, before = self.quotes[self.bar], self.held
        self.wanted = self.wanted if action == HOLD else bool(action == BUY)
        if fills(np.array(self.wanted), quote.can_buy, quote.can_sell):
            self.held = self.wanted
        growth = float(step_growth(np.array(before), np.array(self.held), quote))
        self.value *= growth
        return self._observation(), float(np.log(growth)), False, self.bar == self.last_bar, self._info()

    def _observation(self) -> Observation:
        window = self.features[self.bar + 1 - self.window : self.bar + 1]
        return {"window": window.copy(), "position": np.int64(self.wanted)}

    def _info(self) -> dict[str, Any]:
        return {"bar": self.bar, "held": self.held, "value": self.value}
