"""Telling a panel that has lost its delisted stocks."""

import polars as pl


def survivors_only(bars: pl.DataFrame) -> bool:
    """Whether there are several symbols, and none of them ever disappears."""
    last = bars.group_by("symbol").agg(pl.col("time").max().dt.date())["time"]
    return len(last) > 1 and last.n_unique() == 1
