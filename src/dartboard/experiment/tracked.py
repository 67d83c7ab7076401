"""A tracked run, opened again: its stored predictions, beside samples rebuilt from its config and files."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import yaml

from dartboard.core import Evaluation, Result
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.experiment.cell import evaluation_of, task_of
from dartboard.experiment.config import Cell
from dartboard.experiment.inputs import build_samples, load_data, samples_config
from dartboard.experiment.overrides import parse
from dartboard.experiment.plan import AXES, inputs_of
from dartboard.experiment.shipping.model import StoredModel
from dartboard.experiment.shipping.recipe import RECIPE
from dartboard.outputs import Outputs
from dartboard.tasks import Task
from dartboard.tasks.predictions import outcomes_differ
from dartboard.tracking import Record, Tracker
from dartboard.tracking.models import FOLDER
from dartboard.tracking.provenance import Input

FITTED_BY = "fitted_by"
"""The tag of a run that trades another's predictions again: the id of the run that has the model."""

Built = dict[str, tuple[Samples, tuple[Input, ...]]]
"""Samples and their inputs, by their settings."""


@dataclass(frozen=True)
class Tracked:
    """What `load_run` returns.

    Attributes
    ----------
    record
        The run as MLflow has it.
    result
        Its stored predictions. `result.task.samples` are the labelled samples, and `result.model` is the last
        fold's, or None if none was stored. It has no `folds`.
    cell
        Its config.
    inputs
        The files that were read just now.
    notes
        What has changed since the run, as sentences to show.
    """

    record: Record
    result: Result
    cell: Cell
    inputs: tuple[Input, ...]
    notes: list[str]

    @property
    def trained(self) -> bool:
        """False of an outside signal and of a blend, which have no model to fit."""
        return "model" in self.cell.config

    def evaluation(self) -> Evaluation:
        """The run's model and folds, ready to be fitted again."""
        if not self.trained:
            raise DartboardError(f"{_named(self.record)} has no model: its predictions were made elsewhere.")
        evaluation = evaluation_of(self.cell, self.result.task.samples)
        ids, scored = evaluation.samples.table["sample_id"], self.result.predictions["sample_id"]
        if set(ids.gather(np.concatenate([test for _, test in evaluation.splits]))) != set(scored):
            raise DartboardError(
                f"{_named(self.record)} cannot be fitted again: its data now gives other folds. Run it again."
            )
        return evaluation


def load_run(run: str, *, model: bool = True, built: Built | None = None) -> Tracked:
    """Open a tracked run, to explain, compare or trade its predictions.

    Parameters
    ----------
    run
        A run's id, its start, or an MLflow model URI such as `models:/winners@champion`. A refit, which has
        no test, stands for the run that it was made from.
    model
        Whether to unpickle the stored model, which imports its code.
    built
        Give several calls the same empty dict, and runs that share their samples build them once.

    Returns
    -------
    Tracked
        Its `record` and `result`, and `evaluation()` for a new fit.
    """
    tracker = Tracker()
    record = find_test(tracker, run)
    cell, built = cell_of(record), {} if built is None else built
    if (stored := record.read("predictions.parquet")) is None:
        raise DartboardError(f"{_named(record)} has lost its predictions.parquet. Restore it, or run again.")
    if (key := json.dumps(samples_config(cell.config), sort_keys=True, default=str)) not in built:
        try:
            data = load_data(cell.config)
            built[key] = build_samples(cell.config, data, cell.choices["dataset"]).labelled(), inputs_of(data)
        except (DartboardError, OSError) as error:
            raise DartboardError(
                f"{_named(record)} needs the files that it ran on, as seen from its folder. {error}"
            ) from None
    samples, inputs = built[key]
    task, changed = task_of(cell, samples), changed_inputs(record, inputs)
    predictions, notes = _matched(record, task, pl.read_parquet(stored), changed)
    notes += [f"{item.source} has changed since the run, but not in what the run scored." for item in changed]
    own = [name for name in json.loads(record.tags["baselines"]) if name not in task.baselines]
    names = {axis: record.params.get(axis, "") for axis in ("model", "validation")}
    result = Result(
        task, predictions, (*task.baselines, *own), record.tags["chronological"] != "false", names
    )
    origin = Outputs(
        {name: value for name, value in record.metrics.items() if name.startswith("signal_")},
        tags={
            name: text for name, text in record.tags.items() if name.startswith(("caveat_signal", "too_good"))
        },
    )
    result = replace(result, origin=origin)
    if model and has_model(fitted := tracker.record(record.tags.get(FITTED_BY, record.run_id))):
        with tracker.artifact_folder(fitted.run_id, FOLDER) as folder:
            result = replace(result, model=StoredModel(folder).estimator)
    return Tracked(record, result, cell, inputs, notes)


def find_run(tracker: Tracker, run: str) -> Record:
    """The finished cell or refit that `run` names."""
    record = tracker.record(tracker.run_id(run))
    if not {"test_set", "refit"} & record.tags.keys():
        raise DartboardError(f"{_named(record)} is no finished cell. Give one from `dartboard run`.")
    return record


def find_test(tracker: Tracker, run: str) -> Record:
    """As `find_run`, but for a refit the run that tested its model."""
    record = find_run(tracker, run)
    while "refit_of" in record.tags:
        record = tracker.record(record.tags["refit_of"])
    return record


def cell_of(record: Record) -> Cell:
    """The run's config, as it was resolved then."""
    if (stored := record.read("config.yaml")) is None:
        raise DartboardError(
            f"{_named(record)} has no config to find its data by, as a result logged from Python has none. "
            "Use that result's own methods, or give a run of `dartboard run` or `dartboard score`."
        )
    overrides = tuple(parse(text)[0] for text in json.loads(record.tags["overrides"]))
    choices = {axis: record.params[axis] for axis in (*AXES, "experiment") if axis in record.params}
    return Cell(overrides, choices, yaml.safe_load(stored))


def changed_inputs(record: Record, inputs: Sequence[Input]) -> list[Input]:
    """Those whose content is not what the run read."""
    return [
        item
        for item in inputs
        if item.source != "embedded" and item.digest not in record.tags.get(f"input_{item.name}", "")
    ]


def has_model(record: Record) -> bool:
    return record.read(f"{FOLDER}/{RECIPE}") is not None


def _matched(
    record: Record, task: Task, stored: pl.DataFrame, changed: list[Input]
) -> tuple[pl.DataFrame, list[str]]:
    """The stored table, once its samples are found as they were. An older version's gets today's columns."""
    ids = task.samples.table["sample_id"]
    found = stored.filter(pl.col("sample_id").is_in(ids.implode()))
    rows = task.rows_of(found)
    fresh = task.laid_out(rows)
    differing = pl.concat(
        [stored.join(found, on="sample_id", how="anti"), found.filter(outcomes_differ(found, fresh))]
    )
    count, notes = differing["sample_id"].n_unique(), []
    if count and (changed or found.is_empty()):
        cause = " and ".join(item.source for item in changed) or "the dataset"
        raise DartboardError(
            f"{_named(record)} cannot be opened, since {cause} changed: {count:,} of the samples that it "
            f"scored are gone or have another outcome, such as {differing['sample_id'][0]}. "
            "Restore it, or run again."
        )
    if count:
        notes.append(
            f"This version labels {count:,} of the run's samples otherwise, or leaves them out. "
            "The stored scores are judged by today's labels."
        )
    elif {*fresh.columns, *(f"baseline_{name}_score" for name in task.baselines)} <= {*stored.columns}:
        return stored, notes
    return task.with_baselines(task.combine(found.with_columns(fresh)), rows), notes


def _named(record: Record) -> str:
    return f"Run {record.run_id[:8]} ({record.name})"
