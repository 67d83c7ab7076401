"""Real prices that need no download."""

import polars as pl


def sp500() -> pl.DataFrame:
    """Daily bars of the S&P 500 index, 1999 to 2018, which ship with the `arch` package."""
    from arch.data import sp500 as source  # Importing arch takes a second or more.

    bars = source.load()
    return pl.DataFrame(
        {
            "symbol": "SP500",
            "time": bars.index.to_numpy().astype("datetime64[us]"),
            **{
                name.lower(): bars[name].to_numpy(float)
                for name in ("Open", "High", "Low", "Close", "Volume")
            },
        }
    )
