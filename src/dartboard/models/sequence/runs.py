"""Independently seeded networks, trained side by side in one Lightning loop."""

import copy
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from dartboard.models.sequence.network import Network

Batch = tuple[Tensor, Tensor, Tensor]
"""Windows (steps, batch, features), targets (outputs, batch), and a dropout mask (batch, hidden)."""


@dataclass
class Batches:
    """A batch for each run. Each epoch, every run draws its own one in `stride` of the windows."""

    X: np.ndarray
    y: np.ndarray
    generators: list[np.random.Generator]
    size: int
    stride: int
    hidden: int
    dropout: float

    def __len__(self) -> int:
        return -(-len(self.X) // (self.stride * self.size))

    def __iter__(self) -> Iterator[tuple[Batch, ...]]:
        return zip(*map(self._epoch, self.generators), strict=True)

    def _epoch(self, generator: np.random.Generator) -> Iterator[Batch]:
        order = generator.permutation(len(self.X))[: len(self) * self.size]
        kept = generator.random((len(order), self.hidden), np.float32) >= self.dropout
        for start in range(0, len(order), self.size):
            rows, keep = order[start : start + self.size], kept[start : start + self.size]
            arrays = self.X[rows].swapaxes(0, 1), self.y[rows].T, keep / np.float32(1 - self.dropout)
            yield torch.from_numpy(arrays[0]), torch.from_numpy(arrays[1]), torch.from_numpy(arrays[2])


@contextmanager
def one_thread_each(runs: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` that spreads runs over PyTorch's threads.

    A small LSTM gains nothing from a second thread, but its kernels release the GIL, so whole networks can
    take a core each.
    """
    threads = torch.get_num_threads()
    if min(runs, threads) == 1 or torch.cuda.is_available():
        yield map
        return
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool.map
    finally:
        torch.set_num_threads(threads)


class Runs(pl.LightningModule):
    """Each network has its own Adam, and takes just the steps that it would take alone."""

    def __init__(
        self, networks: list[Network], learning_rate: float, each: Callable[..., Iterator[Any]]
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.networks, self.learning_rate, self.each = nn.ModuleList(networks), learning_rate, each

    def configure_optimizers(self) -> list[torch.optim.Adam]:
        return [torch.optim.Adam(net.parameters(), self.learning_rate, fused=True) for net in self.networks]

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return (
            batch if device.type == "cpu" else super().transfer_batch_to_device(batch, device, dataloader_idx)
        )

    def training_step(self, batches: tuple[Batch, ...]) -> Tensor:
        return torch.stack(list(self.each(_step, self.networks, self.trainer.optimizers, batches))).mean()


def _step(network: Network, optimiser: torch.optim.Optimizer, batch: Batch) -> Tensor:
    loss = network.loss(network(*batch), batch[1])
    loss.backward()
    optimiser.step()
    for weight in optimiser.param_groups[0]["params"]:
        weight.grad = None
    return loss.detach()


class KeepBest(pl.Callback):
    """Early stopping, run by run. The untrained network is a candidate too."""

    def __init__(self, networks: list[Network], X: np.ndarray, y: np.ndarray, patience: int) -> None:
        self.networks, self.X, self.y, self.patience = networks, X, torch.from_numpy(y).T, patience
        self.best, self.losses = copy.deepcopy(networks), self._losses()
        self.epochs = np.zeros(len(networks))
        self.curve: list[float] = []

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        done, losses = trainer.current_epoch + 1, self._losses()
        self.curve.append(float(losses.mean()))
        for run in np.flatnonzero((losses < self.losses) & (done - self.epochs <= self.patience)):
            self.losses[run], self.epochs[run] = losses[run], done
            self.best[run].load_state_dict(self.networks[run].state_dict())
        trainer.should_stop = bool((done - self.epochs >= self.patience).all())

    def _losses(self) -> np.ndarray:
        return np.array([float(network.loss(network.infer(self.X), self.y)) for network in self.networks])
