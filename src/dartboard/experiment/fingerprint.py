"""A cell's identity: its settings, the content of its inputs, and the code that will run. Never a path."""

import contextlib
import dataclasses
import hashlib
import json
import os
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
from dartboard.experiment.targets import locate, targets_in
from dartboard.tracking.provenance import dvc_hash

_PACKAGE = Path(__file__).parents[1]
# Readers, labels and features are absent: their effect is in the samples' content.
_SHARED_CODE = (
    "datasets/samples.py",
    "market/*.py",
    "validation/*.py",
    "models/*.py",
    "evaluation/**/*.py",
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
    code = _code_digest(tuple(sorted(targets_in(config["model"]) + targets_in(config["validation"]))))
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


def _by_content(value: Any, key: str = "") -> Any:
    """The config, with a hash in place of each file or folder that it names, such as a checkpoint."""
    if isinstance(value, dict):
        return {name: _by_content(item, name) for name, item in value.items()}
    if isinstance(value, str) and (key == "checkpoint" or set(value) & set("/\\.")) and len(value) < 4096:
        path = Path(value).expanduser()
        if value.strip("/\\.") and os.path.exists(path):  # noqa: PTH110  Path.exists raises on long text.
            return _path_digest(path, _changed(path))
    return value


def _changed(path: Path) -> tuple[tuple[str, int], ...]:
    return tuple((str(file), file.stat().st_mtime_ns) for file in [path, *path.rglob("*")])


@cache
def _path_digest(path: Path, changed: object) -> str:
    return dvc_hash(path)


def _code_digest(targets: tuple[str, ...]) -> list[str]:
    """The shared code, the model's own family, and the user's Python files if the model is theirs."""
    parts = [_package_digest(_SHARED_CODE)]
    for target in targets:
        module = sys.modules[locate(target).__module__]
        if (top := module.__name__.partition(".")[0]) in sys.stdlib_module_names:
            continue
        file = Path(module.__file__ or "")
        if file.is_relative_to(_PACKAGE):
            if file.parent.parent == _PACKAGE / "models":
                parts.append(_package_digest((f"models/{file.parent.name}/*.py",)))
        elif "site-packages" in file.parts:
            parts.append(str(getattr(sys.modules[top], "__version__", "")))
        else:
            own = {
                file,
                *Path.cwd().glob("*.py"),
                *(f for root in ("src", top) for f in Path(root).absolute().rglob("*.py")),
            }
            parts.extend(sorted(map(dvc_hash, own)))
    return parts


@cache
def _package_digest(patterns: tuple[str, ...]) -> str:
    return _hash([dvc_hash(file) for pattern in patterns for file in sorted(_PACKAGE.glob(pattern))])
