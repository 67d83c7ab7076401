"""A cell's identity: its settings, the content of its inputs, and the code that will run. Never a path."""

import contextlib
import dataclasses
import hashlib
import json
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl

from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.config import Cell
from dartboard.experiment.inputs import flattened, relevant_config
from dartboard.experiment.named_paths import named_paths, replaced
from dartboard.experiment.own_code import dotted_names
from dartboard.experiment.reach import Reach, package_digest, reach
from dartboard.experiment.unread import packaged
from dartboard.tasks import Task
from dartboard.tracking.provenance import dvc_hash

_LIBRARIES = {
    **{name: name for name in ("dartboard", "numpy", "scipy", "polars", "lightgbm", "torch")},
    **{name: name for name in ("transformers", "gensim", "kiwipiepy")},
    "sklearn": "scikit-learn",
    "pytorch_lightning": "pytorch-lightning",
}
"""By the name that each is imported under."""


def digest(value: Any) -> str:
    """A hash of the content of plain values, tables and dataclasses of them."""
    return _hash(_plain(value))


class Fingerprints:
    """Reads the code once for all the cells of a sweep."""

    def __init__(self) -> None:
        self._code: dict[frozenset[str], tuple[str, frozenset[str]]] = {}

    def tags(self, cell: Cell, task: Task, samples_digest: str) -> dict[str, str]:
        """`fingerprint`, and `configuration`, which the same cell under another seed shares."""
        # A key of the user's own counts only through the settings that interpolate it.
        config = {k: v for k, v in relevant_config(cell.config).items() if k in packaged()[1] and k != "data"}
        seed = config.pop("seed")
        names = {group: name for group, name in cell.choices.items() if group in config}
        configuration = _hash([names, _by_content(config), samples_digest, self.code(cell, task)[0]])
        return {"fingerprint": _hash([configuration, seed]), "configuration": configuration}

    def code(self, cell: Cell, task: Task) -> tuple[str, frozenset[str]]:
        """A hash of the code that fits and scores the samples, and the user's own top-level modules in it."""
        named = dotted_names([cell.config[section] for section in ("model", "validation", "metric")])
        formula = getattr(task.headline.formula, "__module__", None) or "builtins"
        roots = frozenset({evaluation_of.__module__, type(task).__module__, formula, *named})
        if roots not in self._code:
            found = reach(roots)
            own = {module.partition(".")[0] for module in found.modules} - {"dartboard"}
            self._code[roots] = _hash([found.modules, _versions(found)]), frozenset(own)
        return self._code[roots]


def fit_setting(cell: Cell, task: Task) -> str | None:
    """A hash of all that a fit depends on beside its estimator and data. Work it out where the fit is made.

    That is the model's config, the files and hub checkpoints that it names, the seed, the code and every
    installed library. It is None where the user's files may not be the code that this process runs.
    """
    model = cell.config["model"]
    names = {type(task).__module__, *dotted_names(model)}
    # All of dartboard counts, since following its imports would take longer than a cheap cell.
    found = reach(name for name in names if not name.startswith("dartboard."))
    if found.edited or "__main__" in found.chosen:
        return None
    libraries = [library_versions(), _versions(found), _installed(tuple(sys.path))]
    code = [package_digest(), found.modules, libraries]
    return _hash([_by_content(model), _hub_files(model), cell.config["seed"], code])


@cache
def library_versions() -> dict[str, str]:
    versions = {"python": ".".join(map(str, sys.version_info[:2]))}
    for name in _LIBRARIES.values():
        with contextlib.suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]


def _plain(value: Any) -> Any:
    if isinstance(value, pl.DataFrame):
        return [str(value.schema), hashlib.sha256(value.hash_rows().to_numpy().tobytes()).hexdigest()]
    if isinstance(value, np.ndarray):
        return joblib.hash(value)
    if hasattr(value, "__qualname__"):  # A class or a function, whose text would hold its address.
        return f"{value.__module__}.{value.__qualname__}"
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _by_content(config: dict[str, Any]) -> Any:
    """The config, with a hash in place of each file or folder that it names."""
    paths = {text: Path(text).expanduser() for text in named_paths(config)}
    return replaced(config, {text: _path_digest(path, _changed(path)) for text, path in paths.items()})


def _changed(path: Path) -> tuple[tuple[str, int], ...]:
    return tuple((str(file), file.stat().st_mtime_ns) for file in [path, *path.rglob("*")])


@cache
def _path_digest(path: Path, changed: object) -> str:
    return dvc_hash(path)


def _hub_files(model: dict[str, Any]) -> list[str]:
    """For each hub name, a path that holds the revision which this machine has."""
    files = []
    for key, value in flattened(model):
        if isinstance(value, str) and (key.endswith("checkpoint") or value.count("/") == 1):
            from huggingface_hub import try_to_load_from_cache

            with contextlib.suppress(ValueError):  # It is no hub name.
                files.append(try_to_load_from_cache(value, "config.json"))
    return [file for file in files if isinstance(file, str)]


@cache
def _installed(folders: tuple[str, ...]) -> list[str]:
    """Such as `numpy-2.4.6.dist-info`. Reading each one's metadata would take longer than a cheap cell."""
    return sorted({found.name for folder in folders for found in Path(folder).glob("*.dist-info")})


def _versions(found: Reach) -> dict[str, Any]:
    """Of the libraries that the code imports. One that is not known here might import any of them."""
    others = {name: _version(name) for name in found.libraries & found.chosen - _LIBRARIES.keys()}
    others = {name: number for name, number in others.items() if number}
    used = {name for module, name in _LIBRARIES.items() if others or module in found.libraries}
    return others | {k: v for k, v in library_versions().items() if k in {"python", *used} - {"dartboard"}}


@cache
def _version(module: str) -> list[str]:
    with contextlib.suppress(PackageNotFoundError):
        return [version(module)]
    installed = module in sys.modules or find_spec(module)
    return [version(name) for name in packages_distributions().get(module, [])] if installed else []
