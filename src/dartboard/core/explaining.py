"""A result's explanation, and a factor table that needs no model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from dartboard.core.rows import RowModel
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.explanation import Explanation
from dartboard.explanation.correlations import Ruler
from dartboard.explanation.factors import HORIZONS, Outcomes
from dartboard.explanation.importance import FoldModel, first_of_each, importance, said_by
from dartboard.explanation.sampling import evenly, is_cross_section, thinned
from dartboard.explanation.segments import segments
from dartboard.explanation.styles import Styles
from dartboard.explanation.words import words
from dartboard.models.protocol import input_kind
from dartboard.tasks import Task, task_class

if TYPE_CHECKING:
    from dartboard.core.result import Result

PARTS = ("score", "factors", "segments", "exposures", "importance", "words")
MAX_FOLDS = 12
MAX_SEGMENT_ROWS = 1_000_000
MAX_HORIZONS = 30
_LEAKY = "These folds trained on the future, so what looks like skill here may be a leak."
_OVER_TIME = "The samples are no cross-section, so IC and quantiles are taken over all rows together."


@dataclass(frozen=True)
class Options:
    """Those of `Result.explain`."""

    parts: Sequence[str] = PARTS
    horizons: Sequence[int] = HORIZONS
    show: Sequence[str] = ()
    folds: int | None = None
    rows: int | None = None

    def __post_init__(self) -> None:
        for name in ("parts", "horizons", "show"):
            given = getattr(self, name)
            many = [given] if isinstance(given, str) or not np.iterable(given) else given
            object.__setattr__(self, name, list(dict.fromkeys(many)))
        if unknown := [part for part in self.parts if part not in PARTS]:
            raise DartboardError(f"parts: there is no {unknown[0]}. Choose from {', '.join(PARTS)}.")
        if len(self.horizons) > MAX_HORIZONS:
            raise DartboardError(f"horizons: give up to {MAX_HORIZONS}, not {len(self.horizons):,}.")
        counts = [(name, n) for name in ("folds", "rows") if (n := getattr(self, name)) is not None]
        for name, count in [*counts, *(("horizons", horizon) for horizon in self.horizons)]:
            if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
                raise DartboardError(f"{name}: {count!r} is not a whole number, 1 or more.")
        object.__setattr__(self, "horizons", sorted(map(int, self.horizons)))


def factor_table(samples: Samples, horizons: Sequence[int] = HORIZONS) -> Explanation:
    """Measure every feature on its own, with no model, and correct for how many there are.

    It reads all the labelled samples. If it helps you choose features, end them before your test begins.

    Parameters
    ----------
    samples
        From `make_samples`.
    horizons
        The holding periods of the decay and the quantile returns, in bars.

    Returns
    -------
    Explanation
        With its `factors`, `decay` and `quantiles`. Of tables of pure noise, at most 5% have a `clear` row.

    Examples
    --------
    >>> import dartboard
    >>> found = factor_table(dartboard.make_samples("volatility", start="2012"))
    >>> found.factors.select("factor", "ic", "p_value")["p_value"][0] <= 0.05
    True
    """
    if not isinstance(samples, Samples):
        raise DartboardError(f"samples is a {type(samples).__name__}. Make them with dartboard.make_samples.")
    horizons, samples = Options(horizons=horizons).horizons, samples.labelled()
    task = task_class(samples.task)(samples)
    if not (len(samples) and samples.feature_names) or task.outcomes(samples.table) is None:
        raise DartboardError(
            f"A factor table needs labelled samples with features and an ordered target, and "
            f"dataset={samples.name or task.name} has none here. Try dataset=winner_loser."
        )
    keys = _keys(task, samples.table.with_columns(fold=0))
    within_dates = task.within_dates or is_cross_section(samples.table)
    found = Outcomes(keys, samples.bars, horizons).of_features(samples, np.arange(len(samples)), within_dates)
    return _joined(
        _title("Factors", samples, keys), [found, Explanation(notes=[_OVER_TIME] * (not within_dates))]
    )


def explain(result: Result, options: Options, refit: Callable[[int], Any] | None = None) -> Explanation:
    """What `Result.explain` does. `refit` gives a fold's model, for a result that has no folds of its own."""
    explainer = _Explainer(result, options, refit or _refit_of(result))
    title = _title(result.names["model"], result.task.samples, explainer.first, "test ")
    leaky = Explanation(notes=[_LEAKY] * (not result.chronological))
    return _joined(title, [leaky, *explainer.of_models(), *explainer.of_factors(), *explainer.of_styles()])


def _refit_of(result: Result) -> Callable[[int], Any] | None:
    def refit(number: int) -> Any:
        return RowModel(result.task, result.model).fit(result.folds[number].train).model_

    return refit if result.folds and result.model is not None else None


class _Explainer:
    def __init__(self, result: Result, options: Options, refit: Callable[[int], Any] | None) -> None:
        self.result, self.task, self.samples = result, result.task, result.task.samples
        self.options, self.refit = options, refit
        self.predictions = result.predictions
        if not self.predictions["known_at"].is_sorted():  # Shuffled folds test the same times again.
            self.predictions = self.predictions.sort("known_at", "fold", maintain_order=True)
        self.first = first_of_each(self.predictions)
        self.said = self.task.said_and_true(self.first)["said"]
        self.ordered = self.task.outcomes(self.first) is not None
        self.within_dates = self.task.within_dates or (
            "text" not in self.samples.table.columns and is_cross_section(self.first)
        )

    @cached_property
    def rows(self) -> np.ndarray:
        return self.task.rows_of(self.first)

    def wants(self, *parts: str) -> bool:
        return not set(parts).isdisjoint(self.options.parts)

    def of_factors(self) -> Iterator[Explanation]:
        if not (self.wants("score", "factors") and self.ordered):
            return
        keys = _keys(self.task, self.first)
        outcomes = Outcomes(keys, self.samples.bars if self.samples.dated else None, self.options.horizons)
        if self.wants("score"):
            yield outcomes.of_score(self.said, self.within_dates)
        if self.wants("factors") and self.samples.feature_names:
            yield outcomes.of_features(self.samples, self.rows, self.within_dates)
        yield Explanation(notes=[_OVER_TIME] * (self.samples.bars is not None and not self.within_dates))

    def of_styles(self) -> Iterator[Explanation]:
        if not self.wants("segments", "exposures"):
            return
        if not self.samples.dated:
            yield Explanation(notes=["The samples have no dates, and so no segments or exposures."])
            return
        table = self.predictions[thinned(self.predictions["known_at"], MAX_SEGMENT_ROWS)]
        if table.height < self.predictions.height:
            rows = f"{table.height:,} of the {self.predictions.height:,} test rows"
            yield Explanation(notes=[f"Segments and exposures use {rows}, at evenly spaced dates."])
        if self.samples.bars is None:
            yield Explanation(notes=["The samples have no prices, so results are by year alone."])
            if self.wants("segments"):
                yield segments(self.task.headline, table, self.result.baselines, {})
            return
        first = first_of_each(table)
        styles = Styles(self.samples, first, self.within_dates)
        if self.wants("segments"):
            each = np.arange(first.height).repeat(table.height // first.height)
            cuts = {by: cut.gather(each) for by, cut in styles.segments().items()}
            yield segments(self.task.headline, table, self.result.baselines, cuts)
            yield Explanation(notes=styles.lacking("results by", "size", "liquidity"))
        if self.wants("exposures") and self.ordered:
            yield styles.exposures(Ruler(first, self.within_dates), self.task.said_and_true(first)["said"])

    def of_models(self) -> Iterator[Explanation]:
        show, rows = self.options.show, self.options.rows
        if missing := show and set(show) - set(self.first["sample_id"]):
            example = self.first["sample_id"][0]
            raise DartboardError(f"show: {min(missing)} is no test sample. An id looks like {example}.")
        if not self.wants("importance", "words"):
            return
        if self.result.model is None and self.refit is None:
            yield Explanation(notes=["There is no model to ask, and so no importance."])
            return
        last = int(self.first["fold"].to_numpy().max())
        model = self.result.model if self.result.model is not None else self.refit and self.refit(last)
        kind = input_kind(model)
        by_features = self.wants("importance") and kind != "text"
        by_words = self.wants("words") and kind.startswith("text") and bool(self.samples.classes)
        if show and not by_words:
            raise DartboardError("show marks words, and takes a model that classifies text. Leave it out.")
        if by_features or by_words:
            folds, notes = self._fold_models(last, model)
            yield Explanation(notes=notes)
        if by_features:
            yield importance(self.task, folds, rows)
        if by_words:
            yield words(self.task, self.first, folds, show, rows)

    def _fold_models(self, last: int, model: Any) -> tuple[list[FoldModel], list[str]]:
        """A result keeps only the last fold's `model`. The others are fitted again, on their own past."""
        fold, notes = self.first["fold"].to_numpy(), []
        every = np.unique(fold)
        most = self.options.folds or (1 if getattr(model, "costly", False) else MAX_FOLDS)
        asked = fold[self.first["sample_id"].is_in(self.options.show).to_numpy()]
        numbers = np.union1d(every[evenly(len(every), most)], asked).tolist()
        if self.refit is None:
            numbers = [last]
        if len(numbers) < len(every):
            which = "the last" if len(numbers) == 1 else len(numbers)
            notes.append(f"The model is examined in {which} of its {len(every):,} folds, on their test rows.")
        folds = []
        for number in numbers:
            inside = fold == number
            if self.refit is None or number == last:
                folds.append(FoldModel(number, model, self.rows[inside]))
                continue
            folds.append(FoldModel(number, self.refit(number), self.rows[inside]))
            if not _alike(said_by(self.task, folds[-1].model, folds[-1].rows), self.said.filter(inside)):
                notes.append("Fitted again, the model gives other scores than it did. Those are examined.")
        return folds, notes


def _alike(now: pl.Series, then: pl.Series) -> bool:
    return bool(np.allclose(now, then, 1e-3, 1e-6)) if now.dtype.is_numeric() else now.equals(then)


def _keys(task: Task, table: pl.DataFrame) -> pl.DataFrame:
    return table.select("sample_id", "symbol", "known_at", "label_end", "fold", outcome=task.outcomes(table))


def _title(subject: str, samples: Samples, table: pl.DataFrame, kind: str = "") -> str:
    times = table["known_at"]
    period = f", {times.min():%Y-%m-%d} to {times.max():%Y-%m-%d}" if samples.dated else ""  # type: ignore[str-bytes-safe]
    simulated = "simulated " * samples.simulated
    return f"{subject} on {samples.name or 'its dataset'}: {len(table):,} {simulated}{kind}samples{period}"


def _joined(title: str, parts: list[Explanation]) -> Explanation:
    whole = Explanation(title)
    for part in parts:
        tables = {
            name: pl.concat([whole.tables[name], table]) if name in whole.tables else table
            for name, table in part.tables.items()
        }
        given: dict[str, Any] = {name: getattr(part, name) for name in ("metric", "baseline", "texts")}
        found: dict[str, Any] = {name: value for name, value in given.items() if value} | tables
        whole = replace(whole, **found, notes=list(dict.fromkeys(whole.notes + part.notes)))
    return whole
