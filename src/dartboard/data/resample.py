"""Coarser bars from finer ones."""

import re
from datetime import timedelta

import polars as pl

from dartboard.errors import DartboardError

ENOUGH_BARS = 100
UNITS = {"m": timedelta(minutes=1), "h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}


def bar_length(prices: pl.DataFrame) -> timedelta | None:
    """The length of the coarsest symbol's bars, or None if no symbol has two.

    A symbol's length is its shortest step. One with only a few bars may just have traded rarely.
    """
    same_symbol = pl.col("symbol") == pl.col("symbol").shift()
    steps = prices.select("symbol", step=pl.when(same_symbol).then(pl.col("time").diff()))
    shortest = steps.group_by("symbol").agg(pl.col("step").min(), pl.len())
    step = pl.col("step")
    return shortest.select(pl.coalesce(step.filter(pl.col("len") >= ENOUGH_BARS).max(), step.min())).item()


def resample(prices: pl.DataFrame, interval: str) -> pl.DataFrame:
    """Bars of `interval` ("15m", "1h", "1d", "1w"), each stamped with its start; weeks start on Monday.

    A span with no bars gets none. A halt's zeros set no open, high or low, and a span that is all halt
    stays a halt.
    """
    match = re.fullmatch(r"([1-9]\d{0,3}) ?(m|min|[hdwHDW])", str(interval).strip())
    if not match:
        raise DartboardError(f"data.interval: {interval!r} is no interval. Write it like 15m, 1h, 1d or 1w.")
    count, unit = int(match[1]), match[2][0].lower()
    wanted, found = count * UNITS[unit], bar_length(prices)
    if found is not None and (wanted < found or (found < UNITS["d"] and wanted % found)):
        raise DartboardError(
            f"data.interval: bars of {interval} cannot be made from the data's, which are {found} apart. "
            "Choose a multiple of that, or give finer data."
        )

    def traded(name: str) -> pl.Expr:
        return pl.col(name).filter(pl.col(name) > 0)

    def total(name: str) -> pl.Expr:
        return pl.when(pl.col(name).count() > 0).then(pl.col(name).sum())

    rules = {
        "open": pl.coalesce(traded("open").first(), pl.col("open").first()),
        "high": pl.col("high").max(),
        "low": pl.coalesce(traded("low").min(), pl.col("low").min()),
        "volume": total("volume"),
        "value": total("value"),
    }
    others = [name for name in prices.columns if name not in ("symbol", "time")]
    return (
        prices.group_by("symbol", pl.col("time").dt.truncate(f"{count}{unit}"), maintain_order=True)
        .agg(rules.get(name, pl.col(name).drop_nulls().last()).alias(name) for name in others)
        .select(prices.columns)
    )
