"""Fitting someone's module to the data: its constructor's sizes, fresh weights, and the targets' form."""

from __future__ import annotations

import copy
import inspect
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dartboard.errors import DartboardError, some
from dartboard.models.lightning import overrides, package_of, seeded

SIZES = {
    "features": r"(in_|input_)?(feat(ure)?s?|channels)|in|inputs?|[cd]_in(put)?",
    "outputs": r"out(put)?s?(_features)?|class(es)?|labels|targets|horizon|pred_len|[cd]_out(put)?",
    "window": r"(window|seq(uence)?|lookback|context)(_len(gth)?)?|input_len(gth)?|(time_?)?steps",
    "flat": r"flat",
}
"""What the data decides, and the arguments that take each: also after `n_` or `num_`, or before `_size`."""
_BROADCAST = "Using a target size"
"""How PyTorch's warning begins when a loss compares every output with every target."""
_RESHAPES = ("Squeeze", "Unsqueeze", "View", "Reshape", "UnsafeView", "Select", "Slice", "Clone", "Clamp")


@dataclass(frozen=True)
class Blueprint:
    """One way to build `module` and to feed it. `find` tries each on a few samples."""

    module: Any
    arguments: dict[str, int]
    sample: Tensor
    floats: bool = False
    """Whether its targets are floats, as for one logit, or class numbers."""
    column: bool = False
    """Whether a single target per sample comes as a column."""
    own_loss: bool = False
    """Whether it has a `training_step` that also runs outside a Trainer."""
    chances: bool = False
    """Whether it ends in a sigmoid or a softmax."""

    @classmethod
    def find(cls, module: Any, sizes: Mapping[str, str], X: np.ndarray, outputs: int, classify: bool) -> Any:
        """The first way that the module's own `training_step` accepts, or else the first that it runs on."""
        sample = torch.from_numpy(X[np.linspace(0, len(X) - 1, 13).astype(int)])
        widths = (2, 1) if classify and outputs == 2 else (outputs,)
        data = {"features": X.shape[-1], "window": X.shape[1] if X.ndim == 3 else 1, "flat": X[0].size}
        ways = [
            arguments_of(module, sizes, data | {"outputs": width}, defaults)
            for defaults, width in product((False, True), widths)
        ]
        found: list[tuple[int, Blueprint]] = []
        problem = ""
        for way in (way for number, way in enumerate(ways) if way not in ways[:number]):
            try:
                found += cls(module, way, sample)._trials(widths, classify)
            except DartboardError:
                raise
            except Exception as error:  # The user's code can raise anything.
                problem = f"{type(error).__name__}: {str(error).rstrip('.')}"
            if found and max(merit for merit, _ in found) == 2:
                break
        if not found:
            axes = "batch, window, features" if X.ndim == 3 else "batch, features"
            raise DartboardError(
                f"model.module does not fit the data. {problem}. Its forward gets ({axes}), here "
                f"{tuple(sample.shape)}, and must return {' or '.join(map(str, widths))} "
                f"{'logits' if classify else 'values'} per sample. Set model.window for windows, or null for "
                "rows. model.sizes names the constructor's arguments that the data decides."
            )
        return max(found, key=lambda trial: trial[0])[1]

    def build(self, seed: int) -> nn.Module:
        """A network whose weights depend on `seed` alone."""
        with seeded(seed):
            network, twin = (
                self.module if isinstance(self.module, nn.Module) else self.module(**self.arguments)
                for _ in range(2)
            )
            if not isinstance(network, nn.Module):
                raise DartboardError(
                    f"model.module makes a {type(network).__name__}. Give a torch.nn.Module."
                )
            of_twin = set(twin.parameters())
            if inherited := [name for name, weight in network.named_parameters() if weight in of_twin]:
                network = _reset(copy.deepcopy(network), inherited)
            with torch.no_grad():
                network.cpu().eval()(self.sample)  # Lazy layers learn their sizes.
        return network

    def targets(self, y: np.ndarray) -> np.ndarray:
        y = y.astype(np.float32 if self.floats else np.int64)
        return y[:, None] if self.column else y

    def check_independent(self, network: nn.Module) -> None:
        """A network that looks across its batch could read a later sample, and so the future."""
        changed = self.sample.clone()
        changed[1::2] = self.sample[0]
        results = []
        for x in (self.sample, changed):
            with seeded(0), torch.no_grad():
                results.append(output_of(network, x)[::2])
        if not torch.allclose(results[0], results[1], rtol=1e-4, atol=1e-6, equal_nan=True):
            raise DartboardError(
                "model.module: a sample's output depends on the others in its batch, which could show it the "
                "future. The batch is the first axis: give recurrent and attention layers batch_first=True."
            )

    def _trials(self, widths: tuple[int, ...], classify: bool) -> Iterator[tuple[int, Blueprint]]:
        """Each form of target, with its merit: 1 if `training_step` takes it, 2 if it pairs it with `x`."""
        network, count = self.build(0), len(self.sample)
        with seeded(0), torch.enable_grad():
            output = _tensor(network(self.sample))
        if output.squeeze().shape not in [(count, width)[: 1 + (width > 1)] for width in widths]:
            raise ValueError(f"its output has the shape {tuple(output.shape)}")
        self.check_independent(network)
        width = output.numel() // count
        plain = replace(
            self, floats=not classify or width < widths[0], chances=classify and _squashed(output)
        )
        if package_of(network) is None and {"training_step", "configure_optimizers"} & set(dir(network)):
            raise DartboardError(
                "model.module has Lightning's hooks. Make it a LightningModule, so they run."
            )
        if not overrides(network, "training_step"):
            yield 2, plain
            return
        yield 0, plain
        y = np.arange(count * (1 if classify else width)) % (widths[0] if classify else 2)
        y = y.reshape(count, -1).squeeze()
        for column in (False, True)[: 1 + (width == 1)]:
            way = replace(plain, column=column, own_loss=True)
            batches = [(self.sample, torch.from_numpy(way.targets(np.roll(y, n, 0)))) for n in (0, 1)]
            try:
                paired, shifted = (own_loss(network, batch) for batch in batches)
            except Exception:  # Another form may suit it, or it may need the Trainer.
                continue
            yield 1 + int(not np.isclose(paired, shifted, rtol=1e-6)), way


def arguments_of(module: Any, sizes: Mapping[str, str], data: Mapping[str, int], defaults: bool) -> Any:
    """The constructor's arguments that the data fills. With `defaults`, also those that have a default."""
    if isinstance(module, nn.Module):
        return {}
    arguments = {name: data[size] for name, size in sizes.items()}
    for name, parameter in inspect.signature(module).parameters.items():
        given = name in arguments or name in getattr(module, "keywords", ())
        required = parameter.default is parameter.empty
        if given or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        known = [size for size in SIZES if re.fullmatch(rf"(n_?|num_)?({SIZES[size]})(_size|_?dims?)?", name)]
        if known and (required or defaults):
            arguments[name] = data[known[0]]
        elif required:
            raise DartboardError(
                f"model.module needs a value for {name}. Give one, or if the data decides it, set "
                f"model.sizes.{name} to one of {', '.join(SIZES)}."
            )
    return arguments


def output_of(network: nn.Module, *inputs: Tensor) -> Tensor:
    """What the network makes of a batch, as (batch, outputs)."""
    return _tensor(network(*inputs)).reshape(len(inputs[0]), -1)


def own_loss(network: Any, batch: tuple[Tensor, ...]) -> float:
    """What a LightningModule's `training_step` returns, outside a Trainer and without learning."""
    takes_number = len(inspect.signature(network.training_step).parameters) > 1
    with seeded(0), torch.no_grad(), warnings.catch_warnings(action="ignore"):
        warnings.filterwarnings("error", _BROADCAST)
        loss = network.training_step(batch, 0) if takes_number else network.training_step(batch)
    return float(loss["loss"] if isinstance(loss, Mapping) else loss)


@contextmanager
def explained(network: nn.Module, X: np.ndarray, y: np.ndarray) -> Iterator[None]:
    """If a LightningModule fails in training, say what its hooks were given."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", _BROADCAST)
            yield
    except (RuntimeError, ValueError, TypeError, LookupError, UserWarning) as error:
        if isinstance(error, DartboardError) or not overrides(network, "training_step"):
            raise
        x_shape, y_shape = (", ".join(["batch", *map(str, each.shape[1:])]) for each in (X, y))
        raise DartboardError(
            f"model.module failed in training. {type(error).__name__}: {str(error).rstrip('.')}. "
            f"Its batch is (x, y): x is float32 of ({x_shape}), and y is {y.dtype} of ({y_shape})."
        ) from error


def _tensor(output: Any) -> Tensor:
    if isinstance(output, Mapping):
        return output["logits"]
    return output[0] if isinstance(output, tuple | list) else output


def _squashed(output: Tensor) -> bool:
    """Whether the last operation that computed anything was a sigmoid or a softmax."""
    step = output.grad_fn
    while step is not None and step.name().startswith(_RESHAPES):
        step = step.next_functions[0][0]
    return step is not None and step.name().startswith(("Sigmoid", "Softmax"))


@torch.no_grad()
def _reset(network: nn.Module, inherited: list[str]) -> nn.Module:
    """Draw every layer's weights again. Any that stayed might have been trained on the test period."""
    weights = {name: network.get_parameter(name) for name in inherited}
    weights = {name: w for name, w in weights.items() if w.requires_grad and not nn.parameter.is_lazy(w)}
    for weight in weights.values():
        weight.fill_(torch.nan)
    for layer in reversed(list(network.modules())):  # Inner layers first, so that their owner has the say.
        if isinstance(layer, nn.MultiheadAttention):
            for name, weight in layer.named_parameters(recurse=False):
                (nn.init.zeros_ if name == "in_proj_bias" else nn.init.xavier_uniform_)(weight)
        elif callable(reset := getattr(layer, "reset_parameters", None)):
            reset()
    if stale := [name for name, weight in weights.items() if weight.isnan().any()]:
        raise DartboardError(
            f"model.module is already built, and nothing draws {some(stale)} afresh for each fold and seed. "
            "Give its class or a functools.partial (in a config, _partial_: true), or a reset_parameters()."
        )
    return network
