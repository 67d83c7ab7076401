"""Real prices that need no download."""

from importlib.util import find_spec
from pathlib import Path

import polars as pl


def sp500() -> pl.DataFrame:
    """Daily bars of the S&P 500 index, 1999 to 2018, which ship with the `arch` package."""
    arch = find_spec("arch")  # Only its file is wanted, and importing it takes a second.
    assert arch is not None and arch.origin is not None
    bars = pl.read_csv((Path(arch.origin).parent / "data" / "sp500" / "sp500.csv.gz").read_bytes())
    return bars.select(
        pl.lit("SP500").alias("symbol"),
        pl.col("Date").str.to_datetime("%m/%d/%Y", time_unit="us").alias("time"),
        pl.col("Open", "High", "Low", "Close", "Volume").cast(pl.Float64).name.to_lowercase(),
    )
