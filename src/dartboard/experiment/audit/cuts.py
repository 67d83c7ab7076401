"""Where to cut. Some leaks show on a few dates only, so those dates are sought out."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.features.as_of import Table


def choose_cuts(
    samples: Samples, tables: dict[str, pl.DataFrame], spread: int, own: Iterable[Table] = ()
) -> set[datetime]:
    """`spread` evenly spaced instants, and the ones on which a gap or an early join would show."""
    instants, ends = samples.table["known_at"].unique().sort(), samples.table["label_end"].drop_nulls().sort()
    places = samples.table.select("symbol", time="known_at")
    if samples.features is not None:
        places = samples.features.select("symbol", "time").drop_nulls()
    places = places.filter(pl.col("time").is_between(instants[0], instants[-1], closed="left"))
    # The first instant is in every feature's warm-up. At a label's end, a label that runs on is found out.
    cuts = [instants[0], ends[len(ends) // 2]]
    cuts += instants.gather(np.linspace(0, len(instants) - 1, spread + 2).astype(int)[1:-1]).to_list()
    if places["symbol"].dtype == pl.String:
        cuts.append(_busiest(_newcomers(places)))
        cuts += [_eve(places, tables[name]) for name in ("fundamentals", "filings") if name in tables]
        cuts += [
            _eve(places, table.rows.with_columns(time=table.public))
            for table in own
            if {"symbol", "time"} <= {*table.rows.columns}
        ]
        if "prices" in tables:
            cuts.append(_busiest(_gaps(places, tables["prices"])))
    return {cut for cut in cuts if cut is not None}


def _busiest(places: pl.DataFrame) -> datetime | None:
    return None if places.is_empty() else places["time"].mode().sort()[0]


def _newcomers(places: pl.DataFrame) -> pl.DataFrame:
    """Where a symbol that joins late has its warm-up."""
    return places.group_by("symbol").min().filter(pl.col("time") > pl.col("time").min())


def _gaps(places: pl.DataFrame, prices: pl.DataFrame) -> pl.DataFrame:
    """Where a bar lacks a value that the next bar has, as on the last day of a halt."""
    missing = pl.col("open", "close", "volume").fill_nan(None).fill_null(0) == 0
    same = pl.col("symbol") == pl.col("symbol").shift(-1)
    ends = prices.filter(same, pl.any_horizontal(missing & ~missing.shift(-1))).select("symbol", "time")
    return places.join(ends, on=["symbol", "time"], how="semi")


def _eve(places: pl.DataFrame, published: pl.DataFrame) -> datetime | None:
    """The instant that comes closest before a publication about one of its symbols."""
    following = published.select("symbol", published="time").drop_nulls().sort("published")
    waits = places.sort("time").join_asof(
        following,
        left_on="time",
        right_on="published",
        by="symbol",
        strategy="forward",
        allow_exact_matches=False,
        check_sortedness=False,
    )
    wait = pl.col("published") - pl.col("time")
    return _busiest(waits.filter(wait == wait.min()))
