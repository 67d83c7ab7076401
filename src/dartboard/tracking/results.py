"""A Result in, a judged run out. Whoever adds a run also brings the verdicts of its rivals up to date."""

from __future__ import annotations

import hashlib
import json
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from polars.exceptions import PolarsError

from dartboard.errors import DartboardError
from dartboard.metrics import METRICS
from dartboard.outputs import Outputs
from dartboard.storage import state_folder
from dartboard.tracking.damage import DAMAGED, notice, stand_in
from dartboard.tracking.descriptions import MARK, NOTE, described, verdict_line
from dartboard.tracking.format1 import evidence_of_format1
from dartboard.tracking.kept import Unlogged, kept_runs
from dartboard.tracking.names import LONG_NAME, run_name, told_apart, without_unused
from dartboard.tracking.provenance import Input, git_state
from dartboard.tracking.records import Record
from dartboard.tracking.tracker import Tracker
from dartboard.verdicts import Evidence, Run, verdict_tags
from dartboard.verdicts.boards import DAMAGE
from dartboard.verdicts.evidence import ARTIFACT

if TYPE_CHECKING:
    from dartboard.core import Result

QUICK, PAUSE = 0.05, 20
"""Judging that takes over `QUICK` seconds is not done again for `PAUSE` times as long."""
_PENDING = {"verdict": "pending", "beats_baseline": "", "adds_to_baseline": "", "pays_after_costs": ""}
_NEXT = ("added_rank_ic", "added_correlation", "tp", "fp", "tn", "fn", "n_test")
_LAST = ("left_out_", "unseen_baseline_", "baseline_")
"""The starts of the metrics that end a run's list, the very last first."""
_NAMED_FROM_PYTHON = ("data.prices", "data.filings", "data.texts", "data.symbols")


def as_runs(records: Iterable[Record], known: Mapping[str, Evidence] | None = None) -> list[Run]:
    """The finished cells among the records, ready to be judged. `known` has evidence that was read before.

    A damaged one is hidden as a deleted one is, and still counts as a try until its cell is run again.
    """
    cells = [record for record in records if "test_set" in record.tags]
    found = [(record, (known or {}).get(record.run_id) or _evidence(record)) for record in cells]
    siblings = {record.tags["test_set"]: evidence for record, evidence in found if evidence}
    whole = {record.tags.get("fingerprint") for record, evidence in found if evidence}
    runs = []
    for record, evidence in found:
        if evidence:
            runs.append(_run(record, evidence))
        elif record.tags.get("fingerprint", "") not in whole:
            hidden = replace(record, tags=record.tags | notice(record), deleted=True)
            runs.append(_run(hidden, stand_in(record, siblings.get(record.tags["test_set"]))))
    return runs


def _evidence(record: Record) -> Evidence | None:
    """None if it is lost or damaged."""
    try:
        values = json.loads(record.read(ARTIFACT) or b"")
        found = evidence_of_format1(record, values) if values["format"] == 1 else Evidence.from_values(values)
        return found if found.beats.gains.shape[1] == len(found.shares) == len(found.parts) else None
    except DartboardError:
        raise
    except (ValueError, LookupError, TypeError, PermissionError, PolarsError):
        return None


def _run(record: Record, evidence: Evidence) -> Run:
    # The tracker cuts a long tag short, so take the list's whole strings rather than parse it.
    overrides = map(json.loads, re.findall(r'"(?:[^"\\]|\\.)*"', record.tags.get("overrides", "")))
    shown = {name: value for name, value in vars(record).items() if name != "name"}
    dataset, configuration = record.params.get("dataset", ""), record.tags.get("configuration", record.run_id)
    return Run(
        evidence=evidence, dataset=dataset, configuration=configuration, overrides=tuple(overrides), **shown
    )


class Tries:
    """The tracked runs of some datasets, newest first, whose verdicts it keeps true as runs are added.

    Each of `runs` shares its tags with its record, so a new verdict shows in both. A damaged run has no place
    in `records`, so that its cell is run again.
    """

    def __init__(self, tracker: Tracker, datasets: Iterable[str | None] = (None,), kept: bool = True) -> None:
        """A dataset of None stands for all. Fits `kept` while the store was down are tracked first."""
        if kept:
            track_kept(tracker)
        self.tracker, self.datasets = tracker, list(dict.fromkeys(datasets))
        self.runs: list[Run] = []
        self.records: list[Record] = []
        self._due = 0.0
        self._named: dict[str, Mapping[str, str]] = {}
        self.refresh()

    def refresh(self) -> None:
        """Read the store again, since another process may have added runs, and judge them all."""
        with FileLock(state_folder() / "verdicts.lock"):  # Or one that read fewer tries might write last.
            self._refresh()

    def _refresh(self) -> None:
        records = [record for dataset in self.datasets for record in self.tracker.tries(dataset)]
        known = {run.run_id: run.evidence for run in self.runs if not _is_damaged(run)}
        self.runs = as_runs(records, known)
        whole = {run.run_id for run in self.runs if not _is_damaged(run)}
        self.records = [record for record in records if record.run_id in whole]
        self._named = {r.name[:LONG_NAME]: r.params for r in self.records if not r.deleted}
        lost = {run.run_id: _PENDING | {"verdict": DAMAGED} for run in self.runs if DAMAGE in run.tags}
        self._set_tags(verdict_tags(self.runs) | lost)

    def log(
        self,
        name: str,
        params: dict[str, Any],
        outputs: Outputs,
        inputs: Sequence[Input] = (),
        experiment: str | None = None,
    ) -> Record:
        """Store a run with its verdict. Its rivals get theirs first, so that a kill leaves no false yes."""
        with Unlogged(name, params, outputs, inputs, experiment).kept_on_failure():
            return self._log(name, params, outputs, inputs, experiment)

    def _log(
        self,
        name: str,
        params: dict[str, Any],
        outputs: Outputs,
        inputs: Sequence[Input],
        experiment: str | None,
    ) -> Record:
        texts = {key: str(value) for key, value in params.items()}
        [run] = as_runs([Record("", name, texts, outputs.metrics, outputs.tags, read=outputs.files.get)])
        own, started = _PENDING, time.monotonic()
        if started >= self._due:
            tags = verdict_tags([run, *self.runs])
            own, taken = tags.pop(""), time.monotonic() - started
            self._set_tags(tags, reread=True)
            self._due = started + PAUSE * taken * (taken > QUICK and len(self.runs) > 100)
        if namesake := self._named.get(name[:LONG_NAME]):
            name = told_apart(name, texts, namesake)
        self._named.setdefault(name[:LONG_NAME], texts)
        own = own | {NOTE: described(outputs.tags.get(NOTE, ""), verdict_line(run, own))}
        logged = replace(outputs, metrics=_scores_first(run), tags=outputs.tags | own)
        record = self.tracker.record(self.tracker.log(name, params, logged, experiment, inputs))
        self.runs.insert(0, _run(record, run.evidence))
        return record

    def _set_tags(self, tags: dict[str, dict[str, str]], reread: bool = False) -> None:
        """With `reread`, a description that was edited in the UI since the runs were read is not lost."""
        for run in self.runs:
            if not (wanted := tags.get(run.run_id)):
                continue
            note = run.tags.get(NOTE, "")
            if wanted.items() <= run.tags.items() and MARK in note:
                continue
            if reread and run.tags.get("verdict") != _PENDING["verdict"]:
                note = self.tracker.record(run.run_id).tags.get(NOTE, "")
            wanted = wanted | {NOTE: described(note, verdict_line(run, wanted))}
            self.tracker.set_tags({run.run_id: dict(wanted.items() - run.tags.items())})
            run.tags.update(wanted)


def track_kept(tracker: Tracker) -> None:
    """Track each fit that ended while the store was down, unless it arrived and only the answer was lost."""
    for run in kept_runs():
        tags, files = run.outputs.tags, run.outputs.files
        identity = {key: tags[key] for key in ("fingerprint", "refit") if key in tags}
        if identity and any(r.read(ARTIFACT) == files.get(ARTIFACT) for r in tracker.records(**identity)):
            continue
        if "fingerprint" in tags:
            tracker.find_and_clean(tags["fingerprint"])
        if "test_set" in tags and ARTIFACT in files:
            Tries(tracker, [run.params.get("dataset")], kept=False)._log(**vars(run))
        else:
            tracker.log(**vars(run))


def _is_damaged(run: Run) -> bool:
    return run.evidence.test_set.startswith(DAMAGED)


def _scores_first(run: Run) -> dict[str, float]:
    """MLflow lists a run's metrics in the order in which they were logged."""
    headline = run.evidence.metric.name
    first = [headline, f"{headline}_low", f"{headline}_high", f"baseline_{headline}", *METRICS, *_NEXT]
    order = [name for name in first if name in run.metrics]
    order += sorted(run.metrics, key=lambda name: [name.startswith(start) for start in _LAST])
    return {name: run.metrics[name] for name in order}


def log_result(result: Result, name: str | None = None) -> str:
    """What `Result.log` does."""
    run, tracker = result.as_run(name), Tracker()
    track_kept(tracker)
    leads = run.evidence.beats, run.evidence.pays
    identity = json.dumps([run.params, [lead and lead.identity for lead in leads]])
    fingerprint = hashlib.sha256(identity.encode()).hexdigest()[:24]
    if found := tracker.records(fingerprint=fingerprint):
        return found[0].run_id
    tags = {
        "fingerprint": fingerprint,
        "configuration": fingerprint,
        "model_not_stored": "it was evaluated from Python, where the result's `model` holds it",
    }
    params = without_unused(run.params | result.settings())
    given = [(key, value) for key, value in params.items() if key in _NAMED_FROM_PYTHON]
    outputs = result.outputs() | git_state() | Outputs(tags=tags)
    name = run_name(run.params, given, run.evidence.simulated)
    return Tries(tracker, [run.dataset]).log(name, params, outputs).run_id
