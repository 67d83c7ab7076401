"""Columns of the user's own that track what came later too well to have been known before it.

Altering the data after a cut cannot find these, since the future is written in rows that are dated before it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.experiment.audit.findings import Finding
from dartboard.features.as_of import Table

CHECK = "too good"
HORIZONS = (1, 5, 20, 60)
OF_RETURNS = 0.3
"""Twice the rank correlation of the best known factors with later returns."""
AS_DATED = 0.8
"""Before the lag, more is honest: a day in New York ends after Seoul's close, and moves Seoul's next day."""
OF_CLASSES, OF_NUMBERS = 0.7, 0.9
"""An AUC of 0.85. A number such as volatility persists, and is foretold far better than a return."""
DEVIATIONS = 4
INDEPENDENT_STOCKS = 30
MAX_ROWS = 300_000


def too_good(samples: Samples, tables: Mapping[str, Table]) -> Iterator[Finding]:
    """For each column that the features read, the first sign that it holds the future."""
    for place, features in samples.brought.items():
        owner, _, column = place.partition(".")
        signs = [_of_returns(samples, tables[owner], column), _of_target(samples, features)]
        if sign := next((sign for found in signs for sign in found), None):
            yield Finding(
                CHECK, place, f"{sign}. Date each row by when it became public, or set its lag_days."
            )


def _of_returns(samples: Samples, table: Table, column: str) -> Iterator[str]:
    if samples.bars is None or table.categories(column) is not None or "time" not in table.rows.columns:
        return
    bars = samples.bars
    if (share := -(-bars.height // MAX_ROWS)) > 1 and bars["symbol"].n_unique() >= share * INDEPENDENT_STOCKS:
        bars = bars.filter(pl.col("symbol").rle_id() % share == 0)
    views = [(table, OF_RETURNS, "")]
    views += [(replace(table, lag_days=0), AS_DATED, "as dated, ")] * (table.lag_days == 1)
    calendar = bars["time"].unique().sort()
    for view, limit, how in views:
        rows = bars.select("symbol", "time", "close", "segment", x=view.at(bars, [column])[0][column])
        # Only where a value is new: carried on, it would drift away from the return that it holds.
        new = pl.col("x").ne_missing(pl.col("x").shift())
        for horizon in HORIZONS:
            later = (pl.col("close").shift(-horizon) / pl.col("close")).over("symbol", "segment")
            pairs = rows.select("time", "x", y=pl.when(new).then(later)).drop_nulls()
            spans = pl.Series(calendar.search_sorted(pairs["time"].unique()) // horizon).n_unique()
            if (found := _beyond(pairs, limit, spans)) is not None:
                yield f"{how}its rank correlation with the return of the next {horizon} bars is {found:.2f}"


def _of_target(samples: Samples, features: list[str]) -> Iterator[str]:
    table = samples.labelled().table
    if samples.features is None or not samples.dated or not table["target"].dtype.is_numeric():
        return
    table = table.gather_every(-(-table.height // MAX_ROWS))
    limit = OF_NUMBERS
    if len(samples.classes) == 2:  # With a rare class, even a perfect ranking has a low correlation.
        share = table["target"].to_numpy().mean()
        limit = OF_CLASSES * np.sqrt(3 * share * (1 - share))
    instants = table["known_at"].unique().sort()
    lengths = instants.search_sorted(table["label_end"]).cast(pl.Int64) - instants.search_sorted(
        table["known_at"]
    )
    spans = len(instants) / max(np.median(lengths.to_numpy()), 1)
    for name in features:
        pairs = table.select(time="known_at", x=samples.features[name].gather(table["row"]), y="target")
        if (found := _beyond(pairs.fill_nan(None).drop_nulls(), limit, spans)) is not None:
            yield f"the feature {name} has a rank correlation of {found:.2f} with the target"


def _beyond(pairs: pl.DataFrame, limit: float, spans: float) -> float | None:
    """The rank correlation of `x` and `y`, across stocks or through time, if above `limit` and no chance.

    `spans` is how many of the outcomes do not overlap in time.
    """
    if pairs.is_empty():
        return None
    both = pl.col("x", "y")
    across = pairs.select(((both.rank() - 0.5) / pl.len() - 0.5).over("time"))
    dates = pairs.group_by("time").agg(both.mean())
    # A series of the date alone can only foretell the market as a whole.
    through = (pairs if across["x"].abs().max() else dates).select(both.rank())
    spans = min(spans, dates.height)
    stocks = min(pairs.height / dates.height - 1, INDEPENDENT_STOCKS)
    for ranks, count in ((across, spans * stocks), (through, spans)):
        found = ranks.select(pl.corr("x", "y")).item()
        if found is not None and abs(found) > limit and abs(found) * np.sqrt(count) > DEVIATIONS:
            return found
    return None
