"""How many shares one share has become: splits, rights, dividends and capital reductions."""

from __future__ import annotations

import numpy as np
import polars as pl

ROUNDING = 0.01
"""How far past the limit a vendor's adjusted and rounded prices may go, besides one tick."""
ADJ_CLOSE_NOISE = 5e-4
"""A smaller change in Adj Close / Close is rounding. Following it would turn flat days into moves."""
LARGE_DIVIDEND = 0.10
"""A larger change needs more evidence. Without it, the stock's later dividends are not believed either:
Yahoo has served dividends fifty times too large."""
SPLIT_MOVE = 0.30
"""Where there is no price limit, the smallest move that a change in the share count may explain."""
LONG_HALT = np.timedelta64(42, "D")
"""After about 30 trading days of halt, an auction sets the open between half and twice the last close."""
LONGEST_CLOSURE = 6
"""The most weekdays in a row for which the Korean exchange has been shut."""
EXACT = 2e-3
"""Two ratios this close are one ratio, give or take ticks and odd lots."""
REDUCED, DILUTED = 0.55, 1.5
"""A restatement below the first is no spin-off. More new shares than the second may hide a reduction."""

SAME_STOCK = pl.col("stock") == pl.col("stock").shift()


def change(values: pl.Expr) -> pl.Expr:
    """The ratio to the stock's previous row."""
    return pl.when(SAME_STOCK).then(values / values.shift())


def chained_close(bars: pl.DataFrame, limit: pl.Series) -> pl.DataFrame:
    """`adj_close` as the exchange's base prices chain it, and `linked`: whether a row's is believed.

    A base price is the last close, restated for a split or an issue. After days that the table lacks, it
    differs by those days' moves too, and a column on another scale than the closes differs every day.
    """
    days = bars["time"].unique().dt.date().unique().sort().to_numpy()
    today = bars["time"].dt.date().to_numpy()
    before = np.append(today[:1], today[:-1])
    close, base = pl.col("close").forward_fill().shift(), pl.col("base_price")
    table = bars.select(
        "stock",
        "time",
        "close",
        step=pl.when(SAME_STOCK & pl.Series(today != before)).then(close / base),
        differs=pl.when(SAME_STOCK & pl.Series(today != before)).then((close - base).abs() > 1),
        shares=change(pl.col("shares")) if "shares" in bars.columns else pl.lit(None, pl.Float64),
        missed=np.searchsorted(days, today) - np.searchsorted(days, before) - 1,
        weekdays=np.busday_count(before, np.maximum(today, before)) - 1,
        reach=-np.log1p(-np.minimum(limit.to_numpy(), 0.9)),
    )
    step, differs, missed, weekdays = (pl.col(name) for name in ("step", "differs", "missed", "weekdays"))
    holiday = ((differs.count() >= 3) & (differs.mean() < 0.5)).over("time")
    intraday = (bars["time"].unique().dt.date().is_duplicated()).any()
    unseen = (
        pl.when(missed > 0).then(missed * pl.col("reach"))
        .when(((weekdays <= 0) | holiday) & (not intraday)).then(0.0)
        .when(weekdays <= LONGEST_CLOSURE).then(LARGE_DIVIDEND)
        .otherwise(weekdays * pl.col("reach"))
    )  # fmt: skip
    shares = pl.col("shares")
    counted = (shares.log().abs() > 0.4) & (shares / step).is_between(0.5 - ROUNDING, 1.5 + ROUNDING)
    off_scale = ((differs.sum() > 3) & (differs.mean() > 0.2)).over("stock")
    linked = (~off_scale & (~differs | (step.log().abs() > unseen) | counted)).fill_null(False)
    steps = table.with_columns(linked=linked).with_columns(
        step=pl.when("linked", "differs").then(step).otherwise(1.0)
    )
    return steps.select("linked", adj_close=pl.col("close") * step.cum_prod().over("stock"))


def steps(anchors: pl.DataFrame, korean: bool) -> pl.DataFrame:
    """For each traded bar, the `step` in the factor, and whether the evidence `confirmed` the move left.

    `anchors` has the day's `limit`, whether the bar `reopened` after a halt, and what there is of
    `adj_close`, `shares`, `exchange` (the bar has a base price) and `held` (the restatement during the halt).
    """
    columns, move = anchors.columns, pl.col("move")
    unknown = pl.lit(None, pl.Float64)
    table = anchors.with_columns(
        move=change(pl.col("close")),
        opening=change(pl.col("close")) * pl.col("open") / pl.col("close"),
        issued=change(pl.col("shares")) if "shares" in columns else unknown,
        step=unknown,
        vouched=pl.lit(False),
        noise=pl.lit(0.0),
    )
    if "adj_close" in columns:
        table = _follow_adj_close(table, korean)
    if "shares" in columns:
        limit, issued = pl.col("limit").clip(upper_bound=SPLIT_MOVE) + ROUNDING, pl.col("issued")
        # A market cap that is not updated daily implies a share count that offsets every move.
        steady = ((issued.shift() - 1).abs() < EXACT).fill_null(True)
        after = move * issued
        offsets = ((after - 1).abs() <= limit) & (after.log().abs() < move.log().abs() / 2)
        # Against an Adj Close, only a split's or a reduction's worth of shares counts, and no mere issue.
        offsets &= ~pl.col("vouched") | (issued.log().abs() > np.log(DILUTED))
        split = pl.when(((move - 1).abs() > limit) & offsets & steady & ~pl.col("exchange")).then(issued)
        table = table.with_columns(step=pl.coalesce("step", split))
        if korean:
            rows = table["reopened"].arg_true()
            table = table.with_columns(table["step"].scatter(rows, _after_auction(table[rows])))
    step = pl.col("step").fill_null(1.0)
    # A split or a reduction changes the share count on the day that trading resumes.
    offset = (move * pl.col("issued")).log().abs() < move.log().abs() / 2
    offset &= (step == 1) & (pl.col("issued").log().abs() > np.log(DILUTED))
    counted = ~offset & (pl.col("vouched") | (pl.col("halt") >= LONG_HALT.item()))
    counted |= pl.col("reopened") & (pl.col("step") == pl.col("issued"))
    return table.select(step=step, confirmed=(pl.col("exchange") | counted).fill_null(False))


def _follow_adj_close(table: pl.DataFrame, korean: bool) -> pl.DataFrame:
    """Sets `step` where Adj Close tells of one, and `vouched` wherever it is believed."""
    adjusted, move, ratio = pl.col("adj_close"), pl.col("move"), pl.col("ratio")
    whole, cents = (
        (exact := (adjusted.round(places) - adjusted).abs() < 1e-9) & exact.shift() for places in (0, 2)
    )
    unit = pl.when(whole).then(1.0).when(cents).then(0.01).otherwise(0.0)
    table = table.with_columns(
        ratio=change((adjusted / pl.col("close")).forward_fill().over("stock")),
        noise=(0.55 * unit * (1 / adjusted + 1 / adjusted.shift())).fill_null(0),
        whole=whole,
    )
    large = (ratio - 1).abs() > LARGE_DIVIDEND + pl.col("noise")
    explains = pl.col("exchange") | ((move * ratio).log().abs() < move.log().abs())
    if korean:
        # Korean vendors chain the exchange's base prices, in whole won, and count no cash dividend.
        allowed = ((move * ratio - 1).abs() <= pl.col("limit") + ROUNDING) | pl.col("reopened")
        explains |= pl.col("whole") & (pl.col("noise") < ROUNDING) & allowed
    discredited = (large & ~explains).fill_null(False).cum_max().over("stock")
    table = table.with_columns(vouched=(pl.when(large).then(explains).otherwise(~discredited)))
    noise = pl.when("exchange").then(0.0).otherwise("noise").clip(lower_bound=ADJ_CLOSE_NOISE)
    return table.with_columns(
        step=pl.when("vouched", (ratio - 1).abs() > noise).then(ratio),
        vouched=pl.col("vouched") & adjusted.is_not_null(),
    )


def _after_auction(reopenings: pl.DataFrame) -> pl.Series:
    """An auction sets the base price after a long halt or a reduction. Only the ratio is an adjustment."""
    step, shares = pl.col("step").fill_null(1.0), pl.col("issued")
    held = pl.col("held") if "held" in reopenings.columns else pl.lit(1.0)
    off_base = (pl.col("opening") * step - 1).abs().fill_null(0)
    at_base = off_base <= EXACT + pl.col("noise")
    long_halt = pl.col("halt") >= LONG_HALT.item()

    def near(ratio: pl.Expr, other: pl.Expr) -> pl.Expr:
        return (ratio / other - 1).abs() < EXACT

    def auctioned(ratio: pl.Expr, highest: float) -> pl.Expr:
        return (ratio / step).is_between(0.5 - ROUNDING, highest + ROUNDING)

    reduced = (shares < 1 - EXACT) & auctioned(shares, 1.5) & (off_base <= pl.col("limit") + ROUNDING)
    merged = (shares < REDUCED) & near(1 / shares, (1 / shares).round())
    opened = pl.coalesce("opening", "move") * shares
    unstated = pl.col("step").is_null() & opened.is_between(0.5 - ROUNDING, 1.5 + ROUNDING)
    # New shares that went to others leave a holder's count as it was.
    issued = (shares > 1) & ((shares < DILUTED) | (step > 1)) & long_halt & at_base & ~near(step, shares)
    unchanged = (near(shares, pl.lit(1.0)) & (at_base | long_halt)) | issued
    ratio = (
        pl.when(merged & unstated).then(shares)
        .when(~pl.col("vouched")).then("step")
        .when(merged & reduced).then(shares)
        # Shares issued beside a reduction make its ratio look milder, so only a loss is certain.
        .when(reduced & at_base & (step < REDUCED)).then(pl.min_horizontal(shares, step))
        .when(unchanged & auctioned(held, 2.0)).then(held)
        .otherwise("step")
    )  # fmt: skip
    return reopenings.select(ratio).to_series()
