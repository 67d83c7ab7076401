"""Self-attention on a CPU, for texts that lie end to end with no padding.

Each text and head is worked out alone, so that a result never depends on the other texts. The attention
weights are not stored: the backward pass works them out again.
"""

from typing import Any

import numpy as np
from torch import Tensor

from dartboard.models.kernels import ONE, exp, in_threads, kernel, multiply, whole
from dartboard.models.text.rowwise import empty, load, mask, raw, seed_for, store

_QUERIES = 64
"""At a time, so that their scores stay in the processor's cache."""


class Attention:
    """One use of attention on texts that begin at `starts`, whose last item is the row after them all.

    Its input is (tokens, 3 × width) of float32 or bfloat16: queries, keys and values that still lack `bias`.
    """

    def __init__(self, starts: np.ndarray, heads: int, rate: float, bias: Tensor) -> None:
        self.starts, self.heads, self.bias, self.dropout = starts, heads, bias, (float(rate), seed_for(rate))

    def __call__(self, projected: Tensor) -> Tensor:
        context = empty(len(projected), projected.shape[1] // 3, projected.dtype)
        context[self.starts[-1] :] = 0
        self._run(projected, slice(None), context, projected[:0])
        return context

    def back(self, projected: Tensor, texts: np.ndarray, slopes: Tensor) -> Tensor:
        """The input's slopes from the context's, both for the chosen `texts` alone."""
        gradient = empty(len(slopes), projected.shape[1], projected.dtype)
        gradient[np.diff(self.starts)[texts].sum() :] = 0
        self._run(projected, texts, slopes, gradient)
        return gradient

    def _run(self, projected: Tensor, texts: Any, context: Tensor, gradient: Tensor) -> None:
        places = self.starts[:-1][texts], np.diff(self.starts)[texts]
        arguments = (*map(raw, (projected, self.bias, context, gradient)), *places, self.heads, *self.dropout)
        in_threads(lambda *part: _attend(*arguments, *part), 4 * context.numel())


@kernel
def _attend(
    projected: np.ndarray,
    bias: np.ndarray,
    context: np.ndarray,
    gradient: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    heads: int,
    rate: float,
    seed: int,
    part: int,
    parts: int,
) -> None:
    """Forward if `gradient` is empty, and otherwise backward, with `context` holding the slopes."""
    width, no_bias, row = context.shape[1], np.zeros(len(bias), np.float32), np.int64(0)
    size = width // heads
    scale = np.float32(size**-0.5)
    for text in range(len(starts)):
        start, length = starts[text], lengths[text]
        for column in range((part + text) % parts * size, width, parts * size):
            keys = _read(projected, start, length, width + column, size, bias, ONE)
            values = _read(projected, start, length, 2 * width + column, size, bias, ONE)
            of_keys, of_values = np.empty(keys.shape, np.float32), np.empty(keys.shape, np.float32)
            for first in range(0, length, _QUERIES):
                count = min(_QUERIES, length - first)
                queries = _read(projected, start + first, count, column, size, bias, scale)
                weights = kept = _softmax(_against(keys, queries))
                if rate:
                    kept = _dropped(weights, seed + (((start + first) * width + column) << 24), rate)
                result = np.empty(queries.shape, np.float32)
                if not len(gradient):
                    _write(
                        context,
                        row + first,
                        column,
                        size,
                        multiply(kept.T[:count], values, result, False),
                        ONE,
                    )
                    continue
                slopes = _read(context, row + first, count, column, size, no_bias, ONE)
                scores = _through_softmax(_against(values, slopes), weights, kept)
                _write(
                    gradient,
                    row + first,
                    column,
                    size,
                    multiply(scores.T[:count], keys, result, False),
                    scale,
                )
                multiply(scores[:, :count], queries, of_keys, first > 0)
                multiply(kept[:, :count], slopes, of_values, first > 0)
            if len(gradient):
                _write(gradient, row, width + column, size, of_keys, ONE)
                _write(gradient, row, 2 * width + column, size, of_values, ONE)
        row += length


@kernel
def _read(
    source: np.ndarray, first: int, count: int, column: int, size: int, bias: np.ndarray, scale: Any
) -> np.ndarray:
    """One head's part of some rows, made up with zeros to whole vectors."""
    out, own = np.empty((count, whole(size)), np.float32), bias[column:]
    for i in range(count):
        row = source[first + i, column:]
        for j in range(size):
            out[i, j] = scale * (load(row[j]) + own[j])
        for j in range(size, out.shape[1]):
            out[i, j] = 0
    return out


@kernel
def _write(target: np.ndarray, first: int, column: int, size: int, part: np.ndarray, scale: Any) -> None:
    for i in range(len(part)):
        row = target[first + i, column:]
        for j in range(size):
            row[j] = store(scale * part[i, j], row[j])


@kernel
def _against(keys: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """`keys @ queries.T`, made up with zeros to whole vectors."""
    turned = np.zeros((queries.shape[1], whole(len(queries))), np.float32)
    for i in range(len(queries)):
        for j in range(len(turned)):
            turned[j, i] = queries[i, j]
    return multiply(keys, turned, np.empty((len(keys), turned.shape[1]), np.float32), False)


@kernel
def _softmax(scores: np.ndarray) -> np.ndarray:
    """Down each column, in place."""
    count = scores.shape[1]
    top, total, flat = scores[0].copy(), np.zeros(count, np.float32), scores.reshape(scores.size)
    for i in range(len(scores)):
        for j in range(count):
            top[j] = max(top[j], scores[i, j])
    for i in range(len(scores)):
        for j in range(count):
            scores[i, j] -= top[j]
    for i in range(len(flat)):
        flat[i] = exp(flat[i])
    for i in range(len(scores)):
        for j in range(count):
            total[j] += scores[i, j]
    for j in range(count):
        total[j] = ONE / total[j]
    for i in range(len(scores)):
        for j in range(count):
            scores[i, j] *= total[j]
    return scores


@kernel
def _through_softmax(slopes: np.ndarray, weights: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The slopes of the scores, in place of those of the `kept` weights."""
    total = np.zeros(slopes.shape[1], np.float32)
    for i in range(len(slopes)):
        for j in range(len(total)):
            total[j] += slopes[i, j] * kept[i, j]
    for i in range(len(slopes)):
        for j in range(len(total)):
            slopes[i, j] = slopes[i, j] * kept[i, j] - weights[i, j] * total[j]
    return slopes


@kernel
def _dropped(weights: np.ndarray, seed: int, rate: float) -> np.ndarray:
    out = np.empty(weights.shape, np.float32)
    for i in range(len(out)):
        for j in range(weights.shape[1]):
            out[i, j] = weights[i, j] * mask(seed + i * _QUERIES + j, rate)
    return out
