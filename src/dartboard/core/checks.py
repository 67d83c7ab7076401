"""What an evaluation refuses before any fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.models.protocol import input_kind, tasks_of
from dartboard.tasks import Task
from dartboard.validation.timeline import Split

_NEEDS = {"text": "text", "table": "numbers", "sequence": "numbers", "text_table": "both text and numbers"}


def check_match(estimator: Any, task: Task, splitter: Any, names: Mapping[str, str]) -> None:
    """Refuse a model, samples and splitter that do not go together."""
    samples = task.samples
    model, dataset = f"model={names['model']}", f"dataset={samples.name or task.name}"
    if len(samples) == 0:
        counts = [f"{name}: {count:,.0f}" for name, count in samples.outputs.metrics.items() if count]
        raise DartboardError(f"{dataset} has no labelled sample in this data. {', '.join(counts)}")
    if not task.can_use(estimator):
        raise DartboardError(
            f"{model} does {' and '.join(tasks_of(estimator))}, but {dataset} is {task.name}. "
            "Choose another model."
        )
    if (kind := input_kind(estimator)) not in samples.input_kinds:
        raise DartboardError(f"{model} takes {_NEEDS.get(kind, kind)}, which {dataset} does not give here.")
    if not hasattr(splitter, "folds"):
        raise DartboardError(
            f"cv={names['validation']} does not know when a label is settled, and would leak. "
            "Use WalkForward, or another splitter from dartboard.validation."
        )
    if splitter.needs_times and not samples.dated:
        raise DartboardError(
            f"validation={names['validation']} splits by time, and these samples have no dates. "
            "Set data.time_column, or use validation=random_holdout."
        )
    if task.needs_unbroken_time and not splitter.chronological:
        raise DartboardError(f"{dataset} needs unbroken time. Use validation=wfv, rwfv or holdout.")


def check_classes(samples: Samples, splits: list[Split]) -> None:
    """Refuse a fold that has nothing to tell apart."""
    for number, (train, _) in enumerate(splits):
        labels = samples.labels[samples.trainable(train)]
        if samples.classes and len(np.unique(labels)) < 2:
            raise DartboardError(
                f"Fold {number} would train on {len(labels):,} samples of one class. "
                "Give more data, or set a later validation.start."
            )
