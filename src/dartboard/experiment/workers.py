"""Where cells run. A worker takes one job at a time and returns plain outputs; it never sees the tracker."""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from traceback import format_exception
from typing import Any, Protocol, TypeVar

import cloudpickle
import joblib
import polars as pl
import psutil
from joblib.externals.loky.backend import get_context

from dartboard import GC_THRESHOLD
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.gpus import gpu_shares
from dartboard.experiment.plan import Job, load_samples
from dartboard.experiment.shipping.packing import pickled
from dartboard.outputs import Outputs

T = TypeVar("T")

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


def execute(
    job: Job, samples: Samples, on_fold: Callable[[int, int], None] | None = None
) -> Outputs | Failure:
    try:
        started, evaluation = time.perf_counter(), evaluation_of(job.cell, samples)
        result = evaluation.run(on_fold)
        outputs = result.outputs() | Outputs({"seconds": time.perf_counter() - started})
        if not job.cell.config["store_model"]:
            return outputs
        return outputs | pickled(job, samples, result.model, evaluation.splits[-1][0])
    except FIT_ERRORS as error:
        return Failure.of(error)


class InProcess:
    """Runs jobs right here, with every core, and can tell of each fold."""

    def __init__(self, on_fold: Callable[[int, int], None] | None = None) -> None:
        self.on_fold = on_fold

    def run(self, job: Job) -> Outputs | Failure:
        return execute(job, load_samples(job.samples_file), self.on_fold)

    def close(self) -> None:
        load_samples.cache_clear()


class Subprocess:
    """Runs jobs in a process of its own, so that a crash takes only that one cell with it.

    It is no loky executor, since that takes importing torch for a memory leak, and starts the process again.
    """

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment, self._closed = environment, False
        self._start()
        atexit.register(self.close)  # Or Python would wait for the process to end.

    def run(self, job: Job) -> Outputs | Failure:
        return self.call(_run_here, job)

    def call(self, function: Callable[..., T], *arguments: Any) -> T | Failure:
        with contextlib.suppress(EOFError, OSError):
            self._pipe.send_bytes(cloudpickle.dumps((function, arguments)))
            while self._process.is_alive():  # A process that it started may hold the pipe open.
                if self._pipe.poll(0.5):
                    return pickle.loads(self._pipe.recv_bytes())
        if not self._closed:
            self._start()
        return Failure("Its process died, perhaps for lack of memory. Try --jobs 1.")

    def close(self) -> None:
        self._closed = True
        atexit.unregister(self.close)
        if self._process.is_alive():
            with contextlib.suppress(psutil.NoSuchProcess):
                process = psutil.Process(self._process.pid)
                for member in [*process.children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        member.kill()
        self._process.join()

    def _start(self) -> None:
        context = get_context("loky")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, os.getpid()), env=self.environment)
        self._process.start()
        theirs.close()


def subprocesses(count: int, models: Iterable[Mapping[str, Any]]) -> list[Subprocess]:
    """With the cores and the GPUs shared out among them. `models` are the configs that they will fit."""
    threads = dict.fromkeys(THREAD_LIMITS, str(max(1, joblib.cpu_count() // count)))
    return [Subprocess(threads | gpus) for gpus in gpu_shares(count, models)]


def local_workers(
    jobs: Sequence[Job], limit: int | None, on_fold: Callable[[int, int], None]
) -> list[Worker]:
    """As many as the cores, the jobs and the free memory allow."""
    fitting = psutil.virtual_memory().available // max(job.memory for job in jobs)
    count = min(len(jobs), limit or min(joblib.cpu_count(), fitting))
    if count <= 1:
        return [InProcess(on_fold)]
    return [*subprocesses(count, (job.cell.config["model"] for job in jobs))]


def _run_here(job: Job) -> Outputs | Failure:
    return InProcess().run(job)


def _serve(pipe: Any, driver: int) -> None:
    """Answer each call. Leave Ctrl-C to the driver, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(GC_THRESHOLD)

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            call = pipe.recv_bytes()
            try:
                function, arguments = pickle.loads(call)
                answer = cloudpickle.dumps(function(*arguments))
            except FIT_ERRORS as error:
                answer = pickle.dumps(Failure.of(error))
            pipe.send_bytes(answer)
