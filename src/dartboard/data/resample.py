"""Coarser bars from finer ones."""

import re
from datetime import timedelta

import polars as pl

from dartboard.errors import DartboardError

ENOUGH_BARS = 100
STRAY_SHARE = 0.01
UNITS = {"m": timedelta(minutes=1), "h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}


def bar_length(prices: pl.DataFrame) -> timedelta | None:
    """The length of the coarsest symbol's bars, or None if no symbol has two.

    A symbol's length is its shortest step, unless a few stray rows break a regular one. A symbol with only a
    few bars may just have traded rarely.
    """
    same_symbol = pl.col("symbol") == pl.col("symbol").shift()
    steps = prices.select("symbol", step=pl.col("time").diff()).filter(prices.select(same_symbol).to_series())
    counts = steps.group_by("symbol", "step").len()
    step, count = pl.col("step"), pl.col("len")
    usual = step.sort_by(count, step, descending=[True, False]).first()
    strays = count.filter(step < usual).sum()
    regular = (count.max() >= 0.5 * count.sum()) & (count.max() >= 3 * strays)
    regular &= strays <= pl.max_horizontal(2, count.sum() * STRAY_SHARE)
    lengths = counts.group_by("symbol").agg(
        step=pl.when(regular).then(usual).otherwise(step.min()), len=count.sum() + 1
    )
    return lengths.select(pl.coalesce(step.filter(count >= ENOUGH_BARS).max(), step.min())).item()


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
        # The base from which the span's move is that of its days, compounded.
        "base_price": pl.when(~pl.col("base_price").has_nulls()).then(
            pl.col("base_price").first() * (pl.col("base_price") / pl.col("close").shift()).product()
        ),
    }
    others = [name for name in prices.columns if name not in ("symbol", "time")]
    return (
        prices.group_by("symbol", pl.col("time").dt.truncate(f"{count}{unit}"), maintain_order=True)
        .agg(rules.get(name, pl.col(name).drop_nulls().last()).alias(name) for name in others)
        .select(prices.columns)
    )
