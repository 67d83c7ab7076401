"""How well scores order each date's stocks by their later returns."""

import io

import numpy as np
import polars as pl
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from dartboard.data.stored import write_parquet
from dartboard.evaluation.predictions import as_baseline
from dartboard.figures import ACCENT, BASELINE, MODEL, figure, png, styled
from dartboard.outputs import Outputs

QUANTILES = 5
_DATE = ("fold", "known_at")  # Scores from different fits are never ranked together.


def rank_ics(predictions: pl.DataFrame) -> pl.DataFrame:
    """Spearman's correlation of `score` and `forward_return` on each date. Equal scores earn 0."""
    return (
        predictions.group_by(_DATE)
        .agg(
            rank_ic=pl.corr("score", "forward_return", method="spearman").fill_nan(0).fill_null(0), n=pl.len()
        )
        .filter(pl.col("n") > 1)
        .drop("n")
        .sort("known_at", "fold")
    )


def ranking_metrics(predictions: pl.DataFrame) -> dict[str, float]:
    """`rank_icir` is the mean over the standard deviation, and `rank_ic_positive` a share of the dates."""
    ic = pl.col("rank_ic")
    scores = rank_ics(predictions).select(
        rank_ic=ic.mean(),
        rank_ic_std=ic.std(),
        rank_icir=pl.when(ic.std() > 1e-12).then(ic.mean() / ic.std()),
        rank_ic_positive=(ic > 0).mean(),
        accuracy=pl.lit((predictions["prediction"] == predictions["target"]).mean(), pl.Float64),
    )
    return scores.fill_null(np.nan).row(0, named=True)


def quantile_returns(predictions: pl.DataFrame) -> np.ndarray:
    """The mean forward return of each fifth by score, lowest first. Every date counts alike."""
    fifth = ((pl.col("score").rank() - 0.5) / pl.len() * QUANTILES).floor().cast(pl.Int64).over(_DATE)
    means = (
        predictions.group_by(*_DATE, fifth=fifth)
        .agg(pl.col("forward_return").mean())
        .sort(*_DATE)
        .group_by("fifth")
        .agg(pl.col("forward_return").mean())
    )
    returns = np.full(QUANTILES, np.nan)
    returns[means["fifth"].to_numpy()] = means["forward_return"].to_numpy()
    return returns


def ranking_outputs(predictions: pl.DataFrame, baseline: str) -> Outputs:
    """Rank IC by date and returns by quantile, for the model and its primary baseline."""
    views = {"model": predictions, baseline.replace("_", " "): as_baseline(predictions, baseline)}
    ics = {name: rank_ics(view) for name, view in views.items()}
    quantiles = {name: quantile_returns(view) for name, view in views.items()}
    own = quantiles["model"]
    metrics = {f"quantile_{number}_return": float(value) for number, value in enumerate(own, 1)}
    stored = io.BytesIO()
    write_parquet(ics["model"], stored)
    return Outputs(
        metrics=metrics | {"quantile_spread": float(own[-1] - own[0])},
        files={"rank_ic.parquet": stored.getvalue(), "ranking.png": _plot(ics, quantiles)},
    )


@styled()
def _plot(ics: dict[str, pl.DataFrame], quantiles: dict[str, np.ndarray]) -> bytes:
    drawing = figure(9, 3.4)
    left, right = drawing.subplots(1, 2, width_ratios=(3, 2))
    for name, colour, offset in zip(ics, (MODEL, ACCENT), (-0.2, 0.2), strict=True):
        by_date = ics[name].group_by("known_at", maintain_order=True).agg(pl.col("rank_ic").mean())
        left.plot(by_date["known_at"], by_date["rank_ic"], color=colour, linewidth=1, label=name)
        left.axhline(by_date["rank_ic"].to_numpy().mean(), color=colour, linewidth=0.8, linestyle="--")
        right.bar(np.arange(1, QUANTILES + 1) + offset, 100 * quantiles[name], 0.4, color=colour)
    for axes in (left, right):
        axes.axhline(0, color=BASELINE, linewidth=0.8)
    left.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
    left.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    left.set_ylabel("Rank IC, with its mean")
    right.set(xlabel="Fifth by score (5 is the best)", ylabel="Mean forward return before costs, %")
    right.set_xticks(range(1, QUANTILES + 1))
    drawing.legend(loc="outside upper left", ncols=2)
    return png(drawing)
