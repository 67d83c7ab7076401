"""The grid stage: run the sweeps of `params.yaml`, and export what the report and `dvc metrics` read."""

import hashlib
import json
import re
import shutil
from collections import Counter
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
from dartboard.verdicts import Row, Verdict, build_boards
from dartboard.verdicts.answers import TAGS
from dartboard.verdicts.evidence import ARTIFACT

RESULTS = Path("results/grid")
NAME_TAG, MAX_NAME = "dvc_cell", 60
_BESIDE_HEADLINE = ("f1", "sharpe")
_DRAWN = ("returns.parquet", "confident_mistakes.csv")
"""The files that the report reads of a run."""


def grid_cells(params: Params) -> list[Cell]:
    if not (sweeps := params.sweeps()):
        raise DartboardError(
            "params.yaml: the grid is empty. Add a sweep, such as `mine: {dataset: direction}`."
        )
    composer, cells = Composer(), []
    for name, sweep in sweeps.items():
        for group in (key for key in composer.groups if isinstance(sweep.get(key), dict)):
            raise DartboardError(
                f"params.yaml: grid.{name}.{group} must name a {group}. "
                f"Its settings go under grid.{name}.settings.{group}."
            )
        tables = params.table_overrides()
        if sweep.get("data.prices", "") is None:  # Asks for the embedded data, which mixes with no other.
            tables = []
        swept = [_swept(key, value) for key, value in sweep.items()]
        for cell in composer.cells([*tables, *swept]):
            offered = [replace(o, optional=o.text in tables) for o in cell.overrides]
            offered += parse(typed(f"mlflow.tags.{NAME_TAG}", _cell_name(name, sweep, cell)))
            cells.append(_with_labels(composer.cell(offered), params, composer))
    for cell in cells:
        check_seen({name: cell.config[name] for name in ("data", "model")}, ["data", "conf", "src"])
    return cells


def _cell_name(name: str, sweep: dict[str, Any], cell: Cell) -> str:
    """The sweep's name and the cell's place in it. No other setting is in it, so that DVC can compare."""
    words = [name]
    for override in cell.overrides:
        key = override.key
        fixed = key in sweep and not isinstance(sweep[key], list)
        from_experiment = "experiment" in sweep and key in cell.choices
        if isinstance(sweep.get(override.prefix + key), list) or (from_experiment and not fixed):
            words.append(f"{'' if key in cell.choices else key.rpartition('.')[2] + '='}{override.value}")
    return _plain("_".join(words))


def _plain(name: str) -> str:
    """Fit for a file on any system, and short, since Windows allows a whole path 260 characters."""
    name = re.sub(r"[^\w=-]+", "_", name).strip("_") or "cell"
    if len(name) > MAX_NAME or re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\d", name):
        return f"{name[: MAX_NAME - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
    return name


def _named(sweep: Sweep) -> dict[str, Record]:
    """The finished cells. Namesakes get their symbol, or else a number. Windows and macOS ignore case."""
    names = [job.annotation.tags[NAME_TAG] for job in sweep.jobs]
    counts, taken, named = Counter(names), Counter[str](), {}
    for name, job in zip(names, sweep.jobs, strict=True):
        if counts[name] > 1 and isinstance(symbol := job.cell.config["data"]["symbols"], str):
            name = _plain(f"{name}_{Path(symbol).stem}")
        taken[folded := name.casefold()] += 1
        if record := sweep.finished.get(job.fingerprint):
            named[name if taken[folded] == 1 else f"{name}+{taken[folded]}"] = record
    return named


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
    return composer.cell([*cell.overrides, *parse(typed("data.labels", labels_path(rule).as_posix()))])


def export(sweep: Sweep) -> None:
    """Every cell of the grid, skipped ones included, and the earlier runs that its verdicts correct for."""
    if RESULTS.exists():
        shutil.rmtree(RESULTS)
    for folder in ("metrics", "plots/folds", "plots/confusion"):
        (RESULTS / folder).mkdir(parents=True)
    tracker, gains, runs = sweep.tracker, [], {run.run_id: run for run in sweep.runs}
    rows = (row for board in build_boards(sweep.runs) for row in board.rows)
    verdicts = {run_id: row.verdict for row in rows for run_id in row.run_ids}
    metrics: dict[str, dict[str, Any]] = {}
    for name, record in _named(sweep).items():
        export_record(record, tracker.artifact_names(record.run_id), RESULTS / "cells" / name)
        verdict = verdicts[record.run_id]
        metrics[name] = {**_headlines(record), "verdict": verdict.status, **_answers(verdict)}
        _write_json(_summary(record, verdict), RESULTS / "metrics" / f"{name}.json")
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
    _write_json(metrics, RESULTS / "metrics.json")
    pl.DataFrame(gains).fill_nan(None).write_csv(RESULTS / "plots" / "gains.csv")


def _headlines(record: Record) -> dict[str, float]:
    names = dict.fromkeys((record.tags["headline"], *_BESIDE_HEADLINE))
    keys = [key for name in names for key in (name, f"baseline_{name}")]
    return {key: round(record.metrics[key], 6) for key in keys if key in record.metrics}


def _summary(record: Record, verdict: Verdict) -> dict[str, Any]:
    """A row of `dvc metrics show`: few columns, and the same ones whatever the headline metric."""
    headline, scores = record.tags["headline"], _headlines(record)
    row = {"metric": headline, "score": scores.get(headline), "baseline": scores.get(f"baseline_{headline}")}
    row |= {"f1": scores.get("f1"), **_answers(verdict), "tried": verdict.beats.tried or None}
    return {name: value for name, value in row.items() if value is not None}


def _answers(verdict: Verdict) -> dict[str, bool | None]:
    return {tag: getattr(verdict, tag) for tag in TAGS.values()}


def _write_json(values: dict[str, Any], path: Path) -> None:
    path.write_bytes(json.dumps(values, indent=1, ensure_ascii=False).encode())


def _write_plots(record: Record, by_fold: dict[int, float], name: str) -> None:
    folds = pl.DataFrame({"fold": list(by_fold), "score": list(by_fold.values())})
    folds.write_csv(RESULTS / "plots" / "folds" / f"{name}.csv")
    if picture := record.read("confusion_matrix.png"):
        (RESULTS / "plots" / "confusion" / f"{name}.png").write_bytes(picture)
