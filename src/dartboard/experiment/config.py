"""From overrides to cells: Hydra composes each combination of config groups once."""

from __future__ import annotations

import copy
import inspect
import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dartboard.errors import DartboardError
from dartboard.experiment.overrides import Override, parse, suggestion
from dartboard.experiment.targets import accepts, locate
from dartboard.workspace import conf_folders, conf_path, config_groups

MAX_CELLS = 100_000
_OPTIONAL = ("experiment", "launcher", "search")
_OPEN = ["features", "extra"]  # Its keys are the user's own names.

OmegaConf.register_new_resolver("conf", lambda name: str(conf_path(name)), replace=True)


@dataclass(frozen=True)
class Cell:
    """One dataset, model and validation scheme, with every setting resolved."""

    overrides: tuple[Override, ...]
    choices: dict[str, str]
    """The name chosen in each config group."""
    config: dict[str, Any]

    @property
    def arguments(self) -> list[str]:
        return [override.text for override in self.overrides]

    @property
    def command(self) -> str:
        return shlex.join(["dartboard", "run", *self.arguments])


class UnknownSettingError(DartboardError):
    """An override names a setting that this cell does not have."""


class Composer:
    """Composes from the workspace's `conf/`, then from the packaged one."""

    def __init__(self) -> None:
        folders = conf_folders()
        search_path = create_config_search_path(f"file://{folders[-1]}")
        for folder in folders[:-1]:
            search_path.prepend("workspace", f"file://{folder}")
        self._loader = ConfigLoaderImpl(search_path)
        self._composed: dict[tuple[str, ...], tuple[dict[str, str], dict[str, Any]]] = {}
        self.groups = config_groups()
        self._packaged = yaml.safe_load((folders[-1] / "config.yaml").read_bytes())
        del self._packaged["defaults"]

    def cells(self, arguments: Sequence[str], multirun: bool = True) -> list[Cell]:
        """Every combination of the arguments' values, within each sweep that a chosen experiment lists.

        A setting that only some cells have, such as `validation.step` under `wfv,rwfv`, applies to those.
        """
        axes = _axes(arguments)
        if not multirun and (swept := [key for key, axis in axes.items() if len(axis) > 1]):
            raise DartboardError(
                f"{swept[0]} has several values. Add -m to sweep them, or write a list as [a,b]."
            )
        cells: list[Cell] = []
        unknown: dict[str, DartboardError] = {}
        applied: set[str] = set()
        for sweep in self._sweeps(axes):
            if len(cells) + prod(map(len, sweep)) > MAX_CELLS:
                raise DartboardError(f"The sweep has more than {MAX_CELLS:,} cells. Split it.")
            for overrides in product(*sweep):
                cells.append(self.cell(overrides, unknown))
                applied.update(override.key for override in cells[-1].overrides)
        for key, error in unknown.items():
            if key in axes and key not in applied:
                raise error
        return list({tuple(cell.arguments): cell for cell in cells}.values())

    def cell(self, overrides: Sequence[Override], unknown: dict[str, DartboardError] | None = None) -> Cell:
        """Overrides of settings that the cell lacks are errors, unless `unknown` is there to collect them."""
        choices, config = self._compose([o for o in overrides if o.key in self.groups])
        config, kept = copy.deepcopy(config), []
        for override in overrides:
            try:
                if override.key not in self.groups:
                    _apply(config, override, list(self.groups))
                kept.append(override)
            except UnknownSettingError as error:
                _collect(unknown, override, error)
        for override in list(kept):
            if reason := _why_unread(override.key, config, training=unknown is not None):
                _collect(
                    unknown, override, UnknownSettingError(f"{override.key} would have no effect: {reason}.")
                )
                kept.remove(override)
        config.pop("sweep", None)
        return Cell(tuple(kept), choices, _resolved(config))

    def _sweeps(self, axes: dict[str, list[Override]]) -> list[list[list[Override]]]:
        if "experiment" not in axes:
            return [list(axes.values())]
        sweeps = []
        for experiment in axes["experiment"]:
            for listed in self._compose([experiment])[1].get("sweep") or [[]]:
                sweeps.append(
                    list(({"experiment": []} | _axes(listed) | axes | {"experiment": [experiment]}).values())
                )
        return sweeps

    def _compose(self, groups: list[Override]) -> tuple[dict[str, str], dict[str, Any]]:
        for group in groups:
            name = "null" if group.value is None else str(group.value)
            if name not in self.groups[group.key] and not (group.value is None and group.key in _OPTIONAL):
                hint = suggestion(name, self.groups[group.key])
                raise DartboardError(f"There is no {group.key} named {name}. {hint}")
        named = {group.key: group.text.lstrip("+") for group in groups if group.value is not None}
        key = tuple(sorted(named.values()))
        if key not in self._composed:
            try:
                composed = self._loader.load_configuration("config", list(key), RunMode.RUN)
            except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
                raise DartboardError(f"The config cannot be composed: {error}") from None
            config: Any = OmegaConf.to_container(composed)
            _fill(config, self._packaged)
            if {"experiment", "validation"} <= named.keys():  # Its settings may be for another scheme.
                accepted = ["_target_", *_parameters(config["validation"])]
                config["validation"] = {k: v for k, v in config["validation"].items() if k in accepted}
            chosen = config.pop("hydra")["runtime"]["choices"]
            self._composed[key] = ({k: v for k, v in chosen.items() if v and k in self.groups}, config)
        return self._composed[key]


def compose_cell(arguments: Sequence[str]) -> Cell:
    """The one cell that the arguments describe. An experiment gives its settings, and not its sweeps."""
    axes = _axes(arguments)
    if swept := [key for key, axis in axes.items() if len(axis) > 1]:
        raise DartboardError(
            f"{swept[0]} has several values, and this command takes one. Write a list as [a,b]."
        )
    return Composer().cell([axis[0] for axis in axes.values()])


def compose(arguments: Sequence[str]) -> dict[str, Any]:
    return compose_cell(arguments).config


def _axes(arguments: Sequence[str]) -> dict[str, list[Override]]:
    """As in Hydra, the last argument for a key wins."""
    return {axis[0].key: axis for axis in map(parse, arguments) if axis}


def _collect(unknown: dict[str, DartboardError] | None, override: Override, error: DartboardError) -> None:
    if unknown is None:
        raise error
    unknown.setdefault(override.key, error)


def _why_unread(key: str, config: dict[str, Any], training: bool) -> str:
    """A setting that is accepted and then ignored would give the run a false name."""
    section, dot, _ = key.partition(".")
    if dot and section in ("label", "features") and not accepts(config["dataset"]["_target_"], section):
        return f"this dataset takes no {section}. Its own settings are dataset.*"
    if dot and training and section in ("pretrain", "search"):
        return f"it is for `dartboard {'tune' if section == 'search' else section}`"
    if key.startswith("data.simulation."):
        if any(config["data"][name] for name in ("prices", "filings", "fundamentals", "texts")):
            return "the data comes from files"
        if config["data"]["embedded"] != "simulated":
            return "this dataset defaults to real bars. Add data.embedded=simulated"
    return ""


def _fill(config: dict[str, Any], defaults: dict[str, Any]) -> None:
    """A workspace's config.yaml need hold only the settings that it changes."""
    for name, value in defaults.items():
        if isinstance(config.setdefault(name, value), dict) and isinstance(value, dict):
            _fill(config[name], value)


def _apply(config: dict[str, Any], override: Override, groups: list[str]) -> None:
    *parents, name = override.key.split(".")
    node = config
    for depth, part in enumerate([*parents, name]):
        if not isinstance(node, dict):
            raise UnknownSettingError(
                f"{override.key}: {'.'.join(parents[:depth])} has no settings of its own."
            )
        if part not in node and not (override.prefix.startswith("+") or parents[:depth] == _OPEN):
            known = sorted({*node, *_parameters(node), *(groups if depth == 0 else ())} - {"_target_"})
            if part != name or part not in known:
                raise UnknownSettingError(f"There is no setting {override.key}. {suggestion(part, known)}")
        if depth < len(parents):
            node = node.setdefault(part, {})
    if override.prefix == "~":
        node.pop(name, None)
    elif isinstance(override.value, dict) and isinstance(node.get(name), dict):
        node[name] |= override.value
    else:
        node[name] = copy.deepcopy(override.value)


def _parameters(node: dict[str, Any]) -> list[str]:
    """What the node's target accepts, so that `model.tol=0.01` needs no `+`."""
    if "_target_" not in node:
        return []
    parameters = inspect.signature(locate(node["_target_"])).parameters.values()
    given = ("data", "label", "features", "known_at", "label_end")
    return [p.name for p in parameters if p.kind is not p.VAR_KEYWORD and p.name not in given]


def _resolved(config: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(config, default=str)
    if "${" not in text and '"???"' not in text:
        return config
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(config), resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise DartboardError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    return resolved
