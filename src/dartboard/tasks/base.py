"""The part of an evaluation that differs between classifying, ranking, forecasting and trading."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from dartboard.backtest import Backtest, Settings
from dartboard.datasets.samples import INPUT_COLUMNS, Samples
from dartboard.errors import DartboardError
from dartboard.metrics import METRICS, Metric, measure
from dartboard.models.protocol import input_kind, tasks_of
from dartboard.models.scaling import Scaled
from dartboard.outputs import Outputs
from dartboard.tasks.knowledge import Knowledge, over_time
from dartboard.tasks.signals import Said

MetricLike = str | Metric | Callable[[pl.DataFrame], float]


class Task(ABC):
    """Turns a fitted model into rows of the predictions table, and says how that table is judged.

    A task of your own subclasses this or a shipped one. It needs a `name`, `metrics`, `predict` and
    `with_baselines`; every other method has a default. `rows` are always row numbers of `samples.table`.

    Parameters
    ----------
    samples
        What is predicted.
    metric
        The headline, if not the dataset's.
    scaling
        How numbers are scaled in each fold.
    settings
        How predictions are traded.

    Examples
    --------
    >>> import dartboard
    >>> from dartboard.tasks import Classification
    >>> Classification(dartboard.make_samples("direction")).baselines
    ('constant', 'recent_moves', 'base_rate', 'last_outcome')
    """

    name: ClassVar[str]
    own_baselines: tuple[str, ...] = ()
    """Those that every dataset of this task gets, after its own."""
    columns: ClassVar[dict[str, str]] = {"prediction": "double", "score": "double"}
    """What `dartboard predict` shows of a prediction, with MLflow's names for the types."""
    decided: ClassVar[str] = "^(prediction|score.*|lower|upper)$"
    """The columns that are settled at `known_at`, which the audit holds to that."""
    loss_shows_progress: ClassVar[bool] = True
    needs_unbroken_time: ClassVar[bool] = False
    starts_at_next_open: ClassVar[bool] = False
    """Whether outcomes start there, not at the close, so that an evening's or a weekend's score counts."""
    scores_last: ClassVar[bool] = True
    """Whether an outside score still means something for later samples."""
    beats_by_trading: ClassVar[bool] = False
    """Whether its score is itself a backtest, so that beating the baselines takes beating the darts."""
    within_dates: ClassVar[bool] = False
    """Whether a score is only ever compared with the others of its date."""
    _last_frame: tuple[pl.DataFrame, np.ndarray, pl.DataFrame] | None = None
    """RWFV asks for the same rows after every window."""

    def __init__(
        self,
        samples: Samples,
        metric: MetricLike | None = None,
        scaling: str = "standard",
        settings: Settings | None = None,
    ) -> None:
        self.samples, self.scaling, self.settings = samples, scaling, settings or Settings()
        self.headline = self.metric(metric or samples.headline)

    def on(self, samples: Samples) -> Task:
        """The same task on other samples."""
        return type(self)(samples, self.headline, self.scaling, self.settings)

    def among(self, symbols: pl.Series) -> Task:
        """The task for a signal that covers only these symbols, if their choice calls for more baselines."""
        return self

    @property
    @abstractmethod
    def metrics(self) -> Sequence[Metric]:
        """Those that every run logs."""

    @abstractmethod
    def predict(self, model: Any, rows: np.ndarray) -> pl.DataFrame:
        """`frame(rows)` with `prediction` and `score`. Must also work where the target is null."""

    @abstractmethod
    def with_baselines(self, predictions: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
        """All folds' predictions, with `baseline_<name>_score` and `_prediction` for each of `baselines`.

        Baselines belong to the test `rows`: they never depend on what the model was trained on.
        """

    @property
    def baselines(self) -> tuple[str, ...]:
        """The primary first."""
        return tuple(dict.fromkeys([*self.samples.baselines, *self.own_baselines]))

    def metric(self, wanted: MetricLike, setting: str = "metric") -> Metric:
        """One of the task's metrics by name, or a metric or a function of your own."""
        if isinstance(wanted, Metric) or callable(wanted):
            own = (
                wanted
                if isinstance(wanted, Metric)
                else Metric(getattr(wanted, "__name__", "metric"), wanted)
            )
            own = replace(own, name="metric") if own.name == "<lambda>" else own
            if METRICS.get(own.name, own).formula != own.formula and own not in self.metrics:
                raise DartboardError(
                    f"{setting}: {own.name} is the name of a shipped metric. Choose another."
                )
            if own.name not in METRICS:
                return own
            wanted = own.name
        choices = {metric.name: metric for metric in self.metrics if metric.ranks}
        if wanted not in choices:
            raise DartboardError(
                f"{setting}={wanted} cannot rank dataset={self.samples.name or self.name}. "
                f"Choose from {', '.join(choices)}."
            )
        return choices[wanted]

    def measure(self, predictions: pl.DataFrame) -> dict[str, float]:
        """Every metric of any part of the table: a fold, all of it, or a baseline's view."""
        return measure(dict.fromkeys([*self.metrics, self.headline]), predictions)

    def can_use(self, model: Any) -> bool:
        """Whether the model does this task, or the shipped one that it builds on."""
        family = {vars(kind).get("name") for kind in type(self).__mro__} - {None}
        shipped = any(
            kind.__module__.startswith("dartboard.") for kind in type(self).__mro__ if "name" in vars(kind)
        )
        return not shipped or not family.isdisjoint(tasks_of(model))

    def prepare(self, model: Any) -> Any:
        """The estimator to fit: the model, behind imputation and scaling if it takes numbers."""
        if input_kind(model) in ("table", "sequence"):
            return Scaled(model, self.scaling, self.samples.feature_names)
        return model

    def prepare_for_search(self, model: Any, metric: Metric) -> Any:
        """As `prepare`, less any step that cannot change `metric`."""
        return self.prepare(model)

    def inputs(self, model: Any, rows: np.ndarray) -> Any:
        return self.samples.inputs(input_kind(model), rows, self.window(model))

    def window(self, model: Any) -> int:
        """How many rows of features the model reads for one sample."""
        return getattr(model, "window", 1)

    def targets(self, model: Any, rows: np.ndarray) -> np.ndarray:
        target = self.samples.table["target"]
        plain = target.dtype.is_numeric() and not target.has_nulls()  # Then NumPy gathers far sooner.
        return target.to_numpy()[rows] if plain else target.gather(rows).to_numpy()

    def frame(self, rows: np.ndarray) -> pl.DataFrame:
        """The rows' share of the predictions table, before any model has spoken."""
        table, last = self.samples.table, self._last_frame
        if last is None or last[0] is not table or not np.array_equal(last[1], rows):
            frame = table.drop(*INPUT_COLUMNS, "trainable", strict=False)[rows]
            self._last_frame = last = table, np.array(rows), frame
        return last[2].clone()

    def laid_out(self, rows: np.ndarray) -> pl.DataFrame:
        """As `frame`, for tasks whose predictions have several rows for each sample."""
        return self.frame(rows)

    def rows_of(self, predictions: pl.DataFrame) -> np.ndarray:
        """The rows that these predictions are of, in their order."""
        ids = self.samples.table["sample_id"]
        return predictions["sample_id"].replace_strict(ids, np.arange(len(ids))).to_numpy()

    def adopt(self, said: Said) -> pl.DataFrame:
        """As `predict`, from what an outside signal said. Nothing is fitted, and no outcome is looked at."""
        said.refuse_threshold()
        score = said.required("score", "prediction", "tone")
        prediction = said.numbers("prediction") if "score" in said.table.columns else None
        return self.frame(said.rows).with_columns(
            prediction=score if prediction is None else prediction, score=score
        )

    def blend(self, tables: Sequence[pl.DataFrame], weights: np.ndarray) -> pl.DataFrame:
        """One `Said.table` from several tables of the same rows. The `weights` add up to 1."""
        return pl.DataFrame({"prediction": weights @ np.array([table["prediction"] for table in tables])})

    def with_idle(self, predictions: pl.DataFrame, by: str, idle: str) -> pl.DataFrame:
        """For trading: adds the period's samples whose `by` has no prediction, with 0 as their `idle`."""
        table, times = self.samples.table, predictions["known_at"]
        period = table.filter(pl.col("known_at").is_between(times.min(), times.max()))
        if period.height == predictions.height:
            return predictions
        silent = period.join(predictions, on=by, how="anti").join(predictions, on="symbol", how="semi")
        silent = silent.select(pl.selectors.by_name(predictions.columns, require_all=False))
        return pl.concat([predictions, silent.with_columns(**{idle: 0})], how="diagonal_relaxed").sort(
            "known_at", maintain_order=True
        )

    def constant_share(self, predictions: pl.DataFrame) -> float:
        """Of the dates, or else the folds, on which every sample has the same score."""
        within = ["fold", "known_at"] if self.within_dates else ["fold"]
        alike = pl.all_horizontal(pl.col(self.decided).n_unique() == 1)
        groups = predictions.group_by(within).agg(alike=alike, size=pl.len()).filter(pl.col("size") > 1)
        return groups.select(pl.mean("alike")).item() or 0.0

    def combine(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """The folds' predictions as one record, for tasks whose state runs on from fold to fold."""
        return predictions

    def knowledge(self, predictions: pl.DataFrame, baselines: Sequence[str]) -> Knowledge | None:
        """What the test of `adds_to_baseline` looks at; None where the baselines have no scores."""
        return over_time(predictions, baselines, predictions.select("score"), predictions.select("target"))

    def backtest(self, predictions: pl.DataFrame, settings: Settings) -> Backtest | None:
        """None where the predictions cannot be traded."""
        return None

    def rivals(self, predictions: pl.DataFrame) -> list[pl.DataFrame]:
        """Tables that other no-model answers would give, where the best one depends on the metric."""
        return []

    def curves(self, predictions: pl.DataFrame) -> dict[str, Any]:
        """The few points that the report draws."""
        return {}

    def details(self, predictions: pl.DataFrame) -> Outputs:
        """Further metrics, curves and caveats of the whole table."""
        return Outputs()

    def files(self, predictions: pl.DataFrame) -> dict[str, bytes]:
        """Pictures and tables to store with a run."""
        return {}

    def shuffled(self, rng: np.random.Generator) -> Samples:
        """The same inputs and times, with outcomes dealt out at random, for the audit."""
        table = self.samples.table
        outcomes = table.select(
            pl.selectors.by_name("target", "forward_return", "trainable", require_all=False)
        )
        return replace(self.samples, table=table.with_columns(outcomes[rng.permutation(len(table))]))

    def outcomes(self, table: pl.DataFrame) -> pl.Series | None:
        """Of samples or predictions, the number that a higher score foretells. None of unordered classes."""
        target = table["target"]
        return target if target.dtype.is_numeric() and len(self.samples.classes) <= 2 else None

    def said_and_true(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """Two columns that agree where there is skill: numbers in rank, or class names outright."""
        return predictions.select(said="score", true="target")


def beside(table: pl.DataFrame, columns: dict[str, np.ndarray]) -> pl.DataFrame:
    """As `with_columns`, but with no query where the names are new: that takes as long as a small fit."""
    series = [pl.Series(name, values) for name, values in columns.items()]
    return table.hstack(series) if columns.keys().isdisjoint(table.columns) else table.with_columns(series)
