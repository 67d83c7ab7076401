"""The vectors of new texts under a trained DBOW model (Le and Mikolov 2014), in one compiled loop.

These are the steps that gensim takes, with its random numbers and its table of the logistic function. Gensim
looks every word up again in each epoch, and calls BLAS for each of a word's thirteen small products.
"""

from typing import Any

import numba
import numpy as np

NEGATIVES = 5
"""How many words are drawn against each true one. The loop is written out for that many."""
_EDGE, _LEVELS = 6, 1000
_LOGISTIC = (1 / (1 + np.exp(_EDGE * (1 - 2 * np.arange(_LEVELS) / _LEVELS)))).astype(np.float32)
_COARSE = 15  # A draw's bits beyond these say where in the table of frequencies to start looking.
_LANES = 64  # Loops over a multiple of this leave no remainder to be done one by one.


class Inference:
    """For a gensim `Doc2Vec` with `dm=0`, `negative=NEGATIVES` and `sample=0`, at a rate for each epoch."""

    def __init__(self, model: Any, rates: np.ndarray) -> None:
        self.model, self.rates = model, rates.astype(np.float32)
        self.outputs = np.pad(model.syn1neg, ((0, 0), (0, -model.vector_size % _LANES)))
        self.starts = np.searchsorted(model.cum_table, np.arange(2 ** (31 - _COARSE)) << _COARSE)

    def __call__(self, words: list[str]) -> np.ndarray:
        """The text's vector, with random numbers from the model's own generator."""
        model, known = self.model, self.model.wv.key_to_index
        places = np.array([known[word] for word in words if word in known][:10_000], np.int64)
        seeds = model.random.randint(0, 2**24, (len(self.rates), 2), np.int64) @ (2**24, 1)
        vector = np.zeros(self.outputs.shape[1], np.float32)
        _infer(vector, places, self.rates, seeds, self.outputs, model.cum_table, self.starts)
        return vector[: model.vector_size]


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _infer(
    vector: np.ndarray,
    words: np.ndarray,
    rates: np.ndarray,
    seeds: np.ndarray,
    outputs: np.ndarray,
    cumulative: np.ndarray,
    starts: np.ndarray,
) -> None:
    rows, pulls = np.empty(1 + NEGATIVES, np.uint64), np.empty(1 + NEGATIVES, np.float32)
    for epoch in range(len(rates)):
        state = seeds[epoch]
        for word in words:
            rows[0] = word
            for n in range(1, 1 + NEGATIVES):
                draw = np.uint32(state >> 16) % cumulative[-1]
                state, row = (state * 25214903917 + 11) & (2**48 - 1), starts[draw >> _COARSE]
                while cumulative[row] < draw:
                    row += 1
                rows[n] = row
            a, b, c, d, e, f = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5]
            p = q = r = s = t = u = np.float32(0)
            for k in range(len(vector)):
                x = vector[k]
                p, q, r = p + x * outputs[a, k], q + x * outputs[b, k], r + x * outputs[c, k]
                s, t, u = s + x * outputs[d, k], t + x * outputs[e, k], u + x * outputs[f, k]
            for n, score in enumerate((p, q, r, s, t, u)):
                counts = (abs(score) < _EDGE) & ((n == 0) | (rows[n] != a))
                level = min(max(int((np.float64(score) + _EDGE) * (_LEVELS // _EDGE // 2)), 0), _LEVELS - 1)
                pulls[n] = (np.float32(n == 0) - _LOGISTIC[level]) * rates[epoch] * np.float32(counts)
            p, q, r, s, t, u = pulls[0], pulls[1], pulls[2], pulls[3], pulls[4], pulls[5]
            for k in range(len(vector)):
                first = p * outputs[a, k] + q * outputs[b, k] + r * outputs[c, k]
                vector[k] += first + s * outputs[d, k] + t * outputs[e, k] + u * outputs[f, k]
