"""One cell: check it, fit each fold, and score the predictions. Nothing here touches the tracker."""

from __future__ import annotations

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from dartboard.backtest import Settings
from dartboard.data.stored import write_parquet
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.evaluation.predictions import score_table, scored_rows_digest
from dartboard.evaluation.significance import HEADLINES, cell_outputs
from dartboard.experiment.config import Cell
from dartboard.experiment.folds import Fold, WindowSearch, fold_outputs
from dartboard.experiment.inputs import TUNED_UNTIL, build_model, build_samples, load_data
from dartboard.experiment.learner import Learner, signed_score
from dartboard.experiment.targets import instantiate
from dartboard.experiment.tasks import task_for
from dartboard.models.checks import one_of
from dartboard.models.protocol import input_kind, tasks_of
from dartboard.models.scaling import METHODS
from dartboard.outputs import Outputs
from dartboard.times import parse_time
from dartboard.validation import ReverseWalkForward, Timeline
from dartboard.validation.timeline import Split, take

_NEEDS = {"text": "text", "table": "numbers", "sequence": "numbers", "text_table": "both text and numbers"}
_FIRST = ("sample_id", "symbol", "known_at", "label_end", "fold", "target", "prediction", "score")


@dataclass
class Result:
    predictions: pl.DataFrame
    outputs: Outputs
    model: Any
    """As fitted for the last fold, with its scaling and threshold."""


class Evaluation:
    """A cell on its labelled samples. Making one refuses whatever makes no sense, before any fit."""

    def __init__(self, cell: Cell, samples: Samples) -> None:
        self.cell, self.samples = cell, samples
        self.model = build_model(cell.config)
        self.splitter = instantiate(cell.config["validation"])
        self.headline = cell.config["metric"] or samples.headline
        self._check_fit()
        self._check_settings()
        self.task = task_for(samples, cell.config | {"chronological": self.splitter.chronological})
        self.splits: list[Split] = self.splitter.folds(Timeline(len(samples), *samples.times), samples.labels)
        self._check_splits()
        self._check_foresight()

    def run(self, on_fold: Callable[[int, int], None] | None = None) -> Result:
        """`on_fold` is told how many folds are done, and how many there are."""
        on_fold = on_fold or (lambda done, total: None)
        started, folds, model = time.perf_counter(), [], None
        on_fold(0, len(self.splits))
        for fold, model in self.folds():  # noqa: B007  Only the last model is kept.
            folds.append(fold)
            on_fold(len(folds), len(self.splits))
        predictions = pl.concat([fold.predictions for fold in folds], how="vertical_relaxed")
        predictions = self.task.combine(predictions).select(*_FIRST, pl.exclude(_FIRST))
        stored = io.BytesIO()
        write_parquet(predictions, stored)
        outputs = (
            self.samples.outputs
            | fold_outputs(folds, self.samples, self._search_metric)
            | self.task.outputs(predictions, [fold.train for fold in folds])
            | score_table(predictions, self.task.metrics, self.samples.baselines)
            | cell_outputs(predictions, self.headline, self.samples.baselines)
            | Outputs(
                metrics={
                    "n_test": predictions["sample_id"].n_unique(),
                    "seconds": time.perf_counter() - started,
                },
                tags={"test_set": scored_rows_digest(predictions)},
                files={"predictions.parquet": stored.getvalue()},
            )
        )
        return Result(predictions, outputs, model)

    def folds(self) -> Iterator[tuple[Fold, Any]]:
        """Each fold's predictions and fitted model, as soon as they are made."""
        for number, (train, test) in enumerate(self.splits):
            learner, search = self.fit(train)
            predictions = self.task.add_baselines(
                learner.predict(test, number), self.samples.trainable(train)
            )
            outputs = getattr(learner.model_, "outputs_", Outputs())
            yield Fold(learner.rows_, test, predictions, outputs, search), learner.model_

    def fit(self, rows: np.ndarray) -> tuple[Learner, WindowSearch | None]:
        """Train on `rows`, or under RWFV on the latest of them that its search chooses."""
        learner = Learner(self.task, self.task.prepare(self.model))
        if not isinstance(self.splitter, ReverseWalkForward):
            return learner.fit(rows), None
        metric = self._search_metric
        search = self.splitter.search(
            Learner(self.task, self.task.prepare_for_search(self.model, metric)),
            lambda candidate, valid, y: signed_score(self.task, candidate.predict(valid), metric),
        )
        search.fit(rows, self.samples.labels[rows], *(take(values, rows) for values in self.samples.times))
        tried = WindowSearch(search.sizes_, search.scores_, search.train_size_, rows[search.valid_rows_])
        return learner.fit(rows[search.train_rows_]), tried

    @property
    def _search_metric(self) -> str:
        return getattr(self.splitter, "scoring", None) or self.headline

    def _check_fit(self) -> None:
        samples, names = self.samples, self.cell.choices
        model, dataset = f"model={names['model']}", f"dataset={names['dataset']}"
        if len(samples) == 0:
            counts = [f"{name}: {count:,.0f}" for name, count in samples.outputs.metrics.items() if count]
            raise DartboardError(f"{dataset} has no labelled sample in this data. {', '.join(counts)}")
        if samples.task not in tasks_of(self.model):
            raise DartboardError(
                f"{model} does {' and '.join(tasks_of(self.model))}, but {dataset} is {samples.task}. "
                "Choose another model."
            )
        if (kind := input_kind(self.model)) not in samples.input_kinds:
            raise DartboardError(
                f"{model} takes {_NEEDS.get(kind, kind)}, which {dataset} does not give here."
            )
        if self.splitter.needs_times and not samples.dated:
            raise DartboardError(
                f"validation={names['validation']} splits by time, and these samples have no dates. "
                "Set data.time_column, or use validation=random_holdout."
            )
        if samples.task == "trading" and not self.splitter.chronological:
            raise DartboardError(f"{dataset} needs unbroken time. Use validation=wfv, rwfv or holdout.")

    def _check_settings(self) -> None:
        samples, config = self.samples, self.cell.config
        binary_only = ("f1", "precision", "recall", "roc_auc", "pr_auc") if len(samples.classes) > 2 else ()
        headlines = [metric for metric in HEADLINES[samples.task] if metric not in binary_only]
        for setting, metric in (("metric", self.headline), ("validation.scoring", self._search_metric)):
            if metric not in headlines:
                raise DartboardError(
                    f"{setting}={metric} cannot rank dataset={self.cell.choices['dataset']}. "
                    f"Choose from {', '.join(headlines)}."
                )
        one_of("scaling", config["scaling"], *METHODS)
        Settings.of(config["backtest"])

    def _check_splits(self) -> None:
        known_at, label_end = self.samples.times
        for number, (train, _) in enumerate(self.splits):
            labels = self.samples.labels[self.samples.trainable(train)]
            if self.samples.classes and len(np.unique(labels)) < 2:
                raise DartboardError(
                    f"Fold {number} would train on {len(labels):,} samples of one class. "
                    "Give more data, or set a later validation.start."
                )
        if isinstance(self.splitter, ReverseWalkForward):
            train = self.splits[0][0]
            first = Timeline(len(train), take(known_at, train), take(label_end, train))
            self.splitter.search(None, None).window_sizes(first)

    def _check_foresight(self) -> None:
        """Neither the model's weights nor its settings may have been learnt from the test period."""
        known_at, tuned = self.samples.times[0], self.cell.config["model"].get(TUNED_UNTIL)
        first_test = None if known_at is None else min(known_at[test].min() for _, test in self.splits)
        if hasattr(self.model, "check"):
            self.model.check(first_test)
        if tuned is None or first_test is None or not self.splitter.chronological:
            return
        if first_test < parse_time(tuned, f"model.{TUNED_UNTIL}"):
            raise DartboardError(
                f"model={self.cell.choices['model']} was tuned on targets up to {tuned}, but the test period "
                f"begins on {first_test.astype('datetime64[D]')}. Set a later validation.start."
            )


def evaluate(cell: Cell) -> Result:
    """Run one cell from its config alone, without tracking it."""
    return Evaluation(cell, build_samples(cell.config, load_data(cell.config)).labelled()).run()
