"""Which rows to look at, where there are too many."""

import numpy as np
import polars as pl

from dartboard.datasets.winner_loser import MIN_STOCKS
from dartboard.metrics.ranks import DATE


def evenly(count: int, most: int) -> np.ndarray:
    """Up to `most` of the numbers below `count`, evenly spaced. The last is always among them."""
    return np.unique(np.linspace(count - 1, 0, min(count, max(most, 1))).round().astype(int))


def thinned(known_at: pl.Series, most: int) -> np.ndarray:
    """About `most` of the rows, in order: all those of evenly spaced dates."""
    if len(known_at) <= most or known_at.has_nulls():
        return evenly(len(known_at), most)
    date = known_at.rle_id().to_numpy()
    dates = int(date[-1]) + 1
    return np.flatnonzero(np.isin(date, evenly(dates, dates * most // len(date)), kind="table"))


def is_cross_section(table: pl.DataFrame) -> bool:
    """Whether nearly every row is a stock's bar, on a date that has enough others to be ranked among."""
    if table["known_at"].has_nulls() or "text" in table.columns:
        return False
    sizes = table.group_by(pl.selectors.by_name(*DATE, require_all=False)).len()["len"].to_numpy()
    return bool(sizes[sizes >= MIN_STOCKS].sum() >= 0.9 * table.height)
