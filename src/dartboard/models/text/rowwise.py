"""What an encoder does to each token between its products, in one sweep over float32 or bfloat16."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dartboard.models.kernels import ONE, ZERO, in_threads, kernel

_EVERY_BFLOAT16 = torch.from_numpy(np.arange(2**16, dtype=np.uint16)).view(torch.bfloat16).float()


def empty(rows: int, columns: int, dtype: torch.dtype) -> Tensor:
    """From NumPy, which asks for huge pages: touching ordinary ones for the first time is slow."""
    return torch.from_numpy(np.empty((rows, columns * dtype.itemsize), np.uint8)).view(dtype)


def raw(values: Tensor) -> np.ndarray:
    """For `load` and `store`. NumPy has no bfloat16, which is the upper half of a float32."""
    return (values.view(torch.uint16) if values.dtype == torch.bfloat16 else values.detach()).numpy()


@kernel
def load(value: Any) -> Any:
    if isinstance(value, np.uint16):
        return np.uint32(value << 16).view(np.float32)
    return value


@kernel
def store(value: Any, like: Any) -> Any:
    """`value` in the type of `like`, rounded to the nearest."""
    if isinstance(like, np.uint16):
        bits = np.float32(value).view(np.uint32)
        return np.uint16(np.uint32(bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)
    return value


@kernel
def mask(place: int, rate: float) -> Any:
    """Dropout's factor, by SplitMix64 of a number's seeded `place`, so that going back finds it again."""
    bits = np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ZERO if np.int64(bits >> np.uint64(32)) < np.int64(rate * 2**32) else np.float32(1 / (1 - rate))


def seed_for(rate: float) -> int:
    return int(torch.randint(2**62, ())) if rate else 0


class Norm:
    """One use of `layer(hidden + dropout(change + bias))`."""

    def __init__(self, layer: nn.LayerNorm, rate: float) -> None:
        self.layer, self.dropout = layer, (float(rate), seed_for(rate))

    def __call__(self, hidden: Tensor, change: Tensor, bias: Tensor, keep: bool) -> Tensor:
        """Overwrites the float32 `hidden`, and `change` with the same in its own type, which it returns."""
        self.normal = empty(len(hidden) if keep else 1, hidden.shape[1], hidden.dtype)[: len(hidden) * keep]
        self.scales = np.empty(len(hidden), np.float32)
        arrays = [
            *map(raw, (hidden, change, bias, self.layer.weight, self.layer.bias, self.normal)),
            self.scales,
        ]
        in_threads(lambda *part: _normalise(*arrays, self.layer.eps, *self.dropout, *part), hidden.numel())
        return change

    def back(self, slopes: Tensor, rows: np.ndarray, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Overwrites the `slopes` of these rows with `hidden`'s. Returns `change`'s, and the layer's own."""
        change, own = (
            empty(len(slopes), slopes.shape[1], dtype),
            torch.zeros(torch.get_num_threads(), 2, slopes.shape[1]),
        )
        arrays = [*map(raw, (slopes, change, own, self.layer.weight, self.normal)), self.scales, rows]
        in_threads(lambda *part: _normalise_back(*arrays, *self.dropout, *part), slopes.numel())
        return change, own.sum(0)


@kernel
def _normalise(
    hidden: np.ndarray,
    change: np.ndarray,
    bias: np.ndarray,
    gain: np.ndarray,
    shift: np.ndarray,
    normal: np.ndarray,
    scales: np.ndarray,
    least: float,
    rate: float,
    seed: int,
    part: int,
    parts: int,
) -> None:
    count, width = hidden.shape
    row, factors = np.empty(width, np.float32), np.ones(width, np.float32)
    for i in range(count * part // parts, count * (part + 1) // parts):
        for j in range(width if rate else 0):
            factors[j] = mask(seed + i * width + j, rate)
        total = squares = ZERO
        for j in range(width):
            row[j] = hidden[i, j] + factors[j] * (load(change[i, j]) + bias[j])
            total += row[j]
        mean = total / np.float32(width)
        for j in range(width):
            squares += (row[j] - mean) * (row[j] - mean)
        scales[i] = scale = np.float32((squares / width + least) ** -0.5)
        for j in range(width if len(normal) else 0):
            normal[i, j] = (row[j] - mean) * scale
        for j in range(width):
            hidden[i, j] = value = (row[j] - mean) * scale * gain[j] + shift[j]
            change[i, j] = store(value, change[i, j])


@kernel
def _normalise_back(
    slopes: np.ndarray,
    change: np.ndarray,
    own: np.ndarray,
    gain: np.ndarray,
    normal: np.ndarray,
    scales: np.ndarray,
    rows: np.ndarray,
    rate: float,
    seed: int,
    part: int,
    parts: int,
) -> None:
    count, width = slopes.shape
    factors, share = np.ones(width, np.float32), ONE / np.float32(width)
    for i in range(count * part // parts, count * (part + 1) // parts):
        row, scale = normal[rows[i]], scales[rows[i]]
        for j in range(width if rate else 0):
            factors[j] = mask(seed + rows[i] * width + j, rate)
        for j in range(width):
            own[part, 0, j] += slopes[i, j] * row[j]
            own[part, 1, j] += slopes[i, j]
        total = along = ZERO
        for j in range(width):
            total += slopes[i, j] * gain[j]
            along += slopes[i, j] * gain[j] * row[j]
        for j in range(width):
            slopes[i, j] = value = scale * (slopes[i, j] * gain[j] - share * (total + along * row[j]))
            change[i, j] = store(value * factors[j], change[i, j])


class Activation:
    """A function of each number alone. bfloat16 has only 65,536 numbers, so there it is a table."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self.function = function

    def __call__(self, x: Tensor, bias: Tensor) -> Tensor:
        """Of `x + bias`, which is left in `x`."""
        if x.dtype == torch.float32:
            return self.function(x.add_(bias))
        out = torch.empty_like(x)
        in_threads(lambda *part: _look_up(*map(raw, (self._values, x, bias, out)), *part), x.numel())
        return out

    def back(self, x: Tensor, rows: np.ndarray, slopes_of: Callable[[Tensor], Tensor]) -> Tensor:
        """The slopes of these rows of `x`. `slopes_of` is given their values, and gives those values' own."""
        if x.dtype == torch.float32:
            with torch.enable_grad():
                values = self.function(x := taken(x, rows).detach().requires_grad_())
            return torch.autograd.grad(values, x, slopes_of(values.detach()))[0]
        values, rises = (empty(len(rows), x.shape[1], x.dtype) for _ in range(2))
        arrays = [raw(self._both).view(np.uint32).ravel(), rows, *map(raw, (x, values, rises))]
        in_threads(lambda *part: _look_up_both(*arrays, *part), values.numel())
        return slopes_of(values).mul_(rises)

    @cached_property
    def _values(self) -> Tensor:
        return self.function(_EVERY_BFLOAT16).bfloat16()

    @cached_property
    def _both(self) -> Tensor:
        """Each number's value beside its slope, so that one read fetches both."""
        with torch.enable_grad():
            values = self.function(x := _EVERY_BFLOAT16.clone().requires_grad_())
        slopes = torch.autograd.grad(values, x, torch.ones_like(x))[0]
        return torch.stack([self._values, slopes.bfloat16()], dim=1)


def taken(values: Tensor, rows: np.ndarray) -> Tensor:
    """Those rows. Past the last one's first mention they only fill up a product, so any will do."""
    every = len(rows) == len(values) and rows.argmax() == rows[-1]
    return values if every else values.index_select(0, torch.from_numpy(rows))


@kernel
def _look_up(
    table: np.ndarray, x: np.ndarray, bias: np.ndarray, out: np.ndarray, part: int, parts: int
) -> None:
    for i in range(len(x) * part // parts, len(x) * (part + 1) // parts):
        for j in range(len(bias)):
            x[i, j] = store(load(x[i, j]) + bias[j], x[i, j])
        for j in range(len(bias)):
            out[i, j] = table[x[i, j]]


@kernel
def _look_up_both(
    table: np.ndarray,
    rows: np.ndarray,
    x: np.ndarray,
    values: np.ndarray,
    rises: np.ndarray,
    part: int,
    parts: int,
) -> None:
    for i in range(len(rows) * part // parts, len(rows) * (part + 1) // parts):
        row = x[rows[i]]
        for j in range(len(row)):
            both = table[row[j]]
            values[i, j], rises[i, j] = both & 0xFFFF, both >> 16
