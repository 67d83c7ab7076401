"""What a sweep shows while it works: a bar on a terminal, a line for each cell, and the time left."""

from __future__ import annotations

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from rich import progress
from rich.console import Console

from dartboard.core.folds import Step
from dartboard.experiment.plan import Job
from dartboard.tracking import Record

LONG = 20
"""Seconds. Less time than this left is not worth a mention."""
QUIET = 60
"""Seconds. Without a terminal, the time left gets a line of its own once there has been none for so long."""


class TimeLeft:
    """Each model's pace on each dataset so far, applied to the training rows that its cells have left."""

    def __init__(self, jobs: Sequence[Job], clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._waiting, self._done, self._seconds = (defaultdict[str, float](float) for _ in range(3))
        self._running: dict[str, tuple[Job, float, float]] = {}
        """Each job, the share of it that is done, and when it said so."""
        self._began, self._wasted = math.inf, 0.0
        for job in jobs:
            self._waiting[_kind(job)] += job.work

    def start(self, job: Job) -> None:
        self._waiting[_kind(job)] -= job.work
        self._running[job.fingerprint] = job, 0.0, self._clock()
        self._began = min(self._began, self._clock())

    def advance(self, job: Job, share: float) -> None:
        _, before, then = self._running[job.fingerprint]
        self._done[_kind(job)] += (share - before) * job.work
        self._seconds[_kind(job)] += self._clock() - then
        self._running[job.fingerprint] = job, share, self._clock()

    def end(self, job: Job, worked: bool = True) -> None:
        """A cell that failed, or that another sweep ran, says nothing of the pace."""
        if worked:
            self.advance(job, 1.0)
        self._wasted += self._clock() - self._running.pop(job.fingerprint)[2]

    @property
    def cells_in_flight(self) -> float:
        return sum(share for _, share, _ in self._running.values())

    def seconds(self) -> tuple[float, bool]:
        """The time left for the models whose pace is known, and whether those are all."""
        now = self._clock()
        pace = {kind: self._seconds[kind] / rows for kind, rows in self._done.items() if rows}
        running = [
            max(0.0, (1 - share) * job.work * pace.get(_kind(job), 0) - (now - then))
            for job, share, then in self._running.values()
        ]
        total = sum(running) + sum(rows * pace.get(kind, 0) for kind, rows in self._waiting.items())
        busy = sum(self._seconds.values()) + sum(now - then for _, _, then in self._running.values())
        at_once = (busy + self._wasted) / (now - self._began) if busy and now > self._began else 1
        return max([total / at_once, *running]), self._waiting.keys() <= pace.keys()

    def __str__(self) -> str:
        seconds, whole = self.seconds()
        if seconds < LONG:
            return ""
        hours, minutes = divmod(round(seconds / 60), 60)
        amount = f"{hours} h {minutes} min" if hours else f"{minutes} min"
        return f"{'about' if whole else 'at least'} {amount if seconds >= 90 else f'{seconds:.0f} s'} left"


def _kind(job: Job) -> str:
    return f"{job.params['model']} {job.params['dataset']}"


class Progress:
    """Each worker's thread tells it of its own cells."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[left]}", markup=False),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("Reading data and checking cells", total=None, left="")
        self._done = self._total = 0
        self._left, self._said_at = TimeLeft([]), time.monotonic()
        self._lock = threading.Lock()

    def __enter__(self) -> Progress:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.stop()

    def note(self, line: str) -> None:
        self._console.print(line)
        self._said_at = time.monotonic()

    def begin(self, pending: Sequence[Job], finished: int) -> None:
        self._total, self._left = len(pending), TimeLeft(pending)
        self.note(f"Cells to run: {len(pending)}" + (f" ({finished} already finished)" if finished else ""))
        self._bar.update(self._task, description="Training", total=len(pending))

    def start(self, job: Job) -> None:
        with self._lock:
            self._left.start(job)

    def on_step(self, job: Job, step: Step) -> None:
        fold = f"fold {step.fold + 1} of {step.folds}"
        with self._lock:
            self._left.advance(job, step.share)
            left = self._show(f"Training {job.params['model']}, {fold}")
        if left and not self._console.is_terminal and time.monotonic() - self._said_at >= QUIET:
            self.note(f"{job.name}: {fold} ({left})")

    def done(self, job: Job, record: Record | None, worked: bool) -> None:
        with self._lock:
            self._done += 1
            self._left.end(job, worked)
            left = self._show()
        outcome = "failed"
        if record is not None:
            metric, nan = record.tags["headline"], float("nan")
            score, baseline = (record.metrics.get(key, nan) for key in (metric, f"baseline_{metric}"))
            outcome = f"{metric} {score:.4g}, baseline {baseline:.4g}"
        self.note(f"[{self._done}/{self._total}] {job.name}: {outcome}" + (f" ({left})" if left else ""))

    def _show(self, description: str | None = None) -> str:
        left, completed = str(self._left), self._done + self._left.cells_in_flight
        self._bar.update(self._task, description=description, completed=completed, left=left)
        return left
