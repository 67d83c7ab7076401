"""Runs that need no fit: an outside signal, a blend, and a run traded on other terms. Each is a try."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import yaml

from dartboard.backtest import Settings
from dartboard.core import Result, blend
from dartboard.core.signals import SignalOptions, scored
from dartboard.errors import DartboardError
from dartboard.experiment.annotation import Annotation
from dartboard.experiment.cell import task_of
from dartboard.experiment.config import Cell, Composer
from dartboard.experiment.fingerprint import digest, library_versions
from dartboard.experiment.inputs import build_samples, flattened, load_data, relevant_config
from dartboard.experiment.named_paths import replaced
from dartboard.experiment.overrides import Override, check_size, parse, typed
from dartboard.experiment.plan import AXES, inputs_of
from dartboard.experiment.tracked import FITTED_BY, Built, Tracked, load_run
from dartboard.experiment.unread import unused_inputs
from dartboard.outputs import Outputs
from dartboard.shell import quoted
from dartboard.tracking import Record, Tracker
from dartboard.tracking.names import run_name, without_unused
from dartboard.tracking.provenance import Input, dvc_hash, git_state, secrets
from dartboard.tracking.results import Tries, as_runs
from dartboard.verdicts import Board, build_boards

_OF_A_FIT = ("model", "validation", "scaling", "seed", "launcher", "store_model", "search", "pretrain")
_READING = ("date_format", "timezone", "decimal")


@dataclass(frozen=True)
class Judged:
    """New runs, beside the others of their test sets."""

    results: list[Result]
    records: list[Record]
    boards: list[Board]
    notes: list[str]


def score_file(
    file: str | Path,
    overrides: Sequence[str] = (),
    options: SignalOptions | None = None,
    name: str | None = None,
) -> Judged:
    """Judge, backtest and track a file of predictions, as `dartboard score` does.

    Parameters
    ----------
    file
        A file or a folder, as for `dartboard.score`.
    overrides
        What to judge it on: `dataset=…`, `data.*`, `label`, `metric`, `backtest.*` and `mlflow.*`.
    options, name
        How the signal is meant, and what to call it.

    Returns
    -------
    Judged
        One result and its record. The same file, scored again, gives the same run.

    Examples
    --------
    >>> from dartboard.data.embedded import sp500
    >>> sp500().select("time", score="volume").tail(500).write_csv("volume.csv")
    >>> score_file("volume.csv", ["dataset=direction"]).records[0].tags["beats_baseline"]
    'false'
    """
    path, options = Path(file).expanduser(), options or SignalOptions()
    if not path.exists():
        raise DartboardError(f"{file}: no such file or folder.")
    cell = Composer().only_cell(overrides)
    for override in filter(_is_of_a_fit, cell.overrides):
        way_out = "To judge a part of the period, use --since." if "validation" in override.key else ""
        raise DartboardError(f"{override.key} would have no effect: nothing is fitted. {way_out}".strip())
    annotation, data = Annotation.of(cell.config), load_data(cell.config)
    samples = build_samples(cell.config, data, cell.choices["dataset"]).labelled()
    for key, reason in unused_inputs(cell, data.used).items():
        if key.removeprefix("data.") not in _READING:
            raise DartboardError(reason)
    reading = {key: cell.config["data"][key] for key in _READING}
    result = scored(path, task_of(cell, samples), options, name, **reading)
    given = [parse(typed(key, str(value)))[0] for key, value in options.given().items()]
    flags = [
        f"--{key.removeprefix('signal.').replace('_', '-')}" + f"={value}" * (value is not True)
        for key, value in (options.given() | ({"name": name} if name else {})).items()
    ]
    tags = annotation.tags | {
        "command": quoted(["dartboard", "score", str(file), *cell.arguments, *flags]),
        "model_not_stored": "its predictions came from a file",
    }
    inputs, tries = (*inputs_of(data), Input("signal", str(file), dvc_hash(path))), _tries(cell)
    record = _track(tries, result, _unfitted(cell, given), inputs, tags, experiment=annotation.experiment)
    return _judged(tries, [result], [record], [])


def blend_runs(
    runs: Sequence[str], weights: Sequence[float] | None = None, name: str | None = None
) -> Judged:
    """Track a blend of runs as a new row and a new try, as `dartboard compare --blend` does.

    Parameters
    ----------
    runs
        Each one's id, its start, or a model's URI. The first gives the data and the backtest's settings.
    weights, name
        As for `dartboard.blend`.

    Returns
    -------
    Judged
        One result and its record.

    Examples
    --------
    >>> from dartboard.experiment import run
    >>> sweep = run(["dataset=direction", "model=gaussian_nb,logreg_l2", "validation=holdout"], jobs=1)
    >>> blend_runs([record.run_id for record in sweep.records]).records[0].params["model"]
    'gaussian_nb + logreg_l2'
    """
    built: Built = {}
    parts = [load_run(run, model=False, built=built) for run in runs]
    result, ids = (
        blend([part.result for part in parts], weights, name),
        [part.record.run_id for part in parts],
    )
    flags = [f"--weights={','.join(map(str, weights))}"] if weights else []
    tags = {
        "command": quoted(["dartboard", "compare", *ids, "--blend", *flags]),
        "blend_of": " ".join(ids),
        "model_not_stored": "it is a blend of other runs' predictions",
    }
    tries = _tries(parts[0].cell)
    record = _track(tries, result, _unfitted(parts[0].cell, []), parts[0].inputs, tags)
    return _judged(tries, [result], [record], list(dict.fromkeys(n for part in parts for n in part.notes)))


def backtest_run(run: str, overrides: Sequence[str] = ()) -> Judged:
    """Trade a run's stored predictions on other terms, as `dartboard backtest` does. Nothing is fitted.

    Each setting is tracked as a try for `pays_after_costs`. The predictions are the same, so it is no new try
    of skill. A run's other seeds are traded with it, since they are one row.

    Parameters
    ----------
    run
        Its id, its start, or a model's URI.
    overrides
        `backtest.*` settings. Several values, as in `backtest.fee=0,0.001`, give every combination.

    Returns
    -------
    Judged
        A result and a record for each combination.

    Examples
    --------
    >>> from dartboard.experiment import run
    >>> [record] = run(["dataset=direction", "validation=holdout"]).records
    >>> verdict = backtest_run(record.run_id, ["backtest.fee=0.01"]).boards[0].leader.verdict
    >>> verdict.beats.tried, verdict.pays.tried
    (1, 2)
    """
    axes = list({axis[0].key: axis for axis in map(parse, overrides)}.values())
    for axis in axes:
        if not axis[0].key.startswith("backtest.") or axis[0].prefix == "~":
            raise DartboardError(f"{axis[0].key}: stored predictions take only backtest.* settings.")
    check_size(len(choices := list(product(*axes))))
    built: Built = {}
    tracked = load_run(run, model=False, built=built)
    cells = [_traded_with(tracked.cell, choice) for choice in choices]
    tries, results, records = _tries(tracked.cell), [], []
    seeds = [load_run(other, model=False, built=built) for other in _other_seeds(tries, tracked.record)]
    for choice, cell in zip(choices, cells, strict=True):
        for seed in (*seeds, tracked):
            result = seed.result.with_backtest(Settings.of(cell.config["backtest"]))
            result.backtest()
            record = _retraded(tries, seed, result, choice)
        results.append(result)
        records.append(record)
    return _judged(tries, results, records, tracked.notes)


def _traded_with(cell: Cell, choice: Sequence[Override]) -> Cell:
    given = {override.key.removeprefix("backtest."): override.value for override in choice}
    given = ({"top_k": None} if given.get("top_quantile") else {}) | given
    Settings.of(settings := cell.config["backtest"] | given)
    kept = [override for override in cell.overrides if override.key.removeprefix("backtest.") not in given]
    return replace(cell, overrides=(*kept, *choice), config=cell.config | {"backtest": settings})


def _other_seeds(tries: Tries, record: Record) -> list[str]:
    """The newest run of each."""
    same = {
        other.params.get("seed"): other.run_id
        for other in reversed(tries.records)
        if not other.deleted and all(other.tags[k] == record.tags[k] for k in ("configuration", "test_set"))
    }
    return [run_id for seed, run_id in same.items() if seed != record.params.get("seed")]


def _retraded(tries: Tries, tracked: Tracked, result: Result, choice: Sequence[Override]) -> Record:
    """The run that has these predictions and these settings, which is made if need be."""
    source, now = (
        tries.tracker.record(tracked.record.tags.get(FITTED_BY, tracked.record.run_id)),
        result.evidence,
    )
    cell, then = _traded_with(tracked.cell, choice), as_runs([source])[0].evidence
    settings = {f"backtest.{k}": str(v) for k, v in cell.config["backtest"].items() if v is not None}
    unchanged = settings == {k: v for k, v in source.params.items() if k.startswith("backtest.")}
    if (
        unchanged
        and then.pays
        and now.pays
        and then.pays.identity == now.pays.identity
        and not source.deleted
    ):
        return source
    kept = {k: v for k, v in source.tags.items() if k == "model_not_stored" or k.startswith("input_signal")}
    changes = [override.text for override in cell.overrides if override.key.startswith("backtest.")]
    tags = kept | {
        FITTED_BY: source.run_id,
        "command": quoted(["dartboard", "backtest", source.run_id, *changes]),
        "configuration": digest([source.tags["configuration"], settings]),
    }
    # A run from before the baselines of today may lack one that only a fit can give.
    if then.beats.outdated:
        raise DartboardError(f"Run {source.run_id[:8]} lacks a baseline that needs a fit. Run it again.")
    experiment = tries.tracker.experiment_of(source.run_id)
    return _track(tries, result, cell, tracked.inputs, tags, experiment)


def _track(
    tries: Tries,
    result: Result,
    cell: Cell,
    inputs: Sequence[Input],
    tags: dict[str, str],
    experiment: str | None = None,
) -> Record:
    """Unless the same has been tracked already. Its config lets `load_run` open it like any other."""
    config = replaced(relevant_config(cell.config), secrets())
    names = {axis: cell.choices[axis] for axis in AXES if axis in config} | dict(result.names)
    params = without_unused(names | dict(flattened(config)) | result.made_with)
    evidence = result.evidence
    said = [names, evidence.beats.identity, evidence.pays and evidence.pays.identity, config["backtest"]]
    tags = {"configuration": digest(said)} | tags
    fingerprint = digest([tags["configuration"], params.get("seed"), evidence.to_bytes().decode()])
    for record in tries.records:
        if record.tags["fingerprint"] == fingerprint and not record.deleted:
            return record
    arguments = [override.text for override in cell.overrides if not override.key.startswith("mlflow.")]
    tags |= {"fingerprint": fingerprint, "overrides": json.dumps(arguments, ensure_ascii=False)}
    files = {
        "config.yaml": yaml.safe_dump(config, allow_unicode=True, sort_keys=False).encode(),
        "libraries.json": json.dumps(library_versions(), indent=1).encode(),
    }
    given = [(o.key, o.value) for o in cell.overrides if not o.key.startswith("signal.")]
    outputs = result.outputs() | git_state() | Outputs(tags=tags, files=files)
    return tries.log(run_name(names, given, evidence.simulated), params, outputs, inputs, experiment)


def _unfitted(cell: Cell, given: Sequence[Override]) -> Cell:
    overrides = [override for override in cell.overrides if not _is_of_a_fit(override)]
    config = {name: section for name, section in cell.config.items() if name not in ("model", "validation")}
    config.pop("reference", None)
    return replace(
        cell, overrides=(*(o for o in overrides if not o.key.startswith("signal.")), *given), config=config
    )


def _is_of_a_fit(override: Override) -> bool:
    return override.key.partition(".")[0] in _OF_A_FIT


def _tries(cell: Cell) -> Tries:
    return Tries(Tracker(), [cell.choices["dataset"]])


def _judged(tries: Tries, results: list[Result], records: list[Record], notes: list[str]) -> Judged:
    tries.refresh()
    ids, latest = [record.run_id for record in records], {record.run_id: record for record in tries.records}
    return Judged(results, [latest[run_id] for run_id in ids], build_boards(tries.runs, ids), notes)
