"""Opens at which nobody could have traded, because they repeat the close that a decision was made on."""

import numpy as np
import polars as pl

from dartboard.market.layout import edges
from dartboard.market.rules import Market

COPIED = 0.9
"""An auction sets a stock's daily open, so only a vendor's copy repeats the last close this often."""
STICKY = 0.1
"""Elsewhere, opens that repeat the last close this often are copies, or stay on its side of the spread."""
ERRORS = 2.5
"""How many standard errors make a correlation more than chance."""
LEAST_GAIN = 0.0005
"""A smaller predictable move, for each bar, is less than any market's costs."""
AVERAGING = 0.25
"""The correlation of successive moves in the averages of a random walk."""


def stale_symbols(bars: pl.DataFrame, market: Market) -> list[str]:
    """The symbols whose opens would let a backtest earn a bid-ask bounce, or the lag of an average.

    Their opens often repeat the last close, or stay on its side of the spread, and the move from such an open
    to its close can be told from the move before: it reverses it or, in bars with no range of their own,
    continues it just as averages do. Each suspect is tested alone, and all are tested together.

    Parameters
    ----------
    bars
        From `clean_prices`.
    market
        Korean stocks' daily bars open with an auction.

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
    auction = market.name == "krx" and not (bars["time"].head(10_000).dt.hour() > 0).any()
    symbol, open, close = pl.col("symbol"), pl.col("open"), pl.col("close")
    symbols, lengths, repeats = count_by_symbol(bars, open == close.shift())
    suspects = symbols.filter(repeats > (lengths - 1) * (COPIED if auction else STICKY))
    sided = suspects.clear()
    if not auction:  # Gaps that undo the last move show a spread, whose side may last into the open.
        undoes = (open - close.shift()) * close.diff().shift()
        back, on = (count_by_symbol(bars, way)[2].cast(pl.Int64) for way in (undoes < 0, undoes > 0))
        sided = symbols.filter((back - on > ERRORS * (back + on).sqrt()) & ~symbols.is_in(suspects.implode()))
    if (suspects := pl.concat([suspects, sided])).is_empty():
        return []

    def scaled(move: pl.Expr) -> pl.Expr:
        return ((move - move.mean()) / move.std()).clip(-4, 4).fill_nan(None)

    move = (close / close.shift()).log()
    gain = pl.when((open == close.shift()) | symbol.is_in(sided.implode())).then((close / open).log())
    ranged = (pl.col("high") > pl.max_horizontal(open, close)) | (
        pl.col("low") < pl.min_horizontal(open, close)
    )
    sums = (
        bars.filter(symbol.is_in(suspects.implode()), open.is_not_null())
        .group_by("symbol")
        .agg(
            bars=pl.len(),
            count=gain.count(),
            next=(scaled(gain) * scaled(move).shift()).sum(),
            later=(scaled(gain) * scaled(move).shift(2)).sum(),
            squares=((scaled(gain) * scaled(move).shift()) ** 2).sum(),
            size=gain.std() * gain.count(),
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
    stale = (bounces | averaged) & (
        pl.col("next").abs() / count * pl.col("size") / pl.col("bars") > LEAST_GAIN
    )
    together = sums.select(pl.exclude("symbol").sum()).select(stale).item()
    return sorted((sums if together else sums.filter(stale))["symbol"])


def count_by_symbol(bars: pl.DataFrame, which: pl.Expr) -> tuple[pl.Series, pl.Series, pl.Series]:
    """The symbols, how many bars each has, and how many of those are `which`."""
    starts, marked = edges(bars), bars.select(which.fill_null(False)).to_series().arg_true().to_numpy()
    counts = np.diff(np.searchsorted(marked, starts.astype(marked.dtype)))
    return bars["symbol"].gather(starts[:-1]), pl.Series(np.diff(starts)), pl.Series(counts)


def without_opens(bars: pl.DataFrame, symbols: list[str]) -> pl.DataFrame:
    """Whatever would be bought at these symbols' opens is then bought at the close."""
    return bars.with_columns(pl.when(~pl.col("symbol").is_in(symbols)).then("open")) if symbols else bars
