"""What a fit of `NeuralNet` is made of: seeded batches, early stopping, and several seeds trained at once."""

import copy
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from dartboard.errors import DartboardError

Batch = tuple[Tensor, ...]
"""Inputs and targets, with the samples along the first axis, and then anything that `Batches.draw` adds."""
ROUND = 50
"""A small network takes this many steps in one of Lightning's, which would cost as much as its own."""


@dataclass
class Batches:
    """Shuffled batches. Each epoch takes one in `stride` of the samples, and what `draw` gives for them."""

    X: np.ndarray
    y: np.ndarray
    generator: np.random.Generator
    size: int
    stride: float = 1
    draw: Callable[[np.random.Generator, int], list[np.ndarray]] = lambda generator, count: []

    def __len__(self) -> int:
        # A last batch of one sample is left out: batch normalisation and `squeeze()` both fail on it.
        return max(1, int(-(-(len(self.X) - (self.size > 1)) // (self.stride * self.size))))

    def __iter__(self) -> Iterator[Batch]:
        order = self.generator.permutation(len(self.X))[: len(self) * self.size]
        drawn = self.draw(self.generator, len(order))
        for start in range(0, len(order), self.size):
            part = slice(start, start + self.size)
            arrays = self.X[order[part]], self.y[order[part]], *(values[part] for values in drawn)
            yield tuple(map(torch.from_numpy, arrays))


def rounds(draws: list[Batches]) -> Iterator[tuple[float, list[list[Batch]]]]:
    """For `SideBySide`: an epoch's mean number of steps in a round, and each network's batches for it."""
    steps, streams = len(draws[0]), [iter(draw) for draw in draws]
    for _ in range(count := -(-steps // ROUND)):
        yield steps / count, [list(islice(stream, ROUND)) for stream in streams]


class KeepBest(pl.Callback):
    """Early stopping, network by network, on what `judge` makes of a copy, or on a logged `val_loss`.

    With `untrained`, the starting weights are a candidate too. To renew the `patience`, a loss must fall by
    the share `least_gain`.
    """

    def __init__(
        self,
        networks: list[nn.Module],
        judge: Callable[[nn.Module], float],
        patience: int,
        untrained: bool,
        least_gain: float = 0,
    ) -> None:
        self.networks, self.judge, self.patience = networks, judge, patience
        self.copies = copy.deepcopy(networks)  # Outside the Trainer, judging logs and changes nothing.
        self.best = [copy.deepcopy(network.state_dict()) for network in networks]
        self.losses = np.array([judge(network) if untrained else np.inf for network in self.copies])
        self.epochs = np.zeros(len(networks))
        self.least_gain, self.to_beat, self.renewed = (
            least_gain,
            self.losses * (1 - least_gain),
            self.epochs.copy(),
        )
        self.curve: list[float] = []

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        done, values = trainer.current_epoch + 1, trainer.callback_metrics
        logged = next(
            (values[name] for name in ("val_loss", "valid_loss", "val/loss") if name in values), None
        )
        for network, judged in zip(self.networks, self.copies, strict=True):
            judged.to(module.device).load_state_dict(network.state_dict())
        losses = np.array([self.judge(each) for each in self.copies] if logged is None else [float(logged)])
        self.curve.append(float(losses.mean()))
        for run in np.flatnonzero((losses < self.losses) & (done - self.renewed <= self.patience)):
            self.losses[run], self.epochs[run] = losses[run], done
            self.best[run] = copy.deepcopy(self.networks[run].state_dict())
            if losses[run] < self.to_beat[run]:
                self.to_beat[run], self.renewed[run] = losses[run] * (1 - self.least_gain), done
        trainer.should_stop |= bool((done - self.renewed >= self.patience).all())

    def on_fit_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if np.isposinf(self.losses).any():
            raise DartboardError("No epoch had a finite validation loss. Lower the model's learning rate.")
        for network, state in zip(self.networks, self.best, strict=True):
            network.load_state_dict(state)


class SideBySide(pl.LightningModule):
    """Networks that draw no random numbers, in one loop. Each takes just the steps that it would alone.

    A small network gains nothing from a second thread, but its kernels release the GIL, so within `threads()`
    whole networks take a core each.
    """

    each: Callable[..., Iterator[Tensor]] = map

    def __init__(self, networks: list[nn.Module], loss: Callable[..., Tensor], optimiser: Any) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.networks, self.loss, self.optimiser = nn.ModuleList(networks), loss, optimiser

    @contextmanager
    def threads(self) -> Iterator[Self]:
        count = torch.get_num_threads()
        try:
            with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,)) as pool:
                if min(len(self.networks), count) > 1 and not torch.cuda.is_available():
                    self.each = pool.map
                yield self
        finally:
            torch.set_num_threads(count)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [self.optimiser(network) for network in self.networks]

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return (
            batch if device.type == "cpu" else super().transfer_batch_to_device(batch, device, dataloader_idx)
        )

    def training_step(self, batch: tuple[float, list[list[Batch]]]) -> Tensor:
        usual, batches = batch
        totals = self.each(partial(_steps, self.loss), self.networks, self.trainer.optimizers, batches)
        return torch.stack(list(totals)).mean() / usual


def _steps(
    loss_of: Any, network: nn.Module, optimiser: torch.optim.Optimizer, batches: list[Batch]
) -> Tensor:
    """The sum of their losses."""
    losses = []
    for batch in batches:
        loss = loss_of(network, batch)
        loss.backward()
        optimiser.step()
        for weight in optimiser.param_groups[0]["params"]:
            weight.grad = None
        losses.append(loss.detach())
    return torch.stack(losses).sum()
