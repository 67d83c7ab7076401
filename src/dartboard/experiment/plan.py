"""Before any work: build each dataset once, check every cell against it, and give each its fingerprint."""

from __future__ import annotations

import json
import pickle
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from dartboard.core.result import describe
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.config import Cell, Composer
from dartboard.experiment.fingerprint import digest, fingerprints, library_versions
from dartboard.experiment.inputs import build_samples, load_data, relevant_config, samples_config
from dartboard.experiment.overrides import parse, typed
from dartboard.outputs import Outputs
from dartboard.tracking.provenance import Input, dvc_hash

AXES = ("dataset", "label", "features", "model", "validation")


@dataclass(frozen=True)
class Job:
    """A checked cell, and all that its run logs whatever the result."""

    cell: Cell
    name: str
    samples_file: Path
    params: dict[str, Any]
    outputs: Outputs
    inputs: tuple[Input, ...]
    memory: int
    """A generous guess of the bytes that running it takes."""

    @property
    def fingerprint(self) -> str:
        return self.outputs.tags["fingerprint"]


def plan(cells: Sequence[Cell], scratch: Path) -> list[Job]:
    """One job per distinct cell, those that share samples next to each other. Samples wait in `scratch`."""
    composer, groups = Composer(), defaultdict(list)
    for cell in cells:
        for single in _per_symbol(cell, composer):
            groups[json.dumps(samples_config(single.config), sort_keys=True, default=str)].append(single)
    jobs: dict[str, Job] = {}
    for group in groups.values():
        data = load_data(group[0].config)
        samples = build_samples(group[0].config, data, group[0].choices["dataset"]).labelled()
        samples_file, inputs = scratch / digest(samples), inputs_of(data)
        with samples_file.open("wb") as file:
            pickle.dump(samples, file, protocol=5)
        for cell in group:
            if not samples.dated and _on_default_validation(cell):
                cell = composer.cell([*cell.overrides, *parse("validation=random_holdout")])
            job = _job(cell, samples, samples_file, inputs, data)
            jobs.setdefault(job.fingerprint, job)
    return _told_apart(list(jobs.values()))


@lru_cache(maxsize=1)
def load_samples(samples_file: Path) -> Samples:
    with samples_file.open("rb") as file:
        return pickle.load(file)


def _per_symbol(cell: Cell, composer: Composer) -> list[Cell]:
    """`data.symbols=each` stands for one cell per symbol in the prices."""
    if cell.config["data"]["symbols"] != "each":
        return [cell]
    others = [override for override in cell.overrides if override.key != "data.symbols"]
    symbols = _symbols(json.dumps(cell.config["data"] | {"symbols": None}, default=str), composer)
    return [composer.cell([*others, *parse(typed("data.symbols", symbol))]) for symbol in symbols]


@lru_cache(maxsize=8)
def _symbols(settings: str, within: Composer) -> list[str]:
    """Remembered only for the one plan that `within` belongs to."""
    return load_data({"data": json.loads(settings)}).prices["symbol"].unique().sort().to_list()


def _on_default_validation(cell: Cell) -> bool:
    return cell.choices["validation"] == "wfv" and all(o.key != "validation" for o in cell.overrides)


def _job(cell: Cell, samples: Samples, samples_file: Path, inputs: tuple[Input, ...], data: Data) -> Job:
    config = relevant_config(cell.config)
    names = {axis: cell.choices[axis] for axis in AXES if axis in config}
    name = _name(cell, names, data.simulated)
    try:
        evaluation = evaluation_of(cell, samples)
    except DartboardError as error:
        raise DartboardError(f"{name}: {error}") from None
    tags = fingerprints(cell, samples_file.name) | describe(evaluation.task, evaluation.chronological)
    tags |= {"command": cell.command, "overrides": json.dumps(cell.arguments, ensure_ascii=False)}
    files = {
        "config.yaml": yaml.safe_dump(config, allow_unicode=True, sort_keys=False).encode(),
        "libraries.json": json.dumps(library_versions(), indent=1).encode(),
    }
    paper = {f"paper_{metric}": value for metric, value in (config.pop("reference", None) or {}).items()}
    dropped = {"left_out_" + re.sub(r"\W+", "_", reason): count for reason, count in data.dropped.items()}
    params = names | {"experiment": cell.choices.get("experiment")} | dict(flattened(config))
    memory = 6 * samples_file.stat().st_size + (
        4 << 30 if getattr(evaluation.model, "costly", False) else 1 << 29
    )
    params = {key: value for key, value in params.items() if value is not None}
    return Job(
        cell, name, samples_file, params, Outputs(paper | dropped, tags=tags, files=files), inputs, memory
    )


def _name(cell: Cell, names: dict[str, str], simulated: bool) -> str:
    """Such as `lightgbm rwfv direction BTC num_leaves=7`. MLflow's table shows only the start."""
    task = "/".join(names[axis] for axis in ("dataset", "label") if axis in names)
    words = [names["model"], names["validation"], task]
    for override in cell.overrides:
        section, _, key = override.key.rpartition(".")
        if override.key == "data.symbols" and not isinstance(override.value, list):
            words.append(Path(str(override.value)).name)
        elif section not in ("data", "validation", "launcher") and override.key not in (
            *AXES,
            "experiment",
            "launcher",
            "store_model",
        ):
            words.append(f"{key}={override.value}")
        elif override.key == "features" and "features" in names:
            words.append(names["features"])
    return " ".join([*words, "(simulated)"] if simulated else words)


def _told_apart(jobs: list[Job]) -> list[Job]:
    """Jobs of one name also get the overrides in which they differ, such as their files."""
    shared: dict[str, set[str]] = {}
    for job in jobs:
        shared.setdefault(job.name, set(job.cell.arguments)).intersection_update(job.cell.arguments)
    own = (
        [
            text.partition(".")[2]
            for text in job.cell.arguments
            if text not in shared[job.name] and "." in text
        ]
        for job in jobs
    )
    return [replace(job, name=" ".join([job.name, *words])) for job, words in zip(jobs, own, strict=True)]


def flattened(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def inputs_of(data: Data) -> tuple[Input, ...]:
    """A file or folder has its DVC hash. A table made in memory has a hash of its rows."""
    origin = "simulated" if data.simulated else "embedded"
    return tuple(
        Input(name, str(source), dvc_hash(source))
        if isinstance(source, Path)
        else Input(name, "label rule" if name == "labels" else origin, digest(source))
        for name, source in data.used.items()
    )
