"""Halts, splits and impossible jumps: from prices as a file has them to bars that can be trusted."""

from __future__ import annotations

import numpy as np
import polars as pl

from dartboard.market.adjustments import LONG_HALT, ROUNDING, SAME_STOCK, chained_close, change, steps
from dartboard.market.evidence import fitted
from dartboard.market.layout import calendar_of, edges, spread
from dartboard.market.rules import Market

MISSING_DAYS = 2
"""Up to this many missing days widen the limit. A longer gap is just what a split looks like."""
RESCALING, QUIET_RANGE = 9, 1.2
"""Where the market is unknown, an open this many times off, on a day this quiet, is a change of units."""
CLEARANCE_DAYS = 7
"""The length of pre-delisting trading (정리매매), which has no limit."""
RELISTED = np.timedelta64(2000, "D")
"""A code that comes back after longer than this is a new listing. The longest real halt was a little less."""
SPLITS = {2: 0.3, 2.5: 0.1, 4: 0.1, 5: 0.3, 10: 0.3, 20: 0.1, 25: 0.3, 50: 0.3, 100: 0.3}
"""The ratios between Korean par values, and how far from each a stock may reopen: less for the rare ones."""
NEAR_SPLIT = 0.05
"""A split takes under six weeks, so after a longer halt only an open this close to its ratio may be one."""


def clean_prices(prices: pl.DataFrame, market: Market) -> pl.DataFrame:
    """Adjust prices for splits and dividends, and mark halts and jumps that cannot be real.

    Prices are adjusted forward, so later data never changes an earlier row, and only on evidence: an
    adjusted close, the exchange's base price or a share count.

    Parameters
    ----------
    prices
        A table from `read_prices`, sorted by symbol and time.
    market
        One of `MARKETS`, whose limits say which jumps are possible.

    Returns
    -------
    polars.DataFrame
        The same rows, less `adj_close` and `base_price`, and with these columns:

        - `factor`: the adjusted price over the file's. Volume is divided by it;
        - `traded`: false on a halt, where open, high and low are null and close is the last traded one;
        - `segment`: rises by one at each jump that the rules forbid and that nothing confirms;
        - `fault`: true at such a jump, unless the stock was in its last days before delisting;
        - `restated`, only if a vendor has rescaled the prices for later splits. They are then on another
          scale than volumes and per-share figures may be, and are never multiplied by them.

    Examples
    --------
    >>> from datetime import datetime
    >>> from dartboard.market.rules import MARKETS
    >>> prices = pl.DataFrame({"symbol": "005930", "time": [datetime(2018, 4, 27), datetime(2018, 5, 4)]})
    >>> closes = dict.fromkeys(["open", "high", "low", "close"], pl.Series([2_650_000.0, 51_900.0]))
    >>> prices = prices.with_columns(**closes, volume=1000.0, adj_close=pl.Series([53_000.0, 51_900.0]))
    >>> clean_prices(prices, MARKETS["krx"])["close"].round().to_list()
    [2650000.0, 2595000.0]
    """
    market = fitted(market, prices)
    bars = prices.with_columns(
        _positive("open", "high", "low", "close"), traded=_traded(market), stock=pl.col("symbol").rle_id()
    )
    # Moves are measured between anchors: traded bars, and the carried close of a series that starts halted.
    bars = bars.with_columns(anchor=pl.col("traded") | ~SAME_STOCK.fill_null(False), **_value(bars, market))
    anchors = _anchors(bars, market)
    last = bars["anchor"].cum_sum() - 1
    anchors, factor = anchors.with_columns(quoted="close"), None
    if {"adj_close", "shares"} & set(anchors.columns):
        anchors = anchors.hstack(steps(anchors, market.name == "krx"))
        factor = anchors.select(pl.col("step").cum_prod().over("stock")).to_series()
        anchors, factor = anchors.with_columns(pl.col("open", "close") * factor), factor.gather(last)
        bars = bars.with_columns(pl.col("open", "high", "low") * factor, pl.col("volume") / factor)
    if market.name == "other":
        jump = fault = _rescalings(anchors)
    else:
        jump, fault = _jumps(anchors, calendar_of(prices).days)

    rows, faults = anchors["row"].to_numpy(), np.zeros(bars.height, bool)
    faults[rows[fault]] = True
    return bars.with_columns(
        pl.when("traded").then(pl.col("open", "high", "low")),
        pl.col("volume").cast(pl.Float64),
        close=anchors["close"].gather(last),
        factor=1.0 if factor is None else factor,
        segment=_segments(edges(prices), rows[jump].astype(np.int64)),
        fault=faults,
    ).select(
        pl.exclude("stock", "anchor", "adj_close", "base_price", "factor", "traded", "segment", "fault"),
        "factor",
        "traded",
        "segment",
        "fault",
        **({"restated": pl.lit(True)} if market.restated else {}),
    )


def _segments(starts: np.ndarray, jumps: np.ndarray) -> np.ndarray:
    """For each row, how many of the rows `jumps` its symbol has had."""
    rows = np.union1d(starts[:-1], jumps)
    before = np.searchsorted(jumps, starts[np.searchsorted(starts, rows, "right") - 1])
    return spread((np.searchsorted(jumps, rows, "right") - before).astype(np.int32), rows, starts[-1])


def with_adj_close(prices: pl.DataFrame, market: Market) -> pl.DataFrame:
    """`prices`, with what their base prices tell kept as `adj_close`, which outlives resampling."""
    if "base_price" not in prices.columns or market.name != "krx":
        return prices
    factor = clean_prices(prices, market)["factor"]
    return prices.with_columns(adj_close=pl.col("close") * factor)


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


def _value(bars: pl.DataFrame, market: Market) -> dict[str, pl.Expr]:
    """Traded value, where a vendor's habits tell it and close times volume would not be trusted to."""
    if "value" in bars.columns:
        return {}
    if market.name == "crypto" and "market_cap" in bars.columns:
        # Sites that list coins' market values give volume in money.
        return {"value": pl.when(pl.col("market_cap").is_not_null()).then("volume")}
    if market.restated and "adj_close" in bars.columns:  # Yahoo rescales volumes along with prices.
        return {"value": pl.when(pl.col("adj_close").is_not_null()).then(pl.col("close") * pl.col("volume"))}
    return {}


def _anchors(bars: pl.DataFrame, market: Market) -> pl.DataFrame:
    """The anchors, with the evidence that `steps` weighs."""
    counts = {"shares": _positive("shares"), "market_cap": _positive("market_cap") / pl.col("close")}
    given = [count for name, count in counts.items() if name in bars.columns and market.name != "crypto"]
    table = bars.select(
        *("stock", "time", "open", "close", "anchor"),
        *(_positive(name) for name in ("adj_close", "base_price") if name in bars.columns),
        **({"shares": pl.coalesce(given)} if given else {}),
        **({"range": pl.col("high") / pl.col("low")} if market.name == "other" else {}),
        limit=_limits(bars, market),
        exchange=pl.lit(False),
        resumes=~pl.col("traded").shift(),
    ).with_row_index("row")
    if "base_price" in table.columns and market.name == "krx":
        chained = chained_close(table, table["limit"])
        adjusted = pl.lit(chained["adj_close"])
        if "adj_close" in table.columns:
            own = pl.col("adj_close")
            adjusted = pl.when(own.is_not_null().any().over("stock")).then(own).otherwise(adjusted)
        table = table.with_columns(adj_close=adjusted, linked=chained["linked"])
        scale = pl.col("adj_close") / pl.col("close")
        # A vendor's chain may skip a base price, as after days that were never downloaded.
        restates = (change(scale) - 1).abs() > ROUNDING
        agrees = (change(pl.col("close")) * pl.col("base_price") / pl.col("close") - 1).abs() < ROUNDING
        table = table.with_columns(
            exchange=(
                (pl.col("linked") & agrees) | (restates & pl.col("base_price").is_not_null())
            ).fill_null(False),
            held=(scale / pl.when("anchor").then(scale).forward_fill()).shift().fill_null(1.0),
        )
    anchors = table.filter("anchor")
    if not {"adj_close", "shares"} & set(anchors.columns):
        return anchors
    calendar = calendar_of(bars)
    day = np.searchsorted(calendar.days, calendar.instants.to_numpy(), side="right").astype(np.int32)
    position = pl.Series(day[calendar.positions]).filter(table["anchor"])
    return anchors.with_columns(
        halt=pl.col("time").diff(),
        reopened=(SAME_STOCK & (pl.col("resumes") | (position.diff() > 1) | _long_gap())).fill_null(False),
    )


def _long_gap() -> pl.Expr:
    """In a file of one stock, a halt with no rows shows only as a gap longer than any holiday."""
    gap = pl.col("time").diff().dt.total_days()
    return (gap > 11) & (gap > 2 * gap.shift()).fill_null(True)


def _limits(bars: pl.DataFrame, market: Market) -> pl.Series:
    """Each bar's price limit, by its date and instrument."""
    times = bars["time"].to_numpy()
    limits = market.price_limit(times)
    for kind in {kind for _, kind in market.instruments}:
        symbols = [symbol for symbol, own in market.instruments if own == kind]
        rows = bars["symbol"].is_in(symbols).to_numpy()
        limits[rows] = market.of(symbols[0]).price_limit(times[rows])
    return pl.Series(limits)


def _rescalings(anchors: pl.DataFrame) -> np.ndarray:
    """A real collapse of that size leaves a wild bar behind it."""
    opening = change(pl.col("close")) * pl.col("open") / pl.col("close")
    rescaled = ~opening.is_between(1 / RESCALING, RESCALING) & (pl.col("range") < QUIET_RANGE)
    return anchors.select(rescaled.fill_null(False)).to_series().to_numpy()


def _jumps(anchors: pl.DataFrame, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which anchors follow a forbidden jump, and which of those are faults."""
    time, stock, limit, close = (anchors[name].to_numpy() for name in ("time", "stock", "limit", "close"))
    off = close[1:] / close[:-1]
    off -= 1
    rows = np.flatnonzero(np.abs(off, out=off) > limit[1:]) + 1
    rows = rows[(off[rows - 1] > limit[rows] + ROUNDING) & (stock[rows] == stock[rows - 1])]
    jump, fault = np.zeros((2, len(time)), bool)
    if not len(rows):
        return jump, fault

    first, last = (np.searchsorted(stock, stock[rows], side) for side in ("left", "right"))
    today, before, listed, ended = (time[at].astype("M8[D]") for at in (rows, rows - 1, first, last - 1))
    move, limit = close[rows] / close[rows - 1], limit[rows]
    slack = ROUNDING + np.minimum(1 / anchors["quoted"].gather(rows - 1).to_numpy(), 0.05)

    def within(ratio: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
        return (ratio >= low * (1 - slack)) & (ratio <= high * (1 + slack))

    halted = (anchors["row"].gather(rows) - anchors["row"].gather(rows - 1)).to_numpy() - 1
    sessions = _sessions(days, before, today, halted)
    allowed = within(move, (1 - limit) ** sessions, (1 + limit) ** sessions)
    band = (1 + limit) / (1 - limit)
    allowed |= (today == before) & (within(move, 1 / band, band) | (today == listed))
    opening = (anchors["open"].gather(rows) / anchors["close"].gather(rows - 1)).to_numpy()
    auction = np.where(np.isnan(opening), np.clip(move, 0.5, 2), opening)
    long_halt = today - before >= LONG_HALT
    allowed |= long_halt & within(auction, 0.5, 2) & within(move / auction, 1 - limit, 1 + limit)
    paused = long_halt | (halted > 0) | (np.searchsorted(days, today) - np.searchsorted(days, before) > 1)
    allowed |= paused & (move < 1) & ~_like_split(np.where(np.isnan(opening), move, opening), long_halt)
    if "confirmed" in anchors.columns:
        allowed |= anchors["confirmed"].to_numpy()[rows]
    allowed &= today - before < RELISTED

    days_left = np.searchsorted(days, ended) - np.searchsorted(days, today)
    clearance = (ended < days[-1]) & (days_left < CLEARANCE_DAYS)
    jump[rows], fault[rows] = ~allowed, ~allowed & ~clearance
    return jump, fault


def _like_split(opening: np.ndarray, long_halt: np.ndarray) -> np.ndarray:
    """Whether a split could have brought the open to this share of the last close."""
    ratios, reach = np.array(list(SPLITS.items())).T
    reach = np.where(long_halt[:, None], NEAR_SPLIT, reach + ROUNDING)
    return (np.abs(opening[:, None] * ratios - 1) <= reach).any(axis=1)


def _sessions(days: np.ndarray, before: np.ndarray, today: np.ndarray, halted: np.ndarray) -> np.ndarray:
    """On how many days the price could have moved unseen between two anchors, today included."""
    position = np.searchsorted(days, today)
    missing = position - np.searchsorted(days, before) - 1 - halted
    daily = np.where((missing > 0) & (missing <= MISSING_DAYS), missing + 1, 1)
    weekly_or_longer = (today - days[0]).astype(int) > 5 * position
    return np.where(weekly_or_longer, np.maximum(np.busday_count(before, today), 1), daily)
