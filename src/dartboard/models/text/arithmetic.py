"""A CPU's matrix products for an encoder: their precision, and the texts that a backward pass leaves out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dartboard.models.kernels import VECTOR, multiply
from dartboard.models.text.rowwise import Activation, empty

_CPU = torch.cpu.get_capabilities()
_AVX512 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
HAS_BFLOAT16 = _AVX512 and bool(_CPU.get("avx512_bf16"))
_PREFERS_ONEDNN = _AVX512 and "AMD" in str(_CPU.get("cpu_name"))
"""Torch's own float32 product skips AVX-512 there, and takes twice as long."""

WIDE = 256
"""In a narrower encoder the products are a small part of the work, so no shortcut pays."""
TILE = 512
"""Tokens in each product of a bfloat16 prediction. The order of a product's sums follows its shape, and
rounding would magnify the difference: with one shape, a text gets the same result in any batch."""
STEP = 16
"""Other products take a multiple of this many tokens, as oneDNN compiles code for each new shape."""


@dataclass
class Arithmetic:
    """How to multiply, with the weights as converted for it. It lasts only until the weights change."""

    dtype: torch.dtype = torch.float32
    noise: float = 0.0
    """The variance that leaving texts out may add to a batch's gradient, as a share of its own."""
    made: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, width: int, precision: str, noise: float = 0.0) -> Arithmetic:
        """What the settings `precision` and `gradient_noise` mean for an encoder of `width`, here."""
        pays = width >= WIDE and not torch.cuda.is_available()
        halved = precision == "auto" and pays and HAS_BFLOAT16
        return cls(torch.bfloat16 if halved else torch.float32, noise * pays)

    @property
    def tile(self) -> int:
        """The most tokens in a product."""
        return 4 * TILE if torch.is_grad_enabled() or self.dtype == torch.float32 else TILE

    def padded(self, tokens: Tensor) -> Tensor:
        step = TILE if self.tile == TILE else STEP
        return functional.pad(tokens, (0, 0, 0, -len(tokens) % step))

    def matrix(self, *layers: nn.Linear) -> Matrix:
        """The layers side by side, as one."""
        if layers not in self.made:
            self.made[layers] = Matrix(layers, self.dtype)
        return self.made[layers]

    def activation(self, function: Callable[[Tensor], Tensor]) -> Activation:
        if function not in self.made:
            self.made[function] = Activation(function)
        return self.made[function]

    def thin(self, vectors: Tensor) -> Tensor:
        """Have the backward pass leave out most of the texts that have little to teach."""
        if self.noise:
            generator = np.random.default_rng(int(torch.randint(2**62, ())))

            def draw(slopes: Tensor) -> Tensor:
                weights = sample(slopes.double().norm(dim=1).numpy(), self.noise, generator)
                return slopes * torch.from_numpy(weights).to(slopes.dtype)[:, None]

            vectors.register_hook(draw)
        return vectors


def sample(sizes: np.ndarray, noise: float, generator: np.random.Generator) -> np.ndarray:
    """Random weights whose means are 1, and as many of them 0 as `noise` allows.

    A gradient that is kept with chance p and divided by p has the right mean, and adds its squared size times
    1/p - 1 to the variance. Chances in proportion to `sizes`, up to 1, keep the fewest for a given variance.
    Here that is `noise` times the sum of the squared sizes.
    """
    rising = np.sort(sizes)
    sums, squares = rising.cumsum(), (rising**2).cumsum()
    if not 0 < squares[-1] < np.inf:
        return np.ones(len(sizes))
    last = np.searchsorted(rising * sums - squares, noise * squares[-1], side="right") - 1
    chances = np.minimum(sizes * sums[last] / (noise * squares[-1] + squares[last]), 1)
    kept = np.diff(np.floor(chances.cumsum() + generator.random()), prepend=0) > 0
    return np.divide(1, chances, out=np.zeros(len(sizes)), where=kept)


class Matrix:
    """Linear layers' weights, converted once however often a pass uses them, and their gradient."""

    def __init__(self, layers: tuple[nn.Linear, ...], dtype: torch.dtype) -> None:
        self.parameters = [layer.weight for layer in layers] + [layer.bias for layer in layers]
        self.weight = joined([layer.weight.detach().to(dtype) for layer in layers])
        self.bias = joined([layer.bias.detach() for layer in layers])
        """Left to whatever reads a product next, which adds it at no cost."""
        self._waiting: list[tuple[Tensor, Tensor]] = []
        self._totals: list[Tensor] = []

    def __call__(self, tokens: Tensor, tile: int, out: Tensor | None = None) -> Tensor:
        out = empty(len(tokens), len(self.weight), tokens.dtype) if out is None else out
        for start in range(0, len(tokens), tile):
            _product(tokens[start : start + tile], self._turned, out[start : start + tile])
        return out

    def back(self, slopes: Tensor, tokens: Tensor) -> Tensor:
        """The slopes of `tokens`, from those of their products."""
        self._waiting.append((slopes, tokens))
        # ALBERT uses a matrix in every layer, and several small products cost more than one.
        if sum(len(each) for each, _ in self._waiting) >= 2 * TILE:
            self._settle()
        return _product(slopes, self.weight, torch.empty_like(tokens))

    def gradients(self) -> list[Tensor]:
        """Of `parameters`, from every call of `back` since this was last asked."""
        self._settle()
        totals, self._totals = self._totals, []
        return [part for total in totals for part in total.chunk(len(self.parameters) // 2)]

    def _settle(self) -> None:
        if self._waiting:
            slopes, tokens = map(joined, zip(*self._waiting, strict=True))
            parts = _product(slopes.T, tokens, torch.empty_like(self.weight)).float(), slopes.sum(0).float()
            self._totals = [*map(Tensor.add_, parts, self._totals)] or [*parts]
            self._waiting.clear()

    @cached_property
    def _turned(self) -> Tensor:
        return self.weight.T.contiguous() if _is_small(self.weight.T) else self.weight.T


def joined(parts: Any) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _is_small(right: Tensor) -> bool:
    return right.dtype == torch.float32 and right.shape[1] < WIDE and not right.shape[1] % VECTOR


def _product(left: Tensor, right: Tensor, out: Tensor) -> Tensor:
    if _is_small(right) and len(right) < 4 * TILE:
        multiply(left.numpy(), right.numpy(), out.numpy(), False)
        return out
    if _PREFERS_ONEDNN and left.dtype == torch.float32 and min(4 * len(left), *right.shape) >= WIDE:
        return out.copy_(functional.linear(left.contiguous().to_mkldnn(), right.T.contiguous()).to_dense())
    return torch.mm(left, right, out=out)
