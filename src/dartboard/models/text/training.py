"""What fine-tuning and pretraining share: the batches, the optimiser and the Trainer's options."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch

from dartboard.models.lightning import Restartable, train
from dartboard.models.text.arithmetic import Arithmetic
from dartboard.models.text.packed import arithmetic
from dartboard.outputs import Outputs


class Schedule:
    """Shuffled batches of `items`, set by the seed alone so that a resumed run takes the same ones.

    A pass over the items is cut into rounds of at most `max_steps`. Lightning sees each round as an epoch, so
    a long pass is saved along the way. With several devices, each takes its share of every batch.
    """

    def __init__(self, items: np.ndarray, batch_size: int, seed: int, max_steps: float = math.inf) -> None:
        self.items, self.seed, self.round = items, seed, 0
        steps = math.ceil(len(items) / batch_size)
        self.rounds = max(1, math.ceil(steps / max_steps))
        self.steps = math.ceil(steps / self.rounds)

    def set_epoch(self, epoch: int) -> None:
        self.round = epoch

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[np.ndarray]:
        epoch, part = divmod(self.round, self.rounds)
        shuffled = np.random.default_rng([self.seed, epoch]).permutation(self.items)
        shuffled = np.resize(shuffled, max(len(shuffled), self.rounds * self.steps))  # No batch may be empty.
        for batch in np.array_split(np.array_split(shuffled, self.rounds)[part], self.steps):
            if torch.distributed.is_initialized():
                devices = torch.distributed.get_world_size()
                batch = np.resize(batch, max(len(batch), devices))[torch.distributed.get_rank() :: devices]
            yield batch


@dataclass
class _Scheduled(Restartable):
    sampler: Schedule
    """Lightning tells a loader's sampler each epoch's number."""


class EncoderTraining(pl.LightningModule):
    """AdamW with a linear warm-up and decay, and gradients clipped to norm 1."""

    def __init__(self, learning_rate: float, warmup: float, weight_decay: float) -> None:
        super().__init__()
        self.learning_rate, self.warmup, self.weight_decay = learning_rate, warmup, weight_decay

    def learn(
        self,
        schedule: Schedule,
        make_batch: Callable[[np.ndarray], Any],
        epochs: int,
        options: Mapping[str, Any] | None,
        **saving: Any,
    ) -> Outputs:
        self.steps = epochs * schedule.rounds * schedule.steps
        self.precision = "float32" if "precision" in (options or {}) else "auto"
        batches = _Scheduled(partial(map, make_batch, schedule), len(schedule), schedule)
        defaults: dict[str, Any] = {}
        if torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False):
            defaults["precision"] = "bf16-mixed"
        outputs = train(
            self, batches, epochs=epochs * schedule.rounds, **saving, **(defaults | dict(options or {}))
        )
        self.zero_grad()
        return outputs

    def arithmetic(self, model: Any, noise: float = 0.0) -> Arithmetic:
        """For one step. A precision among the Trainer's options holds on any CPU."""
        how = arithmetic(model, self.precision, noise)
        return replace(how, dtype=torch.bfloat16) if torch.is_autocast_enabled("cpu") else how

    def configure_optimizers(self) -> Any:
        groups = [
            {"params": [p for p in self.parameters() if p.ndim > 1], "weight_decay": self.weight_decay},
            {"params": [p for p in self.parameters() if p.ndim <= 1], "weight_decay": 0.0},
        ]
        optimiser = torch.optim.AdamW(groups, lr=self.learning_rate, fused=True)
        steps, rising = self.steps, int(self.warmup * self.steps)
        rates = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (rising + 1), (steps - step) / (steps - rising))
        )
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": rates, "interval": "step"}}

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        torch.nn.utils.clip_grad_norm_(
            [p for group in optimizer.param_groups for p in group["params"]], 1.0, foreach=True
        )
