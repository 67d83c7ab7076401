"""Where cells run. A worker takes one job at a time and returns plain outputs; it never sees the tracker."""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from traceback import format_exception
from typing import Any, Protocol, TypeVar

import cloudpickle
import joblib
import polars as pl
import psutil
from joblib.externals.loky.backend import get_context

from dartboard import GC_THRESHOLD
from dartboard.core.folds import Step
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.gpus import gpu_shares
from dartboard.experiment.plan import Job, load_samples
from dartboard.experiment.shared_fits import SharedFits
from dartboard.experiment.shipping.packing import pickled
from dartboard.outputs import Outputs
from dartboard.validation.fits import sharing

T = TypeVar("T")
OnStep = Callable[[Job, Step], None]

FIT_ERRORS = (Exception, pl.exceptions.PanicException)
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")


@dataclass(frozen=True)
class Failure:
    cause: str
    traceback: str = ""

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        cause = str(error) if isinstance(error, DartboardError) else f"{type(error).__name__}: {error}"
        return cls(cause, "".join(format_exception(error)))


class Worker(Protocol):
    def run(self, job: Job) -> Outputs | Failure: ...

    def close(self) -> None:
        """Stop at once, even in the middle of a job."""


def _untold(job: Job, step: Step) -> None:
    pass


def _seldom(tell: Callable[[Step], None]) -> Callable[[Step], None]:
    """Passes on a step at most twice a second, so that quick fits never wait for the driver."""
    told = time.monotonic()

    def perhaps(step: Step) -> None:
        nonlocal told
        if time.monotonic() - told >= 0.5:
            told = time.monotonic()
            tell(step)

    return perhaps


def execute(job: Job, samples: Samples, on_step: OnStep = _untold) -> Outputs | Failure:
    try:
        started, evaluation = time.perf_counter(), evaluation_of(job.cell, samples)
        with sharing(SharedFits(job.cell, evaluation, job.renewal)):
            result = evaluation.run(_seldom(partial(on_step, job)))
        outputs = result.outputs() | Outputs({"seconds": time.perf_counter() - started})
        if not job.cell.config["store_model"]:
            return outputs
        return outputs | pickled(job, samples, result.model, evaluation.splits[-1][0])
    except FIT_ERRORS as error:
        return Failure.of(error)


class InProcess:
    """Runs jobs right here, with every core."""

    def __init__(self, on_step: OnStep = _untold) -> None:
        self.on_step = on_step

    def run(self, job: Job) -> Outputs | Failure:
        return execute(job, load_samples(job.samples_file), self.on_step)

    def close(self) -> None:
        load_samples.cache_clear()


class Subprocess:
    """Runs jobs in a process of its own, so that a crash takes only that one cell with it.

    It is no loky executor, since that takes importing torch for a memory leak, and starts the process again.
    """

    def __init__(self, environment: dict[str, str], on_step: OnStep = _untold) -> None:
        self.environment, self.on_step, self._closed = environment, on_step, False
        self._start()
        atexit.register(self.close)  # Or Python would wait for the process to end.

    def run(self, job: Job) -> Outputs | Failure:
        return self.call(_run_here, job, on_step=partial(self.on_step, job))

    def call(
        self, function: Callable[..., T], *arguments: Any, on_step: Callable[[Step], None] | None = None
    ) -> T | Failure:
        """With `on_step`, the function gets one more argument, through which it reaches that."""
        with contextlib.suppress(EOFError, OSError):
            self._pipe.send_bytes(cloudpickle.dumps((function, arguments, on_step is not None)))
            while self._process.is_alive():  # A process that it started may hold the pipe open.
                if self._pipe.poll(0.5):
                    if not isinstance(answer := pickle.loads(self._pipe.recv_bytes()), Step):
                        return answer
                    assert on_step is not None
                    on_step(answer)
        if not self._closed:
            self._start()
        return Failure("Its process died, perhaps for lack of memory. Try --jobs 1.")

    def close(self) -> None:
        self._closed = True
        atexit.unregister(self.close)
        if self._process.is_alive():
            _kill(self._process.pid)
        self._process.join()

    def _start(self) -> None:
        context = get_context("loky")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, os.getpid()), env=self.environment)
        self._process.start()
        theirs.close()


def subprocesses(
    count: int, models: Iterable[Mapping[str, Any]], on_step: OnStep = _untold
) -> list[Subprocess]:
    """With the cores and the GPUs shared out among them. `models` are the configs that they will fit."""
    threads = dict.fromkeys(THREAD_LIMITS, str(max(1, joblib.cpu_count() // count)))
    if _openmp_clashes():
        threads |= {"OMP_NUM_THREADS": "1", "OMP_THREAD_LIMIT": "1", "MKL_NUM_THREADS": "1"}
    return [Subprocess(threads | gpus, on_step) for gpus in gpu_shares(count, models)]


def local_workers(jobs: Sequence[Job], limit: int | None, on_step: OnStep) -> list[Worker]:
    """As many as the cores, the jobs and the free memory allow."""
    fitting = psutil.virtual_memory().available // max(job.memory for job in jobs)
    count = max(1, min(len(jobs), limit or min(joblib.cpu_count(), fitting)))
    if count == 1 and not _openmp_clashes():
        return [InProcess(on_step)]
    return [*subprocesses(count, (job.cell.config["model"] for job in jobs), on_step)]


def _run_here(job: Job, tell: Callable[[Step], None]) -> Outputs | Failure:
    return InProcess(lambda job, step: tell(step)).run(job)


def _kill(pid: int) -> None:
    """A process, after all that it has started."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for member in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()


def _end_with(driver: int) -> None:
    """Watch the driver itself: on Windows it may not be the parent, and an orphan keeps its parent's id."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(driver)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.3)
    _kill(os.getpid())


def _openmp_clashes() -> bool:
    """On macOS torch and LightGBM each load an OpenMP, and the threads of one crash in the other.

    See https://github.com/pytorch/pytorch/issues/191933. Planning a sweep has imported what its models need.
    """
    return sys.platform == "darwin" and {"torch", "lightgbm"} <= sys.modules.keys()


def _serve(pipe: Any, driver: int) -> None:
    """Answer each call. Leave Ctrl-C to the driver, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(GC_THRESHOLD)

    def tell(step: Step) -> None:
        pipe.send_bytes(pickle.dumps(step))

    threading.Thread(target=_end_with, args=(driver,), daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            call = pipe.recv_bytes()
            try:
                function, arguments, tells = pickle.loads(call)
                answer = cloudpickle.dumps(function(*arguments, *[tell] * tells))
            except FIT_ERRORS as error:
                answer = pickle.dumps(Failure.of(error))
            pipe.send_bytes(answer)
