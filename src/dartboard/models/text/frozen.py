"""A pretrained encoder's document vectors, as they are."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import transformers
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize

from dartboard.errors import DartboardError
from dartboard.models.text.checkpoints import Checkpoint
from dartboard.models.text.distinct import cached_each
from dartboard.models.text.encoder import Encoder
from dartboard.models.text.settings import check_reading
from dartboard.outputs import Outputs


class FrozenEncoder(TransformerMixin, BaseEstimator):
    """Unit-length vectors from a pretrained encoder. A grid encodes each text once.

    Parameters
    ----------
    checkpoint
        A hub name or a folder.
    max_length, truncation
        The most tokens of a text, and which of a longer one's to keep: `head_tail`, `head` or `tail`.
    pooling
        `mean` of the tokens' states, or `cls` for the first token's.

    Examples
    --------
    A tiny checkpoint stands in for a real one:

    >>> from pathlib import Path
    >>> encoder = Encoder.untrained({"hidden_size": 12, "num_hidden_layers": 1}, ["유상증자", "배당"])
    >>> encoder.model.save_pretrained("tiny")
    >>> encoder.tokeniser.save(Path("tiny"))
    >>> FrozenEncoder("tiny").fit_transform(["유상증자", "배당"]).shape
    (2, 12)
    """

    def __init__(
        self,
        checkpoint: str | None = None,
        max_length: int = 512,
        truncation: str = "head_tail",
        pooling: str = "mean",
    ) -> None:
        self.checkpoint = checkpoint
        self.max_length = max_length
        self.truncation = truncation
        self.pooling = pooling

    def check(self, first_test: np.datetime64 | None = None) -> None:
        self._source().check(first_test)

    def fit(self, X: Sequence[str], y: Any = None) -> FrozenEncoder:
        source = self._source()
        self.encoder_ = _loaded(source, repr(source.identity))
        versions = (
            torch.__version__,
            transformers.__version__,
            *["prepared"] * self.encoder_.tokeniser.prepares,
        )
        self.key_ = (source.identity, self.get_params(), *versions)
        encoded = self.encoder_.encode(X, self.max_length, self.truncation)
        unknown = self.encoder_.tokeniser.check_coverage(X, encoded, source.name)
        self.outputs_ = Outputs({"unknown_token_share": unknown}, tags=source.tags)
        return self

    def transform(self, X: Sequence[str]) -> np.ndarray:
        return normalize(np.stack(cached_each("vectors", self.key_, X, self._vectors)))

    def _vectors(self, texts: list[str]) -> list[np.ndarray]:
        encoded = self.encoder_.encode(texts, self.max_length, self.truncation)
        return list(self.encoder_.vectors(encoded, self.pooling))

    def _source(self) -> Checkpoint:
        check_reading(self.max_length, self.truncation, self.pooling)
        if self.checkpoint is None:
            raise DartboardError(
                "model.vectoriser.checkpoint is not set. Give an encoder's hub name or folder."
            )
        return Checkpoint.find(self.checkpoint)


@lru_cache(maxsize=1)
def _loaded(source: Checkpoint, identity: str) -> Encoder:
    """Nothing changes a frozen encoder, so every fold and window can have the same one."""
    return Encoder.load(source)
