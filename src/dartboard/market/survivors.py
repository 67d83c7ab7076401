"""Telling a panel that has lost its delisted stocks."""

import polars as pl

YEARLY_LOSS = 0.003
"""The Korean market loses about 2% of its stocks a year. A panel that loses less than this was sifted."""
SLACK_DAYS = 20
"""A symbol that ends within so many trading days of the others is halted, or was saved a little earlier."""
SMALL = "small"
"""The baseline of a panel of survivors. A stock that was small, and was later chosen, must have risen."""
USUAL_VOLUME = 250


def disappearances(bars: pl.DataFrame) -> int:
    """How many symbols end well before the panel's last day: by 20 trading days, or a tenth of its days."""
    days = bars["time"].unique().dt.date().unique().sort()
    slack = min(max(len(days) // 10, 1), SLACK_DAYS, len(days) - 1)
    last = bars.group_by("symbol").agg(pl.col("time").max().dt.date())["time"]
    return int((last < days[-1 - slack]).sum())


def survivors_only(bars: pl.DataFrame) -> bool:
    """Whether there are several symbols, and none disappears, or far fewer than in a real market."""
    if bars["symbol"][0] == bars["symbol"][-1]:
        return False
    spans = bars.group_by("symbol").agg(days=(pl.col("time").max() - pl.col("time").min()).dt.total_days())
    return disappearances(bars) <= YEARLY_LOSS * float(spans["days"].sum()) / 365


def sizes(bars: pl.DataFrame) -> pl.Series:
    """Each bar's market cap or, unless all have one, its close times its symbol's usual volume, if any."""
    if "market_cap" in bars.columns and not bars["market_cap"].has_nulls():
        return bars["market_cap"].cast(pl.Float64)
    volume = pl.col("volume").cast(pl.Float64).rolling_mean(USUAL_VOLUME, min_samples=1).over("symbol")
    return bars.select(pl.col("close") * pl.when(volume > 0).then(volume).otherwise(1)).to_series()
