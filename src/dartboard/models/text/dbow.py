"""The inner loop of a gensim `Doc2Vec` with `dm=0` and `sample=0` (Le and Mikolov 2014), compiled whole.

These are the steps that gensim takes, with its random numbers and its table of the logistic function. Gensim
looks every word up again in each epoch, and calls BLAS for each of a word's nineteen small products.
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
_MAX_WORDS = 10_000


class Dbow:
    """Works on a model whose vocabulary is built, with random numbers from the model's own generator."""

    def __init__(self, model: Any) -> None:
        self.model, self.outputs = model, _widened(model.syn1neg)
        self.starts = np.searchsorted(model.cum_table, np.arange(2 ** (31 - _COARSE)) << _COARSE)

    def train(self, documents: list[list[str]]) -> None:
        """As the model's `train` with one worker, on the documents that it was built from."""
        model, vectors = self.model, _widened(self.model.dv.vectors)
        places = list(map(self._places, documents))
        words, ends = np.concatenate(places), np.cumsum([0, *map(len, places)])
        progress, first, size = np.zeros(len(documents)), 0, 0
        for number, document in enumerate(documents):  # The rate falls once for each batch.
            if (size := size + len(document)) > model.batch_words:
                first, size = number, len(document)
            progress[number] = first / len(documents)
        for epoch in range(model.epochs):
            rates = model.alpha - (model.alpha - model.min_alpha) * (epoch + progress) / model.epochs
            self._run(vectors, words, ends, np.arange(len(documents)), rates.clip(model.min_alpha), True)
        for trained, own in ((vectors, model.dv.vectors), (self.outputs, model.syn1neg)):
            own[:] = trained[:, : model.vector_size]

    def infer(self, rates: np.ndarray, document: list[str]) -> np.ndarray:
        """A new document's vector, after an epoch at each rate."""
        vectors, words = np.zeros((1, self.outputs.shape[1]), np.float32), self._places(document)
        self._run(vectors, words, np.array([0, len(words)]), np.zeros(len(rates), int), rates, False)
        return vectors[0, : self.model.vector_size]

    def _places(self, document: list[str]) -> np.ndarray:
        known = self.model.wv.key_to_index
        return np.array([known[word] for word in document if word in known][:_MAX_WORDS], np.int64)

    def _run(
        self,
        vectors: np.ndarray,
        words: np.ndarray,
        ends: np.ndarray,
        visited: np.ndarray,
        rates: np.ndarray,
        learning: bool,
    ) -> None:
        seeds = self.model.random.randint(0, 2**24, (len(visited), 2), np.int64) @ (2**24, 1)
        cumulative = self.model.cum_table
        _visit(vectors, words, ends, visited, rates, learning, seeds, self.outputs, cumulative, self.starts)


def _widened(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % _LANES)))


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _visit(
    vectors: np.ndarray,
    words: np.ndarray,
    ends: np.ndarray,
    visited: np.ndarray,
    rates: np.ndarray,
    learning: bool,
    seeds: np.ndarray,
    outputs: np.ndarray,
    cumulative: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Move each visited document's vector towards its words, and away from words drawn at random."""
    rows, pulls = np.empty(1 + NEGATIVES, np.uint64), np.empty(1 + NEGATIVES, np.float32)
    before = np.empty(vectors.shape[1], np.float32)
    for visit in range(len(visited)):
        vector, rate, state = vectors[visited[visit]], np.float32(rates[visit]), seeds[visit]
        for place in range(ends[visited[visit]], ends[visited[visit] + 1]):
            rows[0] = words[place]
            for n in range(1, 1 + NEGATIVES):
                draw = np.uint32(state >> 16) % cumulative[-1]
                state, found = (state * 25214903917 + 11) & (2**48 - 1), starts[draw >> _COARSE]
                while cumulative[found] < draw:
                    found += 1
                rows[n] = found
            a, b, c, d, e, f = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5]
            p = q = r = s = t = u = square = growth = np.float32(0)
            for k in range(len(vector)):
                x = vector[k]
                p, q, r = p + x * outputs[a, k], q + x * outputs[b, k], r + x * outputs[c, k]
                s, t, u = s + x * outputs[d, k], t + x * outputs[e, k], u + x * outputs[f, k]
                square += x * x
            for n, product in enumerate((p, q, r, s, t, u)):
                moved = np.float32(0)  # A word that is drawn twice has learnt from the first time.
                for m in range(1, n if learning else 0):
                    if rows[m] == rows[n]:
                        moved += pulls[m]
                score = product + moved * square
                counts = (abs(score) < _EDGE) & ((n == 0) | (rows[n] != a))
                level = min(max(int((np.float64(score) + _EDGE) * (_LEVELS // _EDGE // 2)), 0), _LEVELS - 1)
                pulls[n] = (np.float32(n == 0) - _LOGISTIC[level]) * rate * np.float32(counts)
                growth += pulls[n] * moved
            p, q, r, s, t, u = pulls[0], pulls[1], pulls[2], pulls[3], pulls[4], pulls[5]
            for k in range(len(vector)):
                before[k] = x = vector[k]
                first = growth * x + p * outputs[a, k] + q * outputs[b, k] + r * outputs[c, k]
                vector[k] = x + (first + s * outputs[d, k] + t * outputs[e, k] + u * outputs[f, k])
            for n in range(1 + NEGATIVES if learning else 0):
                row, pull = rows[n], pulls[n]
                for k in range(len(before)):
                    outputs[row, k] += pull * before[k]
