"""One class per kind of prediction. `Samples.task` names it."""

from importlib import import_module
from typing import Any

from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.experiment.tasks.base import Task

TASKS = ("classification", "ranking", "forecast", "trading")


def task_for(samples: Samples, config: dict[str, Any]) -> Task:
    if samples.task not in TASKS:
        raise DartboardError(f"The dataset's task {samples.task!r} is not one of {', '.join(TASKS)}.")
    module = import_module(f"{__name__}.{samples.task}")
    return getattr(module, samples.task.title())(samples, config)
