"""From a cell's config to the core's evaluation of it."""

from typing import Any

from dartboard.backtest import Settings
from dartboard.core import Evaluation
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.experiment.config import Cell
from dartboard.experiment.inputs import TUNED_UNTIL, build_model
from dartboard.experiment.targets import instantiate, locate
from dartboard.tasks import Task, task_class
from dartboard.times import parse_time


def task_of(cell: Cell, samples: Samples) -> Task:
    """How the cell's predictions are judged and traded, wherever they come from."""
    return task_for(cell.config, samples)


def task_for(config: dict[str, Any], samples: Samples) -> Task:
    """The same from a config alone."""
    return task_class(samples.task)(
        samples, metric_of(config), config["scaling"], Settings.of(config["backtest"])
    )


def evaluation_of(cell: Cell, samples: Samples) -> Evaluation:
    """On the cell's labelled samples. Whatever makes no sense is refused here, before any fit."""
    config = cell.config
    evaluation = Evaluation(
        build_model(config),
        samples,
        instantiate(config["validation"]),
        metric=metric_of(config),
        names={axis: cell.choices[axis] for axis in ("model", "validation")},
        **{name: config[name] for name in ("scaling", "seed", "backtest")},
    )
    tuned, first_test = config["model"].get(TUNED_UNTIL), evaluation.first_test
    if tuned is None or first_test is None or not evaluation.chronological:
        return evaluation
    if first_test < parse_time(tuned, f"model.{TUNED_UNTIL}"):
        raise DartboardError(
            f"model={cell.choices['model']} was tuned on targets up to {tuned}, but the test period "
            f"begins on {first_test.astype('datetime64[D]')}. Set a later validation.start."
        )
    return evaluation


def metric_of(config: dict[str, Any]) -> Any:
    """A name, a metric of the user's own, or None for the dataset's."""
    return locate(metric) if "." in str(metric := config["metric"]) else metric
