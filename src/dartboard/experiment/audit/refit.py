"""One of a cell's folds, fitted again on other versions of its samples."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import polars as pl

from dartboard.core import Evaluation
from dartboard.datasets.samples import Samples
from dartboard.experiment.audit.compare import Move, moved_columns, paired


def refit(evaluation: Evaluation, fold: int, samples: Samples) -> pl.DataFrame:
    """The fold's predictions, with its training and test samples held fixed by their ids.

    Samples that have gone are passed over, as are training samples that have lost their target.
    """
    ids = evaluation.samples.table["sample_id"]
    train, test = (pl.col("sample_id").is_in(ids.gather(rows).implode()) for rows in evaluation.splits[fold])
    train &= pl.col("target").is_not_null()
    held = replace(samples, table=samples.table.filter(train | test))
    rows = held.table.select(train=train, test=test)
    split = rows["train"].arg_true().to_numpy(), rows["test"].arg_true().to_numpy()
    return next(evaluation.on(held, [split]).folds())[0].predictions


def prediction_cuts(evaluation: Evaluation) -> dict[datetime, int]:
    """Cuts, each with the fold that it falls in.

    At a block's first instant, any overlap with training shows. In its middle, so does a model that reads
    later rows of the block that it is predicting.
    """
    known_at, last = evaluation.samples.table["known_at"], len(evaluation.splits) - 1
    first_block, last_block = (known_at.gather(evaluation.splits[n][1]).unique().sort() for n in (0, last))
    return {last_block[(len(last_block) - 1) // 2]: last, first_block[0]: 0}


def moved_predictions(old: pl.DataFrame, new: pl.DataFrame, decided: str, cut: datetime) -> Iterator[Move]:
    keys: list[str] = [name for name in ("sample_id", "horizon") if name in old.columns]
    old, new = paired(old.filter(pl.col("known_at") <= cut), new, keys)
    return moved_columns("predictions", old, new, old.select(decided).columns, old.select("sample_id"))
