"""What differs between two builds of a dataset, among the things that were known by a cut."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.experiment.audit.findings import moment

TOLERANCE = 1e-5
"""Relative. Single-precision sums differ by less when their rows are grouped otherwise."""


@dataclass(frozen=True)
class Move:
    check: str
    column: str
    what: str
    """Such as `9 of 40 values moved`."""
    example: str


def moved_samples(
    before: Samples, after: Samples, cut: datetime | None, end: datetime = datetime.max
) -> Iterator[Move]:
    """Inputs known by `cut`, and outcomes settled by then. With no cut, all of both.

    If the data was removed from `end` on, a sample whose label was still open then may come or go.
    """
    old, new = (_known(samples, cut) for samples in (before, after))
    yield from _membership(old, new, pl.lit(True) if end == datetime.max else pl.col("label_end") <= end)
    old, new = paired(old, new, ["sample_id"])
    inputs = [name for name in old.columns if name in ("symbol", "known_at", "text") or _is_baseline(name)]
    for name in inputs:
        check = "baselines" if _is_baseline(name) else "texts" if name == "text" else "samples"
        yield from moved_columns(check, old, new, [name], old.select("sample_id"))
    if before.features is not None and after.features is not None:
        yield from _features(before.features, after.features, old, new, cut)
    old, new = old.filter("settled"), new.filter(old["settled"])
    outcomes = [name for name in old.columns if name not in (*inputs, "sample_id", "row", "settled")]
    yield from moved_columns("targets", old, new, outcomes, old.select("sample_id"))


def paired(old: pl.DataFrame, new: pl.DataFrame, keys: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that both tables have, in the first one's order."""
    left, right = _pairs(old, new, keys)
    return old[left], new[right]


def moved_columns(
    check: str, old: pl.DataFrame, new: pl.DataFrame, names: Iterable[str], places: pl.DataFrame
) -> Iterator[Move]:
    """`old` and `new` are row-aligned, and `places` names their rows."""
    for name in names:
        if name not in old.columns or name not in new.columns:
            # A column that says nothing yet may come or go, such as the dummy of a stock that lists later.
            if (old if name in old.columns else new)[name].n_unique() > 1:
                yield Move(check, name, "the column came or went", "")
        elif len(rows := np.flatnonzero(differs(old[name], new[name]))):
            last = int(rows[-1])
            place = " ".join(
                moment(key) if isinstance(key, datetime) else str(key) for key in places.row(last)
            )
            example = f"{place}: {_shown(old[name][last])} became {_shown(new[name][last])}"
            yield Move(check, name, f"{len(rows):,} of {old.height:,} values moved", example)


def differs(old: pl.Series, new: pl.Series) -> np.ndarray:
    """For each row, whether it differs by more than rounding. Null and NaN are one value."""
    if old.equals(new):
        return np.zeros(len(old), bool)
    if not all(column.dtype.is_numeric() or column.dtype == pl.Array for column in (old, new)):
        return old.ne_missing(new.cast(old.dtype, strict=False)).to_numpy()
    a, b = (column.to_numpy().astype(float).reshape(len(old), -1) for column in (old, new))
    finite = np.abs(a[np.isfinite(a)])
    usual = np.median(finite) if len(finite) else 0
    close = np.isclose(a, b, rtol=TOLERANCE, atol=TOLERANCE * usual + 1e-12, equal_nan=True)
    return np.logical_not(close.all(axis=1))


def _known(samples: Samples, cut: datetime | None) -> pl.DataFrame:
    """The samples known by `cut`. Classes go by name, as their numbers depend on which ones occur."""
    table, settled = samples.table, pl.col("target").is_not_null()
    if samples.classes:
        names = dict(enumerate(map(str, samples.classes)))
        table = table.with_columns(pl.col("target").cast(pl.Int64).replace_strict(names, default=None))
    if cut is None:
        return table.with_columns(settled=settled)
    return table.filter(pl.col("known_at") <= cut).with_columns(
        settled=settled & (pl.col("label_end") <= cut)
    )


def _membership(old: pl.DataFrame, new: pl.DataFrame, due: pl.Expr) -> Iterator[Move]:
    """A sample that loses its target is no longer scored, and so has gone too."""
    old, new = (table.filter(pl.col("target").is_not_null()) for table in (old, new))
    gone = old.filter(due).join(new, on="sample_id", how="anti", maintain_order="left")
    come = new.filter(due).join(old, on="sample_id", how="anti", maintain_order="left")
    if gone.height or come.height:
        example = f"{gone['sample_id'][-1]} went" if gone.height else f"{come['sample_id'][-1]} came"
        yield Move("samples", "sample_id", f"{gone.height:,} went and {come.height:,} came", example)


def _features(
    before: pl.DataFrame, after: pl.DataFrame, old: pl.DataFrame, new: pl.DataFrame, cut: datetime | None
) -> Iterator[Move]:
    """Every row dated up to the cut, and each known sample's own row whatever its date."""
    left, right = (table["row"].to_numpy().astype(np.int64) for table in (old, new))
    if cut is not None:
        early = _pairs(before, after, ["symbol", "time"], pl.col("time") <= cut)
        partner = np.full(before.height, -1)
        partner[early[0]] = early[1]
        extra = partner[left] != right
        left, right = np.append(early[0], left[extra]), np.append(early[1], right[extra])
    places = before.select("symbol", "time")[left]
    for name in dict.fromkeys(before.drop("symbol", "time").columns + after.drop("symbol", "time").columns):
        # A column at a time, so that no second copy of all the features is held.
        column = pl.selectors.by_name(name, require_all=False)
        a, b = before.select("time", column)[left], after.select("time", column)[right]
        yield from moved_columns("features", a, b, [name], places)


def _pairs(
    old: pl.DataFrame, new: pl.DataFrame, keys: list[str], condition: pl.Expr | bool = True
) -> tuple[np.ndarray, np.ndarray]:
    left, right = (table.select(keys).with_row_index().filter(condition) for table in (old, new))
    rows = left.join(right, on=keys, maintain_order="left")
    return rows["index"].to_numpy().astype(np.int64), rows["index_right"].to_numpy().astype(np.int64)


def _is_baseline(name: str) -> bool:
    return name.startswith(("baseline_", "clue_"))


def _shown(value: Any) -> str:
    if isinstance(value, pl.Series):
        return f"[{', '.join(map(_shown, value.tail(3)))}]"
    if isinstance(value, datetime):
        return moment(value)
    if isinstance(value, float):
        return f"{value:.7g}"
    return "missing" if value is None else repr(value if len(str(value)) <= 30 else f"…{str(value)[-29:]}")
