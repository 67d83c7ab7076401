"""Cells as Ray tasks. All that they read comes through the object store, and none through a shared disk."""

from __future__ import annotations

import os
import pickle
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.experiment.fingerprint import digest
from dartboard.experiment.launchers.remote import MAX_AT_ONCE, installation, prepare_node
from dartboard.experiment.launchers.sent_files import SentFiles, send_path
from dartboard.experiment.named_paths import named_paths, replaced
from dartboard.experiment.plan import Job
from dartboard.experiment.workers import FIT_ERRORS, THREAD_LIMITS, Failure, Worker, execute
from dartboard.outputs import Outputs


@dataclass(frozen=True)
class Ray:
    """Runs a sweep's cells on a Ray cluster that is already up. `launcher=ray` chooses it.

    Parameters
    ----------
    address
        The head node's `HOST:PORT`, or `auto`. By default `RAY_ADDRESS`.
    cpus, gpus
        What each cell reserves.
    retries
        How often a cell runs again after its node or process is lost.

    Examples
    --------
    >>> from dartboard.experiment.config import compose
    >>> from dartboard.experiment.targets import instantiate
    >>> instantiate(compose(["launcher=ray", "launcher.gpus=1"])["launcher"])
    Ray(address=None, cpus=1, gpus=1, retries=3)
    """

    address: str | None = None
    cpus: int = 1
    gpus: float = 0
    retries: int = 3

    def __post_init__(self) -> None:
        for name, least, kinds in (("cpus", 1, (int,)), ("gpus", 0, (int, float)), ("retries", 0, (int,))):
            if type(value := getattr(self, name)) not in kinds or value < least:
                raise DartboardError(f"launcher.{name}={value}: give a count of {least} or more.")

    @contextmanager
    def workers(
        self, jobs: Sequence[Job], limit: int | None, code: dict[str, bytes]
    ) -> Iterator[list[Worker]]:
        with _connected(self.address) as ray:
            slots = limit or sum(self._slots(node["Resources"]) for node in ray.nodes() if node["Alive"])
            if not slots:
                raise DartboardError(
                    f"No node of the Ray cluster has {self.cpus} CPUs and {self.gpus} GPUs. Lower "
                    "launcher.cpus or launcher.gpus or, if the cluster grows on demand, set --jobs."
                )
            task = ray.remote(_run_there).options(
                num_cpus=self.cpus,
                num_gpus=self.gpus,
                max_retries=self.retries,
                runtime_env={"env_vars": dict.fromkeys(THREAD_LIMITS, str(self.cpus))},
            )
            paths = {path for job in jobs for path in named_paths(job.cell.config["model"])}
            shared = _SharedInputs(
                installation(),
                SentFiles(digest(code), {name: ray.put(content) for name, content in code.items()}),
                {path: send_path(ray, Path(path).expanduser()) for path in paths},
            )
            samples = {file: ray.put(file.read_bytes()) for file in {job.samples_file for job in jobs}}
            yield [_RayWorker(ray, task, shared, samples) for _ in range(min(slots, len(jobs), MAX_AT_ONCE))]

    def _slots(self, resources: dict[str, float]) -> int:
        by_cpus = resources.get("CPU", 0) / self.cpus
        return int(min(by_cpus, resources.get("GPU", 0) / self.gpus if self.gpus else by_cpus))


@dataclass(frozen=True)
class _SharedInputs:
    installation: dict[str, str]
    code: SentFiles
    paths: dict[str, SentFiles]
    """By the text that names each in a model's config."""


class _RayWorker:
    def __init__(self, ray: Any, task: Any, shared: _SharedInputs, samples: dict[Path, Any]) -> None:
        self.ray, self.task, self.shared, self.samples = ray, task, shared, samples
        self.running: Any = None
        self.closed = False

    def run(self, job: Job) -> Outputs | Failure:
        # In a list, so that Ray hands over the reference, and a process that has the samples skips them.
        self.running = self.task.remote(job, [self.samples[job.samples_file]], self.shared)
        while not self.closed:
            try:
                return self.ray.get(self.running, timeout=0.5)
            except self.ray.exceptions.GetTimeoutError:
                continue
            except self.ray.exceptions.RayError as error:
                cause = (
                    f"Ray could not finish it ({type(error).__name__}). A node may lack memory or dartboard."
                )
                return Failure(cause, str(error))
        return Failure("Interrupted.")

    def close(self) -> None:
        self.closed = True
        if self.running is not None:
            self.ray.cancel(self.running, force=True)


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    """Never starts a cluster: one that Ray starts unasked listens on every address of this machine."""
    address = address or os.environ.get("RAY_ADDRESS")
    if not address:
        raise DartboardError("launcher=ray needs a running cluster. Set launcher.address or RAY_ADDRESS.")
    if address != "auto":
        _check_reachable(str(address))
    try:
        import ray
    except ImportError:
        raise DartboardError("launcher=ray needs Ray. Install dartboard with its `ray` extra.") from None
    if ray.is_initialized():
        yield ray
        return
    try:
        ray.init(address, logging_level="ERROR")
    except (ray.exceptions.RayError, ConnectionError, RuntimeError) as error:  # No token, or other versions.
        raise DartboardError(f"Ray cannot join the cluster at {address}: {error}") from None
    try:
        yield ray
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    try:
        server = urlsplit(address if "://" in address else f"//{address}")
        if server.port is None:
            raise ValueError("it has no port")
        socket.create_connection((server.hostname, server.port), timeout=10).close()
    except (OSError, ValueError) as error:
        raise DartboardError(
            f"No Ray cluster answers at {address}: {error}. Give the HOST:PORT of its head node."
        ) from None


_samples: dict[str, Samples] = {}
"""The latest that this process has read, by digest."""


def _run_there(job: Job, stored: list[Any], shared: _SharedInputs) -> Outputs | Failure:
    import ray

    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dartboard"
    home.mkdir(parents=True, exist_ok=True)
    os.chdir(home)
    config = job.cell.config
    try:
        prepare_node(shared.installation, shared.code.local_folder())
        here = {
            text: str(files.local_folder() / Path(text).name)
            for text, files in shared.paths.items()
            if replaced(config["model"], {text: ""}) != config["model"]
        }
        if job.samples_file.name not in _samples:
            _samples.clear()
            _samples[job.samples_file.name] = pickle.loads(ray.get(stored[0]))
    except FIT_ERRORS as error:
        return Failure.of(error)
    cell = replace(job.cell, config=config | {"model": replaced(config["model"], here)})
    result = execute(replace(job, cell=cell), _samples[job.samples_file.name])
    if isinstance(result, Outputs):
        result.tags = replaced(result.tags, {path: text for text, path in here.items()})
    return result
