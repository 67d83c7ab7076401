"""Any PyTorch or Lightning module as a scikit-learn estimator."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target
from torch import Tensor, nn

from dartboard.errors import DartboardError
from dartboard.models import checks
from dartboard.models.blueprint import SIZES, Blueprint, arguments_of, explained, output_of, own_loss
from dartboard.models.lightning import Restartable, completed, overrides, seeded, train
from dartboard.models.runs import ROUND, Batch, Batches, KeepBest, SideBySide, rounds
from dartboard.outputs import Outputs
from dartboard.validation.timeline import Timeline

_TASKS = {
    "auto": ("classification", "ranking", "forecast", "regression"),
    "classification": ("classification", "ranking"),
    "regression": ("ranking", "forecast", "regression"),
}
_FEW, _STEPS, _LEAST_GAIN = 6400, 50, 3e-4


class NeuralNet(BaseEstimator):
    """Train a `torch.nn.Module` or a LightningModule, with batches, seeds, early stopping and logged curves.

    The module's `forward` takes a batch of rows or windows. It returns a logit per class, one logit for two
    classes, or a value per target. A LightningModule, from `pytorch_lightning` or `lightning`, keeps its own
    hooks, whose batch is `(x, y)`. What it lacks is filled in: cross-entropy or squared error, and AdamW.

    Parameters
    ----------
    module
        A class, a `functools.partial` or a function that makes the module. Arguments with such names as
        `n_features`, `input_size`, `num_classes` and `seq_len` are filled from the data. A module that is
        already built lends its layers only: their weights are drawn again for each fit.
    window
        How many bars each sample holds, for batches of (batch, window, features). `None` gives rows.
    objective
        `classification` or `regression`. `auto` classifies, unless `y` has fractions or is 2-D.
    sizes
        Other arguments for the data to fill, such as `{"width": "features"}`. The choices are `features`,
        `outputs`, `window`, and `flat`, which is window × features.
    epochs, batch_size
        The most passes over the samples, and the samples in each step. `None` is 64 up to 6,400 samples.
        With n times as many, an epoch is a fresh draw of 50 batches of 128√n, and only a gain of 0.03% in the
        validation loss renews the `patience`.
    learning_rate, weight_decay
        AdamW's, for a module with no `configure_optimizers`.
    valid_size, patience
        The latest `valid_size` of the samples choose the best epoch, and training stops after `patience`
        worse ones. Samples whose `label_end` reaches into them are left out. `None` trains on every sample.
    runs
        How many independently seeded networks to train and average.
    trainer
        Options for Lightning's Trainer, such as `{"gradient_clip_val": 1.0}`.
    random_state
        Seeds the weights, the batches and PyTorch's random numbers.

    Attributes
    ----------
    networks_
        The trained modules, one per run.
    outputs_
        `best_epoch`, and the curves: `loss`, `valid_loss` and whatever the module logs.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = NeuralNet(torch.nn.Linear, learning_rate=0.1, epochs=5, random_state=0).fit(X, X[:, 0] > 0)
    >>> model.predict([[2, 0, 0], [-2, 0, 0]]).tolist()
    [True, False]
    """

    stride = 1
    _side_by_side = False
    """For modules that start by predicting nothing and draw no random numbers: all runs train at once."""
    _chances = _flat = False

    predicts_likeliest = True

    def __init__(
        self,
        module: Any,
        *,
        window: int | None = None,
        objective: str = "auto",
        sizes: Mapping[str, str] | None = None,
        epochs: int = 30,
        batch_size: int | None = 64,
        learning_rate: float = 0.002,
        weight_decay: float = 0.0,
        valid_size: float | None = 0.2,
        patience: int = 4,
        runs: int = 1,
        trainer: Mapping[str, Any] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.module = module
        self.window = window
        self.objective = objective
        self.sizes = sizes
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.valid_size = valid_size
        self.patience = patience
        self.runs = runs
        self.trainer = trainer
        self.random_state = random_state

    @property
    def input_kind(self) -> str:
        return "table" if self.window is None else "sequence"

    @property
    def tasks(self) -> tuple[str, ...]:
        return _TASKS.get(self.objective, _TASKS["auto"])

    def check(self, first_test: Any = None) -> None:
        """Refuse bad settings by name."""
        checks.one_of("model.objective", self.objective, *_TASKS)
        checks.whole("model.window", 1 if self.window is None else self.window, 2000)
        checks.whole("model.runs", self.runs, 100)
        checks.whole("model.batch_size", self._batch_size(1))
        for name in ("epochs", "stride", "patience"):
            checks.whole(f"model.{name}", getattr(self, name))
        for name in ("learning_rate", "weight_decay"):
            checks.within(f"model.{name}", getattr(self, name), 0, 1)
        for name, size in (self.sizes or {}).items():
            checks.one_of(f"model.sizes.{name}", size, *SIZES)
        if (self.trainer or {}).get("devices", 1) != 1:
            raise DartboardError("model.trainer.devices: this model trains on one device. Drop the setting.")
        if not callable(module := self._module()):
            raise DartboardError(
                f"model.module={module} cannot be built. Give a module's class; in a config, as "
                "{_target_: file.Class, _partial_: true}."
            )
        arguments_of(module, self.sizes or {}, dict.fromkeys(SIZES, 1), defaults=False)

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> Self:
        """Train fresh networks. Without times, the samples are taken to be in order, with no overlap."""
        self.check()
        X = self._inputs(X, fitting=True)
        y = self._encoded(checks.targets(X, y))
        classify = hasattr(self, "classes_")
        early, late = np.arange(len(X)), np.arange(0)
        if self.valid_size is not None:
            split = Timeline(len(X), known_at, label_end).tail(self.valid_size)
            if len(split[0]):  # Otherwise there are too few samples to spare any.
                early, late = split
        outputs, past = len(self.classes_) if classify else y[0].size, X[early]
        blueprint = Blueprint.find(self._module(), self.sizes or {}, past, outputs, classify)
        self._chances, y = blueprint.chances, blueprint.targets(y)
        seeds = check_random_state(self.random_state).randint(2**31, size=self.runs).tolist()
        self.networks_: list[nn.Module] = []
        self.outputs_, best = Outputs(), []
        for run, group in enumerate([seeds] if self._side_by_side else [[seed] for seed in seeds]):
            curves, epochs = self._train(blueprint, group, (past, y[early]), (X[late], y[late]))
            self.outputs_.curves |= {f"run_{run}_{name}" if run else name: curves[name] for name in curves}
            best += epochs
        if best:
            self.outputs_.metrics["best_epoch"] = float(np.mean(best))
        for network in self.networks_:
            blueprint.check_independent(network)
        return self

    def predict_runs(self, X: Any) -> np.ndarray:
        """Each run's values or class probabilities, as (runs, samples, outputs)."""
        X = self._inputs(X)
        values = torch.stack([self._infer(network, X) for network in self.networks_]).double()
        return (values.softmax(-1) if hasattr(self, "classes_") else values).numpy()

    def _may_classify(self) -> bool:
        return hasattr(self, "classes_") or (
            self.objective != "regression" and not hasattr(self, "networks_")
        )

    @available_if(_may_classify)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The runs' mean probability of each of `classes_`."""
        return self.predict_runs(X).mean(axis=0)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class, or the runs' mean values in the shape that `y` had."""
        mean = self.predict_runs(X).mean(axis=0)
        if hasattr(self, "classes_"):
            return self.classes_[mean.argmax(axis=1)]
        return mean[:, 0] if self._flat else mean

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy for classes, and R² for values."""
        metric = accuracy_score if hasattr(self, "classes_") else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = self.input_kind == "sequence"
        tags.target_tags.required, tags.target_tags.multi_output = True, self.objective != "classification"
        if self.objective == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    def _module(self) -> Any:
        return self.module

    def _inputs(self, X: Any, fitting: bool = False) -> np.ndarray:
        X = checks.numbers(self, X, fitting, dtype=np.float32)
        return X[:, None] if X.ndim == 2 and self.input_kind == "sequence" else X

    def _encoded(self, y: np.ndarray) -> np.ndarray:
        """Class numbers, which also sets `classes_`, or values: 1-D if there is one per sample."""
        self.__dict__.pop("classes_", None)
        values = y.dtype.kind == "f" and (y.ndim > 1 or type_of_target(y) == "continuous")
        if self.objective == "regression" or (self.objective == "auto" and (values or y.size > len(y))):
            self._flat = y.ndim == 1
            return (y.ravel() if y.size == len(y) else y).astype(np.float32)
        self._flat, (self.classes_, codes) = False, np.unique(checks.classes(y, y), return_inverse=True)
        return codes

    def _train(
        self, blueprint: Blueprint, seeds: list[int], past: Any, later: Any
    ) -> tuple[Any, list[float]]:
        """Add a trained network for each seed. Returns the curves, and each network's best epoch."""
        networks = [blueprint.build(seed) for seed in seeds]
        draws = [self._batches(past[0], past[1], np.random.default_rng(seed)) for seed in seeds]
        options: dict[str, Any] = copy.deepcopy(dict(self.trainer or {}))
        if stops := len(later[0]) > 0:
            fixed = list(Batches(later[0], later[1], np.random.default_rng(0), draws[0].size))
            valid = Restartable(partial(iter, fixed), len(fixed))
            judge = partial(self._judge, later[0], later[1], valid if blueprint.own_loss else None)
            least_gain = _LEAST_GAIN if self._draws(past[0]) else 0
            kept = KeepBest(networks, judge, self.patience, self._side_by_side, least_gain)
            options["callbacks"] = [kept, *options.get("callbacks", ())]
            options["valid_batches"] = valid if overrides(networks[0], "validation_step") else None
        if self._side_by_side:
            learner: Any = SideBySide(networks, self._loss, self._optimiser).threads()
            batches: Any = Restartable(partial(rounds, draws), -(-len(draws[0]) // ROUND))
        else:
            learner, batches = completed(networks[0], self._loss, self._optimiser), draws[0]
        with seeded(seeds[0]), learner as module, explained(networks[0], *past):
            curves = train(module, batches, epochs=self.epochs, **options).curves
        self.networks_ += networks
        return (curves | {"valid_loss": kept.curve}, list(kept.epochs)) if stops else (curves, [])

    def _batches(self, X: np.ndarray, y: np.ndarray, generator: np.random.Generator) -> Batches:
        size = self._batch_size(len(X))
        return Batches(X, y, generator, size, max(self.stride, self._draws(X) * len(X) / (_STEPS * size)))

    def _draws(self, X: np.ndarray) -> bool:
        """Whether an epoch is a short draw from the samples."""
        return self.batch_size is None and len(X) > _FEW

    def _batch_size(self, samples: int) -> int:
        if self.batch_size is not None:
            return self.batch_size
        return 64 if samples <= _FEW else int(128 * (samples / _FEW) ** 0.5)

    def _optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        decay = self.weight_decay
        return torch.optim.AdamW(network.parameters(), self.learning_rate, weight_decay=decay, fused=True)

    def _loss(self, network: nn.Module, batch: Batch) -> Tensor:
        """A batch with more than `x` and `y` goes to the network whole, as teacher forcing needs."""
        return self._error(self._read(network, *(batch if len(batch) > 2 else batch[:1])), batch[1])

    def _error(self, output: Tensor, y: Tensor) -> Tensor:
        if hasattr(self, "classes_"):
            return nn.functional.cross_entropy(output, y.long().flatten())
        return nn.functional.mse_loss(output, y.view_as(output))

    def _judge(self, X: np.ndarray, y: np.ndarray, batches: Any, network: nn.Module) -> float:
        """The validation loss: by the module's own `training_step`, if there are `batches` for it."""
        if batches is None:
            return float(self._error(self._infer(network, X), torch.from_numpy(y)))
        device = next(network.parameters()).device
        losses = [(own_loss(network, (x.to(device), y.to(device))), len(x)) for x, y in batches]
        return float(np.average([loss for loss, _ in losses], weights=[size for _, size in losses]))

    def _read(self, network: nn.Module, *inputs: Tensor) -> Tensor:
        """A value per target or a logit per class, whichever form the network gives them in."""
        output = output_of(network, *inputs)
        if output.shape[1] < len(getattr(self, "classes_", ())):
            return nn.functional.pad(output.logit(1e-7) if self._chances else output, (1, 0))
        return output.clamp_min(1e-30).log() if self._chances else output

    @torch.no_grad()
    def _infer(self, network: nn.Module, X: np.ndarray) -> Tensor:
        size, device = 8 * max(self._batch_size(len(X)), 16), next(network.parameters()).device
        with seeded(0):  # Some networks sample even when they predict.
            blocks = (
                torch.tensor(X[start : start + size], device=device) for start in range(0, len(X), size)
            )
            return torch.cat([self._read(network, block) for block in blocks]).cpu()
