"""Where a sweep's workers are: on this machine, or on the cluster that `launcher=` names."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from dartboard.errors import DartboardError
from dartboard.experiment.launchers.slurm import PLUGIN, Submitit
from dartboard.experiment.plan import Job
from dartboard.experiment.targets import instantiate
from dartboard.experiment.workers import OnStep, Worker, local_workers


def launch(
    jobs: Sequence[Job], limit: int | None, code: dict[str, bytes], on_step: OnStep
) -> AbstractContextManager[list[Worker]]:
    """At most `limit` workers for the jobs. `code` is the user's own, by path within an import root."""
    settings = jobs[0].cell.config.get("launcher")
    if any(job.cell.config.get("launcher") != settings for job in jobs):
        raise DartboardError("A sweep has one launcher. Give launcher and its settings one value each.")
    if settings is None:
        return nullcontext(local_workers(jobs, limit, on_step))
    launcher = Submitit(settings) if settings["_target_"].startswith(PLUGIN) else instantiate(settings)
    return launcher.workers(jobs, limit, code)
