"""What the datasets that make a sample of each bar share."""

import polars as pl

SAMPLE_ID = pl.format("{}@{}", "symbol", pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S"))


def label_end(bars: pl.DataFrame, horizon: int) -> pl.Expr:
    """The time `horizon` rows on. That a jump was pre-delisting trading shows once the stock has gone."""
    calendar = bars["time"].unique().sort()
    last = pl.lit(calendar).search_sorted(pl.col("time").max().over("symbol"))
    gone = pl.lit(calendar).gather((last + 1).clip(upper_bound=len(calendar) - 1))
    jumps = (pl.col("segment").shift(-horizon) > pl.col("segment")).over("symbol")
    return pl.when(jumps).then(gone).otherwise(pl.col("time").shift(-horizon).over("symbol"))
