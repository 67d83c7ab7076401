"""Halts, splits and impossible jumps: from prices as a file has them to bars that can be trusted."""

from __future__ import annotations

import numpy as np
import polars as pl

from dartboard.market.rules import Market

ROUNDING = 0.01
"""How far past the limit a vendor's adjusted and rounded prices may go, besides one tick."""
ADJ_CLOSE_NOISE = 5e-4
"""A smaller change in Adj Close / Close is rounding. Following it would turn flat days into moves."""
LARGE_DIVIDEND = 0.10
"""A larger change must show in Close too. If it does not, the stock's later dividends are not believed:
Yahoo has served dividends fifty times too large."""
SPLIT_MOVE = 0.30
"""Where there is no price limit, the smallest move that a change in the share count may explain."""
MISSING_DAYS = 2
"""Up to this many missing days widen the limit. A longer gap is just what a split looks like."""
LONG_HALT = np.timedelta64(42, "D")
"""After about 30 trading days of halt, an auction sets the open between half and twice the last close."""
RESCALING, QUIET_RANGE = 9, 1.2
"""Where the market is unknown, an open this many times off, on a day this quiet, is a change of units."""
CLEARANCE_DAYS = 7
"""The length of pre-delisting trading (정리매매), which has no limit."""


def clean_prices(prices: pl.DataFrame, market: Market) -> pl.DataFrame:
    """The rows of a price table (sorted by symbol and time), adjusted, with four more columns.

    - `factor`: adjusted price / the file's price. Prices are adjusted forward, so later data never changes
      earlier rows, and only on evidence: Adj Close, or a share count that offsets the jump. Volume is
      divided by it. `adj_close` is dropped, as its level tells of later dividends.
    - `traded`: false on a halt, where open, high and low are null and close is the last traded one.
    - `segment`: rises by one at each jump that the market's rules forbid, judged from the past alone.
    - `fault`: true at such a jump, unless the stock was in its last days before delisting.
    """
    bars = prices.with_columns(
        _positive("open", "high", "low", "close"), traded=_traded(market), stock=pl.col("symbol").rle_id()
    )
    # Moves are measured between anchors: traded bars, and the carried close of a series that starts halted.
    first = (pl.col("stock") != pl.col("stock").shift()).fill_null(True)
    bars = bars.with_columns(anchor=pl.col("traded") | first)
    anchors = bars.select(_evidence_columns(bars)).with_row_index("row").filter(bars["anchor"])
    factor = _factor(anchors, market)
    anchors = anchors.with_columns(pl.col("open", "close") * factor, tick=1 / pl.col("close"))
    if market.name == "other":
        jump = fault = _rescalings(anchors)
    else:
        jump, fault = _jumps(anchors, market, bars["time"])

    last = bars["anchor"].cum_sum().cast(pl.Int64) - 1
    factor = factor.gather(last)
    return bars.with_columns(
        pl.when("traded").then(pl.col("open", "high", "low") * factor),
        close=anchors["close"].gather(last),
        volume=pl.col("volume") / factor,
        factor=factor,
        segment=(pl.Series(jump).gather(last) & pl.col("anchor")).cast(pl.Int32),
        fault=pl.Series(fault).gather(last) & pl.col("anchor"),
    ).select(
        pl.exclude("stock", "anchor", "adj_close", "base_price", "factor", "traded", "segment", "fault"),
        "factor",
        "traded",
        pl.col("segment").cum_sum().over("stock"),
        "fault",
    )


def _positive(*names: str) -> pl.Expr:
    values = pl.col(*names)
    return pl.when(values.is_finite() & (values > 0)).then(values)


def _traded(market: Market) -> pl.Expr:
    priced = _positive("close").is_not_null()
    if market.name != "krx":  # Old coin bars and many indices have no volume, yet they traded.
        return priced
    flat = (pl.col("high") <= pl.col("low")).fill_null(pl.col("close") == pl.col("close").shift())
    halted = (pl.col("open") == 0) | ((pl.col("volume") == 0) & flat)
    return priced & ~halted.fill_null(False)


def _evidence_columns(bars: pl.DataFrame) -> list[str | pl.Expr]:
    optional = [_positive(name) for name in ("adj_close", "base_price", "market_cap") if name in bars.columns]
    return ["stock", "time", "open", "close", (pl.col("high") / pl.col("low")).alias("range"), *optional]


def _change(values: pl.Expr) -> pl.Expr:
    """The ratio to the stock's previous row."""
    return pl.when(pl.col("stock") == pl.col("stock").shift()).then(values / values.shift())


def _factor(anchors: pl.DataFrame, market: Market) -> pl.Series:
    step = pl.lit(None, pl.Float64)
    if "adj_close" in anchors.columns:
        change = _change((pl.col("adj_close") / pl.col("close")).forward_fill().over("stock"))
        move = _change(pl.col("close"))
        large, explains = (change - 1).abs() > LARGE_DIVIDEND, (move * change).log().abs() < move.log().abs()
        if "base_price" in anchors.columns:  # The exchange's own restatement needs no other evidence.
            explains |= pl.col("base_price").is_not_null()
        discredited = (large & ~explains).fill_null(False).cum_max().over("stock")
        credible = pl.when(large).then(explains).otherwise(~discredited)
        step = pl.when(credible & ((change - 1).abs() > ADJ_CLOSE_NOISE)).then(change)
    if "market_cap" in anchors.columns and market.name != "crypto":
        limit = pl.Series(np.minimum(market.price_limit(anchors["time"].to_numpy()), SPLIT_MOVE) + ROUNDING)
        move, shares = _change(pl.col("close")), _change(pl.col("market_cap") / pl.col("close"))
        # A market cap that is not updated daily implies a share count that offsets every move.
        steady = ((shares.shift() - 1).abs() < ADJ_CLOSE_NOISE * 4).fill_null(True)
        after = move * shares
        offsets = ((after - 1).abs() <= limit) & (after.log().abs() < move.log().abs() / 2)
        step = pl.coalesce(step, pl.when(((move - 1).abs() > limit) & offsets & steady).then(shares))
    steps = anchors.with_columns(step=step.fill_null(1.0))
    if (steps["step"] == 1).all():
        return steps["step"]
    return steps.select(pl.col("step").cum_prod().over("stock")).to_series()


def _rescalings(anchors: pl.DataFrame) -> np.ndarray:
    """A real collapse of that size leaves a wild bar behind it."""
    opening = _change(pl.col("close")) * pl.col("open") / pl.col("close")
    rescaled = ~opening.is_between(1 / RESCALING, RESCALING) & (pl.col("range") < QUIET_RANGE)
    return anchors.select(rescaled.fill_null(False)).to_series().to_numpy()


def _jumps(anchors: pl.DataFrame, market: Market, times: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Which anchors follow a forbidden jump, and which of those are faults."""
    time, stock = anchors["time"].to_numpy(), anchors["stock"].to_numpy()
    move = anchors.select(_change(pl.col("close"))).to_series().to_numpy()
    limit = market.price_limit(time)
    rows = np.flatnonzero(np.abs(move - 1) > limit + ROUNDING)
    jump, fault = np.zeros((2, len(time)), bool)
    if not len(rows):
        return jump, fault

    days = times.unique().dt.date().unique().sort().to_numpy()
    first, last = (np.searchsorted(stock, stock[rows], side) for side in ("left", "right"))
    today, before, listed, ended = (time[at].astype("M8[D]") for at in (rows, rows - 1, first, last - 1))
    move, limit = move[rows], limit[rows]
    slack = ROUNDING + np.minimum(anchors["tick"].to_numpy()[rows - 1], 0.05)

    def within(ratio: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
        return (ratio >= low * (1 - slack)) & (ratio <= high * (1 + slack))

    halted = np.diff(anchors["row"].to_numpy())[rows - 1] - 1
    sessions = _sessions(days, before, today, halted)
    allowed = within(move, (1 - limit) ** sessions, (1 + limit) ** sessions)
    band = (1 + limit) / (1 - limit)
    allowed |= (today == before) & (within(move, 1 / band, band) | (today == listed))
    opening = anchors["open"].to_numpy()[rows] / anchors["close"].to_numpy()[rows - 1]
    opening = np.where(np.isnan(opening), np.clip(move, 0.5, 2), opening)
    reopened = within(opening, 0.5, 2) & within(move / opening, 1 - limit, 1 + limit)
    allowed |= (today - before >= LONG_HALT) & reopened

    days_left = np.searchsorted(days, ended) - np.searchsorted(days, today)
    clearance = (ended < days[-1]) & (days_left < CLEARANCE_DAYS)
    jump[rows], fault[rows] = ~allowed, ~allowed & ~clearance
    return jump, fault


def _sessions(days: np.ndarray, before: np.ndarray, today: np.ndarray, halted: np.ndarray) -> np.ndarray:
    """On how many days the price could have moved unseen between two anchors, today included."""
    position = np.searchsorted(days, today)
    missing = position - np.searchsorted(days, before) - 1 - halted
    daily = np.where((missing > 0) & (missing <= MISSING_DAYS), missing + 1, 1)
    weekly_or_longer = (today - days[0]).astype(int) > 5 * position
    return np.where(weekly_or_longer, np.maximum(np.busday_count(before, today), 1), daily)
