"""Today's list: the newest predictions, the highest score first."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from dartboard.explanation.words import telling_words
from dartboard.models.protocol import input_kind
from dartboard.tasks import Task

SHOWN, WORDS = 10, 5


def listing(task: Task, said: pl.DataFrame, model: Any) -> pl.DataFrame:
    """The first few, in the columns that `dartboard predict` shows. A filing has its title and its words."""
    samples = task.samples
    if not (events := "text" in samples.table.columns) or said["late"].all():
        said = said.filter(
            pl.col("known_at").dt.date() == pl.col("known_at").dt.date().max()
            if events
            else pl.col("known_at") == pl.col("known_at").max()
        )
    else:
        said = said.filter(~pl.col("late"))
    if "score" in said.columns and "horizon" not in said.columns:
        said = said.sort("score", descending=True, maintain_order=True)
    table = said.head(SHOWN)
    if classes := samples.classes:
        table = table.with_columns(pl.col("prediction").replace_strict(range(len(classes)), classes))
    columns = ["symbol", "known_at", *(name for name in task.columns if name in table.columns)]
    if not events:
        return table.select(columns)
    rows = task.rows_of(table).astype(np.int64)
    table = table.select(*columns, title=samples.table["text"].gather(rows).str.extract(r"^(.*)"))
    if model is None or not input_kind(model).startswith("text"):
        return table
    return table.with_columns(
        words=pl.Series([" ".join(own[:WORDS]) for own in telling_words(task, model, rows)])
    )
