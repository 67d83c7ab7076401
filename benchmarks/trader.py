"""The policy trader beside Stable-Baselines3, on a simulated market with a planted pattern.

    python benchmarks/trader.py [--layers 256 128 64 32] [--peers a2c ppo] [--seeds 0] [--limit SECONDS]

Every agent has the same LSTM layers, initialisation, head size, window, features, costs and discount.
Each trains until its greedy policy earns half of what the planted rule earns on later bars, or for `--limit`
seconds. Those checks are off the clock. A market step is one bar of one episode, however many action
sequences are drawn through it or however often it is replayed.
"""

import argparse
import contextlib
import sys
import time
from pathlib import Path

import numpy as np
import torch
from gymnasium.wrappers import TransformReward
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv

from dartboard.datasets import trading
from dartboard.datasets.source import Data
from dartboard.features import FeatureSet
from dartboard.market.environment import BUY, SELL, TradingEnv
from dartboard.market.fills import step_returns
from dartboard.models.protocol import epoch_listener
from dartboard.models.scaling import Scaler
from dartboard.models.sequence.policy import HEAD, LSTMStack, walk
from dartboard.models.sequence.trader import PolicyTrader
from dartboard.tasks import Trading

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import planted_series

TRAIN, TEST, ENVIRONMENTS = 4000, 400, 16
PEERS = {
    "a2c": (A2C, {"n_steps": 4, "learning_rate": 0.003, "use_rms_prop": False}),
    "ppo": (PPO, {"n_steps": 16, "learning_rate": 0.001, "batch_size": 64, "n_epochs": 2}),
}


class Stop(Exception):
    pass


class Race:
    """The market, and a clock that stops while a policy is checked."""

    def __init__(self, limit: float) -> None:
        data = Data(prices=planted_series.market(TRAIN + TEST + 1))
        samples = trading.build(data, FeatureSet(["chart"])).labelled()
        task, rows = Trading(samples), np.arange(TRAIN + TEST)
        windows = task.inputs(PolicyTrader(), rows)
        self.X, self.y = Scaler().fit(windows[:TRAIN]).transform(windows), task.targets(None, rows)
        self.quotes, self.limit = trading.quotes_of(data.bars, data.market), limit
        spikes = data.bars["volume"].to_numpy() > 2000
        self.goal = self.reward(np.convolve(spikes, [1, 1, 1])[TRAIN : TRAIN + TEST] > 0) / 2

    def reward(self, wanted: np.ndarray) -> float:
        return np.log1p(step_returns(wanted.astype(bool), self.quotes[TRAIN + 1 :])).mean()

    def start(self) -> None:
        self.seconds, self.since = 0.0, time.perf_counter()

    def check(self, steps: int, positions) -> None:
        self.seconds += time.perf_counter() - self.since
        self.steps, self.earned = steps, self.reward(positions(self.X[TRAIN:]))
        if self.earned >= self.goal or self.seconds >= self.limit:
            raise Stop
        self.since = time.perf_counter()


def ours(race: Race, layers: list[int], seed: int) -> None:
    trader = PolicyTrader(layers=layers, epochs=1000, random_state=seed)
    per_epoch = trader.updates * trader.batch_size * trader.episode_length
    epoch_listener.set(lambda epoch, loss: race.check((epoch + 1) * per_epoch, trader.predict))
    trader.fit(race.X[:TRAIN], race.y[:TRAIN])


class Extractor(BaseFeaturesExtractor):
    def __init__(self, space, layers: list[int]) -> None:
        super().__init__(space, layers[-1] + 2)
        self.encoder = LSTMStack(space["window"].shape[1], layers)

    def forward(self, observation):
        return torch.cat([self.encoder(observation["window"])[:, -1], observation["position"].flatten(1)], 1)


class Checks(BaseCallback):
    def __init__(self, race: Race, every: int = 1024) -> None:
        super().__init__()
        self.race, self.every = race, every

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        if self.num_timesteps and self.num_timesteps % self.every == 0:
            self.race.check(self.num_timesteps, self.positions)

    @torch.no_grad()
    def positions(self, X: np.ndarray) -> np.ndarray:
        """Whichever position the policy is likelier to end in, as buying when long is holding."""
        policy = self.model.policy
        encoded = policy.features_extractor.encoder(torch.from_numpy(X))[:, -1]
        both = [torch.cat([encoded, position.expand(len(X), 2)], 1) for position in torch.eye(2)]
        flat, long = (policy.action_net(policy.mlp_extractor.forward_actor(x)).softmax(1) for x in both)
        return walk(torch.stack([flat[:, BUY] > 0.5, long[:, SELL] < 0.5], 1).numpy())[1:]


def peer(name: str, race: Race, layers: list[int], seed: int) -> None:
    unit = np.log(race.quotes.close / race.quotes.previous_close)[:TRAIN].std()

    def environment():
        return TransformReward(TradingEnv(race.X[:TRAIN, -1], race.quotes[:TRAIN]), lambda r: r / unit)

    algorithm, settings = PEERS[name]
    network = {
        "features_extractor_class": Extractor,
        "features_extractor_kwargs": {"layers": layers},
        "net_arch": [HEAD],
    }
    environments = DummyVecEnv([environment] * ENVIRONMENTS)
    shared = {"gamma": 0.9, "gae_lambda": 0.8, "ent_coef": 0.03, "policy_kwargs": network, "seed": seed}
    algorithm("MultiInputPolicy", environments, **shared, **settings).learn(10**9, Checks(race))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--layers", nargs="+", type=int, default=[256, 128, 64, 32])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--limit", type=float, default=120)
    args = parser.parse_args()
    race = Race(args.limit)
    PolicyTrader(layers=[4], epochs=1, updates=1).fit(race.X[:200], race.y[:200])  # Lazy imports.
    print(f"{torch.get_num_threads()} threads, layers {args.layers}, goal {race.goal * 1e4:.2f} bp a bar")
    print("agent     seed    steps  seconds  steps/s  earned bp  reached")
    for seed in args.seeds:
        for name in ("dartboard", *args.peers):
            race.start()
            with contextlib.suppress(Stop):
                ours(race, args.layers, seed) if name == "dartboard" else peer(name, race, args.layers, seed)
            print(
                f"{name:9} {seed:4} {race.steps:8} {race.seconds:8.2f} {race.steps / race.seconds:8.0f}"
                f" {race.earned * 1e4:10.2f}  {race.earned >= race.goal}",
                flush=True,
            )


if __name__ == "__main__":
    main()
