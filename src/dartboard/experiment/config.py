"""From overrides to cells: Hydra composes each combination of config groups once."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

from dartboard.errors import DartboardError, suggestion
from dartboard.experiment import unread
from dartboard.experiment.loader import OPTIONAL, Loader
from dartboard.experiment.overrides import FLAGS, Override, check_size, parse
from dartboard.experiment.targets import parameters
from dartboard.shell import quoted
from dartboard.workspace import config_groups

_PLACES = (*FLAGS, "hydra.searchpath")
Axes = dict[str, list[Override]]


@dataclass(frozen=True)
class Cell:
    """One dataset, model and validation scheme, with every setting resolved."""

    overrides: tuple[Override, ...]
    choices: dict[str, str]
    """The name chosen in each config group."""
    config: dict[str, Any]
    cache: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """What `${now:}` gave. A `Composer` that is given it makes cells of the same moment."""
    interpolations: str = field(default="", compare=False, repr=False)
    """The values that held any, as they were written."""

    @property
    def arguments(self) -> list[str]:
        return [override.text for override in self.overrides]

    @property
    def command(self) -> str:
        own = (text for text in self.arguments if not text.startswith("mlflow.tags.dvc_"))
        return quoted(["dartboard", "run", *own])


class Composer:
    """Composes from the workspace's `conf/`, then from the packaged one.

    `as_written` is for showing configs: they stay unresolved, with their `hydra` section, and a key that
    nothing reads is put in `notes` and not refused.
    """

    def __init__(self, cache: dict[str, Any] | None = None, as_written: bool = False) -> None:
        self.groups, self.as_written = config_groups(), as_written
        self.cache = {} if cache is None else cache
        self.notes: dict[str, str] = {}
        self._loaders: dict[tuple[str, ...], Loader] = {}

    def cells(self, arguments: Sequence[str], multirun: bool = True) -> list[Cell]:
        """Every combination of the arguments' values, within each sweep that the config lists.

        A setting that only some cells have, such as `validation.step` under `wfv,rwfv`, applies to those.
        """
        axes = self.axes(arguments)
        check_size(prod(map(len, axes.values())))
        sweeps = list(self._sweeps(axes, multirun))
        check_size(sum(prod(map(len, sweep)) for sweep in sweeps))
        unknown: dict[str, DartboardError] = {}
        cells = [self.cell(overrides, unknown) for sweep in sweeps for overrides in product(*sweep)]
        applied = {override.key for cell in cells for override in cell.overrides}
        for key, error in unknown.items():
            if key in axes and key not in applied:
                raise error
        return list({tuple(cell.arguments): cell for cell in cells}.values())

    def only_cell(self, arguments: Sequence[str]) -> Cell:
        """The one cell that the arguments describe. An experiment gives its settings, and not its sweeps."""
        axes = self.axes(arguments)
        _refuse_sweep(axes, ", and this command takes one. Write")
        return self.cell([axis[0] for axis in axes.values()])

    def cell(self, overrides: Sequence[Override], unknown: dict[str, DartboardError] | None = None) -> Cell:
        """Overrides that the cell would ignore are errors, unless `unknown` is there to collect them."""
        loader, groups = self.loader(overrides), self.groups_in(overrides)
        config = _completed(loader.compose(groups), {group.key for group in groups})
        hydra = config.pop("hydra")
        settings = [o for o in overrides if o not in groups and o.key not in _PLACES]
        faults = {o.key: fault for o in settings if (fault := _apply(config, o, list(self.groups)))}
        if faults := faults or self._unread(overrides, config, loader, training=unknown is not None):
            if unknown is None:
                raise DartboardError(next(iter(faults.values())))
            unknown |= {key: DartboardError(fault) for key, fault in faults.items() if key not in unknown}
            return self.cell([o for o in overrides if o.key not in faults], unknown)
        config.pop("sweep", None)
        written = unread.interpolations(config)
        config["hydra"] = _describing(hydra, overrides)
        if not self.as_written:
            _refuse_blanks((config := loader.resolve(config, self.cache))["data"], "data")
        choices = {k: v for k, v in hydra["runtime"]["choices"].items() if v and not k.startswith("hydra/")}
        return Cell(tuple(overrides), choices, config, self.cache, written)

    def axes(self, arguments: Sequence[str], beside: Sequence[Override] = ()) -> Axes:
        """Each key's values. As in Hydra, the last argument for a key wins."""
        places = [parse(text)[0] for text in arguments if text.lstrip("+").partition("=")[0] in _PLACES]
        options = self.loader([*beside, *places]).options
        return {axis[0].key: axis for axis in (parse(text, options) for text in arguments)}

    def loader(self, overrides: Sequence[Override]) -> Loader:
        """The one for the search path that these overrides set."""
        places = [override for override in overrides if override.key in _PLACES]
        if (key := tuple(place.text for place in places)) not in self._loaders:
            self._loaders[key] = Loader(places)
        return self._loaders[key]

    def groups_in(self, overrides: Sequence[Override]) -> list[Override]:
        """Those that Hydra applies: choices in config groups, and its own settings."""
        groups = []
        for override in overrides:
            top = re.split("[/@]", key := override.key)[0]
            if key in _PLACES or (top in unread.packaged()[0] and top == key and key not in self.groups):
                continue
            if override.value is None and key in unread.packaged()[1].keys() & self.groups.keys() - OPTIONAL:
                raise DartboardError(f"There is no {key} named null. {suggestion('null', self.groups[key])}")
            if top in self.groups or key.startswith("hydra.") or self.loader(overrides).is_group(top):
                groups.append(override)
        return groups

    def _sweeps(self, axes: Axes, multirun: bool) -> Iterator[list[list[Override]]]:
        first = [axis[0] for axis in axes.values()]
        for experiment in [[chosen] for chosen in axes.get("experiment", [])] or [[]]:
            # An experiment's sweep may bring the groups that other overrides rest on.
            own = [o for o in first if o.key.startswith(("hydra.", "--"))] if experiment else first
            config = self.loader(first).compose(self.groups_in([*own, *experiment]))
            sweeping = multirun or config["hydra"]["mode"] == "MULTIRUN"
            if not sweeping:
                _refuse_sweep(axes, ". Add -m to sweep them, or write")
            params = (sweeping and config["hydra"]["sweeper"].get("params")) or {}
            chosen = {"experiment": experiment} if experiment else {}
            for listed in config.get("sweep") or [[]]:
                listed = [*listed, *(f"{key}={values}" for key, values in params.items())]
                yield list((chosen | self.axes(listed, first) | axes | chosen).values())

    def _unread(
        self, overrides: Sequence[Override], config: dict[str, Any], loader: Loader, training: bool
    ) -> dict[str, str]:
        """By an override's key, why nothing reads it. A key that only a file sets is refused here."""
        faults = {o.key: fault for o in overrides if (fault := unread.why_unread(o, config, training))}
        strays = dict(unread.strays(config))
        used = unread.interpolations(config) if faults or strays else ""
        faults = {k: v for k, v in faults.items() if not unread.interpolated(k.removeprefix("hydra."), used)}
        for key, known in strays.items():
            if unread.interpolated(name := key.rpartition(".")[2], used):
                continue
            known = sorted({*known, *(() if "." in key else self.groups)} - {name})
            fault = f"Nothing reads the setting {key}. {suggestion(name, known)}"
            if self.as_written:
                self.notes[key] = fault
            elif setters := [o for o in overrides if f"{o.key.rpartition('@')[2]}.".startswith(f"{key}.")]:
                faults |= {setter.key: fault for setter in setters}
            # A file may hold a value for other cells to read, or under `_name` a YAML anchor.
            elif not name.startswith("_") and not unread.interpolated(name, loader.written):
                raise DartboardError(f"In the config files: {fault}")
        return faults


def compose_cell(arguments: Sequence[str], cache: dict[str, Any] | None = None) -> Cell:
    return Composer(cache).only_cell(arguments)


def compose(arguments: Sequence[str]) -> dict[str, Any]:
    return compose_cell(arguments).config


def _refuse_sweep(axes: Axes, advice: str) -> None:
    if swept := [key for key, axis in axes.items() if len(axis) > 1]:
        raise DartboardError(f"{swept[0]} has several values{advice} a list as [a,b].")


def _refuse_blanks(node: Any, key: str) -> None:
    """An empty path would be taken for the working folder."""
    for name, value in node.items() if isinstance(node, dict) else ():
        _refuse_blanks(value, f"{key}.{name}")
    if isinstance(node, str) and not node.strip():
        raise DartboardError(f"{key} is empty. Give it a value, or null.")


def _completed(composed: dict[str, Any], chosen: set[str]) -> dict[str, Any]:
    """A copy with the packaged defaults filled in, since a workspace need hold only what it changes."""
    config = _filled({k: v for k, v in composed.items() if k != "hydra"}, unread.packaged()[0])
    if {"experiment", "validation"} <= chosen:  # The experiment's settings may be for another scheme.
        accepted = ["_target_", *parameters(config["validation"])]
        config["validation"] = {k: v for k, v in config["validation"].items() if k in accepted}
    return config | {"hydra": composed["hydra"]}


def _filled(node: Any, defaults: Any) -> Any:
    if not isinstance(node, dict):
        return copy.deepcopy(node) if isinstance(node, list) else node
    defaults = defaults if isinstance(defaults, dict) else {}
    return {name: _filled(value, defaults.get(name)) for name, value in (node | defaults | node).items()}


def _describing(hydra: dict[str, Any], overrides: Sequence[Override]) -> dict[str, Any]:
    """Hydra's section, told of the overrides that were applied without it."""
    task = [o.text for o in overrides if not o.key.startswith(("hydra.", "--"))]
    job = hydra["job"] | {"override_dirname": ",".join(sorted(task))}
    shown = {name: section for name, section in hydra.items() if name not in ("help", "hydra_help")}
    return shown | {"overrides": hydra["overrides"] | {"task": task}, "job": job}


def _place(config: dict[str, Any], override: Override) -> list[str]:
    """The keys down to the setting. `data.tables.NAME=FILE` is short for `data.tables.NAME.file=FILE`."""
    parts = override.key.split(".")
    if parts[:2] != ["data", "tables"] or len(parts) < 3 or override.prefix == "~":
        return parts
    table = (config["data"]["tables"] or {}).get(parts[2])
    if len(parts) > 3 and isinstance(table, str):
        config["data"]["tables"][parts[2]] = {"file": table}
    short = len(parts) == 3 and isinstance(table, dict) and not isinstance(override.value, dict)
    return [*parts, "file"] if short else parts


def _apply(config: dict[str, Any], override: Override, groups: list[str]) -> str:
    """Change the config, or say why the override does not fit it."""
    key, adding = override.key, override.prefix.startswith("+")
    if "/" in key or "@" in key:
        return unread.no_setting(key, key.partition("@")[0], groups)
    *parents, name = _place(config, override)
    node = config
    for depth, part in enumerate([*parents, name]):
        section = ".".join(parents[:depth])
        if not isinstance(node, dict):
            return f"{key}: {section} has no settings of its own."
        if part not in node and not (adding or f"{section}.".startswith(_OPEN)):
            known = sorted({*node, *parameters(node), *(groups if depth == 0 else ())} - {"_target_"})
            if part != name or part not in known:
                return unread.no_setting(key, part, known)
        if depth < len(parents):
            if node.get(part) is None and (adding or part not in node or f"{section}.{part}." in _OPEN):
                node[part] = {}
            node = node[part]
    if override.prefix == "~":
        node.pop(name, None)
    elif isinstance(override.value, dict) and isinstance(node.get(name), dict):
        node[name] |= copy.deepcopy(override.value)
    else:
        node[name] = copy.deepcopy(override.value)
    return ""


_OPEN = tuple(f"{section}." for section in unread.OPEN)
