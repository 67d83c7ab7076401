"""A sweep: run the cells that have no finished run yet, and track each as it ends."""

from __future__ import annotations

import tempfile
import threading
import uuid
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from dartboard.caching import cache_limit
from dartboard.experiment.config import Cell, Composer
from dartboard.experiment.launchers import launch
from dartboard.experiment.plan import Job, plan
from dartboard.experiment.progress import Progress
from dartboard.experiment.shared_fits import FitCount, count_fits
from dartboard.experiment.shipping.packing import Packer
from dartboard.experiment.workers import Failure, Worker
from dartboard.outputs import Outputs
from dartboard.storage import state_folder
from dartboard.tracking import Record, Tracker
from dartboard.tracking.damage import DAMAGED
from dartboard.tracking.descriptions import annotated
from dartboard.tracking.outages import StoreDown
from dartboard.tracking.provenance import git_state, without_secrets
from dartboard.tracking.results import Tries
from dartboard.verdicts import Run


@dataclass
class Sweep:
    """What became of each cell."""

    tracker: Tracker
    jobs: list[Job]
    finished: dict[str, Record] = field(default_factory=dict)
    """By fingerprint, whether run now or earlier."""
    failures: dict[str, Failure] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)
    """Every try of these cells' datasets, which their verdicts are corrected for."""
    fits: FitCount | None = None
    """After a dry run, those of the cells that are left."""

    @property
    def records(self) -> list[Record]:
        return [self.finished[job.fingerprint] for job in self.jobs if job.fingerprint in self.finished]

    @property
    def pending(self) -> list[Job]:
        return [job for job in self.jobs if job.fingerprint not in self.finished]

    def __repr__(self) -> str:
        return f"Sweep({len(self.jobs)} cells: {len(self.records)} finished, {len(self.failures)} failed)"

    def update(self, tries: Tries, fingerprints: Sequence[str]) -> None:
        """Take these cells' latest runs, with their verdicts as they now stand."""
        latest = {
            record.tags["fingerprint"]: record for record in reversed(tries.records) if not record.deleted
        }
        self.finished |= {key: latest[key] for key in fingerprints if key in latest}
        self.runs = tries.runs


def run(overrides: Sequence[str], *, force: bool = False, jobs: int | None = None) -> Sweep:
    """Run and track every combination of the overrides' values, as `dartboard run -m` does.

    Parameters
    ----------
    overrides
        As on the command line, such as `model=logreg_l2,lightgbm`. Hydra's flags for finding configs go here
        too, written as `--config-dir=DIR`.
    force
        Whether to run again the cells that already have a finished run, and to make every fit anew.
    jobs
        How many cells run at once. By default as many as the cores and free memory allow.

    Returns
    -------
    Sweep
        Its `records` are the finished runs, each with `metrics`, `params` and `tags`. A cell that fails does
        not stop the others, and is in `failures`.

    Examples
    --------
    >>> sweep = run(["dataset=direction", "data.start=2017", "model=gaussian_nb", "validation=holdout"])
    >>> [record.name for record in sweep.records]
    ['gaussian_nb holdout start=2017 direction']
    """
    return run_cells(Composer().cells(overrides), force=force, jobs=jobs)


def run_cells(
    cells: Sequence[Cell], *, force: bool = False, jobs: int | None = None, dry_run: bool = False
) -> Sweep:
    """`force` reruns finished cells; `jobs` is how many run at once; `dry_run` stops after the checks."""
    cache_limit()  # A bad one is refused before any work.
    with tempfile.TemporaryDirectory(prefix="dartboard-") as scratch, Progress() as progress:
        planned = plan(cells, Path(scratch))
        renewal = uuid.uuid4().hex if force else None
        sweep = Sweep(Tracker(), [replace(job, renewal=renewal) for job in planned])
        tries = Tries(sweep.tracker, (job.params["dataset"] for job in planned))
        sweep.update(tries, () if force else [job.fingerprint for job in planned])
        if dry_run:
            sweep.fits = count_fits(sweep.pending)
        else:
            _annotate_finished(sweep, progress)
        if sweep.pending and not dry_run:
            progress.begin(sweep.pending, len(sweep.finished))
            dispatcher = _Dispatcher(sweep, tries, force, progress)
            try:
                with launch(sweep.pending, jobs, dispatcher.packer.code, progress.on_step) as workers:
                    dispatcher.drive(workers)
            finally:
                if dispatcher.outage is None:
                    tries.refresh()
                    sweep.update(tries, list(sweep.finished))
    return sweep


def _annotate_finished(sweep: Sweep, progress: Progress) -> None:
    """A skipped cell's run takes the new tags and description. MLflow cannot move it."""
    runs = [(job, sweep.finished[job.fingerprint]) for job in sweep.jobs if job.fingerprint in sweep.finished]
    tags = {record.run_id: annotated(record.tags, job.annotation.tags) for job, record in runs}
    sweep.tracker.set_tags(tags, sweep.records)
    for _, record in runs:
        record.tags.update(tags[record.run_id])
    if any(job.annotation.experiment for job, _ in runs):
        progress.note("Finished cells stay in the MLflow experiment that has them. --force runs them again.")


class _Dispatcher:
    """Feeds each worker from two threads in turn, so that it fits one cell while the last is tracked.

    Only this process writes to the tracker.
    """

    def __init__(self, sweep: Sweep, tries: Tries, force: bool, progress: Progress) -> None:
        self.sweep, self.tries, self.force, self.progress = sweep, tries, force, progress
        # The largest first, so that no worker is left alone with a long cell at the end.
        self.queue = deque(sorted(sweep.pending, key=lambda job: (-job.memory, -job.work)))
        self.fitting: set[str] = set()
        self.tracking = threading.Lock()
        self.stopping = threading.Event()
        self.outage: StoreDown | None = None
        self.git = git_state()
        for name in {job.annotation.experiment for job in sweep.pending}:
            sweep.tracker.experiment_id(name)  # So that searches cover it, even if another sweep made it.
        self.packer = Packer(sweep.pending)

    def drive(self, workers: list[Worker]) -> None:
        with ThreadPoolExecutor(2 * len(workers)) as threads:
            try:
                if len(workers) == 1:  # On the main thread, where Ctrl-C reaches the fit.
                    self._feed(workers[0], threading.Lock())
                else:
                    self._feed_all(workers, threads)
            finally:
                self.stopping.set()
                for worker in workers:
                    worker.close()
        if self.outage is not None:
            raise self.outage

    def _feed_all(self, workers: list[Worker], threads: ThreadPoolExecutor) -> None:
        with threadpool_limits(1, "blas"):  # Idle threads would spin on the workers' cores.
            turns = [(worker, threading.Lock()) for worker in workers]
            feeding = {threads.submit(self._feed, *turn) for turn in 2 * turns}
            while feeding:  # Only a timed wait is sure to notice Ctrl-C.
                done, feeding = wait(feeding, 0.1, FIRST_EXCEPTION)
                for thread in done:
                    thread.result()

    def _feed(self, worker: Worker, turn: threading.Lock) -> None:
        while True:
            try:
                with ExitStack() as claims:
                    with turn:
                        if (job := self._claimed(claims)) is None:
                            return
                        outcome = self._outcome(job, worker)
                    self._track(job, outcome)
            except StoreDown as error:  # No new cell starts, and those under way end and are kept.
                if self.outage is None and self.fitting:
                    self.progress.note(
                        "MLflow's store is down. Waiting for the cells under way, to keep them."
                    )
                self.outage = error

    def _claimed(self, claims: ExitStack) -> Job | None:
        """The next job. Its claim keeps a second sweep in this folder off the cell. A kill releases it."""
        while not self.stopping.is_set() and self.outage is None:
            try:
                job = self.queue.popleft()
            except IndexError:
                break
            try:
                claims.enter_context(FileLock(state_folder() / "claims" / job.fingerprint, timeout=0.1))
                return job
            except Timeout:
                self.queue.append(job)
        return None

    def _outcome(self, job: Job, worker: Worker) -> Record | Outputs | Failure:
        """A record, if another sweep has finished the cell meanwhile."""
        record = self.sweep.tracker.find_and_clean(job.fingerprint)
        self.progress.start(job)
        if record and not self.force and record.tags.get("verdict") != DAMAGED:
            return record
        self.fitting.add(job.fingerprint)
        result = worker.run(job)
        self.fitting.remove(job.fingerprint)
        return result

    def _track(self, job: Job, outcome: Record | Outputs | Failure) -> None:
        with self.tracking:
            if self.stopping.is_set():
                return
            if record := outcome if isinstance(outcome, Record) else self._log(job, outcome):
                self.sweep.finished[job.fingerprint] = record
            self.progress.done(job, record, worked=isinstance(outcome, Outputs))

    def _log(self, job: Job, result: Outputs | Failure) -> Record | None:
        tracker, known = self.sweep.tracker, job.outputs | self.git
        if isinstance(result, Outputs):
            outputs = known | self.packer.packed(job, result)
            return self.tries.log(job.name, job.params, outputs, job.inputs, job.annotation.experiment)
        failure = Failure(without_secrets(result.cause), without_secrets(result.traceback))
        self.sweep.failures[job.fingerprint] = failure
        error = Outputs(tags={"error": failure.cause}, files={"traceback.txt": failure.traceback.encode()})
        tracker.log(job.name, job.params, known | error, job.annotation.experiment, job.inputs, "FAILED")
        return None
