"""Small networks for `NeuralNet`, which fills in `features`, `outputs` and `window` from the data."""

from typing import Any

import torch
from torch import Tensor, nn

from dartboard.errors import DartboardError
from dartboard.models import checks


class MLP(nn.Sequential):
    """Fully connected layers: (batch, features) to (batch, outputs). A window is read as one long row.

    Parameters
    ----------
    flat, outputs
        How many numbers each sample has, and gets.
    hidden, layers, dropout
        The width and the number of the hidden layers, and the share of their values dropped in training.

    Examples
    --------
    >>> MLP(flat=5, outputs=2)(torch.zeros(8, 5)).shape
    torch.Size([8, 2])
    """

    def __init__(
        self, flat: int, outputs: int, hidden: int = 64, layers: int = 2, dropout: float = 0.1
    ) -> None:
        _check(hidden, layers, dropout)
        super().__init__(nn.Flatten())
        for inputs in [flat] + [hidden] * (layers - 1):
            self.extend([nn.Linear(inputs, hidden), nn.GELU(), nn.Dropout(dropout)])
        self.append(_head(hidden, outputs))


class GRU(nn.Module):
    """A GRU whose last state gives the outputs: (batch, window, features) to (batch, outputs).

    Parameters
    ----------
    features, outputs
        How many numbers each bar has, and each sample gets.
    hidden, layers, dropout
        The width and the number of its layers, and the share of the last state dropped in training.

    Examples
    --------
    >>> GRU(features=5, outputs=2)(torch.zeros(8, 30, 5)).shape
    torch.Size([8, 2])
    """

    def __init__(
        self, features: int, outputs: int, hidden: int = 32, layers: int = 1, dropout: float = 0
    ) -> None:
        _check(hidden, layers, dropout)
        super().__init__()
        self.gru = nn.GRU(features, hidden, layers, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(dropout), _head(hidden, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.gru(x)[0][:, -1])


class BarTransformer(nn.Module):
    """Self-attention over a window's bars, read at the newest: (batch, window, features) to (batch, outputs).

    Parameters
    ----------
    features, outputs, window
        How many numbers each bar has and each sample gets, and the bars in a sample.
    hidden, layers, heads, dropout
        The width, the number of layers and of attention heads, and the share of the last state dropped.

    Examples
    --------
    >>> BarTransformer(features=5, outputs=2, window=30)(torch.zeros(8, 30, 5)).shape
    torch.Size([8, 2])
    """

    def __init__(
        self,
        features: int,
        outputs: int,
        window: int,
        hidden: int = 32,
        layers: int = 1,
        heads: int = 4,
        dropout: float = 0.1,
    ) -> None:
        _check(hidden, layers, dropout)
        checks.whole("model.module.heads", heads, hidden)
        if hidden % heads:
            raise DartboardError(f"model.module.hidden={hidden}: give a multiple of heads, which is {heads}.")
        super().__init__()
        self.embed, self.positions = nn.Linear(features, hidden), nn.Parameter(torch.randn(window, hidden))
        options: dict[str, Any] = {"dropout": 0.0, "batch_first": True, "norm_first": True}
        self.layers = nn.Sequential(
            *(nn.TransformerEncoderLayer(hidden, heads, 2 * hidden, **options) for _ in range(layers))
        )
        self.head = nn.Sequential(nn.LayerNorm(hidden), nn.Dropout(dropout), _head(hidden, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.layers(self.embed(x) + self.positions)[:, -1])


def _head(hidden: int, outputs: int) -> nn.Linear:
    """A last layer that starts by predicting no change, or even odds: the right guess in a noisy market."""
    head = nn.Linear(hidden, outputs)
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)
    return head


def _check(hidden: int, layers: int, dropout: float) -> None:
    checks.whole("model.module.hidden", hidden, 2048)
    checks.whole("model.module.layers", layers, 8)
    checks.within("model.module.dropout", dropout, 0, 0.95)
