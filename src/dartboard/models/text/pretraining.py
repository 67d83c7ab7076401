"""Masked-language-model training: hide some tokens, and learn to fill them in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dartboard.errors import DartboardError
from dartboard.models import checks
from dartboard.models.lightning import Restartable, seeded
from dartboard.models.text.checkpoints import Checkpoint
from dartboard.models.text.encoder import Encoder
from dartboard.models.text.packed import Block, pack, slack_for, states
from dartboard.models.text.settings import check_optimiser
from dartboard.models.text.training import EncoderTraining, Schedule
from dartboard.outputs import Outputs

ROUND_STEPS = 1000
"""Training is scored and saved at least this often."""
MIN_TEXTS = 20


@dataclass(frozen=True)
class Pretraining:
    """Continues `source`, or with none starts an ALBERT of `architecture` on the corpus's characters."""

    source: Checkpoint | None
    architecture: dict[str, Any]
    max_length: int
    epochs: int
    batch_size: int
    learning_rate: float
    warmup: float
    weight_decay: float
    mask_share: float
    trainer: dict[str, Any]
    seed: int

    def __post_init__(self) -> None:
        checks.whole("pretrain.epochs", self.epochs)
        checks.whole("pretrain.batch_size", self.batch_size)
        check_optimiser(self.learning_rate, self.warmup, self.weight_decay)
        if not isinstance(self.mask_share, float) or not 0 < self.mask_share < 1:
            raise DartboardError(f"pretrain.mask_share={self.mask_share}: give a share between 0 and 1.")

    def run(self, texts: Sequence[str], state: Path) -> tuple[Encoder, Outputs]:
        """Train on distinct `texts`, less 2% that give `valid_loss`. Resumes from `state` if it exists."""
        with seeded(self.seed):
            if self.source is None:
                encoder = Encoder.untrained(self.architecture, texts, masked_lm=True)
            else:
                encoder = Encoder.load(self.source, masked_lm=True)
            if "mask" not in encoder.tokeniser.special:
                raise DartboardError(
                    f"{encoder.name} has no [MASK] token, so it cannot be pretrained further."
                )
            whole = [ids for ids in encoder.tokeniser.split(texts) if len(ids)]
            if len(whole) < MIN_TEXTS:
                raise DartboardError(
                    f"The corpus has {len(whole)} distinct texts, and pretraining needs {MIN_TEXTS}. "
                    "Give more, or set a later pretrain.end."
                )
            unknown = encoder.tokeniser.check_coverage(texts, whole, encoder.name)
            order = np.random.default_rng(0).permutation(len(whole))
            valid, train = (
                self._windows(encoder, [whole[row] for row in rows])
                for rows in np.split(order, [np.clip(len(whole) // 50, 1, 1000)])
            )
            packed = partial(
                pack, pad=encoder.tokeniser.special["pad"], slack=slack_for(encoder.model.base_model)
            )
            scored = [
                _batch(valid, packed, rows) for rows in Schedule(np.arange(len(valid)), self.batch_size, 0)
            ]
            curves = _MaskedLanguageModel(encoder, self).learn(
                Schedule(np.arange(len(train)), self.batch_size, self.seed, ROUND_STEPS),
                partial(_batch, train, packed),
                self.epochs,
                self.trainer,
                checkpoint=state,
                valid_batches=Restartable(partial(iter, scored), len(scored)),
            )
        sizes = {"n_texts": len(whole), "n_tokens": sum(map(len, whole)), "unknown_token_share": unknown}
        return encoder, curves | Outputs(sizes)

    def _windows(self, encoder: Encoder, whole: list[np.ndarray]) -> list[np.ndarray]:
        """Nothing is cut off: a long text becomes several."""
        room = min(self.max_length, encoder.positions) - 2
        return [
            encoder.tokeniser.frame(part)
            for ids in whole
            for part in np.array_split(ids, -(-len(ids) // room))
        ]


def _batch(windows: list[np.ndarray], packed: Callable[..., Any], rows: np.ndarray) -> list[Block]:
    return packed([windows[row] for row in rows]).blocks


def hide(
    ids: Tensor, special: dict[str, int], vocabulary: int, share: float, generator: torch.Generator | None
) -> tuple[Tensor, Tensor]:
    """BERT's masking: of the chosen tokens, 80% become [MASK], 10% a random token, and 10% stay.

    Returns the changed ids, and which were chosen: at least one, and never [CLS], [SEP] or padding.
    """
    frame = torch.tensor([special[role] for role in ("cls", "sep", "pad")], device=ids.device)
    draws, kinds = torch.rand(2, len(ids), generator=generator).to(ids.device)
    draws[torch.isin(ids, frame)] = 1
    chosen = draws <= draws.min().clamp(min=share)
    random = torch.randint(vocabulary, ids.shape, generator=generator).to(ids.device)
    changed = torch.where(kinds < 0.8, special["mask"], torch.where(kinds < 0.9, random, ids))
    return torch.where(chosen, changed, ids), chosen


class _MaskedLanguageModel(EncoderTraining):
    def __init__(self, encoder: Encoder, settings: Pretraining) -> None:
        super().__init__(settings.learning_rate, settings.warmup, settings.weight_decay)
        self.model, self.special, self.vocabulary = (
            encoder.model,
            encoder.tokeniser.special,
            len(encoder.tokeniser),
        )
        self.mask_share = settings.mask_share

    def training_step(self, blocks: list[Block]) -> Tensor:
        return self._losses(blocks, None).mean()

    def validation_step(self, blocks: list[Block], number: int) -> None:
        losses = self._losses(blocks, torch.Generator().manual_seed(number))  # The same masks each time.
        self.log("valid_loss", losses.mean(), batch_size=len(losses))

    def _losses(self, blocks: list[Block], generator: torch.Generator | None) -> Tensor:
        ids = torch.cat([block.ids.flatten() for block in blocks])
        changed, chosen = hide(ids, self.special, self.vocabulary, self.mask_share, generator)
        parts = changed.split([block.ids.numel() for block in blocks])
        masked = [
            Block(part.view_as(block.ids), block.real) for part, block in zip(parts, blocks, strict=True)
        ]
        encoder = self.model.base_model
        logits = guesses(self.model, states(encoder, masked, self.arithmetic(encoder))[chosen])
        return torch.nn.functional.cross_entropy(logits, ids[chosen], reduction="none")


def guesses(model: Any, hidden: Tensor) -> Tensor:
    """The head's logits for these states alone, as scoring the vocabulary everywhere is most of the work.

    Architectures differ in their heads, so the model is run on one token and its states are swapped.
    """

    def swap(module: Any, inputs: Any, output: Any) -> None:
        output.last_hidden_state = hidden[None]

    with model.base_model.register_forward_hook(swap):
        return model(input_ids=hidden.new_zeros((1, 1), dtype=torch.long), return_dict=True).logits[0]
