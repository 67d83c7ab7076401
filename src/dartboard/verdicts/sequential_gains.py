"""From settled predictions to each day's lead over each hurdle. No later day changes an earlier one's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from dartboard.metrics import Metric
from dartboard.metrics.base import BlockScores
from dartboard.tasks import Task
from dartboard.tasks.predictions import as_baseline

CONTEXT_COHORTS, CONTEXT_ROWS = 250, 30_000
"""A cohort is measured beside the latest ones before it, up to either limit."""
FEW_ROWS = 30
"""A metric that is no plain mean says nothing on fewer."""
AT_ONCE = 20
MOVED = " where the price moved"

Gains = dict[str, tuple[np.ndarray, np.ndarray]]
"""For each hurdle, the model's own score in each cohort, and its lead. NaN where there is none."""


@dataclass(frozen=True)
class Cohorts:
    """Rows that were predicted on one day and settled on one day, in the order in which they settled."""

    table: pl.DataFrame
    """With each row's cohort as its `fold`."""
    keys: pl.DataFrame
    """Each cohort's `start`, `end` and `rows`."""
    first: int
    """Those before this one are only context."""

    @classmethod
    def of(cls, predictions: pl.DataFrame, after: datetime | None = None) -> Cohorts:
        """Rows that settled `after` that time are new, and never share a cohort with an old one."""
        days = [pl.col("label_end").dt.date(), pl.col("known_at").dt.date()]
        days.insert(1, (pl.col("label_end") > (after or datetime.min)).alias("new"))
        order = [name for name in ("known_at", "sample_id", "horizon") if name in predictions.columns]
        table = predictions.sort(*days, *order).with_columns(fold=pl.struct(days).rle_id().cast(pl.Int64))
        keys = table.group_by("fold").agg(start=pl.min("known_at"), end=pl.max("label_end"), rows=pl.len())
        keys = keys.sort("fold").with_columns(pl.col("end").cum_max()).drop("fold")
        return cls(table.rechunk(), keys, 0 if after is None else int((keys["end"] <= after).sum()))

    @cached_property
    def edges(self) -> np.ndarray:
        return np.append(0, self.keys["rows"].to_numpy().astype(np.int64).cumsum())

    @cached_property
    def context(self) -> np.ndarray:
        return context_starts(self.keys["rows"].to_numpy())

    @property
    def new(self) -> range:
        return range(self.first, len(self.keys))


def context_starts(rows: np.ndarray) -> np.ndarray:
    """For each cohort, and for the one to come, the first cohort of its context."""
    edges = np.append(0, rows.astype(np.int64).cumsum())
    by_rows = np.searchsorted(edges, edges - CONTEXT_ROWS, side="right") - 1
    return np.maximum(np.maximum(by_rows, np.arange(len(edges)) - CONTEXT_COHORTS), 0)


def leads(task: Task, cohorts: Cohorts, baselines: Sequence[str], ties: bool, yearly: float) -> Gains:
    """Over each baseline and each constant, and with `ties` again on the rows that moved.

    `yearly` is the rows in a year if the metric `is_a_sum`, which is then given by the year, and otherwise 0.
    """
    gains: Gains = {}
    for suffix in ("", MOVED)[: 1 + ties]:
        table = cohorts.table.filter(~pl.col("tied").fill_null(False)) if suffix else cohorts.table
        if table.is_empty():
            continue
        edges = np.searchsorted(table["fold"].to_numpy(), np.arange(len(cohorts.keys) + 1))
        table = table if task.within_dates else table.with_columns(fold=0).rechunk()
        views = {name: as_baseline(table, name) for name in baselines}
        for rival in task.rivals(table):
            if rival["prediction"].n_unique() == 1:
                views[f"always {_class_name(task, rival['prediction'][0])}"] = rival
        if task.within_dates:
            own, *theirs = (_alone(task.headline, view, cohorts, edges) for view in (table, *views.values()))
            pairs: dict[str, Any] = {name: (own, other) for name, other in zip(views, theirs, strict=True)}
        else:
            pairs = _in_context(task.headline, table, views, cohorts, edges, yearly)
        share = np.diff(edges)[cohorts.first :] / np.diff(cohorts.edges)[cohorts.first :]
        for name, (own, other) in pairs.items():
            gains[name + suffix] = own, task.headline.direction * (own - other) * share
    return gains


def is_a_sum(metric: Metric, table: pl.DataFrame, baselines: Sequence[str]) -> bool:
    """Whether twice the rows give twice the score, as with growth."""
    for view in (table, *(as_baseline(table, name) for name in baselines)):
        once, twice = (metric.additive(metric(pl.concat([view] * times))) for times in (1, 2))
        if abs(once) > 1e-12:
            return bool(np.isclose(twice / once, 2))
    return False


def _split(metric: Metric, view: pl.DataFrame, block: np.ndarray, count: int) -> BlockScores:
    """A metric of the user's own is never given an empty table."""
    if count > 1:
        return metric.split(view, block, count)
    whole = metric.additive(metric(view))
    return BlockScores(whole, np.array([np.nan]), np.array([whole]))


def _class_name(task: Task, index: int) -> str:
    return task.samples.classes[index] if task.samples.classes else str(index)


def _alone(metric: Metric, view: pl.DataFrame, cohorts: Cohorts, edges: np.ndarray) -> np.ndarray:
    """Each new cohort's own score."""
    found = []
    for first in cohorts.new[::AT_ONCE]:
        sizes = np.diff(edges[first : first + AT_ONCE + 1])
        block = np.arange(len(sizes)).repeat(sizes)
        found.append(_split(metric, view.slice(edges[first], len(block)), block, len(sizes)).alone)
    return np.concatenate(found)


def _in_context(
    metric: Metric,
    table: pl.DataFrame,
    views: dict[str, pl.DataFrame],
    cohorts: Cohorts,
    edges: np.ndarray,
    yearly: float,
) -> dict[str, np.ndarray]:
    """For each hurdle, a row of the model's scores and a row of the hurdle's: see `_brought`."""
    found: dict[str, np.ndarray] = {}
    for place, cohort in enumerate(cohorts.new):
        start, middle, stop = edges[[cohorts.context[cohort], cohort, cohort + 1]]
        if middle == stop:
            continue
        own, *theirs = (view.slice(start, stop - start) for view in (table, *views.values()))
        count = 1 + int(middle > start)
        block = (np.arange(start, stop) < middle).astype(np.int64)
        mine = _split(metric, own, block, count)
        pairs = {name: (mine, _split(metric, v, block, count)) for name, v in zip(views, theirs, strict=True)}
        for number, pair in enumerate(metric.further_hurdles(own, theirs, block, count)):
            pairs["guessing" + f" {number + 1}" * bool(number)] = pair
        for name, pair in pairs.items():
            if name not in found:
                found[name] = np.full((2, len(cohorts.new)), np.nan)
            found[name][:, place] = [_brought(one, stop - middle, stop - start, yearly) for one in pair]
    return found


def _brought(scores: BlockScores, rows: int, total: int, yearly: float) -> float:
    """The score that block 0 must have had to move its context's as it did: the jackknife's pseudo-value.

    For a mean that is the block's own mean. For F1, an area or an RMSE it is right even for a single row.
    """
    alone = scores.alone[0]
    if yearly:
        return alone / rows * yearly
    if rows == total:
        return alone if rows >= FEW_ROWS else np.nan
    value = (total * scores.whole - (total - rows) * scores.without[0]) / rows
    return value if total >= FEW_ROWS or abs(value - alone) <= 1e-9 * max(abs(alone), 1e-3) else np.nan
