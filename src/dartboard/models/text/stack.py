"""An encoder's layers on a CPU, as one step of autograd. The backward pass skips texts with no gradient."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from dartboard.models.text.arithmetic import STEP, Arithmetic, joined
from dartboard.models.text.attention import Attention
from dartboard.models.text.rowwise import Norm, empty, taken

if TYPE_CHECKING:
    from dartboard.models.text.packed import Layer


def through(layers: Sequence[Layer], tokens: Tensor, starts: np.ndarray, how: Arithmetic) -> Tensor:
    """The tokens' states after `layers`. `starts` has each text's first row, and then the first spare one."""
    uses = [_Use(layer, starts, how) for layer in layers]
    owners = dict.fromkeys(matrix for use in uses for matrix in use.matrices)
    norms = dict.fromkeys(norm.layer for use in uses for norm in use.norms)
    parameters = [p for each in owners for p in each.parameters] + [
        p for n in norms for p in (n.weight, n.bias)
    ]
    return _Stack.apply(tokens, (uses, starts, how.dtype, owners, norms), *parameters) if uses else tokens


class _Stack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tokens: Tensor, plan: Any, *parameters: Tensor) -> Tensor:
        ctx.plan = uses, _, dtype, *_ = plan
        hidden, rounded = tokens.clone(), tokens.detach().to(dtype)
        for use in uses:
            rounded = use.forward(hidden, rounded)
        return hidden

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Any, ...]:
        uses, starts, _, owners, norms = ctx.plan
        moving = np.logical_or.reduceat(outer[0].numpy()[: starts[-1]].any(axis=1), starts[:-1])
        moving[0] |= not moving.any()
        real = np.flatnonzero(moving.repeat(np.diff(starts)))
        rows = np.pad(real, (0, -len(real) % STEP), mode="edge")
        slopes = outer[0].index_select(0, torch.from_numpy(rows))
        slopes[len(real) :] = 0
        of_norms: dict[Any, Any] = defaultdict(float)
        while uses:
            uses.pop().backward(slopes, rows, moving, of_norms)
        of_tokens = torch.zeros_like(outer[0]).index_copy_(0, torch.from_numpy(real), slopes[: len(real)])
        of_matrices = [part for matrix in owners for part in matrix.gradients()]
        return of_tokens, None, *of_matrices, *(part for norm in norms for part in of_norms[norm])


class _Use:
    """One pass through a layer, and what its backward pass needs of it."""

    def __init__(self, layer: Layer, starts: np.ndarray, how: Arithmetic) -> None:
        project = how.matrix(layer.query, layer.key, layer.value)
        self.matrices = [project, *map(how.matrix, (layer.merge, layer.widen, layer.narrow))]
        self.attention = Attention(starts, layer.heads, layer.attention_dropout, project.bias)
        self.norms = (
            Norm(layer.merge_norm, layer.merge_dropout),
            Norm(layer.narrow_norm, layer.narrow_dropout),
        )
        self.activation, self.tile, self.learns = (
            how.activation(layer.activation),
            how.tile,
            torch.is_grad_enabled(),
        )

    def forward(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        """Overwrites `hidden`, of which `tokens` is a copy in the products' type. Returns the new copy."""
        project, merge, widen, narrow = self.matrices
        projected = project(tokens, self.tile)
        context = self.attention(projected)
        middle = self.norms[0](hidden, merge(context, self.tile), merge.bias, self.learns)
        wide, change = empty(len(tokens) if self.learns else self.tile, len(widen.bias), tokens.dtype), []
        for number, part in enumerate(middle.split(self.tile)):  # A tile's wide states stay in the cache.
            place = wide[number * self.tile * self.learns :][: len(part)]
            change.append(narrow(self.activation(widen(part, self.tile, place), widen.bias), self.tile))
        if self.learns:
            self.saved = tokens, projected, context, middle, wide
        return self.norms[1](hidden, joined(change), narrow.bias, self.learns)

    def backward(self, slopes: Tensor, rows: np.ndarray, texts: np.ndarray, of_norms: dict[Any, Any]) -> None:
        """Overwrites the output's `slopes`, which are of these `rows` of these `texts`, with the input's."""
        (project, merge, widen, narrow), (tokens, projected, context, middle, wide) = (
            self.matrices,
            self.saved,
        )

        def through_norm(norm: Norm) -> Tensor:
            of_change, own = norm.back(slopes, rows, tokens.dtype)
            of_norms[norm.layer] += own
            return of_change

        of_change = through_norm(self.norms[1])
        of_wide = self.activation.back(wide, rows, lambda values: narrow.back(of_change, values))
        slopes += widen.back(of_wide, taken(middle, rows))
        of_context = merge.back(through_norm(self.norms[0]), taken(context, rows))
        slopes += project.back(self.attention.back(projected, texts, of_context), taken(tokens, rows))
