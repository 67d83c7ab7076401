"""Telling a panel that has lost its delisted stocks."""

import polars as pl


def disappearances(bars: pl.DataFrame) -> int:
    """How many symbols end before the panel's last day."""
    last = bars.group_by("symbol").agg(pl.col("time").max().dt.date())["time"]
    return int((last < last.max()).sum())


def survivors_only(bars: pl.DataFrame) -> bool:
    """Whether there are several symbols, and none of them ever disappears."""
    return bars["symbol"][0] != bars["symbol"][-1] and not disappearances(bars)
