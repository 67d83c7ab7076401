"""From per-bar returns to a backtest's metrics, table and plot."""

import io
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from dartboard.data.stored import write_parquet
from dartboard.evaluation.figures import ACCENT, BASELINE, FAINT, MODEL, Backdrop, figure
from dartboard.outputs import Outputs

YEAR = np.timedelta64(31_557_600, "s")
POINTS = 600
"""The darts' band is drawn through about this many bars."""


def years_spanned(time: np.ndarray) -> float:
    """By these bars, the first one's own length included."""
    return (time[-1] - time[0]) / YEAR * len(time) / (len(time) - 1) if len(time) > 1 else np.nan


def report(
    time: np.ndarray,
    returns: Mapping[str, np.ndarray],
    darts: np.ndarray,
    *,
    traded: np.ndarray | None = None,
    costs: np.ndarray | None = None,
    darts_traded: np.ndarray | None = None,
    survivors: bool | None = None,
) -> Outputs:
    """`returns` has `strategy` and its benchmarks, and `darts` a row per random portfolio, all after costs.

    `traded` and `costs` are the strategy's at each bar, as shares of its value. Turnover is one-way: selling
    everything and buying anew counts as 1. `survivors` says whether a panel lacks delisted stocks.
    """
    years = years_spanned(time)
    metrics = {
        ("" if name == "strategy" else f"baseline_{name}_") + metric: value
        for name, series in returns.items()
        for metric, value in performance(series, years).items()
    }
    equity = np.cumprod(1 + darts, axis=1)
    totals = equity[:, -1] - 1
    as_good = np.sum(totals >= metrics["total_return"] - 1e-9 * (1 + metrics["total_return"]))
    metrics["darts_p_value"] = float((1 + as_good) / (1 + len(totals)))
    for name, value in zip(("low", "median", "high"), np.quantile(totals, [0.05, 0.5, 0.95]), strict=True):
        metrics[f"darts_total_return_{name}"] = float(value)
    for name, amounts, sides in (
        ("turnover", traded, 2),
        ("costs", costs, 1),
        ("darts_turnover", darts_traded, 2),
    ):
        if amounts is not None:
            metrics[f"annual_{name}"] = float(amounts.sum() / sides / years)

    stored = io.BytesIO()
    write_parquet(pl.DataFrame({"time": time, **returns}), stored)
    note = "Survivors only: no stock in this data is ever delisted." if survivors else ""
    tags = {} if survivors is None else {"survivors_only": str(survivors).lower()}
    files = {"returns.parquet": stored.getvalue(), "equity.png": _equity_plot(time, returns, equity, note)}
    return Outputs(metrics=metrics, tags=tags, files=files)


def performance(returns: np.ndarray, years: float) -> dict[str, float]:
    """Annual figures use the bars that a year of this data really has, and a risk-free rate of 0."""
    equity = np.cumprod(1 + returns)
    deviation = returns.std(ddof=1) if len(returns) > 1 else 0.0
    with np.errstate(over="ignore"):
        annual = equity[-1] ** (1 / years) - 1
    return {
        "total_return": float(equity[-1] - 1),
        "annual_return": float(annual) if np.isfinite(annual) else np.nan,
        "sharpe": float(returns.mean() / deviation * np.sqrt(len(returns) / years)) if deviation else np.nan,
        "max_drawdown": float(np.max(1 - equity / np.maximum(np.maximum.accumulate(equity), 1))),
    }


def _equity_plot(time: np.ndarray, returns: Mapping[str, np.ndarray], darts: np.ndarray, note: str) -> bytes:
    days, shown = date2num(time), np.unique(np.linspace(0, len(time) - 1, POINTS).astype(int))
    low, middle, high = np.quantile(darts[:, shown], [0.05, 0.5, 0.95], axis=0)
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
