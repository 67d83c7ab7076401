"""A Result in, a judged run out. Whoever adds a run also brings the verdicts of its rivals up to date."""

from __future__ import annotations

import hashlib
import json
import re
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from dartboard.errors import DartboardError
from dartboard.outputs import Outputs
from dartboard.tracking.format1 import evidence_of_format1
from dartboard.tracking.provenance import Input, git_state
from dartboard.tracking.records import Record
from dartboard.tracking.tracker import Tracker
from dartboard.verdicts import Evidence, Run, verdict_tags
from dartboard.verdicts.evidence import ARTIFACT

if TYPE_CHECKING:
    from dartboard.core import Result

QUICK, PAUSE = 0.05, 20
"""Judging that takes over `QUICK` seconds is not done again for `PAUSE` times as long."""
_PENDING = {"verdict": "pending", "beats_baseline": "", "adds_to_baseline": "", "pays_after_costs": ""}


def as_runs(records: Iterable[Record]) -> list[Run]:
    """The finished cells among the records, ready to be judged."""
    runs = []
    for record in (record for record in records if "test_set" in record.tags):
        if (stored := record.read(ARTIFACT)) is not None:
            values = json.loads(stored)
            old = values["format"] == 1
            runs.append(
                _run(record, evidence_of_format1(record, values) if old else Evidence.from_values(values))
            )
        elif not record.deleted:
            raise DartboardError(
                f"Run {record.run_id} ({record.name}) has lost its artifact {ARTIFACT}, so nothing on its "
                "dataset can be judged. Restore the artifact folder, or delete the run."
            )
    return runs


def _run(record: Record, evidence: Evidence) -> Run:
    # The tracker cuts a long tag short, so take the list's whole strings rather than parse it.
    overrides = map(json.loads, re.findall(r'"(?:[^"\\]|\\.)*"', record.tags.get("overrides", "")))
    shown = {name: value for name, value in vars(record).items() if name != "name"}
    dataset, configuration = record.params.get("dataset", ""), record.tags["configuration"]
    return Run(
        evidence=evidence, dataset=dataset, configuration=configuration, overrides=tuple(overrides), **shown
    )


class Tries:
    """The tracked runs of some datasets, newest first, whose verdicts it keeps true as runs are added.

    Each of `runs` shares its tags with its record, so a new verdict shows in both.
    """

    def __init__(self, tracker: Tracker, datasets: Iterable[str | None] = (None,)) -> None:
        """A dataset of None stands for all."""
        self.tracker, self.datasets = tracker, list(dict.fromkeys(datasets))
        self.runs: list[Run] = []
        self.records: list[Record] = []
        self._due = 0.0
        self.refresh()

    def refresh(self) -> None:
        """Read the store again, since another process may have added runs, and judge them all."""
        self.records = [record for dataset in self.datasets for record in self.tracker.tries(dataset)]
        known = {run.run_id: run.evidence for run in self.runs}
        known |= {
            run.run_id: run.evidence for run in as_runs(r for r in self.records if r.run_id not in known)
        }
        self.runs = [_run(record, known[record.run_id]) for record in self.records if record.run_id in known]
        self._set_tags(verdict_tags(self.runs))

    def log(
        self,
        name: str,
        params: dict[str, Any],
        outputs: Outputs,
        inputs: Sequence[Input] = (),
        experiment: str | None = None,
    ) -> Record:
        """Store a run with its verdict. Its rivals get theirs first, so that a kill leaves no false yes."""
        texts = {key: str(value) for key, value in params.items()}
        [run] = as_runs([Record("", name, texts, outputs.metrics, outputs.tags, read=outputs.files.get)])
        own, started = _PENDING, time.monotonic()
        if started >= self._due:
            tags = verdict_tags([run, *self.runs])
            own, taken = tags.pop(""), time.monotonic() - started
            self._set_tags(tags)
            self._due = started + PAUSE * taken * (taken > QUICK and len(self.runs) > 100)
        record = self.tracker.record(
            self.tracker.log(name, params, outputs | Outputs(tags=own), experiment, inputs)
        )
        self.runs.insert(0, _run(record, run.evidence))
        return record

    def _set_tags(self, tags: dict[str, dict[str, str]]) -> None:
        stale = [run for run in self.runs if not tags.get(run.run_id, {}).items() <= run.tags.items()]
        self.tracker.set_tags({run.run_id: tags[run.run_id] for run in stale})
        for run in stale:
            run.tags.update(tags[run.run_id])


def log_result(result: Result, name: str | None = None) -> str:
    """What `Result.log` does."""
    run, tracker = result.as_run(name), Tracker()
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
    words = [run.params[key] for key in ("model", "validation", "dataset")] + [
        "(simulated)"
    ] * run.evidence.simulated
    params = run.params | result.settings()
    outputs = result.outputs() | git_state() | Outputs(tags=tags)
    return Tries(tracker, [run.dataset]).log(" ".join(filter(None, words)), params, outputs).run_id
