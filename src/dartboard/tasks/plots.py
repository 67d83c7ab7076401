"""The pictures that tasks store with a run."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from dartboard.figures import ACCENT, BASELINE, FAINT, MODEL, Backdrop, figure, png, styled

HISTORY = 60
"""Bars drawn before a forecast starts."""
MAX_POINTS = 3000


@styled()
def confusion_plot(counts: np.ndarray, classes: Sequence[str]) -> bytes:
    """Shaded by each true class's share, so that a rare class is as readable as a common one."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    backdrop, places = _confusion_frame(tuple(classes)), range(len(classes))
    [axes] = backdrop.drawing.axes
    artists: list[Artist] = [axes.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=1)]
    for (row, column), share in np.ndenumerate(shares) if len(classes) <= 20 else ():
        text, colour = f"{counts[row, column]:,}\n{share:.0%}", "white" if share > 0.55 else "black"
        artists.append(axes.text(column, row, text, color=colour, ha="center", va="center"))
    return backdrop.png(artists)


@lru_cache(maxsize=4)
def _confusion_frame(classes: tuple[str, ...]) -> Backdrop:
    size = len(classes)
    side = min(3 + 0.45 * size, 14)
    drawing = figure(side + 0.4, side)
    axes = drawing.subplots()
    names = [name[:24] for name in classes]
    axes.set_xticks(range(size), names, rotation=45 if size > 4 else 0)
    axes.set_yticks(range(size), names)
    axes.set(xlabel="Predicted", ylabel="True", xlim=(-0.5, size - 0.5), ylim=(size - 0.5, -0.5))
    return Backdrop(drawing)


@styled()
def ranking_plot(ics: dict[str, pl.DataFrame], quantiles: dict[str, np.ndarray]) -> bytes:
    drawing = figure(9, 3.4)
    fifths = 1 + np.arange(len(quantiles["model"]))
    left, right = drawing.subplots(1, 2, width_ratios=(3, 2))
    for name, colour, offset in zip(ics, (MODEL, ACCENT), (-0.2, 0.2), strict=True):
        by_date = ics[name].group_by("known_at", maintain_order=True).agg(pl.col("rank_ic").mean())
        left.plot(by_date["known_at"], by_date["rank_ic"], color=colour, linewidth=1, label=name)
        left.axhline(by_date["rank_ic"].to_numpy().mean(), color=colour, linewidth=0.8, linestyle="--")
        right.bar(fifths + offset, 100 * quantiles[name], 0.4, color=colour)
    for axes in (left, right):
        axes.axhline(0, color=BASELINE, linewidth=0.8)
    left.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
    left.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    left.set_ylabel("Rank IC, with its mean")
    right.set(xlabel="Fifth by score (5 is the best)", ylabel="Mean forward return before costs, %")
    right.set_xticks(fifths)
    drawing.legend(loc="outside upper left", ncols=2)
    return png(drawing)


@styled()
def paths_plot(predictions: pl.DataFrame, closes: pl.DataFrame, simulated: bool) -> bytes:
    """The latest forecast, of the first symbol that has one."""
    latest = predictions.filter(pl.col("known_at") == pl.col("known_at").max())
    path = latest.filter(pl.col("symbol") == pl.col("symbol").min()).unique("horizon").sort("horizon")
    symbol, start, last = path.select("symbol", "known_at", "last_close").row(0)
    own = closes.filter(pl.col("symbol") == symbol)
    past = own.filter(pl.col("time") <= start).tail(HISTORY)
    times = own.filter(pl.col("time") >= start)["time"].head(path.height + 1).to_numpy()

    def line(column: str) -> Any:
        return np.append(last, path[column])

    drawing = figure(7.5, 3.8)
    axes = drawing.subplots()
    axes.plot(past["time"], past["close"], color="black", linewidth=1.2)
    axes.plot(times, line("target"), color="black", linewidth=1.2, label="Close")
    runs = path.select(r"^run_\d+$").columns
    for number, run in enumerate(runs):
        label = None if number else f"{len(runs)} seeded runs"
        axes.plot(times, line(run), color=MODEL, alpha=0.45, linewidth=0.8, label=label)
    axes.plot(
        times, line("prediction"), color=ACCENT, linewidth=1.8, label="Their mean" if runs else "Forecast"
    )
    axes.plot(times, line("last_close"), color=BASELINE, linestyle="--", label="Last close")
    if not path["lower"].has_nulls():
        axes.fill_between(
            times, line("lower"), line("upper"), color=ACCENT, alpha=0.12, lw=0, label="Interval"
        )
    axes.set_title(f"{symbol}{' (simulated)' * simulated}: forecast from {start:%Y-%m-%d}", loc="left")
    axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    drawing.legend(loc="outside lower center", ncols=5)
    return png(drawing)


@styled()
def horizon_plot(model: list[float], baseline: list[float], label: str, simulated: bool) -> bytes:
    drawing = figure(6, 3.2)
    axes = drawing.subplots()
    axes.plot(range(1, len(model) + 1), model, ".-", color=MODEL, label="Model")
    axes.plot(range(1, len(model) + 1), baseline, ".--", color=BASELINE, label="Last close")
    axes.set(xlabel="Bars ahead", ylabel=label, ylim=(0, None))
    axes.set_title(f"Error by horizon{' (simulated)' * simulated}", loc="left")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    return png(drawing)


@styled()
def regression_plot(predictions: pl.DataFrame, baseline: str, simulated: bool) -> bytes:
    """The target and both predictions over time, each averaged over the symbols."""
    columns = {"Target": "target", "Model": "prediction", baseline: f"baseline_{baseline}_prediction"}
    place = pl.int_range(pl.len()) if predictions["known_at"].has_nulls() else pl.col("known_at")
    means = predictions.group_by(place=place).agg(pl.col(columns.values()).mean()).sort("place")
    means = means.gather_every(-(-means.height // MAX_POINTS))
    drawing = figure(7.5, 3.6)
    axes = drawing.subplots()
    for (label, column), colour in zip(columns.items(), (FAINT, MODEL, ACCENT), strict=True):
        axes.plot(means["place"], means[column], color=colour, linewidth=1, label=label)
    axes.set_title(f"Mean over the symbols{' (simulated)' * simulated}", loc="left")
    drawing.legend(loc="outside lower center", ncols=3)
    return png(drawing)
