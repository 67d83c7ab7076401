"""Opens at which nobody could have traded, because they repeat the close that a decision was made on."""

import polars as pl

from dartboard.market.rules import Market

COPIED = 0.9
"""An auction sets a stock's daily open, so only a vendor's copy repeats the last close this often."""
STICKY = 0.4
"""Where trading never stops, an open that repeats the last close this often is on its side of the spread."""
ERRORS = 2.5
"""How many standard errors make a correlation more than chance."""
LEAST_GAIN = 0.0005
"""A smaller predictable move, for each bar, is less than any market's costs."""
AVERAGING = 0.25
"""The correlation of successive moves in the averages of a random walk."""


def stale_symbols(bars: pl.DataFrame, market: Market) -> list[str]:
    """The symbols whose opens would let a backtest earn a bid-ask bounce, or the lag of an average.

    Their opens mostly repeat the last close, and the move from there to the next close can be told from the
    move before: it reverses it or, in bars with no range of their own, continues it just as averages do.
    Each symbol is tested alone, and all that repeat their closes are tested together.

    Parameters
    ----------
    bars
        From `clean_prices`.
    market
        Coins, like intraday bars, have no opening auction.

    Returns
    -------
    list of str

    Examples
    --------
    >>> from dartboard.market.rules import MARKETS
    >>> close = pl.Series([99.0, 101.0] * 50)
    >>> bars = pl.DataFrame({"symbol": "A", "open": close.shift(), "high": 101, "low": 99, "close": close})
    >>> stale_symbols(bars.with_columns(time=pl.datetime(2024, 1, 2)), MARKETS["other"])
    ['A']
    """
    continuous = market.name == "crypto" or (bars["time"].head(10_000).dt.hour() > 0).any()
    symbol, open, close = pl.col("symbol"), pl.col("open"), pl.col("close")
    lengths, symbols = bars["symbol"].rle().struct.unnest()
    repeats = (bars["open"] == bars["close"].shift()).fill_null(False).cum_sum().gather(lengths.cum_sum() - 1)
    suspects = symbols.filter(
        repeats - repeats.shift(fill_value=0) > (lengths - 1) * (STICKY if continuous else COPIED)
    )
    if suspects.is_empty():
        return []

    def scaled(move: pl.Expr) -> pl.Expr:
        return ((move - move.mean()) / move.std()).clip(-4, 4).fill_nan(None)

    gain, move = (close / open).log(), (close / close.shift()).log()
    ranged = (pl.col("high") > pl.max_horizontal(open, close)) | (
        pl.col("low") < pl.min_horizontal(open, close)
    )
    sums = (
        bars.filter(symbol.is_in(suspects.implode()), open.is_not_null())
        .group_by("symbol")
        .agg(
            count=pl.len(),
            next=(scaled(gain) * scaled(move).shift()).sum(),
            later=(scaled(gain) * scaled(move).shift(2)).sum(),
            squares=((scaled(gain) * scaled(move).shift()) ** 2).sum(),
            size=gain.std() * pl.len(),
            ranged=ranged.sum(),
        )
    )
    count, error = pl.col("count"), ERRORS * pl.col("squares").sqrt()
    bounces = pl.col("next") < -error
    averaged = (
        pl.col("next").is_between(pl.max_horizontal(error, AVERAGING * count / 2), AVERAGING * count + error)
        & (pl.col("later") < error)
        & (pl.col("ranged") == 0)
    )
    stale = (bounces | averaged) & (pl.col("next").abs() / count * pl.col("size") / count > LEAST_GAIN)
    together = sums.select(pl.exclude("symbol").sum()).select(stale).item()
    return sorted((sums if together else sums.filter(stale))["symbol"])
