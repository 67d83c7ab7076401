"""Telling a panel that has lost its delisted stocks."""

import numpy as np
import polars as pl

from dartboard.market.layout import calendar_of, edges

YEARLY_LOSS = 0.003
"""The Korean market loses about 2% of its stocks a year. A panel that loses less than this was sifted."""
SLACK_DAYS = 20
"""A symbol that ends within so many trading days of the others is halted, or was saved a little earlier."""
SMALL, LARGE = "small", "large"
"""Baselines among survivors, for winning and for plunging. A small stock that was later chosen has risen."""
USUAL_VOLUME = 250


def disappearances(bars: pl.DataFrame) -> int:
    """How many symbols end well before the panel's last day: by 20 trading days, or a tenth of its days."""
    days = calendar_of(bars).days
    slack = min(max(len(days) // 10, 1), SLACK_DAYS, len(days) - 1)
    last = bars["time"].gather(edges(bars)[1:] - 1).dt.date().to_numpy()
    return int((last < days[-1 - slack]).sum())


def survivors_only(bars: pl.DataFrame) -> bool:
    """Whether there are several symbols, and none disappears, or far fewer than in a real market."""
    if bars["symbol"][0] == bars["symbol"][-1]:
        return False
    times, starts = bars["time"], edges(bars)
    days = (times.gather(starts[1:] - 1) - times.gather(starts[:-1])).dt.total_days()
    return disappearances(bars) <= YEARLY_LOSS * float(days.sum()) / 365


def chosen_late(bars: pl.DataFrame) -> bool:
    """Whether it holds only survivors, at least of its first three quarters. A list is a little older."""
    if survivors_only(bars):
        return True
    days = calendar_of(bars).days
    early = bars.select("symbol", "time").filter(pl.col("time").dt.date() <= days[len(days) * 3 // 4])
    return survivors_only(early)


def sizes(bars: pl.DataFrame, rows: np.ndarray) -> pl.Series:
    """The market cap at `rows` or, unless all bars have one, the close times the usual volume, if any."""
    if "market_cap" in bars.columns and not bars["market_cap"].has_nulls():
        return bars["market_cap"].gather(rows).cast(pl.Float64)
    starts, volume = edges(bars), bars["volume"].cast(pl.Float64)
    first = np.maximum(
        rows.astype(int) + 1 - USUAL_VOLUME, starts[np.searchsorted(starts, rows, "right") - 1]
    )
    windows = np.column_stack([first, rows + 1]).ravel()
    total = np.add.reduceat(np.append(volume.fill_null(0).to_numpy(), 0), windows)[::2]
    missing = volume.is_null().arg_true().to_numpy()
    count = rows + 1 - first - np.diff(np.searchsorted(missing, windows))[::2]
    return bars["close"].gather(rows) * pl.Series(np.where(total > 0, total / np.maximum(count, 1), 1))
