"""Doc2vec on morphemes, as a scikit-learn transformer."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gensim
import numpy as np
from gensim.models import doc2vec
from gensim.models.doc2vec_inner import train_document_dm
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize

from dartboard.errors import DartboardError
from dartboard.models import checks
from dartboard.models.text import dbow
from dartboard.models.text.morphemes import morphemes
from dartboard.storage import cached


class Doc2Vec(TransformerMixin, BaseEstimator):
    """Unit-length paragraph vectors of Korean texts.

    Every vector is inferred, those of training texts too, so that a classifier is trained on the kind of
    vector that it will be asked about. A fit is cached, and shared by the classifiers that follow it.

    Parameters
    ----------
    method
        `dbow` or `dm`.
    size
        The length of a vector.
    epochs
        `None` means 20, and up to 100 for a small corpus, where 20 would leave the vectors untrained.
    learning_rate, window, min_count
        Gensim's `alpha`, `window` and `min_count`.
    random_state
        Seeds training and inference.

    Examples
    --------
    >>> Doc2Vec(size=8).fit_transform(["유상증자 결정", "현금 배당 결정"]).shape
    (2, 8)
    """

    def __init__(
        self,
        method: str = "dbow",
        size: int = 300,
        epochs: int | None = None,
        learning_rate: float = 0.1,
        window: int = 5,
        min_count: int = 2,
        random_state: int | None = None,
    ) -> None:
        self.method = method
        self.size = size
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.window = window
        self.min_count = min_count
        self.random_state = random_state

    def check(self, first_test: np.datetime64 | None = None) -> None:
        checks.one_of("model.vectoriser.method", self.method, "dbow", "dm")
        for name in ("size", "window", "min_count", *(() if self.epochs is None else ("epochs",))):
            checks.whole(f"model.vectoriser.{name}", getattr(self, name))

    def fit(self, X: Sequence[str], y: Any = None) -> Doc2Vec:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Sequence[str], y: Any = None) -> np.ndarray:
        self.check()
        documents = morphemes(X)
        seed = int(np.random.randint(2**31)) if self.random_state is None else self.random_state
        key = (
            "\0".join("\1".join(words) for words in documents),
            self.get_params(),
            seed,
            gensim.__version__,
            [Path(file).read_bytes() for file in (__file__, dbow.__file__)],
        )
        train = partial(self._train, documents, seed)
        # The key does not cover the code of a subclass.
        self.model_, vectors = cached("doc2vec", key, train) if type(self) is Doc2Vec else train()
        return vectors

    def transform(self, X: Sequence[str]) -> np.ndarray:
        return _infer(self.model_, morphemes(X))

    def _train(self, documents: list[list[str]], seed: int) -> tuple[doc2vec.Doc2Vec, np.ndarray]:
        model = doc2vec.Doc2Vec(
            dm=int(self.method == "dm"),
            vector_size=self.size,
            epochs=self.epochs or int(np.clip(200_000 / max(1, sum(map(len, documents))), 20, 100)),
            alpha=self.learning_rate,
            window=self.window,
            min_count=self.min_count,
            negative=dbow.NEGATIVES,
            sample=0,  # In a small corpus every word counts as frequent, and would mostly be skipped.
            workers=1,  # More would make the result depend on timing.
            seed=seed,
        )
        corpus = [doc2vec.TaggedDocument(words, [place]) for place, words in enumerate(documents)]
        model.build_vocab(corpus)
        if not len(model.wv):
            raise DartboardError(
                f"No morpheme occurs {self.min_count} times in the {len(documents)} distinct training texts. "
                "Give more texts, or set model.vectoriser.min_count=1."
            )
        if model.dm:
            model.train(corpus, total_examples=len(corpus), epochs=model.epochs)
        else:
            dbow.Dbow(model).train(documents)
        return model, _infer(model, documents)


def _infer(model: doc2vec.Doc2Vec, documents: list[list[str]]) -> np.ndarray:
    """Gensim's `infer_vector` depends on Python's salted hash and on the texts inferred before."""
    rates = np.linspace(model.alpha, model.min_alpha, model.epochs)
    infer = partial(_infer_dm, model, rates) if model.dm else partial(dbow.Dbow(model).infer, rates)
    vectors = np.zeros((len(documents), model.vector_size), dtype=np.float32)
    for words, vector in zip(documents, vectors, strict=True):
        model.random.seed([model.seed, zlib.crc32(" ".join(words).encode())])
        vector[:] = infer(words)
    return normalize(vectors)


def _infer_dm(model: doc2vec.Doc2Vec, rates: np.ndarray, words: list[str]) -> np.ndarray:
    # Left to make `neu1` itself, gensim frees it before use, which corrupts memory.
    vector, work, context = np.zeros((3, model.vector_size), dtype=np.float32)
    own = {"doctag_vectors": vector[None], "doctags_lockf": np.ones(1, dtype=np.float32)}
    for rate in rates.tolist():
        train_document_dm(
            model, words, [0], rate, work, context, learn_words=False, learn_hidden=False, **own
        )
    return vector
