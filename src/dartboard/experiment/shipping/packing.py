"""A fitted model as a run's artifacts. The worker pickles it, and the driver makes it an MLflow model."""

from __future__ import annotations

import io
import json
import sys
from functools import cache
from importlib import metadata
from typing import Any

import cloudpickle
import numpy as np
import polars as pl

from dartboard.data.stored import write_parquet
from dartboard.datasets.samples import Samples
from dartboard.datasets.tables import table_settings
from dartboard.experiment.fingerprint import library_versions
from dartboard.experiment.inputs import dataset_axes
from dartboard.experiment.own_code import own_files
from dartboard.experiment.plan import Job
from dartboard.experiment.shipping import history, serving
from dartboard.experiment.shipping.recipe import ESTIMATOR, FORMAT_VERSION, RECIPE, SCALES, Recipe
from dartboard.experiment.shipping.scales import training_scales
from dartboard.models.protocol import input_kind
from dartboard.outputs import Outputs
from dartboard.tasks import task_class
from dartboard.tracking.models import FOLDER, model_files, signature

OF_THE_TRAINING_FILES = (
    *("prices", "filings", "bodies", "fundamentals", "texts", "index", "labels", "label_days"),
    *("symbols", "start", "end", "label_column", "time_column"),
)
_KNOWN_MODULES = {"dartboard", "hydra", "lightgbm", "numpy", "scipy", "sklearn", "torch"}

_Measures = tuple[dict[str, int | None], float | None, dict[str, bytes]]
_measured: dict[str, _Measures] = {}
"""For the latest samples, by their digest, since the cells that share them run one after another."""


def pickled(job: Job, samples: Samples, model: Any, trained_on: np.ndarray) -> Outputs:
    """The model and its recipe. One that cannot be pickled leaves a tag, as its scores still stand."""
    try:
        estimator = cloudpickle.dumps(model, protocol=5)
    except Exception as error:  # Pickling runs the model's own code.
        return Outputs(tags={"model_not_stored": f"it cannot be pickled ({error})"})
    config, numeric = job.cell.config, input_kind(model) != "text"
    warm_up, length, scales = _measure(job, samples) if numeric else ({}, None, {})
    read = [name for name in serving.COLUMNS if any(item.name == name for item in job.inputs)] or ["prices"]
    if (
        "filings" in read
        and "labels" not in (item.name for item in job.inputs)
        and "text" not in samples.table
    ):
        read.sort(key=lambda name: name != "prices")  # Its filings are only features of its bars.
    own = samples.tables if numeric else {}
    options = {
        name: given | {"file": None} for name, given in table_settings(config["data"].get("tables")).items()
    }
    chosen = samples.bars if numeric and config["data"]["symbols"] is not None else None
    last = samples.table["label_end"].gather(trained_on).max()
    recipe = Recipe(
        config={
            name: config[name] for name in ("dataset", *dataset_axes(config), "scaling", "backtest", "seed")
        }
        | {"data": config["data"] | dict.fromkeys(OF_THE_TRAINING_FILES) | {"tables": options}},
        tables=read if numeric else read[:1],
        predicted=task_class(samples.task).columns,
        classes=list(samples.classes),
        warm_up=warm_up,
        market=None if samples.market is None else samples.market.name,
        symbols=None if chosen is None else chosen["symbol"].unique().sort().to_list(),
        trained_until=None if last is None else str(last),
        bar_seconds=length,
        bodies=input_kind(model).startswith("text") and samples.bodies,
        own=own,
        marks_stale=bool(warm_up) and len({*read, *own}) > 1,
    )
    files = {ESTIMATOR: estimator, RECIPE: recipe.to_bytes(), **scales}
    return Outputs(files={f"{FOLDER}/{name}": content for name, content in files.items()})


class Packer:
    """Reads the user's own code once, before any fit, so that later edits stay out of the models."""

    def __init__(self, jobs: list[Job]) -> None:
        self._code = {modules: own_files(modules) for modules in {job.modules for job in jobs}}

    @property
    def code(self) -> dict[str, bytes]:
        """That of all the jobs together."""
        return {name: content for files in self._code.values() for name, content in files.items()}

    def packed(self, job: Job, outputs: Outputs) -> Outputs:
        """`outputs`, with MLflow's files added if it holds a pickled model."""
        if (stored := outputs.files.get(f"{FOLDER}/{RECIPE}")) is None:
            return outputs
        recipe = Recipe.from_bytes(stored)
        files = model_files(
            serving.__name__,
            signature(*serving.input_columns(recipe), recipe.columns, ["since"]),
            _requirements(job.modules),
            {"dartboard_format": FORMAT_VERSION},
            self._code[job.modules],
        )
        return outputs | Outputs(files=files)


def _measure(job: Job, samples: Samples) -> _Measures:
    if (digest := job.samples_file.name) not in _measured:
        scales: pl.DataFrame | None = training_scales(samples)
        stored = io.BytesIO()
        if scales is not None:
            write_parquet(scales, stored)
        _measured.clear()
        files = {} if scales is None else {SCALES: stored.getvalue()}
        _measured[digest] = history.warm_up(samples), history.bar_seconds(samples), files
    return _measured[digest]


@cache
def _requirements(modules: frozenset[str]) -> list[str]:
    """dartboard, the libraries whose versions a pickle depends on, and any other that the config names."""
    names = {*library_versions(), "cloudpickle", "mlflow", "pandas"} - {"python", "dartboard"}
    if others := modules - _KNOWN_MODULES - sys.stdlib_module_names:
        providers = metadata.packages_distributions()
        names.update(name for module in others for name in providers.get(module, []))
    return [
        _own_requirement(),
        *(f"{name}=={metadata.version(name).partition('+')[0]}" for name in sorted(names)),
    ]


def _own_requirement() -> str:
    """From where it was installed, since a package index may know another project by this name."""
    installed = metadata.distribution("dartboard")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"dartboard @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"dartboard @ {origin['url']}" if origin else f"dartboard=={installed.version}"
