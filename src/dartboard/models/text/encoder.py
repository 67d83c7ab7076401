"""An encoder with its tokeniser: loaded from a checkpoint, or new and untrained."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import torch
import transformers
from pytorch_lightning.utilities import move_data_to_device

from dartboard.errors import DartboardError
from dartboard.models.text.checkpoints import Checkpoint
from dartboard.models.text.packed import arithmetic, pack, pooled, slack_for
from dartboard.models.text.tokeniser import Tokeniser

TOKENS_PER_BATCH = 2048
"""When predicting on a CPU. A GPU takes 16 times as many."""
MOST_REMEMBERED = 100_000
"""Texts whose tokens are kept for later folds: 200 MB at most."""

KB_ALBERT = {
    "embedding_size": 128,
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "max_position_embeddings": 512,
    "hidden_act": "gelu",
}


@dataclass
class Encoder:
    model: Any
    """A transformers model: the bare encoder, or for pretraining the encoder under its head."""
    tokeniser: Tokeniser
    name: str
    origin: str | None = None
    """Tells the checkpoint's files from any others. Encoders of one origin share their texts' tokens."""

    @classmethod
    def load(cls, checkpoint: Checkpoint, masked_lm: bool = False) -> Encoder:
        tokeniser, model = checkpoint.tokeniser(), checkpoint.model(masked_lm)
        if len(tokeniser) > model.config.vocab_size:
            raise DartboardError(
                f"{checkpoint.name}: its tokenizer has {len(tokeniser)} tokens, but its model has "
                f"{model.config.vocab_size}. Use the tokenizer files that came with these weights."
            )
        return cls(model, tokeniser, checkpoint.name, repr(checkpoint.identity))

    @classmethod
    def untrained(
        cls, architecture: Mapping[str, Any], texts: Sequence[str], masked_lm: bool = False
    ) -> Encoder:
        """An ALBERT on the characters of `texts`. `architecture` holds its differences from KB-ALBERT."""
        tokeniser = Tokeniser.from_texts(texts)
        config = transformers.AlbertConfig(
            **(KB_ALBERT | dict(architecture)),
            vocab_size=len(tokeniser),
            pad_token_id=tokeniser.special["pad"],
            bos_token_id=tokeniser.special["cls"],
            eos_token_id=tokeniser.special["sep"],
        )
        if masked_lm:
            return cls(transformers.AlbertForMaskedLM(config), tokeniser, "the new ALBERT")
        return cls(transformers.AlbertModel(config, add_pooling_layer=False), tokeniser, "the new ALBERT")

    @property
    def positions(self) -> int:
        """The most tokens that the model takes. RoBERTa counts positions from after its padding id."""
        offset = getattr(getattr(self.model.base_model, "embeddings", None), "padding_idx", -1) + 1
        return self.model.config.max_position_embeddings - offset

    def encode(self, texts: Sequence[str], max_length: int, truncation: str) -> list[np.ndarray]:
        """Each text's ids. A new encoder's characters are its fold's own, so it shares none."""
        settings = min(max_length, self.positions), truncation
        if self.origin is None:
            return self.tokeniser.encode(texts, *settings)
        known = _tokens(self.origin, *settings)
        keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
        fresh = dict(zip(new, self.tokeniser.encode(list(new.values()), *settings), strict=True))
        known.update(islice(fresh.items(), max(0, MOST_REMEMBERED - len(known))))
        return [fresh[key] if key in fresh else known[key] for key in keys]

    def vectors(self, encoded: Sequence[np.ndarray], pooling: str, precision: str = "float32") -> np.ndarray:
        """A vector per text, which does not depend on the texts beside it. A GPU always uses float32."""
        device, limit = (
            ("cuda", 16 * TOKENS_PER_BATCH) if torch.cuda.is_available() else ("cpu", TOKENS_PER_BATCH)
        )
        order = np.argsort([len(ids) for ids in encoded], kind="stable")
        batches: list[list[np.ndarray]] = []
        room = 0
        for ids in (encoded[row] for row in order):
            if len(ids) > room:
                batches.append([])
                room = limit
            batches[-1].append(ids)
            room -= len(ids)
        model, how = self.model.eval().to(device), arithmetic(self.model, precision)
        try:
            with torch.inference_mode():
                slack = slack_for(model, otherwise=0)
                packs = (pack(batch, self.tokeniser.special["pad"], slack) for batch in batches)
                parts = [
                    pooled(model, move_data_to_device(each, device), pooling, how).cpu() for each in packs
                ]
        finally:
            model.cpu()
        return torch.cat(parts).numpy()[np.argsort(order)]


@lru_cache(maxsize=1)
def _tokens(origin: str, max_length: int, truncation: str) -> dict[bytes, np.ndarray]:
    """By each text's digest."""
    return {}


def check_architecture(architecture: Mapping[str, Any]) -> None:
    if unknown := sorted(set(architecture) - transformers.AlbertConfig().to_dict().keys()):
        raise DartboardError(
            f"model.architecture.{unknown[0]}: transformers' AlbertConfig has no such setting."
        )
    sizes: dict[str, Any] = KB_ALBERT | dict(architecture)
    if sizes["hidden_size"] % sizes["num_attention_heads"]:
        raise DartboardError("model.architecture: hidden_size must be a multiple of num_attention_heads.")
