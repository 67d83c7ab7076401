"""Outcomes for the predictions that have matured, with what each baseline said of the same samples."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from dartboard.forward.account import maybe_halted, positions
from dartboard.forward.clock import DAY
from dartboard.tasks import Task

CONTEXT_DATES, CONTEXT_ROWS = 250, 100_000
"""A baseline's cut or constant is chosen on the latest samples, up to either limit."""
_OF_PRICES = "^(target|naive_error|baseline_.*_prediction)$"


def outcomes(
    task: Task, waiting: pl.DataFrame, calls: pl.DataFrame | None, sound: datetime, newest: datetime
) -> pl.DataFrame | None:
    """The other columns of those `waiting` rows whose outcome is certain. Samples count from `sound` on."""
    table, end = task.samples.table, pl.col("label_end")
    certain = pl.col("target").is_not_null() & (end < newest + DAY)
    if "trainable" in table.columns:  # A halted stock has a target at its last price, for the time being.
        certain &= pl.col("trainable") | (end < newest) | (end == pl.col("known_at"))
    if task.samples.bars is not None:
        last = maybe_halted(task.samples.bars, thin=True)
        stopped = pl.col("symbol").replace_strict(
            last["symbol"], last["last_trade"], default=None, return_dtype=pl.Datetime("us")
        )
        certain &= (end < stopped + DAY).fill_null(True)
    table = table.filter(certain)
    ids = waiting.filter(pl.col("known_at") >= sound)["sample_id"].implode()
    if (due := table.filter(pl.col("sample_id").is_in(ids))).is_empty():
        return None
    task, times = task.on(replace(task.samples, table=table)), table["known_at"]
    usual = max(sound, times.unique(maintain_order=True).tail(CONTEXT_DATES)[0], times.tail(CONTEXT_ROWS)[0])
    rows = np.flatnonzero(times >= min(usual, due["known_at"][0]))
    frame = task.laid_out(rows).with_columns(prediction=0, score=0.0, fold=0)
    if task.needs_unbroken_time:
        rows, frame = _as_traded(task, calls, due["known_at"][0])
    found = task.with_baselines(task.combine(frame), rows).filter(pl.col("sample_id").is_in(ids))
    keys = keys_of(found)
    if "last_close" in found.columns:  # In the prices of the prediction's day, should a vendor rescale them.
        then = found.select(keys).join(waiting, keys, "left", maintain_order="left")["last_close"]
        found = found.with_columns(pl.col(_OF_PRICES) * (then / found["last_close"]))
    return found.drop(set(waiting.columns) - set(keys), strict=False)


def _as_traded(task: Task, calls: pl.DataFrame | None, first: datetime) -> tuple[np.ndarray, pl.DataFrame]:
    """A trader's returns are those of the positions that it took in time."""
    table = task.samples.table
    assert task.samples.bars is not None
    rows = np.flatnonzero(table["known_at"] >= (first if calls is None else min(first, calls["known_at"][0])))
    if calls is None:
        return rows, task.laid_out(rows).with_columns(prediction=0)
    held = positions(calls, task.samples.bars).select("known_at", "prediction")
    frame = task.laid_out(rows).join(held, "known_at", "left", maintain_order="left")
    return rows, frame.with_columns(pl.col("prediction").fill_null(0))


def keys_of(table: pl.DataFrame) -> list[str]:
    return [name for name in ("sample_id", "horizon") if name in table.columns]


def given_up(
    waiting: pl.DataFrame, bars: pl.DataFrame | None, calendar: pl.Series, patience: int
) -> pl.Series:
    """Whether each row's stock has traded for `patience` bars since. If it has no prices, the market has."""
    passed = len(calendar) - calendar.search_sorted(waiting["known_at"], side="right")
    if bars is None or not (passed > patience).any():
        return passed > patience
    old = waiting.filter(passed > patience)["symbol"].unique().implode()
    own = bars.filter(pl.col("symbol").is_in(old), "traded").group_by("symbol")
    since = own.agg(since=pl.col("time").reverse().get(patience, null_on_oob=True), priced=True)
    met = waiting.select("symbol", "known_at").join(since, "symbol", "left", maintain_order="left")
    return (passed > patience) & ((met["since"] > met["known_at"]).fill_null(False) | met["priced"].is_null())
