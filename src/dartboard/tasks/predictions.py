"""The predictions table: the record of a run, from which every result is computed."""

import hashlib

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


def values_digest(table: pl.DataFrame) -> str:
    """Of numbers, in single precision: the last bits of a sum depend on how it was grouped."""
    return hashlib.sha256(table.cast(pl.Float32).fill_null(0).to_numpy().tobytes()).hexdigest()[:16]
