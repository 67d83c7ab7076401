"""Before any work: build each dataset once, check every cell against it, and give each its fingerprint."""

from __future__ import annotations

import json
import pickle
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cloudpickle
import yaml

from dartboard.core.result import describe
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.experiment.annotation import Annotation
from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.config import Cell, Composer
from dartboard.experiment.fingerprint import Fingerprints, digest, library_versions
from dartboard.experiment.inputs import build_samples, flattened, load_data, relevant_config, samples_config
from dartboard.experiment.named_paths import replaced
from dartboard.experiment.overrides import Override, check_size, parse, typed
from dartboard.experiment.own_code import named_modules
from dartboard.experiment.unread import unused_inputs
from dartboard.outputs import Outputs
from dartboard.tracking.names import run_name, varied_first, without_unused
from dartboard.tracking.provenance import Input, dvc_hash, secrets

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
    annotation: Annotation
    modules: frozenset[str]
    """The top-level modules that its config, task and metric name, of which the user's own travel with it."""
    work: float
    """About how many rows all its fits train on together."""
    renewal: str | None = None
    """Set for the jobs of a forced sweep, which share fits with each other but take none from earlier."""

    @property
    def fingerprint(self) -> str:
        return self.outputs.tags["fingerprint"]


@dataclass
class Build:
    """All the samples that some cells share, and the data that they came from."""

    data: Data
    samples: Samples
    stored: tuple[Path, tuple[Input, ...]] | None = None
    """Their file and its inputs, once `plan` has kept the labelled ones alone."""


_kept: ContextVar[dict[str, Build] | None] = ContextVar("kept", default=None)


@contextmanager
def keeping_builds() -> Iterator[None]:
    """Inside this, later plans take over the samples of earlier ones, whose `scratch` must still be there."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def builds(cells: Sequence[Cell], as_stored: bool = False) -> Iterator[tuple[Build, Cell]]:
    """Each cell as it will run, after the samples that it needs. Those that share them come together.

    A table that a cell does not read is left out of it, and one that no cell reads is refused at the end.
    With `as_stored` the cells are those of tracked runs, and are taken as they are.
    """
    composer, groups = Composer(cells[0].cache if cells else None), defaultdict(list)
    for single in _per_symbol(cells, composer):
        groups[json.dumps(samples_config(single.config), sort_keys=True, default=str)].append(single)
    unread: dict[str, str] = {}
    read, earlier = set(), _kept.get()
    for settings, group in groups.items():
        if (build := (earlier or {}).get(settings)) is None:
            data = load_data(group[0].config)
            build = Build(data, build_samples(group[0].config, data, group[0].choices["dataset"]))
        if earlier is not None:
            earlier[settings] = build
        for cell in group:
            ignored = {} if as_stored else unused_inputs(cell, build.data.used)
            kept = [override for override in cell.overrides if override.key not in ignored]
            unread |= {o.key: ignored[o.key] for o in cell.overrides if o.key in ignored and not o.optional}
            read |= {override.key for override in kept}
            if not build.samples.dated and _on_default_validation(cell):
                kept += parse("validation=random_holdout")
            yield build, cell if tuple(kept) == cell.overrides else composer.cell(kept)
    for key in sorted(unread.keys() - read):
        raise DartboardError(unread[key])


def plan(cells: Sequence[Cell], scratch: Path, as_stored: bool = False) -> list[Job]:
    """One job per distinct cell of `builds`. Their samples wait in `scratch`."""
    jobs: dict[str, Job] = {}
    fingerprints = Fingerprints()
    for build, cell in builds(cells, as_stored):
        if build.stored is None:
            build.samples = build.samples.labelled()
            build.stored = scratch / digest(build.samples), inputs_of(build.data)
            with build.stored[0].open("wb") as file:
                cloudpickle.dump(build.samples, file, protocol=5)
        job = _job(cell, build.samples, *build.stored, build.data, fingerprints)
        jobs.setdefault(job.fingerprint, job)
    return _told_apart(list(jobs.values()))


def name_of(cell: Cell, data: Data) -> str:
    return run_name(_choices(cell, data), [(o.key, o.value) for o in cell.overrides], data.simulated)


def _choices(cell: Cell, data: Data) -> dict[str, str]:
    names = {axis: cell.choices[axis] for axis in AXES if axis in relevant_config(cell.config)}
    return names | ({"label": "own"} if "labels" in data.readings else {})


@lru_cache(maxsize=1)
def load_samples(samples_file: Path) -> Samples:
    with samples_file.open("rb") as file:
        return pickle.load(file)


def _per_symbol(cells: Sequence[Cell], composer: Composer) -> list[Cell]:
    """`data.symbols=each` stands for one cell per symbol in the prices."""

    @cache
    def symbols(settings: str) -> list[str]:
        return load_data({"data": json.loads(settings)}).prices["symbol"].unique().sort().to_list()

    each = [
        symbols(json.dumps(data | {"symbols": None}, default=str)) if data["symbols"] == "each" else [None]
        for data in (cell.config["data"] for cell in cells)
    ]
    check_size(sum(map(len, each)))
    return [
        cell if symbol is None else composer.cell(_with(cell, typed("data.symbols", symbol)))
        for cell, own in zip(cells, each, strict=True)
        for symbol in own
    ]


def _with(cell: Cell, argument: str) -> list[Override]:
    [new] = parse(argument)
    return [*(override for override in cell.overrides if override.key != new.key), new]


def _on_default_validation(cell: Cell) -> bool:
    return cell.choices["validation"] == "wfv" and all(o.key != "validation" for o in cell.overrides)


def _job(
    cell: Cell,
    samples: Samples,
    samples_file: Path,
    inputs: tuple[Input, ...],
    data: Data,
    fingerprints: Fingerprints,
) -> Job:
    config = replaced(relevant_config(cell.config), secrets())
    names, name = _choices(cell, data), name_of(cell, data)
    try:
        evaluation = evaluation_of(cell, samples)
    except DartboardError as error:
        raise DartboardError(f"{name}: {error}") from None
    tags = fingerprints.tags(cell, evaluation.task, samples_file.name)
    tags |= describe(evaluation.task, evaluation.chronological)
    tags |= {"command": cell.command, "overrides": json.dumps(_settings(cell), ensure_ascii=False)}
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
    params = without_unused(params)
    annotation, modules = Annotation.of(cell.config), fingerprints.code(cell, evaluation.task)[1]
    outputs = Outputs(paper | dropped, tags=annotation.tags | tags, files=files)
    modules |= named_modules(config)
    return Job(
        cell, name, samples_file, params, outputs, inputs, memory, annotation, modules, evaluation.work
    )


def _settings(cell: Cell) -> list[str]:
    return [override.text for override in cell.overrides if override.key.partition(".")[0] != "mlflow"]


def _told_apart(jobs: list[Job]) -> list[Job]:
    """Jobs of one name also get the overrides in which they differ, such as their files."""
    shared: dict[str, set[str]] = {}
    for job in jobs:
        shared.setdefault(job.name, set(_settings(job.cell))).intersection_update(job.cell.arguments)
    own = (
        [
            text.partition(".")[2]
            for text in _settings(job.cell)
            if text not in shared[job.name] and "." in text
        ]
        for job in jobs
    )
    names = varied_first([" ".join([job.name, *words]) for job, words in zip(jobs, own, strict=True)])
    return [replace(job, name=name) for job, name in zip(jobs, names, strict=True)]


def inputs_of(data: Data) -> tuple[Input, ...]:
    """A file or folder has its DVC hash. A table made in memory has a hash of its rows."""
    origin = "simulated" if data.simulated else "embedded"
    return tuple(
        Input(name, str(source), dvc_hash(source))
        if isinstance(source, Path)
        else Input(
            name,
            {"labels": "label rule", "tables": "a run's scores"}.get(name.split(".")[0], origin),
            digest(source),
        )
        for name, source in data.used.items()
    )
