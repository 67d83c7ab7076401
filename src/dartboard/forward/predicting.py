"""What the model or the signal says of new samples, and the refits on the way."""

from __future__ import annotations

import copy
import pickle
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import polars as pl

from dartboard.core import Evaluation
from dartboard.core.signals import SignalOptions, adopted
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.experiment.cell import metric_of
from dartboard.experiment.inputs import build_model
from dartboard.experiment.shipping.model import StoredModel
from dartboard.experiment.shipping.recipe import ESTIMATOR, RECIPE, SCALES
from dartboard.experiment.targets import instantiate
from dartboard.forward.account import scores_traded
from dartboard.forward.plan import Plan, State
from dartboard.labels.neutral import NEUTRAL
from dartboard.models.protocol import input_kind
from dartboard.tasks import Task
from dartboard.tracking.models import CODE
from dartboard.validation import Holdout, WalkForward
from dartboard.verdicts.sequential import Inputs

INPUTS, RIVAL = "inputs.json", "without_text.pkl"
KEYS = ("sample_id", "symbol", "known_at", "horizon")


class Model:
    """A stored model, with a summary of its inputs and any rival that it must beat without its text."""

    def __init__(self, folder: Path) -> None:
        self.stored = StoredModel(folder)
        named = [
            *(folder / name for name in (ESTIMATOR, RECIPE, SCALES, INPUTS, RIVAL)),
            *folder.glob(f"{CODE}/**/*.py"),
        ]
        self.files = {
            path.relative_to(folder).as_posix(): path.read_bytes() for path in named if path.exists()
        }
        self.rival = pickle.loads(self.files[RIVAL]) if RIVAL in self.files else None

    @property
    def inputs(self) -> Inputs:
        return Inputs.from_json(self.files[INPUTS])

    def said(self, task: Task, rows: np.ndarray) -> pl.DataFrame:
        table = what_is_said(task, task.predict(self.stored.estimator, rows))
        if self.rival is None:
            return table
        rival, keeps_text = self.rival
        samples = task.samples if keeps_text else _textless(task.samples)
        other = task.on(samples).predict(rival, rows)
        return table.hstack(other.select(pl.col("score", "prediction").name.prefix("baseline_without_text_")))

    def trained(self, plan: Plan, samples: Samples, time: datetime, again: bool = True) -> Model:
        """As a walk-forward fold that begins at `time` trains it. If not `again`, the estimator stays."""
        samples = self.stored.adapted(samples).labelled()
        known_at, label_end = samples.times
        assert known_at is not None and label_end is not None
        instants = np.unique(known_at[known_at < np.datetime64(time)])
        if not len(instants):
            raise DartboardError(f"No outcome was known by {time:%Y-%m-%d} to train on. Give a later date.")
        first = instants[-min(plan.train_size or len(instants), len(instants))]
        rows = np.flatnonzero(
            (known_at >= first) & (known_at <= instants[-1]) & (label_end <= np.datetime64(time))
        )
        other = copy.copy(self)
        other.stored, other.files = (
            copy.copy(self.stored),
            self.files | {INPUTS: Inputs.of(samples, rows).to_json().encode()},
        )
        with_rival = input_kind(self.stored.estimator) == "text_table"
        if not (again or with_rival):
            return other
        evaluation = _evaluation(plan.config, samples)
        if again:
            fitted = evaluation.fit(rows)[0]
            last = samples.table["label_end"].gather(fitted.rows_).max()
            other.stored.estimator = fitted.model_
            other.stored.recipe = replace(self.stored.recipe, trained_until=str(last))
            other.files |= {
                ESTIMATOR: cloudpickle.dumps(fitted.model_, 5),
                RECIPE: other.stored.recipe.to_bytes(),
            }
        if with_rival:
            own = getattr(evaluation.model, "without_text", None)
            rival = evaluation.on(samples if own else _textless(samples), evaluation.splits, own and own())
            other.rival = rival.fit(rows)[0].model_, own is not None
            other.files[RIVAL] = cloudpickle.dumps(other.rival, 5)
        return other


def prepared(model: Model | None) -> tuple[dict[str, dict[str, Any]], pl.DataFrame | None]:
    """What a `Feed` must know to read new files as the training files were."""
    return (model.stored.recipe.own, model.stored.scales) if model else ({}, None)


def _textless(samples: Samples) -> Samples:
    return replace(samples, table=samples.table.with_columns(text=pl.lit("no text 없음")))


def _evaluation(config: dict[str, Any], samples: Samples) -> Evaluation:
    """For its `fit` alone, so the run's folds give way to one that any data has."""
    cv = instantiate(config["validation"])
    cv = replace(cv, start=None, test_size=1, n_splits=1) if isinstance(cv, WalkForward) else Holdout(1)
    options = {name: config[name] for name in ("scaling", "seed", "backtest")}
    return Evaluation(build_model(config), samples, cv, metric=metric_of(config), **options)


def what_is_said(task: Task, predictions: pl.DataFrame) -> pl.DataFrame:
    """The columns that are fixed when a prediction is made, with those that its trades depend on."""
    named = pl.selectors.by_name(
        *KEYS, "last_close", "shortable", *scores_traded(task)[1:], require_all=False
    )
    return predictions.select(named, pl.col(task.decided), NEUTRAL)


def signal_said(plan: Plan, task: Task, source: str) -> pl.DataFrame:
    """Of every sample that the file speaks of."""
    reading = {key: plan.config["data"][key] for key in ("date_format", "timezone", "decimal")}
    if not Path(source).expanduser().exists():
        raise DartboardError(f"{source}: no such file or folder. Give the signal as FILE.")
    return what_is_said(
        task, adopted(Path(source).expanduser(), task, SignalOptions(**plan.signal or {}), **reading)[0]
    )


def is_due(plan: Plan, state: State, time: datetime) -> bool:
    """Whether the date `time` begins a new model's turn."""
    assert state.block is not None
    if ahead := [date for date in plan.refits if date > state.block]:
        return time >= ahead[0]
    return plan.every is not None and state.served >= plan.every


def count(state: State, time: datetime, begins: bool) -> None:
    """One more date has been served."""
    state.block, state.served, state.counted = (
        (time, 1, time) if begins else (state.block, state.served + 1, time)
    )


def turns(
    plan: Plan, state: State, dates: list[datetime], in_time: Callable[[datetime], bool], standby: bool | None
) -> list[datetime]:
    """The dates among these as of which to refit. Of those whose turn is wholly late, none is worth a fit.

    `standby` is None if the last date is sure, and otherwise whether holidays could yet make it count.
    """
    found: list[datetime] = []
    for time in (time for time in dates if state.counted is None or time > state.counted):
        unsure = standby is not None and time == dates[-1]
        due = is_due(plan, state, time)
        if due and (not unsure or standby):
            found.append(time)
        if not unsure:
            count(state, time, due)
    ends = [*found[1:], datetime.max]
    return [
        start
        for start, end in zip(found, ends, strict=False)
        if start == found[-1] or any(in_time(time) for time in dates if start <= time < end)
    ]
