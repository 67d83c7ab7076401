"""Runs trials, here or in worker processes, and stores them in the order in which they were proposed."""

from __future__ import annotations

import pickle
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import cloudpickle

from dartboard.experiment.tuning.objective import Objective, TrialOutcome
from dartboard.experiment.tuning.study import Study, Trial
from dartboard.experiment.workers import Failure, Subprocess, subprocesses

AHEAD = 4
"""A trial is proposed this far ahead of the results that it sees, however few the workers. With up to this
many, neither their number nor their timing changes any trial."""
HOPELESS = 5
"""If this many trials have failed and none has succeeded, the fault is not in their settings."""

Submit = Callable[[dict[str, Any], list[TrialOutcome], float], "Future[TrialOutcome | None]"]


def search(
    study: Study, objective: Objective, trials: int, workers: int, timeout: float, scratch: Path
) -> Generator[Trial, None, None]:
    """Each new trial once it is stored, until the study has `trials`. None starts after `timeout` seconds."""
    deadline, ahead = time.monotonic() + timeout, max(AHEAD, workers)
    pending: deque[tuple[dict[str, Any], Future[TrialOutcome | None]]] = deque()
    with _here(objective) if workers == 1 else _in_processes(objective, workers, scratch) as submit:
        while len(study.trials) < trials and (study.complete or len(study.trials) < HOPELESS):
            number = len(study.trials) + len(pending)
            if number < trials and len(pending) < (1 if workers == 1 else ahead):
                visible = max(0, number + 1 - ahead)
                params = study.propose(number, visible)
                rivals = [trial.outcome for trial in study.complete if trial.number < visible]
                model = study.space.cell_for(params).config["model"]
                pending.append((params, submit(model, rivals, deadline if number else float("inf"))))
                continue
            params, result = pending.popleft()
            if (outcome := result.result()) is None:
                return
            yield study.add(params, outcome)


@contextmanager
def _here(objective: Objective) -> Iterator[Submit]:
    def submit(
        model: dict[str, Any], rivals: list[TrialOutcome], deadline: float
    ) -> Future[TrialOutcome | None]:
        done: Future[TrialOutcome | None] = Future()
        done.set_result(objective(model, rivals) if time.monotonic() < deadline else None)
        return done

    yield submit


@contextmanager
def _in_processes(objective: Objective, count: int, scratch: Path) -> Iterator[Submit]:
    file = scratch / "objective"
    file.write_bytes(cloudpickle.dumps(objective, protocol=5))
    workers = subprocesses(count, [objective.evaluation.model.get_params(deep=False)])
    idle: SimpleQueue[Subprocess] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(model: dict[str, Any], rivals: list[TrialOutcome], deadline: float) -> TrialOutcome | None:
        if time.monotonic() >= deadline:
            return None
        worker = idle.get()
        try:
            result = worker.call(_score, file, model, rivals)
        finally:
            idle.put(worker)
        return TrialOutcome("failed", note=result.cause) if isinstance(result, Failure) else result

    threads = ThreadPoolExecutor(count)
    try:
        yield lambda *trial: threads.submit(run, *trial)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.close()


def _score(file: Path, model: dict[str, Any], rivals: list[TrialOutcome]) -> TrialOutcome:
    return _load(file)(model, rivals)


@lru_cache(maxsize=1)
def _load(file: Path) -> Objective:
    return pickle.loads(file.read_bytes())
