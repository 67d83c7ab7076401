"""The grid stage: run the sweeps of `params.yaml`, and export what the report and `dvc metrics` read."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from dartboard.errors import DartboardError
from dartboard.experiment.config import Cell, Composer
from dartboard.experiment.inputs import dataset_axes
from dartboard.experiment.overrides import parse, typed
from dartboard.experiment.pipeline import Params, check_seen, labels_path, overrides
from dartboard.experiment.sweep import Sweep
from dartboard.tracking import Record, export_record
from dartboard.verdicts import Row
from dartboard.verdicts.evidence import ARTIFACT

RESULTS = Path("results/grid")
_BESIDE_HEADLINE = ("f1", "sharpe")
_DRAWN = ("returns.parquet", "confident_mistakes.csv")
"""The files that the report reads of a run."""


def grid_cells(params: Params) -> list[Cell]:
    if not params.grid:
        raise DartboardError("params.yaml: the grid is empty. List a sweep, such as `- dataset: direction`.")
    composer, cells = Composer(), []
    for sweep in params.grid:
        tables = params.table_overrides()
        if sweep.get("data.prices", "") is None:  # Asks for the embedded data, which mixes with no other.
            tables = []
        swept = [_swept(key, value) for key, value in sweep.items()]
        for cell in composer.cells([*tables, *swept]):
            offered = tuple(replace(o, optional=o.text in tables) for o in cell.overrides)
            cells.append(_with_labels(replace(cell, overrides=offered), params, composer))
    for cell in cells:
        check_seen({name: cell.config[name] for name in ("data", "model")}, ["data", "conf", "src"])
    return cells


def _swept(key: str, value: Any) -> str:
    values = value if isinstance(value, list) else [value]
    return f"{key}=" + ",".join(typed("", item)[1:] for item in values)


def _with_labels(cell: Cell, params: Params, composer: Composer) -> Cell:
    """Apply the rule's settings, and use the stored labels unless the sweep has changed what they rest on."""
    rule = cell.choices["label"]
    if (
        "label" not in dataset_axes(cell.config)
        or rule not in params.labels
        or "filings" not in params.sources
        or cell.config["data"]["labels"] is not None
    ):
        return cell
    own = {override.key for override in cell.overrides}
    settings = [parse(text)[0] for text in overrides(params.labels[rule] or {}, "label.")]
    cell = composer.cell([*(setting for setting in settings if setting.key not in own), *cell.overrides])
    stored = composer.only_cell([*params.table_overrides(), *params.label_overrides(rule)]).config
    if any(cell.config[section] != stored[section] for section in ("data", "label")):
        return cell
    return composer.cell([*cell.overrides, *parse(typed("data.labels", str(labels_path(rule))))])


def export(sweep: Sweep) -> None:
    """Every cell of the grid, skipped ones included, and the earlier runs that its verdicts correct for."""
    shutil.rmtree(RESULTS, ignore_errors=True)
    for folder in ("plots/folds", "plots/confusion"):
        (RESULTS / folder).mkdir(parents=True)
    tracker, gains, runs = sweep.tracker, [], {run.run_id: run for run in sweep.runs}
    metrics: dict[str, dict[str, float]] = {}
    for record in sweep.records:
        name = re.sub(r"[^\w=-]+", "_", record.name).strip("_")[:120]
        name += f"_{len(metrics)}" if name in metrics else ""
        export_record(record, tracker.artifact_names(record.run_id), RESULTS / "cells" / name)
        metrics[name] = _headlines(record)
        _write_plots(record, tracker.history(record.run_id, f"fold_{record.tags['headline']}"), name)
        gains.append({"cell": name, "gain": Row.of([runs[record.run_id]]).lead})
    shown = {record.tags["test_set"] for record in sweep.records}
    for run in sweep.runs:
        if run.tags["fingerprint"] not in sweep.finished or run.deleted:
            hidden = run.deleted or run.evidence.test_set not in shown
            files = {ARTIFACT: run.evidence.to_bytes()}
            files |= {name: content for name in _DRAWN if not hidden and (content := run.read(name))}
            earlier = Record(run.run_id, "", run.params, run.metrics, run.tags, run.url, files.get, hidden)
            export_record(earlier, list(files), RESULTS / "earlier" / run.run_id)
    (RESULTS / "metrics.json").write_text(json.dumps(metrics, indent=1, ensure_ascii=False), "utf-8")
    pl.DataFrame(gains).fill_nan(None).write_csv(RESULTS / "plots" / "gains.csv")


def _headlines(record: Record) -> dict[str, float]:
    names = dict.fromkeys((record.tags["headline"], *_BESIDE_HEADLINE))
    keys = [key for name in names for key in (name, f"baseline_{name}")]
    return {key: round(record.metrics[key], 6) for key in keys if key in record.metrics}


def _write_plots(record: Record, by_fold: dict[int, float], name: str) -> None:
    folds = pl.DataFrame({"fold": list(by_fold), "score": list(by_fold.values())})
    folds.write_csv(RESULTS / "plots" / "folds" / f"{name}.csv")
    if picture := record.read("confusion_matrix.png"):
        (RESULTS / "plots" / "confusion" / f"{name}.png").write_bytes(picture)
