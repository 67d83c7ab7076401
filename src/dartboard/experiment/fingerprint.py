"""A cell's identity: its settings, the content of its inputs, and the code that will run. Never a path."""

import contextlib
import dataclasses
import hashlib
import json
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl

from dartboard.experiment.config import Cell
from dartboard.experiment.inputs import relevant_config
from dartboard.experiment.named_paths import named_paths, replaced
from dartboard.experiment.own_code import named_modules, own_places
from dartboard.experiment.targets import locate, targets_in
from dartboard.tracking.provenance import dvc_hash

_PACKAGE = Path(__file__).parents[1]
# Readers, labels and features are absent: their effect is in the samples' content.
_SHARED_CODE = (
    "datasets/samples.py",
    "datasets/trading.py",
    "models/sequence/paths.py",
    "market/*.py",
    "validation/*.py",
    "models/*.py",
    "metrics/*.py",
    "tasks/*.py",
    "core/*.py",
    "backtest/*.py",
    "experiment/**/*.py",
)
_LIBRARIES = (
    "dartboard numpy scipy polars scikit-learn lightgbm torch pytorch-lightning transformers gensim kiwipiepy"
)


def digest(value: Any) -> str:
    """A hash of the content of plain values, tables and dataclasses of them."""
    return _hash(_plain(value))


def fingerprints(cell: Cell, samples_digest: str) -> dict[str, str]:
    """`fingerprint`, and `configuration`, which the same cell under another seed shares."""
    config = relevant_config(cell.config)
    seed = config.pop("seed")
    del config["data"]
    names = {group: name for group, name in cell.choices.items() if group in config}
    code = _code_digest([config["model"], config["validation"]])
    configuration = _hash([names, _by_content(config), samples_digest, code, library_versions()])
    return {"fingerprint": _hash([configuration, seed]), "configuration": configuration}


@cache
def library_versions() -> dict[str, str]:
    versions = {"python": ".".join(map(str, sys.version_info[:2]))}
    for name in _LIBRARIES.split():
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


def _code_digest(settings: list[dict[str, Any]]) -> list[str]:
    """The shared code, the model's own family, and the user's Python files if the settings name any."""
    parts = [_package_digest(_SHARED_CODE)]
    for module in sorted(locate(target).__module__ for target in targets_in(settings)):
        if module.startswith("dartboard.models.") and module.count(".") == 3:
            parts.append(_package_digest((f"models/{module.split('.')[2]}/*.py",)))
    for top in sorted(named_modules(settings) - {"dartboard"} - sys.stdlib_module_names):
        if places := own_places(top):
            own = {*Path.cwd().glob("*.py"), *places}
            own |= {file for root in (Path.cwd() / "src", *places) for file in root.rglob("*.py")}
            parts.extend(sorted(dvc_hash(file) for file in own if file.is_file()))
        else:
            parts.append(str(getattr(sys.modules[top], "__version__", "")))
    return parts


@cache
def _package_digest(patterns: tuple[str, ...]) -> str:
    return _hash([dvc_hash(file) for pattern in patterns for file in sorted(_PACKAGE.glob(pattern))])
