"""One class per kind of prediction. `Samples.task` names it, or is a subclass of your own."""

from dartboard.errors import DartboardError
from dartboard.tasks.base import Task
from dartboard.tasks.classification import Classification
from dartboard.tasks.forecast import Forecast
from dartboard.tasks.ranking import Ranking
from dartboard.tasks.regression import Regression
from dartboard.tasks.trading import Trading

__all__ = ["Classification", "Forecast", "Ranking", "Regression", "Task", "Trading", "task_class"]

_SHIPPED = {task.name: task for task in (Classification, Ranking, Regression, Forecast, Trading)}


def task_class(task: str | type) -> type[Task]:
    """The class that a dataset's `task` stands for."""
    if isinstance(task, type) and issubclass(task, Task):
        return task
    if not isinstance(task, str) or task not in _SHIPPED:
        raise DartboardError(
            f"The dataset's task {task!r} is not one of {', '.join(_SHIPPED)}, nor a subclass of "
            "dartboard.tasks.Task."
        )
    return _SHIPPED[task]
