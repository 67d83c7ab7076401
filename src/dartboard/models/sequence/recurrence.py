"""`torch.nn.LSTM`'s calculation for small layers on a CPU, where it takes less than half of torch's time.

Samples go through all their steps a few at a time, so that what they need stays in the processor's cache.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dartboard.models.kernels import ONE, VECTOR, ZERO, exp, kernel, multiply

MOST_HIDDEN = 64
"""Wider layers spend their time in products, which torch does as well."""
_GROUP = 48
_TWO, _TINY = np.float32(2), np.float32(1e-25)


def last_state(lstm: nn.LSTM, steps: Tensor) -> tuple[Tensor, Tensor]:
    """`lstm(steps)[1]`: each layer's output and cell after the last of (steps, batch, features)."""
    hidden = lstm.hidden_size
    suits = hidden <= MOST_HIDDEN and not hidden % VECTOR and lstm.num_layers == 1
    if not (suits and steps.is_cpu and steps.dtype == torch.float32 and not steps.requires_grad):
        return lstm(steps)[1]
    from_input, from_state, *biases = lstm.parameters()
    weights = torch.cat([from_state, from_input, (biases[0] + biases[1])[:, None]], dim=1)
    return _LastState.apply(weights.view(4, hidden, -1), steps.transpose(0, 1).contiguous()).split(1)


class _LastState(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, windows: Tensor) -> Tensor:
        (count, steps, _), (_, hidden, inputs) = windows.shape, weights.shape
        groups = -(-count // _GROUP) if ctx.needs_input_grad[0] else 1
        ctx.weights = weights.detach().numpy()
        ctx.read = np.empty((groups, steps + 1, _GROUP, inputs), np.float32)
        ctx.tape = np.empty((groups, steps + 1, 6, _GROUP * hidden), np.float32)
        out = np.empty((2, count, hidden), np.float32)
        _forward(np.ascontiguousarray(ctx.weights.mT), windows.numpy(), ctx.read, ctx.tape, out)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        from_state = np.ascontiguousarray(ctx.weights[..., : ctx.weights.shape[1]])
        return torch.from_numpy(
            _backward(from_state, ctx.read, ctx.tape, slopes[0].contiguous().numpy())
        ).mT, None


@kernel
def _forward(
    weights: np.ndarray, windows: np.ndarray, read: np.ndarray, tape: np.ndarray, out: np.ndarray
) -> None:
    """A step reads its state, features and 1. Its tape is four gates, the old cell, and tanh of the new."""
    (count, steps, features), hidden = windows.shape, out.shape[2]
    by_row = np.empty((_GROUP, hidden), np.float32)
    state = by_row.reshape(by_row.size)
    for first in range(0, count, _GROUP):
        group, used = first // _GROUP % len(tape), min(_GROUP, count - first)
        size = used * hidden
        for i in range(size):
            state[i] = tape[group, 0, 4, i] = 0
        for step in range(steps):
            inputs, now, cell = read[group, step, :used], tape[group, step], tape[group, step + 1, 4]
            for row in range(used):
                for unit in range(hidden):
                    inputs[row, unit] = by_row[row, unit]
                for feature in range(features):
                    inputs[row, hidden + feature] = windows[first + row, step, feature]
                inputs[row, -1] = 1
            for gate in range(4):
                multiply(inputs, weights[gate], now[gate, :size].reshape(used, hidden), False)
                _squash(now[gate, :size], _TWO if gate == 2 else ONE)
            for i in range(size):
                cell[i] = now[5, i] = now[1, i] * now[4, i] + now[0, i] * now[2, i]
            _squash(now[5, :size], _TWO)
            for i in range(size):
                state[i] = now[3, i] * now[5, i]
        for row in range(used):
            for unit in range(hidden):
                out[0, first + row, unit] = by_row[row, unit]
                out[1, first + row, unit] = tape[group, steps, 4, row * hidden + unit]


@kernel
def _backward(from_state: np.ndarray, read: np.ndarray, tape: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The slopes of each gate's weights, transposed, from those of the last output and cell."""
    _, count, hidden = slopes.shape
    total = np.zeros((4, read.shape[3], hidden), np.float32)
    gates = np.empty((4, _GROUP * hidden), np.float32)
    for first in range(0, count, _GROUP):
        group, used = first // _GROUP, min(_GROUP, count - first)
        of_state, size = slopes[0, first : first + used].copy(), used * hidden
        state, cell = of_state.reshape(size), slopes[1, first : first + used].copy().reshape(size)
        for step in range(tape.shape[1] - 2, -1, -1):
            now = tape[group, step]
            for i in range(size):
                slope = cell[i] + state[i] * now[3, i] * (ONE - now[5, i] * now[5, i])
                cell[i] = ZERO if abs(slope) < _TINY else slope  # Denormal numbers are very slow.
            _through(gates[0], cell, now[2], now[0])
            _through(gates[1], cell, now[4], now[1])
            _through(gates[3], state, now[5], now[3])
            for i in range(size):
                gates[2, i] = cell[i] * now[0, i] * (ONE - now[2, i] * now[2, i])
            for i in range(size):
                cell[i] *= now[1, i]
            for gate in range(4):
                of_gate = gates[gate, :size].reshape(used, hidden)
                multiply(of_gate, from_state[gate], of_state, gate > 0)
                multiply(read[group, step, :used].T, of_gate, total[gate], True)
    return total


@kernel
def _squash(values: np.ndarray, scale: Any) -> None:
    """In place: the logistic function with a `scale` of 1, and tanh with 2."""
    for i in range(len(values)):
        values[i] = scale / (ONE + exp(-scale * values[i])) - (scale - ONE)


@kernel
def _through(out: np.ndarray, slopes: np.ndarray, gated: np.ndarray, gate: np.ndarray) -> None:
    """The slopes of a logistic gate's inputs, from those of `gate * gated`."""
    for i in range(len(slopes)):
        out[i] = slopes[i] * gated[i] * gate[i] * (ONE - gate[i])
