"""The one training loop, shared by every neural model."""

from __future__ import annotations

import json
import logging
import signal
import sys
import tempfile
import threading
import time
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import TQDMProgressBar

from dartboard.errors import DartboardError
from dartboard.models.protocol import epoch_listener
from dartboard.outputs import Outputs


@dataclass
class Restartable:
    """`length` batches from each call of `start`. Lightning would take a list for a list of loaders."""

    start: Callable[[], Iterator[Any]]
    length: int

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        return self.start()


def train(
    module: Any,
    batches: Iterable[Any],
    *,
    epochs: int,
    checkpoint: Path | None = None,
    save_every: float = 0,
    valid_batches: Iterable[Any] | None = None,
    callbacks: Iterable[pl.Callback] = (),
    **trainer_options: Any,
) -> Outputs:
    """Fit `module` in place, on a GPU if there is one, and leave it on the CPU in evaluation mode.

    Parameters
    ----------
    module
        A LightningModule, from `pytorch_lightning` or `lightning`.
    batches, valid_batches
        Each is iterated once per epoch. Neither may be a list, which Lightning takes for a list of loaders.
    epochs
        The most passes over `batches`.
    checkpoint, save_every
        Training resumes from this file if it is whole. It is rewritten after any epoch that ends `save_every`
        seconds or more after the last write.
    callbacks, **trainer_options
        For Lightning's Trainer.

    Returns
    -------
    Outputs
        The curves: `loss`, each epoch's mean of what `training_step` returned, and every value given to
        `self.log`. Returning the loss is much cheaper than logging it.

    Examples
    --------
    >>> class Shrink(pl.LightningModule):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.weight = torch.nn.Parameter(torch.tensor(4.0))
    ...     def training_step(self, batch):
    ...         return self.weight * batch
    ...     def configure_optimizers(self):
    ...         return torch.optim.SGD(self.parameters(), lr=1)
    >>> train(Shrink(), torch.ones(1), epochs=3).curves
    {'loss': [4.0, 3.0, 2.0]}
    """
    package = package_of(module)
    progress = sys.stderr.isatty() and package is pl
    options: dict[str, Any] = {
        "max_epochs": epochs,
        "accelerator": "cuda" if torch.cuda.is_available() else "cpu",
        "devices": 1,
        "logger": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": progress,
        "num_sanity_val_steps": 0,
        "limit_val_batches": 0 if valid_batches is None else None,
    }
    if trainer_options.get("devices", 1) != 1:
        # Lightning's default would start the whole command again. Some weights get no gradient.
        options["strategy"] = "ddp_spawn_find_unused_parameters_true"
    with _quiet(), tempfile.TemporaryDirectory() as folder:
        recorder = _Recorder(checkpoint, save_every, Path(folder) / "curves.json")
        hooks = [
            _native(each, package) for each in (recorder, *callbacks, *([_Progress()] if progress else []))
        ]
        trainer = package.Trainer(callbacks=hooks, **(options | trainer_options))
        with _interruptible(trainer):
            resume = checkpoint if checkpoint is not None and _is_whole(checkpoint) else None
            trainer.fit(module.train(), batches, valid_batches, ckpt_path=resume, weights_only=True)
        curves = json.loads(recorder.report.read_bytes())
    module.trainer = None  # It would keep the optimiser's state and the data alive.
    module.cpu().eval()
    return Outputs(curves=curves)


def package_of(module: Any) -> Any:
    """`pytorch_lightning` or `lightning.pytorch`, whose Trainers refuse each other's modules, or None."""
    packages = filter(None, (pl, sys.modules.get("lightning.pytorch")))
    return next((package for package in packages if isinstance(module, package.LightningModule)), None)


def overrides(module: Any, hook: str) -> bool:
    """Whether `module` is a LightningModule with a `hook` of its own."""
    package = package_of(module)
    return package is not None and getattr(type(module), hook) is not getattr(package.LightningModule, hook)


@contextmanager
def completed(network: Any, loss: Callable[..., Any], optimiser: Callable[..., Any]) -> Iterator[Any]:
    """Any module as a LightningModule, which within the block is lent the hooks that it lacks."""
    module = network
    if package_of(network) is None:
        module = pl.LightningModule()
        module.network = network
    hooks = {
        "training_step": lambda batch, *_: loss(network, batch),
        "configure_optimizers": lambda: optimiser(network),
    }
    lent = {name: hook for name, hook in hooks.items() if not overrides(module, name)}
    vars(module).update(lent)
    yield module
    for name in lent:
        delattr(module, name)


@contextmanager
def seeded(random_state: int | None) -> Iterator[int]:
    """Seed torch within the block, and leave the caller's generator as it was."""
    seed = int(np.random.randint(2**31)) if random_state is None else random_state
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield seed


def _native(callback: Any, package: Any) -> Any:
    """The callback's hooks, in a class that the package's Trainer accepts."""
    if isinstance(callback, package.Callback):
        return callback
    own = [name for name in vars(type(callback)) if name.startswith("on_")]
    return package.callbacks.LambdaCallback(**{name: getattr(callback, name) for name in own})


class _Recorder(pl.Callback):
    """Keeps the curves, tells the listener, and saves what a resumed run needs to take the same steps."""

    def __init__(self, checkpoint: Path | None, save_every: float, report: Path) -> None:
        self.checkpoint, self.save_every = checkpoint, save_every
        self.report = report  # A file, since with several devices training happens in other processes.
        self.saved_at = time.monotonic()
        self.curves: dict[str, list[float]] = {}
        self.losses: list[torch.Tensor] = []
        self.random_state = torch.get_rng_state()

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.ckpt_path is not None or trainer.world_size > 1:
            torch.set_rng_state(self.random_state)

    def on_fit_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.is_global_zero:
            self.report.write_text(json.dumps(self.curves))

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        loss = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
        if loss is not None:
            self.losses.append(loss.detach())

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        values = {name: float(value) for name, value in trainer.callback_metrics.items()}
        if self.losses:
            mean = torch.stack(self.losses).float().mean()
            if not mean.isfinite():
                raise DartboardError(
                    f"Training diverged in epoch {trainer.current_epoch + 1}: the loss is {float(mean)}. "
                    "Lower the model's learning rate."
                )
            values.setdefault("loss", float(mean))
            self.losses.clear()
        for name, value in values.items():
            self.curves.setdefault(name, []).append(value)
        due = trainer.strategy.broadcast(time.monotonic() - self.saved_at >= self.save_every)
        if self.checkpoint is not None and due:
            trainer.save_checkpoint(self.checkpoint)
            self.saved_at = time.monotonic()
        if (listener := epoch_listener.get()) is not None and "loss" in values:
            listener(trainer.current_epoch, values["loss"])

    def state_dict(self) -> dict[str, Any]:
        return {"curves": self.curves, "random_state": torch.get_rng_state()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.curves, self.random_state = state_dict["curves"], state_dict["random_state"]


class _Progress(TQDMProgressBar):
    """A bar that leaves nothing behind, since a cell fits many times."""

    def init_train_tqdm(self) -> Any:
        bar = super().init_train_tqdm()
        bar.leave = False
        return bar


def _is_whole(checkpoint: Path) -> bool:
    """torch writes a ZIP file, whose checksums show damage."""
    with suppress(Exception), zipfile.ZipFile(checkpoint) as archive:
        return archive.testzip() is None
    return False


@contextmanager
def _quiet() -> Iterator[None]:
    """Drop Lightning's banners and tips."""
    names = ("pytorch_lightning", "lightning_fabric", "lightning.pytorch", "lightning.fabric")
    loggers = [logging.getLogger(name) for name in names]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="|".join(names))
            warnings.filterwarnings("ignore", message=".*LeafSpec")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@contextmanager
def _interruptible(trainer: pl.Trainer) -> Iterator[None]:
    """Lightning turns Ctrl-C into an exit and then ignores it, and exits with status 0 on SIGTERM."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as stop:
        if trainer.received_sigterm:
            raise SystemExit(128 + signal.SIGTERM) from None
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
        raise stop.__context__ from None
