"""A forward test as one MLflow run that grows. The run also witnesses how long the record has been."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

from dartboard.outputs import Outputs
from dartboard.tracking.tracker import Tracker

IDENTITY, HEAD, KIND = "forward_test", "forward_head", "forward_kind"


def tests_begun(tracker: Tracker, dataset: str, kind: str) -> set[str]:
    """The identities of a dataset's forward tests of one kind, deleted ones included."""
    runs = tracker.search(f"tags.{KIND} = '{kind}'", deleted=True)
    return {run.data.tags[IDENTITY] for run in runs if run.data.tags.get("forward_dataset") == dataset}


def heads(tracker: Tracker, identity: str) -> list[tuple[str, bool]]:
    """The last entry that each of a test's runs saw, and whether that run has been deleted."""
    runs = tracker.search(f"tags.{IDENTITY} = '{identity}'", deleted=True)
    return [(run.data.tags[HEAD], run.info.lifecycle_stage == "deleted") for run in runs]


def grow(
    tracker: Tracker, params: dict[str, Any], outputs: Outputs, step: int, page: Callable[[], str]
) -> str:
    """Bring the run that `outputs.tags` identify up to `step`, and return its id. It is made if need be."""
    from mlflow.entities import Metric, Param, RunTag

    tags, client = outputs.tags, tracker.client
    run = next(tracker.search(f"tags.{IDENTITY} = '{tags[IDENTITY]}'"), None)
    if run is not None and run.info.status == "FINISHED" and run.data.tags[HEAD] == tags[HEAD]:
        return run.info.run_id
    run = run or client.create_run(tracker.experiment_id(), tags=tags)
    now = int(time.time() * 1000)
    client.log_batch(
        run.info.run_id,
        [
            Metric(key, float(value), now, step)
            for key, value in outputs.metrics.items()
            if math.isfinite(value)
        ],
        [Param(key, str(value)) for key, value in params.items() if key not in run.data.params],
        [RunTag(key, value) for key, value in tags.items() if run.data.tags.get(key) != value],
    )
    tracker.write_files(run, {"forward.html": page().encode()})
    client.set_terminated(run.info.run_id)
    return run.info.run_id
