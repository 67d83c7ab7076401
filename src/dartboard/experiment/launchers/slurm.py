"""A job per cell through submitit, with the settings of Hydra's submitit launcher and their meanings there.

The launcher's own `launch` gives no result until every job has ended, and cannot cancel any. Submitting here
lets the driver track each cell as it ends, and withdraw the rest on Ctrl-C.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import joblib

from dartboard.errors import DartboardError
from dartboard.experiment.launchers.remote import MAX_AT_ONCE, installation, prepare_node
from dartboard.experiment.plan import Job
from dartboard.experiment.workers import Failure, InProcess, Worker
from dartboard.outputs import Outputs
from dartboard.storage import state_folder

PLUGIN = "hydra_plugins.hydra_submitit_launcher"


class Submitit:
    """The working folder must be on a disk that the nodes share, as submitit itself requires."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = dict(settings)
        self.cluster = "slurm" if self.settings.pop("_target_").endswith("SlurmLauncher") else "local"
        for name in ("nodes", "tasks_per_node"):
            if settings[name] != 1:
                raise DartboardError(
                    f"launcher.{name}={settings[name]}: a cell is one task on one node. "
                    "For several GPUs, set launcher.gpus_per_node and +model.trainer.devices."
                )
        if self.cluster == "slurm" and shutil.which("sbatch") is None:
            raise DartboardError("Slurm's sbatch is not on the PATH. Use a login node, or submitit_local.")

    @contextmanager
    def workers(
        self, jobs: Sequence[Job], limit: int | None, code: dict[str, bytes]
    ) -> Iterator[list[Worker]]:
        local = max(1, joblib.cpu_count() // (self.settings["cpus_per_task"] or 1))
        count = min(limit or self.settings.get("array_parallelism", local), len(jobs), MAX_AT_ONCE)
        executor, submitting = self._executor(), threading.Lock()
        with tempfile.TemporaryDirectory(prefix="samples-", dir=state_folder()) as name:
            shared = Path(name)
            for file in {job.samples_file for job in jobs}:
                shutil.copy(file, shared)
            for path, content in code.items():
                (shared / "code" / path).parent.mkdir(parents=True, exist_ok=True)
                (shared / "code" / path).write_bytes(content)
            task = _Task(installation(), shared)
            yield [_SubmititWorker(executor, submitting, task) for _ in range(count)]

    def _executor(self) -> Any:
        import submitit
        from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf

        common = {field.name for field in fields(BaseQueueConf)}
        named = {k if k in common else f"{self.cluster}_{k}": v for k, v in self.settings.items()}
        once = {name: named.pop(name) for name in ["slurm_max_num_timeout"] if name in named}
        try:
            executor = submitit.AutoExecutor(named.pop("submitit_folder"), self.cluster, **once)
            executor.update_parameters(**{name: value for name, value in named.items() if value is not None})
        except (AssertionError, NameError, ValueError) as error:
            raise DartboardError(f"submitit refuses the launcher's settings: {error}") from None
        return executor


@dataclass(frozen=True)
class _Task:
    installation: dict[str, str]
    shared: Path

    def __call__(self, job: Job) -> Outputs | Failure:
        os.environ.pop("SLURM_NTASKS", None)  # Or Lightning expects Slurm to have started a task per GPU.
        try:
            prepare_node(self.installation, self.shared / "code")
        except DartboardError as error:
            return Failure.of(error)
        return InProcess().run(replace(job, samples_file=self.shared / job.samples_file.name))

    def checkpoint(self, job: Job) -> Any:
        """Has submitit queue the cell again after preemption, or up to `max_num_timeout` timeouts."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, job)


class _SubmititWorker:
    def __init__(self, executor: Any, submitting: threading.Lock, task: _Task) -> None:
        self.executor, self.submitting, self.task = executor, submitting, task
        self.running: Any = None
        self.closed = threading.Event()

    def run(self, job: Job) -> Outputs | Failure:
        from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError

        with self.submitting:
            if self.closed.is_set():
                return Failure("Interrupted.")
            try:
                self.running = submitted = self.executor.submit(self.task, job)
            except (FailedJobError, FailedSubmissionError) as error:
                raise DartboardError(f"The job was refused: {str(error).strip()}") from None
        while not submitted.done():
            if self.closed.wait(0.5):
                return Failure("Interrupted.")
        self.running = None
        try:
            return submitted.result()
        except UncompletedJobError as error:
            cause = f"Job {submitted.job_id} ended with no result, perhaps out of time or memory."
            return Failure(f"{cause} Its logs are in {submitted.paths.folder}.", str(error))
        finally:
            submitted.paths.result_pickle.unlink(missing_ok=True)  # It holds a copy of the model.

    def close(self) -> None:
        self.closed.set()
        with self.submitting:
            if (running := self.running) is not None:
                running.cancel(check=False)
