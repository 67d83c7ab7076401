"""What samples must tell of the user's own tables: which inputs are stale, and which teach nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.outputs import Outputs

if TYPE_CHECKING:
    from dartboard.datasets.source import Data


def with_origins(samples: Samples, data: Data) -> Samples:
    """The samples, with what `data` learnt while they were built."""
    outputs = Outputs(tags={f"caveat_{topic}": text for topic, text in data.caveats.items()})
    samples = replace(samples, tables=data.tables.described())
    if samples.features is None or "row" not in samples.table.columns:
        return replace(samples, outputs=samples.outputs | outputs)
    names = set(samples.feature_names)
    brought = {
        column: kept
        for column, own in data.origins.brought.items()
        if (kept := [*filter(names.__contains__, own)])
    }
    samples = replace(samples, brought=brought, stale=data.origins.stale)
    if samples.stale is not None:
        stale = stale_samples(samples).filter(samples.table["target"].is_not_null())
        outputs.metrics["stale_inputs"] = count = float(stale.sum())
        if count:
            outputs.tags["caveat_stale"] = (
                f"{count:,.0f} of {len(stale):,} samples have an input whose next row was overdue or whose "
                "last had expired."
            )
    return replace(samples, outputs=samples.outputs | outputs)


def stale_samples(samples: Samples) -> pl.Series:
    """For each sample, whether a table that its features read was overdue or had expired."""
    if samples.stale is None or samples.stale.is_empty() or samples.features is None:
        return pl.repeat(False, len(samples), eager=True)
    keys = samples.features.select("symbol", "time")[samples.table["row"]]
    marked = keys.join(samples.stale.with_columns(stale=True), keys.columns, "left", maintain_order="left")
    return marked["stale"].fill_null(False)


def check_learnable(samples: Samples, trains: Sequence[np.ndarray]) -> None:
    """Refuse a column of the user's that is missing or constant in every fold's training rows."""
    if not samples.brought or samples.features is None:
        return
    features, present = samples.features, set(samples.feature_names)
    folds = [samples.table["row"].gather(samples.trainable(train)) for train in reversed(trains)]
    for column, names in samples.brought.items():
        series = [features[name].fill_nan(None) for name in names if name in present]
        if not series or any(
            own.gather(rows).drop_nulls().n_unique() > 1 for rows in folds for own in series
        ):
            continue
        table = column.partition(".")[0]
        dates = features["time"].filter(series[0].is_not_null())
        if any(own.gather(rows).count() for rows in folds for own in series):
            cause = "has one value throughout the training rows of every fold"
        elif dates.is_empty():
            cause = "has no value for any sample. Check its symbols and dates"
        else:
            last = max(features["time"].gather(rows).drop_nulls().sort()[-1] for rows in folds)
            cause = (
                f"has no value in any fold's training rows: it begins on {dates.sort()[0]:%Y-%m-%d}, "
                f"and training ends on {last:%Y-%m-%d}"
            )
        choose = "" if table == "prices" else f" (data.tables.{table}.features=[a,b] chooses columns)"
        raise DartboardError(
            f"No model can learn from {column}, which {cause}. Give it more history, set a later "
            f"validation.start, or leave it out{choose}. `dartboard score` judges a finished signal."
        )
