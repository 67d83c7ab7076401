"""One model on one set of samples: check it, fit each fold, and put the predictions beside the baselines'."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from dartboard.backtest import Settings
from dartboard.core.checks import check_classes, check_match
from dartboard.core.folds import Fold, Step, WindowSearch
from dartboard.core.result import FIRST, Result
from dartboard.core.rows import RowModel
from dartboard.datasets.brought import check_learnable
from dartboard.datasets.rolling import rolling_scaled
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.models.checks import one_of
from dartboard.models.logistic import quicker
from dartboard.models.protocol import input_kind
from dartboard.models.scaling import METHODS
from dartboard.outputs import Outputs
from dartboard.storage import no_workspace_cache
from dartboard.tasks import task_class
from dartboard.tasks.base import MetricLike
from dartboard.validation import RandomHoldout, ReverseWalkForward, Timeline, WalkForward
from dartboard.validation.timeline import Split, take

_SCHEMES = {
    "WalkForward": "wfv",
    "ReverseWalkForward": "rwfv",
    "Holdout": "holdout",
    "RandomHoldout": "random_holdout",
    "CombinatorialPurged": "cpcv",
}
_NO_TEXT = "no text 없음"
_SMALL = 1_000_000  # Numbers in a fit. Past this, scikit-learn's overhead no longer matters.
_WORTH_COMPILING = 200_000  # Rows, on which liblinear takes as long as Numba does to load.
_OnFit = Callable[[int], None]


def evaluate(
    model: Any,
    samples: Samples,
    cv: Any = None,
    *,
    metric: MetricLike | None = None,
    scaling: str = "standard",
    seed: int = 0,
    backtest: Mapping[str, Any] | None = None,
) -> Result:
    """Train and test a model fold by fold, and judge it beside the baselines, as `dartboard run` does.

    The verdict counts this as the only try. If you try several, pass them all to `compare`.

    Parameters
    ----------
    model
        Any scikit-learn estimator. It is copied for each fold, and left as it is.
    samples
        From `make_samples`.
    cv
        One of `dartboard.validation`'s splitters, which need no times here: the samples have them. By default
        `WalkForward()`, or `RandomHoldout()` for undated samples.
    metric
        The headline: a metric's name, a `Metric`, or a function of the predictions table of which more is
        better. By default the dataset's.
    scaling
        `standard`, `robust`, `rolling` or `none`.
    seed
        For every `random_state` that the model leaves at None.
    backtest
        Any `backtest.*` settings, such as `{"capital": 1e9}`.

    Returns
    -------
    Result
        The predictions, metrics and verdict. Nothing is written or tracked until its `log` is called.

    Examples
    --------
    >>> import dartboard
    >>> from sklearn.naive_bayes import GaussianNB
    >>> result = evaluate(GaussianNB(), dartboard.make_samples("direction"))
    >>> print(result.verdict)
    beats the baselines: no; adds to them: no; pays after costs: no
    """
    if not isinstance(samples, Samples):
        raise DartboardError(f"samples is a {type(samples).__name__}. Make them with dartboard.make_samples.")
    samples = (rolling_scaled(samples) if scaling == "rolling" else samples).labelled()
    with no_workspace_cache():
        return Evaluation(
            model, samples, cv, metric=metric, scaling=scaling, seed=seed, backtest=backtest
        ).run()


class Evaluation:
    """`evaluate`, step by step. Making one refuses whatever makes no sense, before any fit.

    `samples` are labelled, and under `scaling="rolling"` already scaled. `names` are the `model`'s and the
    `validation`'s, for messages and tables.
    """

    def __init__(
        self,
        model: Any,
        samples: Samples,
        cv: Any = None,
        *,
        metric: MetricLike | None = None,
        scaling: str = "standard",
        seed: int = 0,
        backtest: Mapping[str, Any] | None = None,
        names: Mapping[str, str] | None = None,
    ) -> None:
        self.model, self.seed = seeded(model, seed), seed
        self.splitter = cv if cv is not None else WalkForward() if samples.dated else RandomHoldout()
        scheme = type(self.splitter).__name__
        self.names = {
            "model": type(model).__name__,
            "validation": _SCHEMES.get(scheme, scheme),
            **(names or {}),
        }
        one_of("scaling", scaling, *METHODS)
        self.task = task_class(samples.task)(samples, metric, scaling, Settings.of(backtest or {}))
        check_match(self.model, self.task, self.splitter, self.names)
        scoring = getattr(self.splitter, "scoring", None)
        self.search_metric = (
            self.task.metric(scoring, "validation.scoring") if scoring else self.task.headline
        )
        self.splits = self._splits()
        check_classes(self.samples, self.splits)
        self._passes = 1.0
        if isinstance(self.splitter, ReverseWalkForward):
            first = self._timeline(self.splits[0][0])
            self._passes += sum(self.splitter.search(None, None).window_sizes(first)) / len(first)
        if input_kind(self.model) != "text":
            check_learnable(samples, [train for train, _ in self.splits])
        if hasattr(self.model, "check"):
            self.model.check(self.first_test)

    @property
    def samples(self) -> Samples:
        return self.task.samples

    @property
    def chronological(self) -> bool:
        """Also true of undated samples, which have no order to break."""
        return self.splitter.chronological or not self.samples.dated

    @property
    def first_test(self) -> np.datetime64 | None:
        known_at = self.samples.times[0]
        return None if known_at is None else min(known_at[test].min() for _, test in self.splits)

    def on(self, samples: Samples, splits: list[Split], model: Any = None) -> Evaluation:
        """The same evaluation on other samples and folds, or of another model, with no further checks."""
        other = copy.copy(self)
        other.task, other.splits = self.task.on(samples), splits
        other.model = self.model if model is None else seeded(model, self.seed)
        return other

    @property
    def work(self) -> float:
        """About how many rows all its fits train on together."""
        return self._passes * sum(len(train) for train, _ in self.splits)

    def run(self, on_step: Callable[[Step], None] = lambda step: None) -> Result:
        """`on_step` is told after each fit how far it has come."""
        folds: list[Fold] = []
        model, trained, work = None, 0, self.work

        def on_fit(rows: int) -> None:
            nonlocal trained
            trained += rows
            on_step(Step(len(folds), len(self.splits), min(1.0, trained / work)))

        for fold, model in self.folds(on_fit=on_fit):  # noqa: B007  Only the last model is kept.
            folds.append(fold)
        predictions, baselines = self.table(folds), self.task.baselines
        if input_kind(self.model) == "text_table":
            textless = pl.concat(fold.predictions for fold, _ in self._without_text().folds())
            predictions = predictions.hstack(
                textless.select(pl.col("score", "prediction").name.prefix("baseline_without_text_"))
            )
            baselines += ("without_text",)
        return Result(
            self.task, predictions, baselines, self.chronological, self.names, folds, model, self._settings()
        )

    def combined(self, folds: list[Fold]) -> pl.DataFrame:
        """The predictions of these folds as one table."""
        return self.task.combine(pl.concat([fold.predictions for fold in folds], how="vertical_relaxed"))

    def table(self, folds: list[Fold]) -> pl.DataFrame:
        """As `combined`, with the baselines' too."""
        predictions = self.task.with_baselines(self.combined(folds), np.concatenate([f.test for f in folds]))
        return predictions.select(*FIRST, pl.exclude(FIRST))

    def folds(
        self, searching: bool = False, on_fit: _OnFit = lambda rows: None
    ) -> Iterator[tuple[Fold, Any]]:
        """Each fold's predictions and fitted model, as soon as they are made.

        While `searching` for settings, only what the headline needs is fitted, on all the training rows.
        """
        for number, (train, test) in enumerate(self.splits):
            if searching:
                quick = self.task.prepare_for_search(self.model, self.task.headline)
                fitted, search = RowModel(self.task, quick).fit(train), None
            else:
                fitted, search = self.fit(train, on_fit)
            on_fit(len(train))
            outputs = getattr(fitted.model_, "outputs_", Outputs())
            yield Fold(fitted.rows_, test, fitted.predict(test, number), outputs, search), fitted.model_

    def fit(
        self, rows: np.ndarray, on_fit: _OnFit = lambda rows: None
    ) -> tuple[RowModel, WindowSearch | None]:
        """Train on `rows`, or under RWFV on the latest of them that its search chooses."""
        final, metric = RowModel(self.task, self.task.prepare(self.model)), self.search_metric
        if not isinstance(self.splitter, ReverseWalkForward):
            return final.fit(rows), None

        def score(candidate: RowModel, valid: np.ndarray, y: Any) -> float:
            on_fit(len(candidate.rows_))
            return metric.direction * metric(candidate.predict(valid))

        search = self.splitter.search(self._candidate(), score)
        search.fit(rows, self.samples.labels[rows], *(take(values, rows) for values in self.samples.times))
        tried = WindowSearch(
            metric, search.sizes_, search.scores_, search.train_size_, rows[search.valid_rows_]
        )
        return final.fit(rows[search.train_rows_]), tried

    def planned_fits(self) -> Iterator[tuple[RowModel, np.ndarray, bool]]:
        """Each model that `run` fits, its rows, and whether those are sure: RWFV may choose fewer."""
        for each in [self, self._without_text()] if input_kind(self.model) == "text_table" else [self]:
            final = RowModel(each.task, each.task.prepare(each.model))
            if not isinstance(self.splitter, ReverseWalkForward):
                yield from ((final, train, True) for train, _ in self.splits)
                continue
            search = self.splitter.search(candidate := each._candidate(), None)
            for train, _ in self.splits:
                windows = search.windows(self._timeline(train), self.samples.labels[train])
                yield from ((candidate, train[rows], True) for rows in windows if rows is not None)
                yield final, train, False

    def _candidate(self) -> RowModel:
        """What RWFV tries on each window."""
        prepared = self.task.prepare_for_search(self.model, self.search_metric)
        if max(len(train) for train, _ in self.splits) * len(self.samples.feature_names) <= _SMALL:
            prepared = quicker(prepared, compiled=self.work >= _WORTH_COMPILING)
        return RowModel(self.task, prepared)

    def _timeline(self, rows: np.ndarray) -> Timeline:
        return Timeline(len(rows), *(take(values, rows) for values in self.samples.times))

    def _settings(self) -> dict[str, Any]:
        parts = {"model": self.model.get_params(), "validation": getattr(self.splitter, "__dict__", {})}
        return {"seed": self.seed} | {
            f"{part}.{name.replace('__', '.')}": value
            for part, values in parts.items()
            for name, value in values.items()
            if isinstance(value, str | int | float)
        }

    def _without_text(self) -> Evaluation:
        if hasattr(self.model, "without_text"):
            return self.on(self.samples, self.splits, self.model.without_text())
        return self.on(
            replace(self.samples, table=self.samples.table.with_columns(text=pl.lit(_NO_TEXT))), self.splits
        )

    def _splits(self) -> list[Split]:
        """With no times to tell which came first, a text that nearly repeats another is on neither side."""
        samples = self.samples
        splits = self.splitter.folds(Timeline(len(samples), *samples.times), samples.labels)
        if samples.dated or "text" not in samples.table.columns:
            return splits
        return [
            (train[samples.first_alike[train] == train], test[samples.first_alike[test] == test])
            for train, test in splits
        ]


def seeded(model: Any, seed: int) -> Any:
    """A copy of the estimator, with `seed` in every `random_state` that it leaves unset."""
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
        kind = model.__name__ if isinstance(model, type) else type(model).__name__
        way_out = f"Write {kind}()." if isinstance(model, type) else "For a network, see docs/networks.md."
        raise DartboardError(f"{kind} is not a scikit-learn estimator. {way_out}")
    if isinstance(seed, bool) or not isinstance(seed, int) or not 0 <= seed < 2**32:
        raise DartboardError(f"seed={seed}: give a whole number from 0 up.")
    unset = [
        k for k, value in model.get_params().items() if k.split("__")[-1] == "random_state" and value is None
    ]
    return clone(model).set_params(**dict.fromkeys(unset, seed))
