"""What an evaluation gives: its predictions, and everything that follows from them."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl
import polars.selectors as cs

from dartboard.backtest import Backtest, Settings
from dartboard.core.folds import Fold, fold_files, fold_outputs
from dartboard.data.stored import write_parquet
from dartboard.errors import DartboardError
from dartboard.explanation import Explanation
from dartboard.models.protocol import input_kind
from dartboard.outputs import Outputs
from dartboard.spreadsheets import csv_bytes
from dartboard.storage import no_workspace_cache
from dartboard.tasks import Task
from dartboard.tasks.memorisation import Memorisation
from dartboard.verdicts import Board, Evidence, Run, Verdict, build_boards
from dartboard.verdicts.evidence import ARTIFACT
from dartboard.verdicts.weighing import weigh, with_returns

FIRST = ("sample_id", "symbol", "known_at", "label_end", "fold", "target", "prediction", "score")
"""The predictions table's first columns."""
PREVIEW_ROWS = 200
_PREVIEWED = cs.by_name(*FIRST, "forward_return", "horizon", require_all=False) - cs.nested()


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """A model's predictions on data that it was not trained on, and their verdict.

    Printing one gives the verdict in words. In a notebook it shows as a table and plots. Each part is worked
    out when it is first asked for.

    Attributes
    ----------
    predictions
        A Polars frame with a row per test sample: `sample_id`, `symbol`, `known_at`, `label_end`, `fold`,
        `target`, `prediction`, `score`, and each baseline's score and prediction.
    model
        As fitted for the last fold, with its scaling and threshold.

    Examples
    --------
    >>> import dartboard
    >>> from sklearn.naive_bayes import GaussianNB
    >>> result = dartboard.evaluate(GaussianNB(), dartboard.make_samples("direction"))
    >>> result.metrics["accuracy"] > result.metrics["baseline_accuracy"]
    False
    >>> result.backtest(fee=0.01).metrics["total_return"] < result.metrics["total_return"]
    True
    """

    task: Task
    predictions: pl.DataFrame
    baselines: tuple[str, ...]
    chronological: bool
    names: Mapping[str, str]
    """Of the `model` and the `validation`."""
    folds: Sequence[Fold] = field(default_factory=list)
    model: Any = None
    made_with: dict[str, Any] = field(default_factory=dict)
    origin: Outputs = field(default_factory=Outputs)
    """Figures and caveats on where the predictions came from, such as what a signal covers."""

    @property
    def metrics(self) -> dict[str, float]:
        """Every score by name, with `baseline_<metric>` for the primary baseline's, as a run logs them."""
        return dict(self._numbers.metrics)

    @property
    def verdict(self) -> Verdict:
        """The three answers, if this was the only try. `dartboard.compare` corrects for several."""
        return self._board.leader.verdict

    def backtest(self, **settings: Any) -> Backtest:
        """Trade the predictions, with no new fit.

        Parameters
        ----------
        **settings
            Any `backtest.*` settings, such as `capital` or `fee`, in place of the evaluation's.

        Returns
        -------
        Backtest
            Its `returns` by bar, and its `metrics`.
        """
        traded = self._trade(Settings.of(vars(self.task.settings) | settings)) if settings else self._traded
        if traded is None:
            reason = (
                "they come with no prices to trade at"
                if self.chronological
                else "the folds trained on the future"
            )
            raise DartboardError(f"These predictions cannot be traded: {reason}.")
        return traded

    def explain(self, **options: Any) -> Explanation:
        """What the score is made of and where it works, on test rows alone.

        Each row is scored by the model of its own fold, so folds before the last are fitted again.

        Parameters
        ----------
        **options
            - `parts`: some of `score`, `factors`, `segments`, `exposures`, `importance` and `words`. Only
              the last two need the model.
            - `horizons`: of the decay and the quantile returns, in bars. By default 1, 5, 10, 20 and 60.
            - `show`: the `sample_id`s of texts to mark, in place of the surest hits and mistakes.
            - `folds`: the most folds to examine. By default 12, or the last alone of a transformer.
            - `rows`: the most rows to shuffle, or texts to weigh. By default it depends on their cost.

        Returns
        -------
        Explanation
            It prints as the main findings, and holds the tables behind them.
        """
        from dartboard.core.explaining import Options, explain

        with no_workspace_cache():
            return explain(self, Options(**options))

    def log(self, name: str | None = None) -> str:
        """Track it in MLflow, where it is judged again with the other tries of its dataset.

        Parameters
        ----------
        name
            The model's name in the report. By default its class's.

        Returns
        -------
        str
            The run's id. Logging the same result again gives the same run.
        """
        from dartboard.tracking.results import log_result

        return log_result(self, name)

    def with_backtest(self, settings: Settings) -> Result:
        """The same predictions, judged as traded on other terms."""
        task = self.task.on(self.task.samples)
        task.settings = settings
        return replace(self, task=task, predictions=task.combine(self.predictions))

    @cached_property
    def evidence(self) -> Evidence:
        """What `compare` and the report need in place of the predictions."""
        evidence, traded = self._weighed[0], self._traded
        return with_returns(evidence, traded.returns, traded.metrics, self.task) if traded else evidence

    def outputs(self) -> Outputs:
        """All that a tracked run holds of it, files included."""
        stored = io.BytesIO()
        write_parquet(self.predictions, stored, chronological=self.chronological)
        files = {"predictions.parquet": stored.getvalue(), ARTIFACT: self.evidence.to_bytes()}
        files["predictions_preview.csv"] = csv_bytes(self.predictions.head(PREVIEW_ROWS).select(_PREVIEWED))
        return self._numbers | Outputs(files=self.files | files)

    @cached_property
    def files(self) -> dict[str, bytes]:
        """Its pictures and small tables, by file name."""
        files = self.task.samples.outputs.files | self.task.files(self.predictions)
        files |= fold_files(list(self.folds), self.task.samples) if self.folds else {}
        files |= self._traded.files() if self._traded else {}
        return files | (self._memorisation.files() if self._memorisation else {})

    def settings(self) -> dict[str, Any]:
        """What it was made with, by the names that `dartboard run` has for them."""
        return (
            self.made_with
            | {"scaling": self.task.scaling}
            | {
                f"backtest.{name}": value
                for name, value in vars(self.task.settings).items()
                if value is not None
            }
        )

    def as_run(self, name: str | None = None) -> Run:
        """For judging beside others, under `name`."""
        name, dataset = name or self.names["model"], self.task.samples.name
        params = {"dataset": dataset, **dict(self.task.samples.made_with), **self.names, "model": name}
        numbers = self._numbers
        return Run(name, self.evidence, dataset, name, params, numbers.metrics, numbers.tags)

    def __repr__(self) -> str:
        from dartboard.report.notebook import as_text

        return as_text([self._board])

    def _repr_html_(self) -> str:
        from dartboard.report.notebook import as_html

        return as_html([self._board], self.files)

    @cached_property
    def _board(self) -> Board:
        return build_boards([self.as_run()])[0]

    @cached_property
    def _weighed(self) -> tuple[Evidence, Outputs]:
        return weigh(self.task, self.predictions, self.baselines, self.chronological)

    @cached_property
    def _traded(self) -> Backtest | None:
        return self._trade(self.task.settings)

    def _trade(self, settings: Settings) -> Backtest | None:
        return self.task.backtest(self.predictions, settings) if self.chronological else None

    @cached_property
    def _memorisation(self) -> Memorisation | None:
        if not (self.folds and input_kind(self.model).startswith("text")):
            return None
        return Memorisation(self.task, self.predictions, [(fold.train, fold.test) for fold in self.folds])

    def _constancy(self) -> Outputs:
        share, name = self.task.constant_share(self.predictions), self.names["model"]
        if self.task.within_dates and share:
            dates = "every date" if share == 1 else f"{share:.0%} of the dates"
            text = f"on {dates} all stocks get the same one, so it ranks nothing there and picks no portfolio"
        elif share == 1:
            text = "it says the same of every sample, so its result is that of a rule with no model"
        else:
            return Outputs()
        return Outputs(
            {"constant_share": share}, tags={"caveat_constant": f"{name} has a constant score: {text}."}
        )

    @cached_property
    def _numbers(self) -> Outputs:
        task, samples, evidence = self.task, self.task.samples, self._weighed[0]
        outputs = Outputs(samples.outputs.metrics, samples.outputs.curves, samples.outputs.tags)
        outputs |= fold_outputs(list(self.folds)) if self.folds else Outputs()
        outputs |= self.origin | task.details(self.predictions) | self._constancy()
        if self._memorisation:
            outputs.metrics |= self._memorisation.metrics()
        if self._traded:
            outputs |= Outputs(self._traded.metrics, tags=self._traded.tags)
        by_fold = [task.measure(fold) for fold in self.predictions.partition_by("fold")]
        curves = {f"fold_{name}": [fold[name] for fold in by_fold] for name in by_fold[0]}
        tags = describe(task, self.chronological) | {
            "test_set": evidence.test_set,
            "baselines": json.dumps(self.baselines),
        }
        if symbols := self.predictions["symbol"].drop_nulls().unique().sort().to_list():
            tags["test_symbols"] = ", ".join(symbols) if len(symbols) <= 3 else f"{len(symbols):,} symbols"
        return outputs | self._weighed[1] | Outputs({"n_test": evidence.rows}, curves, tags)


def assembled(
    task: Task,
    predictions: pl.DataFrame,
    chronological: bool,
    names: Mapping[str, str],
    made_with: dict[str, Any],
) -> Result:
    """A result from predictions that no fit has just made. A baseline that they bring along stays one."""
    table = task.with_baselines(task.combine(predictions), task.rows_of(predictions))
    brought = ["without_text"] * ("baseline_without_text_score" in table.columns)
    table = table.select(*FIRST, pl.exclude(FIRST))
    return Result(task, table, (*task.baselines, *brought), chronological, names, made_with=made_with)


def describe(task: Task, chronological: bool) -> dict[str, str]:
    """The tags that a run has whatever its result."""
    samples = task.samples
    return {
        "task": task.name,
        "headline": task.headline.name,
        "classes": json.dumps(samples.classes, ensure_ascii=False),
        "chronological": str(chronological).lower() if samples.dated else "undated",
        "simulated": str(samples.simulated).lower(),
        "market": "other" if samples.market is None else samples.market.name,
    } | ({} if chronological else {"leaky": "true"})
