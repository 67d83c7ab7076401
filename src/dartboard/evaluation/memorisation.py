"""How much of a text model's score is a lookup, and where it was most sure and wrong."""

import polars as pl

from dartboard.evaluation.predictions import Metrics, as_baseline
from dartboard.outputs import Outputs
from dartboard.spreadsheets import csv_bytes

MISTAKES = 50
SHOWN_CHARACTERS = 500


def memorisation(predictions: pl.DataFrame, texts: pl.Series, seen: pl.Series, metrics: Metrics) -> Outputs:
    """`seen` says which test texts also occur in their fold's training rows."""
    unseen = predictions.filter(~seen)
    scores = {"seen_share": 1 - unseen.height / predictions.height, "n_unseen": float(unseen.height)}
    if unseen.height:
        scores |= {f"unseen_{name}": value for name, value in metrics(unseen).items()}
        for column in predictions.select("^baseline_.*_prediction$").columns:
            name = column.removeprefix("baseline_").removesuffix("_prediction")
            baseline = metrics(as_baseline(unseen, name))
            scores |= {f"unseen_baseline_{name}_{metric}": value for metric, value in baseline.items()}
    mistakes = _mistakes(predictions.with_columns(text=texts, seen=seen))
    return Outputs(scores, files={"confident_mistakes.csv": csv_bytes(mistakes)})


def _mistakes(predictions: pl.DataFrame) -> pl.DataFrame:
    """The surest mistakes, a row per distinct one, with `times` for how often it was made.

    Scores may be margins, cut at a threshold of each fold's own, so `confidence` is a rank: the share of that
    fold's predictions of the same class that were no surer.
    """
    sureness = pl.col("score")
    if "score_0" not in predictions.columns:
        sureness = pl.when(pl.col("prediction") == 1).then(sureness).otherwise(-sureness)
    same = ["text", "target", "prediction"]
    shown = [
        "confidence",
        "times",
        "target",
        "prediction",
        "score",
        "seen",
        "sample_id",
        "symbol",
        "known_at",
    ]
    return (
        predictions.with_columns(confidence=(sureness.rank("max") / pl.len()).over("fold", "prediction"))
        .filter(pl.col("prediction") != pl.col("target"))
        .with_columns(times=pl.len().over(same))
        .sort("confidence", descending=True, maintain_order=True)
        .unique(same, keep="first", maintain_order=True)
        .head(MISTAKES)
        .select(*shown, pl.col("text").str.head(SHOWN_CHARACTERS))
    )
