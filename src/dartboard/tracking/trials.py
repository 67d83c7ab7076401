"""A tuning run, with its trials as child runs. None has a `test_set` tag, so no leaderboard lists them."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import Any

from dartboard.outputs import Outputs
from dartboard.tracking.provenance import Input
from dartboard.tracking.records import Record
from dartboard.tracking.tracker import Tracker


class TuningRun:
    """The one run of a study, resumed if it exists. Make it only while holding the study's lock."""

    def __init__(
        self,
        tracker: Tracker,
        study_id: str,
        name: str,
        params: dict[str, Any],
        outputs: Outputs,
        inputs: Sequence[Input],
        experiment: str | None = None,
    ) -> None:
        self.tracker, self.experiment, client = tracker, experiment, tracker.client
        found = next(tracker.search(f"tags.study_id = '{study_id}'"), None)
        if found is None:
            self.run_id = tracker.log(
                name, params, outputs | Outputs(tags={"study_id": study_id}), experiment, inputs
            )
        else:
            self.run_id = found.info.run_id
        client.update_run(self.run_id, "RUNNING")
        self._logged = set()
        for child in list(tracker.search(f"tags.`mlflow.parentRunId` = '{self.run_id}'")):
            if child.info.status == "RUNNING":  # A kill came while it was being written.
                client.set_terminated(child.info.run_id, "KILLED")
                client.delete_run(child.info.run_id)
            else:
                self._logged.add(int(child.data.tags["trial"]))

    def __enter__(self) -> TuningRun:
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        status = "FINISHED" if kind is None else "FAILED" if issubclass(kind, Exception) else "KILLED"
        self.tracker.client.set_terminated(self.run_id, status)

    def log_trial(self, number: int, params: dict[str, Any], outputs: Outputs, failed: bool) -> None:
        """Does nothing if the trial has its run already."""
        if number not in self._logged:
            outputs |= Outputs(tags={"mlflow.parentRunId": self.run_id, "trial": str(number)})
            status = "FAILED" if failed else "FINISHED"
            self.tracker.log(f"trial {number}", params, outputs, self.experiment, status=status)
            self._logged.add(number)

    def finish(self, outputs: Outputs) -> Record:
        """Add the study's results, in place of those of an earlier, shorter search."""
        from mlflow.entities import Metric, RunTag

        client, now = self.tracker.client, int(time.time() * 1000)
        metrics = [Metric(k, float(v), now, 0) for k, v in outputs.metrics.items() if math.isfinite(v)]
        client.log_batch(self.run_id, metrics, tags=[RunTag(*tag) for tag in outputs.tags.items()])
        self.tracker.write_files(client.get_run(self.run_id), outputs.files)
        return self.tracker.record(self.run_id)
