"""Ordering each date's stocks, and holding the best."""

import io
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl
from sklearn.base import is_regressor

from dartboard.backtest import Backtest, Settings, select
from dartboard.data.stored import write_parquet
from dartboard.errors import DartboardError
from dartboard.features.as_of import last_rows
from dartboard.labels.neutral import NEUTRAL, neutral_scores, neutralised
from dartboard.market.survivors import SMALL, chosen_late, sizes
from dartboard.metrics.counts import ACCURACY
from dartboard.metrics.ranks import DATE, OF_RANK_ICS, RANK_IC, rank_ics
from dartboard.models.protocol import class_scores
from dartboard.outputs import Outputs
from dartboard.tasks.base import Task
from dartboard.tasks.knowledge import Knowledge, bends, centred_rank, following, ranked_baselines
from dartboard.tasks.predictions import as_baseline
from dartboard.tasks.signals import Said, two_way

QUANTILES = 5


class Ranking(Task):
    """A classifier learns `target`, and a regressor each date's rank of `forward_return`, from -0.5 to 0.5.

    `prediction` is 1 for the better-scored half of each date. Where the samples have exposures, in columns
    named `neutral_*`, `score` is what those leave unexplained.
    """

    name = "ranking"
    metrics = (RANK_IC, *OF_RANK_ICS, replace(ACCURACY, ranks=False))
    columns: ClassVar = {"prediction": "string", "score": "double"}
    within_dates = True
    starts_at_next_open = True

    def among(self, symbols: pl.Series) -> Task:
        samples, bars, chosen = self.samples, self.samples.bars, symbols.unique()
        if bars is None or SMALL in self.baselines or len(chosen) == samples.table["symbol"].n_unique():
            return self
        if not chosen_late(bars.select("symbol", "time").filter(pl.col("symbol").is_in(chosen.implode()))):
            return self
        rows = last_rows(samples.table.select("symbol", time="known_at"), bars).fill_null(0).to_numpy()
        small = neutral_scores(samples.table, (-sizes(bars, rows).log()).to_frame(f"baseline_{SMALL}_score"))
        return self.on(
            replace(samples, table=samples.table.with_columns(*small), baselines=(*samples.baselines, SMALL))
        )

    def outcomes(self, table: pl.DataFrame) -> pl.Series:
        return table["forward_return"]

    def targets(self, model: Any, rows: np.ndarray) -> np.ndarray:
        return self._ranks[rows] if is_regressor(model) else super().targets(model, rows)

    def predict(self, model: Any, rows: np.ndarray) -> pl.DataFrame:
        X = self.inputs(model, rows)
        score = model.predict(X) if is_regressor(model) else class_scores(model, X)[:, -1]
        return self._scored(rows, score)

    def adopt(self, said: Said) -> pl.DataFrame:
        said.refuse_threshold()
        if self.samples.table["known_at"].gather(said.rows).is_unique().all():
            raise DartboardError(
                "A ranking compares stocks, and the signal scores only one on each date. "
                "For a single stock, use dataset=direction or dataset=trading."
            )
        score = said.numbers("score_1", "score", "tone", "prediction")
        if score is None or said.words is not None:
            score, _ = two_way(said, self.samples, self.samples.classes or ("Loser", "Winner"))
        table, given = self.frame(said.rows), pl.DataFrame({"score": score}).cast(pl.Float64)
        # A score that is neutral already, as a run's own is, would change if it were made so again.
        if table.select(NEUTRAL).width and np.allclose(
            neutralised(table, given), given, 0, 1e-6 * score.std()
        ):
            return table.with_columns(given).with_columns(prediction=_better_half("score"))
        return self._scored(said.rows, score)

    def blend(self, tables: Sequence[pl.DataFrame], weights: np.ndarray) -> pl.DataFrame:
        """The mean rank within each date."""
        ranks = [table.select(centred_rank(pl.col("score"), DATE)).to_series() for table in tables]
        return pl.DataFrame({"score": (weights @ np.array(ranks)).round(12)})

    def with_baselines(self, predictions: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
        if "constant" in self.baselines:
            predictions = predictions.with_columns(baseline_constant_score=0.0)
        return predictions.with_columns(
            _better_half(f"baseline_{name}_score").alias(f"baseline_{name}_prediction")
            for name in self.baselines
        )

    def knowledge(self, predictions: pl.DataFrame, baselines: Sequence[str]) -> Knowledge | None:
        """Within a date hindsight cannot help, so a slow signal counts in full."""
        if (ranks := ranked_baselines(predictions, baselines, DATE)).is_empty():
            return None
        score, outcome = predictions.select(centred_rank(pl.col("score", "forward_return"), DATE))
        left = predictions.select(*DATE, score=_left_over(predictions, score, ranks))
        added = RANK_IC(left.with_columns(predictions["forward_return"]))
        found = (
            left.select("score"),
            outcome.to_frame(),
            pl.DataFrame(bends(ranks)),
            following(score, ranks),
        )
        return Knowledge(np.arange(len(score)), *found, {"added_rank_ic": added})

    def backtest(self, predictions: pl.DataFrame, settings: Settings) -> Backtest | None:
        samples, primary = self.samples, self.baselines[0]
        if samples.bars is None or samples.market is None:
            return None
        predictions = self.with_idle(predictions, "known_at", "score")
        rules = [name for name in self.baselines if name in (primary, SMALL)]
        traded = select(predictions, samples.bars, samples.market, settings, rules, samples.index)
        prefix = f"baseline_{primary}_"
        traded.metrics |= {
            "baseline_" + name.removeprefix(prefix): value
            for name, value in traded.metrics.items()
            if name.startswith(prefix)
        }
        return traded

    def details(self, predictions: pl.DataFrame) -> Outputs:
        returns = quantile_returns(predictions)
        metrics = {f"quantile_{number}_return": float(value) for number, value in enumerate(returns, 1)}
        return Outputs(metrics | {"quantile_spread": float(returns[-1] - returns[0])})

    def files(self, predictions: pl.DataFrame) -> dict[str, bytes]:
        from dartboard.tasks.plots import ranking_plot

        primary = self.baselines[0]
        views = {"model": predictions, primary.replace("_", " "): as_baseline(predictions, primary)}
        ics, stored = {name: rank_ics(view) for name, view in views.items()}, io.BytesIO()
        write_parquet(ics["model"], stored)
        plot = ranking_plot(ics, {name: quantile_returns(view) for name, view in views.items()})
        return {"rank_ic.parquet": stored.getvalue(), "ranking.png": plot}

    def _scored(self, rows: np.ndarray, score: Any) -> pl.DataFrame:
        table, scores = self.frame(rows), pl.DataFrame({"score": np.asarray(score, dtype=float).ravel()})
        return table.with_columns(*neutral_scores(table, scores)).with_columns(
            prediction=_better_half("score")
        )

    @cached_property
    def _ranks(self) -> np.ndarray:
        """Each return's place among its date's that came on time, so that a late one colours no other."""
        table, returns, end = self.samples.table, pl.col("forward_return"), pl.col("label_end")
        on_time = pl.col("on_time") if "on_time" in table.columns else end == end.min().over("known_at")
        table = table.select("known_at", returns, on_time=on_time.fill_null(True))
        table = table.with_columns(own=returns.rank().over("known_at", "on_time"))
        below = pl.when("on_time").then(pl.col("own") - 0.5).otherwise(returns.rank() - pl.col("own"))
        ranks = below / (pl.col("on_time") & returns.is_not_null()).sum() - 0.5
        return table.select(ranks.over("known_at").fill_nan(0).fill_null(0)).to_series().to_numpy()


def quantile_returns(predictions: pl.DataFrame) -> np.ndarray:
    """The mean forward return of each fifth by score, lowest first. Every date counts alike."""
    fifth = ((pl.col("score").rank() - 0.5) / pl.len() * QUANTILES).floor().cast(pl.Int64).over(DATE)
    means = (
        predictions.group_by(*DATE, fifth=fifth)
        .agg(pl.col("forward_return").mean())
        .sort(*DATE)
        .group_by("fifth")
        .agg(pl.col("forward_return").mean())
    )
    returns = np.full(QUANTILES, np.nan)
    returns[means["fifth"].to_numpy()] = means["forward_return"].to_numpy()
    return returns


def _better_half(column: str) -> pl.Expr:
    return (pl.col(column) > pl.col(column).median().over("known_at")).cast(pl.Int64)


def _left_over(predictions: pl.DataFrame, score: pl.Series, baselines: pl.DataFrame) -> np.ndarray:
    """The centred `score`, less its least squares fit on each date's centred `baselines`."""
    date = predictions.select(pl.struct(DATE).rle_id()).to_series().to_numpy()
    *others, left = (column.to_numpy() for column in (*baselines, score))
    while others:  # Gram and Schmidt, on all dates at once.
        axis = others.pop()
        length = np.bincount(date, axis**2)
        scale = np.divide(1, length, out=np.zeros(len(length)), where=length > 1e-12)
        *others, left = (
            values - axis * (np.bincount(date, values * axis) * scale)[date] for values in (*others, left)
        )
    return left.round(9)  # Or a mere copy would be ranked by its rounding errors.
