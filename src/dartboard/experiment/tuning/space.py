"""Search spaces, as `conf/search` gives them."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from dartboard.errors import DartboardError
from dartboard.experiment.config import Cell, Composer
from dartboard.experiment.loader import Loader
from dartboard.experiment.overrides import parse, typed
from dartboard.workspace import conf_path

_FORMS = "Write a list of choices, or a range such as {low: 0.01, high: 10.0, log: true}."


@dataclass(frozen=True)
class Space:
    """Settings are named as under `model`, such as `classifier.C`. A pipeline's step goes by its name."""

    cell: Cell
    """The cell to tune, with no override of `search`."""
    distributions: dict[str, BaseDistribution]
    """A choice is held as the text of its override, since Optuna cannot store a list."""
    composer: Composer = field(default_factory=Composer)

    def cell_for(self, params: dict[str, Any]) -> Cell:
        """An override cannot reach into a list of named steps, so such a list is given whole."""
        model, arguments = copy.deepcopy(self.cell.config["model"]), {}
        for name, value in params.items():
            key, *inner = name.split(".")
            if not (inner and _is_steps(model.get(key))):
                arguments[name] = f"model.{name}={value}"
                continue
            if (node := _parent(model, name)) is None:
                raise DartboardError(f"There is no setting model.{name}.")
            node[inner[-1]] = parse(f"value={value}")[0].value
            arguments[key] = typed(f"model.{key}", model[key])
        return self.composer.cell([*self.cell.overrides, *(parse(text)[0] for text in arguments.values())])

    @property
    def current(self) -> dict[str, Any]:
        """The cell's own values, where the space holds them. A setting that is left out keeps its value."""
        params: dict[str, Any] = {}
        for name, distribution in self.distributions.items():
            node, key = _parent(self.cell.config["model"], name) or {}, name.rpartition(".")[2]
            if key not in node:
                continue
            if isinstance(distribution, CategoricalDistribution):
                if _text(node[key]) in distribution.choices:
                    params[name] = _text(node[key])
            elif _is_number(node[key]) and _holds(distribution, node[key]):
                params[name] = node[key]
        return params


def load_space(arguments: Sequence[str]) -> Space:
    """The space that `search=` names, or else the model's own. An override of a setting pins it."""
    own = [text for text in arguments if text.lstrip("+~").partition("=")[0].split(".")[0] == "search"]
    others = [text for text in arguments if text not in own]
    cell = (composer := Composer()).only_cell(others)
    if not any(text.lstrip("+").startswith("search=") for text in own) and "search" not in cell.choices:
        own.insert(0, f"search={_default(cell.choices['model'], composer.loader(cell.overrides))}")
    searching = composer.only_cell([*others, *own])
    place = f"conf/search/{searching.choices.get('search')}.yaml"
    section = (searching.config.get("search") or {}).get("space")
    if not isinstance(section, dict):
        raise DartboardError(
            f"{place} needs a `space`, with an entry for each of the model's settings to try."
        )
    for name in searching.config["search"].keys() - {"space", "models"}:
        raise DartboardError(f"Nothing reads search.{name}. Ranges go under search.space.")
    given = {override.key: override.value for override in cell.overrides if override.key != "model"}
    pinned = tuple(f"{name}." for name, _ in leaves(given))
    distributions = {
        name: _distribution(entry, f"{place}, {name}")
        for name, entry in leaves(section)
        if not f"model.{name}.".startswith(pinned)
    }
    if not distributions:
        raise DartboardError(f"{place} leaves nothing to search. Drop an override that pins a setting.")
    space = Space(cell, distributions, composer)
    try:
        space.cell_for(dict.fromkeys(distributions, 0))
    except DartboardError as error:
        raise DartboardError(f"{place} does not fit model={cell.choices['model']}. {error}") from None
    return space


def leaves(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted names and their values. A range is one value."""
    for key, value in section.items():
        if isinstance(value, dict) and value and not value.keys() & {"low", "high"}:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _parent(model: dict[str, Any], name: str) -> dict[str, Any] | None:
    """The section of the model's config that holds a dotted name."""
    node: Any = model
    for part in name.split(".")[:-1]:
        node = node.get(part)
        if not isinstance(node := dict(node) if _is_steps(node) else node, dict):
            return None
    return node


def _is_steps(value: Any) -> bool:
    """Whether it is a list of names and estimators, as scikit-learn's pipelines and ensembles take."""
    return isinstance(value, list) and all(
        isinstance(step, list) and len(step) == 2 and isinstance(step[0], str) for step in value
    )


def _default(model: str, loader: Loader) -> str:
    """The space of the model's own name, else one that lists it under `models`. A winner has its model's."""
    names = loader.options("search")
    for wanted in dict.fromkeys([model, model.partition("_tuned")[0]]):
        if wanted in names:
            return wanted
        for name in names:
            path = conf_path(f"search/{name}.yaml", loader.folders)
            try:
                listed = path.is_file() and yaml.safe_load(path.read_bytes())
            except yaml.YAMLError as error:
                raise DartboardError(f"{path} is not valid YAML: {error}") from None
            if isinstance(listed, dict) and wanted in (listed.get("models") or ()):
                return name
    raise DartboardError(
        f"model={model} has no search space. Write conf/search/{model}.yaml, or set search= to one of "
        f"{', '.join(names)}."
    )


def _distribution(entry: Any, place: str) -> BaseDistribution:
    if isinstance(entry, list) and entry:
        return CategoricalDistribution(list(dict.fromkeys(map(_text, entry))))
    if not isinstance(entry, dict) or not entry.keys() <= {"low", "high", "log", "step"}:
        raise DartboardError(f"{place}: {entry!r} cannot be searched. {_FORMS}")
    numbers = [entry.get("low"), entry.get("high"), entry.get("step", 1)]
    if not all(map(_is_number, numbers)):
        raise DartboardError(f"{place}: low, high and any step must be numbers. {_FORMS}")
    whole = all(isinstance(number, int) for number in numbers)
    try:
        return (IntDistribution if whole else FloatDistribution)(**entry)
    except ValueError as error:
        raise DartboardError(f"{place}: {error}") from None


def _holds(span: Any, value: float) -> bool:
    steps = 0 if span.step is None else (value - span.low) / span.step
    return span.low <= value <= span.high and abs(steps - round(steps)) < 1e-8


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _text(value: Any) -> str:
    return typed("", value)[1:]
