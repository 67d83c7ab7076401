"""Prices that a program made from other prices. Their next move can be foretold, and never earned."""

import polars as pl

from dartboard.errors import DartboardError
from dartboard.market.stale_opens import count_by_symbol

ROWS, MIN_BARS = 50_000, 100
"""How many rows tell how a file was made, and the fewest bars that a symbol is judged on."""
FILLED = 0.03
"""The share of the closes that may lie exactly halfway between their neighbours, on a fine grid of prices."""
MOMENTUM, ERRORS = 0.2, 4
"""No traded price's move has such a correlation with the last but one, by so many standard errors."""


def refuse_made_up(bars: pl.DataFrame) -> None:
    """Raise a `DartboardError` for Heikin-Ashi candles, and for gaps filled by a straight line.

    Examples
    --------
    >>> close = pl.Series([100.0 + n * n % 97 if n % 3 == 0 else None for n in range(301)]).interpolate()
    >>> refuse_made_up(pl.DataFrame({"symbol": "A", "open": close, "close": close}))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    dartboard.errors.DartboardError: The prices of A have gaps filled by interpolation...
    """
    open, close = pl.col("open"), pl.col("close")
    step, usual = close.diff(), close.diff().abs().median()
    body = (close - open).shift().abs()

    def repeats(lag: int) -> pl.Expr:
        return ((step != 0) & (step.diff(lag).abs() < 1e-6 * usual)).mean()

    found = (
        bars.head(ROWS)
        .group_by("symbol", maintain_order=True)
        .agg(
            count=pl.len(),
            straight=repeats(1),
            # On a grid of ticks, two equal steps in a row are chance, and so are two equal ones apart.
            chance=pl.mean_horizontal(repeats(lag) for lag in range(6, 16)),
            wanders=step.sign().diff().abs().mean(),
            candles=((open - (open + close).shift() / 2).abs() < 0.1 * body).filter(body > 0).mean(),
        )
        .filter(pl.col("count") >= MIN_BARS, pl.col("wanders") > 0.2)
    )
    luck = 3 * pl.col("chance") + 8 / pl.col("count")
    for symbol in found.filter(pl.col("straight") > FILLED + luck)["symbol"].head(1):
        raise DartboardError(
            f"The prices of {symbol} have gaps filled by interpolation, so those rows already hold part of "
            "the next real price. Give the file without the filled rows."
        )
    for symbol in found.filter(pl.col("candles") > 0.8)["symbol"].head(1):
        raise DartboardError(
            f"The bars of {symbol} are Heikin-Ashi candles: averages, at which nobody could trade. "
            "Export ordinary candles."
        )


def smoothed_symbols(bars: pl.DataFrame) -> list[str]:
    """The symbols with one price a bar, whose moves carry on for several bars as a moving average's do."""
    symbols, lengths, ranged = count_by_symbol(bars, pl.col("high") > pl.col("low"))
    suspects = symbols.filter((ranged == 0) & (lengths >= MIN_BARS))
    if suspects.is_empty():
        return []
    move = (pl.col("close") / pl.col("close").shift()).log().rank()
    found = (
        bars.filter(pl.col("symbol").is_in(suspects.implode()), "traded")
        .group_by("symbol")
        .agg(momentum=pl.corr(move, move.shift(2)).fill_nan(0), error=1 / pl.len().sqrt())
    )
    return sorted(
        found.filter(pl.col("momentum") > pl.max_horizontal(MOMENTUM, ERRORS * pl.col("error")))["symbol"]
    )
