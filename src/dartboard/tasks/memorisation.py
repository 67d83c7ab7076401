"""How much of a text model's score is a lookup, and where it was most sure and wrong."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dartboard.spreadsheets import csv_bytes
from dartboard.tasks.base import Task
from dartboard.tasks.predictions import as_baseline

MISTAKES = 50
SHOWN_CHARACTERS = 500


class Memorisation:
    """`splits` has each fold's training and test rows. A test text is seen if one like it was trained on."""

    def __init__(
        self, task: Task, predictions: pl.DataFrame, splits: Sequence[tuple[np.ndarray, np.ndarray]]
    ) -> None:
        alike = task.samples.first_alike
        self.task, self.predictions = (
            task,
            predictions.with_columns(
                text=task.samples.table["text"].gather(np.concatenate([test for _, test in splits])),
                seen=np.concatenate([np.isin(alike[test], alike[train]) for train, test in splits]),
            ),
        )

    def metrics(self) -> dict[str, float]:
        unseen = self.predictions.filter(~pl.col("seen"))
        scores = {"seen_share": 1 - unseen.height / self.predictions.height, "n_unseen": float(unseen.height)}
        if unseen.height:
            scores |= {f"unseen_{name}": value for name, value in self.task.measure(unseen).items()}
            headline = self.task.headline
            for name in self.task.baselines:
                scores[f"unseen_baseline_{name}_{headline.name}"] = headline(as_baseline(unseen, name))
        return scores

    def files(self) -> dict[str, bytes]:
        return (
            {"confident_mistakes.csv": csv_bytes(_mistakes(self.predictions))}
            if self.task.samples.classes
            else {}
        )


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
