"""The trader's network, and the policy gradient that trains it.

Prices do not depend on the agent's actions, and its position has two values. So the LSTM reads each episode
once, a small head scores every step for both positions, and any number of action sequences are then drawn
through that table at almost no cost.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from dartboard.market.fills import Quotes, hold, step_returns

Episodes = tuple[Tensor, np.ndarray, np.ndarray]
"""Features (episodes, bars, features), quotes (episodes, steps, fields), and the draws that pick actions."""

HEAD = 32
HOLD_BIAS = 1.5
"""An untrained policy holds on four steps in five, so that costs do not drown its first lessons."""
HALVED_AFTER = 40
GAE_LAMBDA = 0.8
CRITIC_WEIGHT = 0.5
GATE_GAIN, BIASES = 0.3, (1.0, -1.0, 0.0, 1.0)
"""How LSTM layers start. The order is PyTorch's: input gate, forget gate, candidate, output gate."""


def _per_gate(hidden: int, *values: float) -> Tensor:
    return torch.tensor(values).repeat_interleave(hidden)


def plain_lstm(inputs: int, hidden: int, gain: float) -> nn.LSTM:
    layer = nn.LSTM(inputs, hidden)
    weight, bias = layer.get_parameter("weight_ih_l0"), layer.get_parameter("bias_ih_l0")
    spread = _per_gate(hidden, GATE_GAIN, GATE_GAIN, gain, GATE_GAIN) / inputs**0.5
    weight.data, bias.data = torch.randn_like(weight) * spread[:, None], _per_gate(hidden, *BIASES)
    return layer


class NormalisedLSTM(nn.Module):
    """An LSTM layer with layer normalisation of its hidden and cell states (Ba, Kiros and Hinton 2016).

    The input's and the hidden state's shares of the gates are normalised apart.
    """

    def __init__(self, inputs: int, hidden: int, gain: float) -> None:
        super().__init__()
        self.size = hidden
        self.from_input, self.from_hidden = (nn.Linear(n, 4 * hidden, bias=False) for n in (inputs, hidden))
        self.input_norm, self.hidden_norm, self.cell_norm = map(
            nn.LayerNorm, (4 * hidden, 4 * hidden, hidden)
        )
        self.input_norm.weight.data = _per_gate(hidden, GATE_GAIN, GATE_GAIN, gain, GATE_GAIN)
        self.input_norm.bias.data = _per_gate(hidden, *BIASES)
        self.hidden_norm.weight.data.fill_(0.1)  # At full gain the recurrence is chaotic.

    def forward(self, x: Tensor) -> tuple[Tensor, None]:
        hidden = cell = x.new_zeros(x.shape[1], self.size)
        outputs = []
        for step in self.input_norm(self.from_input(x)):
            write, forget, candidate, read = (step + self.hidden_norm(self.from_hidden(hidden))).chunk(4, -1)
            cell = torch.addcmul(forget.sigmoid() * cell, write.sigmoid(), candidate.tanh())
            hidden = read.sigmoid() * self.cell_norm(cell).tanh()
            outputs.append(hidden)
        return torch.stack(outputs), None


class LSTMStack(nn.ModuleList):
    """LSTM layers of the given sizes: (batch, steps, features) to (batch, steps, the last size).

    Each layer starts open, with a short memory, and passes its input on at about full strength. From
    PyTorch's own start, little of a bar reaches the fourth layer, and the policy can settle on never trading.
    """

    def __init__(self, features: int, sizes: Sequence[int], layer_norm: bool = False) -> None:
        layer = NormalisedLSTM if layer_norm else plain_lstm
        shapes = enumerate(pairwise([features, *sizes]))
        super().__init__(layer(inputs, hidden, 2.0 if depth else 0.5) for depth, (inputs, hidden) in shapes)

    def forward(self, x: Tensor) -> Tensor:
        x = x.transpose(0, 1)
        for layer in self:
            x = layer(x)[0]
        return x.transpose(0, 1)


Encoder = LSTMStack  # Traders that version 0.1.0 stored name the class so.


class Policy(pl.LightningModule):
    """Chooses to buy, sell or hold. It cannot buy when long, or sell when flat.

    Rewards are the account's log growth after costs, in `unit`s. Each action sequence's baseline is the mean
    of the others over the same prices. With `critic`, returns give way to generalised advantage estimates.
    """

    def __init__(
        self,
        features: int,
        sizes: Sequence[int],
        *,
        layer_norm: bool,
        critic: bool,
        learning_rate: float,
        discount: float,
        entropy: float,
        unit: float,
    ) -> None:
        super().__init__()
        self.critic, self.learning_rate = critic, learning_rate
        self.discount, self.entropy, self.unit = discount, entropy, unit
        self.encoder = LSTMStack(features, sizes, layer_norm)
        self.head = nn.Sequential(nn.Linear(sizes[-1] + 1, HEAD), nn.Tanh(), nn.Linear(HEAD, 4))
        self.head.get_parameter("2.bias").data = torch.tensor([0, 0, HOLD_BIAS, 0])

    def forward(self, x: Tensor, steps: int = 1) -> tuple[Tensor, Tensor]:
        """The log odds of choosing to be long, and the value, each (batch, last `steps`, position)."""
        encoded = self.encoder(x)[:, -steps:]
        both = [nn.functional.pad(encoded, (0, 1), value=position) for position in (-1.0, 1.0)]
        buy, sell, stay, values = self.head(torch.stack(both, dim=2)).unbind(-1)
        return torch.stack([(buy - stay)[..., 0], (stay - sell)[..., 1]], dim=-1), values

    def training_step(self, batch: Episodes) -> Tensor:
        x, quotes, draws = batch
        steps = quotes.shape[1]
        odds, values = self(x, steps + 1)  # The step after the last only gives a value to end on.
        chances = odds[:, :-1].detach().sigmoid().cpu().numpy()
        positions = walk(draws[..., None] < chances[:, None])
        returns = np.stack([_returns(wanted[:, 1:], q) for wanted, q in zip(positions, quotes, strict=True)])
        rewards = np.log1p(returns)

        long = torch.from_numpy(positions).to(self.device)
        odds, values = (
            torch.where(long, table[:, None, :, 1], table[:, None, :, 0]) for table in (odds, values)
        )
        advantages = self._advantages(rewards / self.unit, values.detach().cpu().numpy())
        estimates = torch.as_tensor(advantages, dtype=odds.dtype, device=self.device)
        others = (estimates.sum(1, keepdim=True) - estimates) / (estimates.shape[1] - 1)
        choice = torch.distributions.Bernoulli(logits=odds[..., :-1], validate_args=False)
        gain = choice.log_prob(long[..., 1:].float()) * (estimates - others) + self.entropy * choice.entropy()
        loss = -gain.mean()
        if self.critic:
            values = values[..., :-1]
            loss += CRITIC_WEIGHT * nn.functional.smooth_l1_loss(values, values.detach() + estimates)
        logged = {"reward": rewards.mean(), "trade_rate": np.diff(positions).mean()}
        self.log_dict(
            {name: float(v) for name, v in logged.items()}, on_step=False, on_epoch=True, batch_size=1
        )
        return loss

    def _advantages(self, rewards: np.ndarray, values: np.ndarray) -> np.ndarray:
        decay = self.discount
        if self.critic:
            rewards, decay = rewards + decay * values[..., 1:] - values[..., :-1], decay * GAE_LAMBDA
        for step in reversed(range(rewards.shape[-1] - 1)):
            rewards[..., step] += decay * rewards[..., step + 1]
        return rewards

    def configure_optimizers(self) -> Any:
        # A rate high enough to find a pattern quickly would later saturate the layers, and lose it for good.
        optimiser = torch.optim.Adam(self.parameters(), self.learning_rate, fused=True)
        decay = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: 1 / (1 + step / HALVED_AFTER))
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": decay, "interval": "step"}}


def walk(long: np.ndarray) -> np.ndarray:
    """Positions around each step, from flat. `long[..., step, position]` is the choice made there."""
    positions = np.zeros((*long.shape[:-2], long.shape[-2] + 1), bool)
    for step in range(long.shape[-2]):
        positions[..., step + 1] = np.where(positions[..., step], long[..., step, 1], long[..., step, 0])
    return positions


def as_quotes(columns: np.ndarray) -> Quotes:
    """From a row per bar and a column per field of `Quotes`."""
    previous, open, close, can_buy, can_sell, buy_cost, sell_cost = columns.T
    return Quotes(previous, open, close, can_buy > 0, can_sell > 0, buy_cost, sell_cost)


def _returns(wanted: np.ndarray, columns: np.ndarray) -> np.ndarray:
    quotes = as_quotes(columns)
    return step_returns(hold(wanted, quotes), quotes)


@dataclass
class RandomEpisodes:
    """Batches of episodes that start at random samples. Each begins with its first sample's whole window."""

    X: np.ndarray
    y: np.ndarray
    length: int
    size: int
    rollouts: int
    batches: int
    generator: np.random.Generator

    def __len__(self) -> int:
        return self.batches

    def __iter__(self) -> Iterator[Episodes]:
        for _ in range(self.batches):
            starts = self.generator.integers(len(self.X) - self.length, size=self.size)
            rows = starts[:, None] + np.arange(self.length)
            x = np.concatenate([self.X[starts], self.X[rows + 1, -1]], axis=1)
            yield (
                torch.from_numpy(x),
                self.y[rows],
                self.generator.random((self.size, self.rollouts, self.length)),
            )
