"""The predictions table: the record of a run, from which every result is computed."""

import hashlib
from collections.abc import Callable, Sequence

import polars as pl

from dartboard.outputs import Outputs

Metrics = Callable[[pl.DataFrame], dict[str, float]]

LOWER_IS_BETTER = frozenset({"rmse", "mase", "mae"})


def as_baseline(predictions: pl.DataFrame, name: str) -> pl.DataFrame:
    """The same rows, as if the baseline were the model. Class scores and intervals are dropped."""
    return predictions.drop("^score_.*$", "lower", "upper", strict=False).with_columns(
        score=f"baseline_{name}_score", prediction=f"baseline_{name}_prediction"
    )


def score_table(predictions: pl.DataFrame, metrics: Metrics, baselines: Sequence[str]) -> Outputs:
    """The model's metrics overall and per fold, and every baseline's on the same rows."""
    scores = metrics(predictions)
    for name in baselines:
        for metric, value in metrics(as_baseline(predictions, name)).items():
            scores[f"baseline_{name}_{metric}"] = value
            scores.setdefault(f"baseline_{metric}", value)
    folds = [metrics(fold) for fold in predictions.partition_by("fold")]
    return Outputs(scores, {f"fold_{name}": [fold[name] for fold in folds] for name in folds[0]})


def scored_rows_digest(predictions: pl.DataFrame) -> str:
    """Equal for runs that scored the same rows against the same targets, which alone may be compared."""
    columns = [
        name for name in ("sample_id", "horizon", "label_end", "target") if name in predictions.columns
    ]
    rows = predictions.select(columns).sort(columns[:-2])
    return hashlib.sha256(rows.write_ndjson().encode()).hexdigest()[:16]
