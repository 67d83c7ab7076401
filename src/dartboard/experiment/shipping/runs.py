"""Predicting with a tracked run's model, or with one refitted on all of that run's data."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dartboard.errors import DartboardError, suggestion
from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.config import Cell
from dartboard.experiment.overrides import parse
from dartboard.experiment.plan import load_samples, plan
from dartboard.experiment.shipping.model import Predicted, StoredModel
from dartboard.experiment.shipping.packing import Packer, pickled
from dartboard.experiment.tracked import FITTED_BY, cell_of, changed_inputs, find_run, has_model
from dartboard.outputs import Outputs
from dartboard.tracking import Record, Tracker
from dartboard.tracking.kept import Unlogged
from dartboard.tracking.models import FOLDER
from dartboard.tracking.provenance import git_state
from dartboard.tracking.results import track_kept


def predict(
    run_id: str,
    file: str | Path,
    overrides: Sequence[str] = (),
    *,
    refit: bool = False,
    since: str | None = None,
) -> Predicted:
    """Score new data with a tracked run's model, as `dartboard predict` does.

    Parameters
    ----------
    run_id
        The run's id, its start if no other run shares it, or a model's URI such as `models:/up@champion`.
    file
        A file or folder of the kind that the run learnt from: prices, filings or texts.
    overrides
        `data.*` settings, such as another table that the model needs.
    refit
        Whether to train on all of the run's labelled data first, and not use its last fold's model.
    since
        The first date to predict.

    Returns
    -------
    Predicted
        Its `table` has a row for each prediction, and its `notes` say what to keep in mind.

    Examples
    --------
    >>> from dartboard.data.embedded import sp500
    >>> from dartboard.experiment import run
    >>> sp500().tail(500).write_csv("prices.csv")
    >>> [record] = run(["dataset=direction", "data.prices=prices.csv", "validation=holdout"]).records
    >>> predict(record.run_id, "prices.csv", since="2018-12-31").table.height
    1
    """
    if not Path(file).expanduser().exists():
        raise DartboardError(f"{file}: no such file or folder.")
    tracker = Tracker()
    record = find_run(tracker, run_id)
    if FITTED_BY in record.tags:
        record = tracker.record(record.tags[FITTED_BY])
    cell = cell_of(record)
    if "model" not in cell.config:
        raise DartboardError(f"Run {run_id} has no model: {record.tags['model_not_stored']}.")
    data_settings(overrides, list(cell.config["data"]))  # A slip should not cost a refit.
    notes: list[str] = []
    if refit:
        record, notes = refitted(tracker, record, cell)
    if not has_model(record):
        reason = record.tags.get("model_not_stored", "it ran with store_model=false. --refit trains one")
        raise DartboardError(f"Run {run_id} has no model: {reason}.")
    with tracker.artifact_folder(record.run_id, FOLDER) as folder:
        predicted = predict_with(folder, file, overrides, since)
    return Predicted(predicted.table, notes + predicted.notes)


def predict_with(folder: Path, file: str | Path, overrides: Sequence[str], since: str | None) -> Predicted:
    """As `predict`, with the model that is stored in `folder`."""
    model = StoredModel(folder)
    settings = data_settings(overrides, list(model.recipe.config["data"]))
    if (table := model.recipe.tables[0]) in settings:
        raise DartboardError(f"This model's FILE is its {table}. Leave out data.{table}.")
    return model.predict(settings | {table: file}, since)


def refitted(tracker: Tracker, record: Record, cell: Cell) -> tuple[Record, list[str]]:
    """A run whose model has learnt from every labelled sample, and notes on it. It has no test score."""
    with tempfile.TemporaryDirectory(prefix="dartboard-") as scratch:
        try:
            (job,) = plan([cell], Path(scratch), as_stored=True)
        except (DartboardError, OSError) as error:
            raise DartboardError(
                f"--refit reads the run's training files, from its folder. {error}"
            ) from None
        samples = load_samples(job.samples_file)
    notes = [
        f"{item.source} has changed since the run, and the refit reads it as it is now."
        for item in changed_inputs(record, job.inputs)
        if item.source != "label rule"
    ]
    track_kept(tracker)
    found = next(iter(tracker.records(refit=job.fingerprint)), None)
    if found is None:
        started, packer = time.perf_counter(), Packer([job])
        fitted, _ = evaluation_of(job.cell, samples).fit(np.arange(len(samples)))
        # Without `fingerprint` no sweep takes it for a finished cell, and without `test_set` none ranks it.
        tags = {k: v for k, v in job.outputs.tags.items() if k not in ("fingerprint", "configuration")}
        outputs = Outputs(
            metrics={"n_train": len(fitted.rows_), "seconds": time.perf_counter() - started},
            tags=tags | {"refit": job.fingerprint, "refit_of": record.run_id},
            files=job.outputs.files,
        )
        outputs |= git_state() | packer.packed(job, pickled(job, samples, fitted.model_, fitted.rows_))
        with (run := Unlogged(f"{job.name} refit", job.params, outputs, job.inputs)).kept_on_failure():
            found = tracker.record(tracker.log(**vars(run)))
    return found, [f"Refitted on {found.metrics['n_train']:,.0f} samples, as run {found.run_id}.", *notes]


def data_settings(arguments: Sequence[str], known: list[str]) -> dict[str, Any]:
    """`data.*` arguments as values. `known` are the settings that there are."""
    settings: dict[str, Any] = {}
    for argument in arguments:
        override, *others = parse(argument)
        section, _, name = override.key.partition(".")
        if section != "data" or others:
            raise DartboardError(
                f"{argument}: a trained model takes only data.* settings, with one value each."
            )
        if name.startswith("tables."):
            _, table, option = [*name.split(".", 2), "file"][:3]
            value = override.value if isinstance(override.value, dict) else {option: override.value}
            settings.setdefault("tables", {}).setdefault(table, {}).update(value)
            continue
        if name not in known:
            raise DartboardError(f"There is no setting {override.key}. {suggestion(name, known)}")
        settings[name] = override.value
    return settings
