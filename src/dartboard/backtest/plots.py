"""A backtest's pictures."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dartboard.figures import ACCENT, BASELINE, FAINT, MODEL, Backdrop, figure, png, styled


@styled()
def equity_plot(
    time: np.ndarray, returns: Mapping[str, np.ndarray], shown: np.ndarray, darts: np.ndarray, note: str
) -> bytes:
    """`darts` holds the random portfolios' values at the bars `shown`."""
    days = date2num(time)
    low, middle, high = np.quantile(darts, [0.05, 0.5, 0.95], axis=0)
    curves = {name: np.cumprod(1 + series) for name, series in returns.items()}
    values = np.concatenate([low, high, *curves.values(), [0.999, 1.001]])
    # Round limits, so that the cells of a sweep mostly share them.
    ticks = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(np.nanmin(values), np.nanmax(values))
    backdrop = _equity_frame((days[0], days[-1]), tuple(ticks), tuple(curves), len(darts), note)
    [axes] = backdrop.drawing.axes
    artists: list[Artist] = [axes.fill_between(days[shown], low, high, color=FAINT, linewidth=0)]
    artists += axes.plot(days[shown], middle, color="white", linewidth=1)
    for number, name in reversed(list(enumerate(curves))):
        artists += axes.plot(days, curves[name], **_style(number, name))
    return backdrop.png(artists)


@lru_cache(maxsize=16)
def _equity_frame(
    span: tuple[float, float], ticks: tuple[float, ...], names: tuple[str, ...], darts: int, note: str
) -> Backdrop:
    drawing = figure(7.5, 4)
    drawing.set_layout_engine("none")
    axes = drawing.add_axes((0.09, 0.1, 0.89, 0.74))
    axes.set(xlim=span if span[0] < span[1] else (span[0] - 1, span[0] + 1), ylim=(ticks[0], ticks[-1]))
    axes.set(yticks=ticks, ylabel="Value of 1 invested, after costs")
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    lines = (Line2D([], [], label=name.replace("_", " "), **_style(n, name)) for n, name in enumerate(names))
    handles = [Patch(color=FAINT, label=f"{darts} darts, 5–95%"), *lines]
    drawing.legend(handles=handles, loc="upper left", bbox_to_anchor=(0.07, 0.99), ncols=5, columnspacing=1.2)
    drawing.text(0.09, 0.87, note, color=BASELINE)
    return Backdrop(drawing)


def _style(number: int, name: str) -> dict[str, Any]:
    styles = [(MODEL, "-", 1.8), (ACCENT, "-", 1.1), (BASELINE, "-", 1.1), ("black", ":", 1.1)]
    colour, dashes, width = styles[-1 if name == "index" else number % len(styles)]
    return {"color": colour, "linestyle": dashes, "linewidth": width}


@styled()
def trades_plot(bars: pl.DataFrame, trades: np.ndarray, returns: dict[str, np.ndarray], title: str) -> bytes:
    drawing = figure(8, 5.2)
    price, volume, value = drawing.subplots(3, sharex=True, height_ratios=(3, 1, 2))
    time, factor = bars["time"].to_numpy(), bars["factor"][-1]
    fill = bars["open"].fill_null(bars["close"]).to_numpy() / factor
    price.plot(time, bars["close"] / factor, color="black", linewidth=0.7)
    size = 28 if np.count_nonzero(trades) < 100 else 9
    for side, name, marker, colour in ((1, "Buys", "^", MODEL), (-1, "Sells", "v", ACCENT)):
        at = trades == side
        price.scatter(
            time[at], fill[at], size, colour, marker=marker, lw=0, zorder=3, label=f"{name} ({at.sum():,})"
        )
    amounts = bars["volume"].fill_null(0).to_numpy() * factor
    volume.fill_between(time, amounts, step="mid", color=BASELINE, linewidth=0.4)
    for name, label, colour in (("strategy", "Agent", MODEL), ("buy_and_hold", "Buy and hold", BASELINE)):
        value.plot(time, np.cumprod(1 + returns[name]), color=colour, linewidth=1.1, label=label)
    value.axhline(1, color="black", linestyle=":", linewidth=0.8, label="Cash")
    for axes, name in ((price, "Price"), (volume, "Volume"), (value, "Portfolio value")):
        axes.set_ylabel(name)
    price.set_title(title, loc="left")
    value.xaxis.set_major_formatter(ConciseDateFormatter(value.xaxis.get_major_locator()))
    drawing.align_ylabels()
    drawing.legend(loc="outside lower center", ncols=5)
    return png(drawing)


@styled()
def capital_plot(curve: pl.DataFrame) -> bytes:
    """`curve` is from `Backtest.by_capital`."""
    drawing = figure(7, 4.6)
    earned, filled = drawing.subplots(2, sharex=True, height_ratios=(3, 1))
    for name, label, colour in (
        ("total_return", "strategy", MODEL),
        ("market_total_return", "market", BASELINE),
    ):
        earned.plot(curve["capital"], curve[name], "o-", color=colour, markersize=4, label=label)
    earned.axhline(0, color="black", linestyle=":", linewidth=0.8, label="cash")
    earned.set(xscale="log", ylabel="Total return, after costs")
    filled.plot(curve["capital"], curve["filled_share"], "o-", color=MODEL, markersize=4)
    filled.set(ylim=(-0.05, 1.1), ylabel="Filled at once", xlabel="Capital, in the prices' currency")
    filled.xaxis.set_major_formatter("{x:g}")
    filled.xaxis.set_minor_formatter("")
    for axes in (earned, filled):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    drawing.align_ylabels()
    drawing.legend(loc="outside upper center", ncols=3)
    return png(drawing)
