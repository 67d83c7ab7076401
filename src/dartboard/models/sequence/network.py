"""The LSTM and the encoder-decoder."""

import torch
from torch import Tensor, nn

from dartboard.models.sequence.recurrence import last_state


class Network(nn.Module):
    """Reads (batch, steps, features), whose first feature is the series, and gives (batch, `outputs`).

    With `recursive`, each output is the next step's input. Training feeds the true previous value instead,
    and never the value to be predicted. A plain LSTM reads on past its window with the other features held as
    they last were; a decoder starts from the encoder's state and sees the series alone.

    The head starts at zero, so an untrained network predicts no change, or even odds.
    """

    def __init__(
        self, features: int, outputs: int, *, hidden: int, layers: int, decoder: bool, recursive: bool
    ) -> None:
        super().__init__()
        self.outputs, self.recursive = outputs, recursive
        self.encoder = nn.LSTM(features, hidden, layers)
        self.decoder = nn.LSTM(1, hidden, layers) if decoder else None
        self.head = nn.Linear(hidden, 1 if recursive or decoder else outputs)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, window: Tensor, truth: Tensor | None = None, keep: Tensor | float = 1.0) -> Tensor:
        """`keep` is the dropout mask of what the head reads."""
        window = window.transpose(0, 1)
        if self.decoder is None and not self.recursive:
            return self.head(last_state(self.encoder, window)[0][-1] * keep)
        if self.recursive and truth is None:
            return self._unroll(window)
        steps = (window[-1] if self.decoder is None else window[-1, :, :1]).repeat(self.outputs, 1, 1)
        if self.recursive and truth is not None:
            steps[1:, :, 0] = truth.view(len(truth), -1).T[:-1]
        if self.decoder is None:
            hidden = self.encoder(torch.cat([window[:-1], steps]))[0][-self.outputs :]
        else:
            hidden = self.decoder(steps, last_state(self.encoder, window))[0]
        return self.head(hidden * keep)[..., 0].T

    def _unroll(self, window: Tensor) -> Tensor:
        state = last_state(self.encoder, window)
        hidden, reader, others = state[0], self.encoder, window[-1:, :, 1:]
        if self.decoder is not None:
            reader, others = self.decoder, others[..., :0]
            hidden, state = reader(window[-1:, :, :1], state)
        values = [self.head(hidden[-1:])]
        while len(values) < self.outputs:
            hidden, state = reader(torch.cat([values[-1], others], dim=-1), state)
            values.append(self.head(hidden))
        return torch.cat(values)[..., 0].T
