"""The predictions table: the record of a run, from which every result is computed."""

import hashlib

import numpy as np
import polars as pl


def as_baseline(predictions: pl.DataFrame, name: str) -> pl.DataFrame:
    """The same rows, as if the baseline were the model. Class scores and intervals are dropped."""
    return predictions.drop("^score_.*$", "lower", "upper", strict=False).with_columns(
        score=f"baseline_{name}_score", prediction=f"baseline_{name}_prediction"
    )


def scored_rows_digest(predictions: pl.DataFrame) -> str:
    """Equal for runs that scored the same rows against the same targets, which alone may be compared."""
    columns = [
        name for name in ("sample_id", "horizon", "label_end", "target") if name in predictions.columns
    ]
    rows = predictions.select(columns).sort(columns[:-2])
    return hashlib.sha256(rows.write_ndjson().encode()).hexdigest()[:16]


def outcomes_differ(one: pl.DataFrame, other: pl.DataFrame) -> np.ndarray:
    """For each row of two tables of the same samples, whether their outcomes differ."""
    same = (one["label_end"].eq_missing(other["label_end"])).to_numpy()
    for name in {"target", "forward_return"} & {*one.columns} & {*other.columns}:
        then, now = (table[name].cast(pl.Float64).to_numpy() for table in (one, other))
        same = same & np.isclose(then, now, rtol=1e-6, atol=1e-7, equal_nan=True)
    return ~same


def values_digest(table: pl.DataFrame) -> str:
    """Of numbers, in single precision: the last bits of a sum depend on how it was grouped."""
    return hashlib.sha256(table.cast(pl.Float32).fill_null(0).to_numpy().tobytes()).hexdigest()[:16]
