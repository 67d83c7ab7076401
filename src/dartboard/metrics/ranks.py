"""How well scores order each date's stocks by their later returns."""

import numpy as np
import polars as pl

from dartboard.metrics.base import BlockScores, Metric, from_sums, mean, moments

DATE = ("fold", "known_at")  # Scores from different fits are never ranked together.


def rank_ics(predictions: pl.DataFrame, *kept: str) -> pl.DataFrame:
    """Spearman's correlation of `score` and `forward_return` on each date. Equal scores earn 0."""
    ic = pl.corr("score", "forward_return", method="spearman").fill_nan(0).fill_null(0)
    dates = predictions.group_by(*DATE, *kept).agg(rank_ic=ic, n=pl.len())
    return dates.filter(pl.col("n") > 1).drop("n").sort("known_at", "fold")


class _RankIC(Metric):
    def split(self, table: pl.DataFrame, block: np.ndarray, count: int) -> BlockScores:
        dates = rank_ics(table.with_columns(block=block), "block")
        return from_sums(moments(dates["rank_ic"].to_numpy(), dates["block"].to_numpy(), count), mean)

    def information(self, table: pl.DataFrame) -> tuple[np.ndarray, int]:
        return 1 / table.select(pl.len().over(DATE)).to_series().to_numpy(), len(table)


def _ics(table: pl.DataFrame) -> pl.Series:
    return rank_ics(table)["rank_ic"]


def _steadiness(ics: pl.Series) -> float:
    values = ics.to_numpy()
    return values.mean() / values.std(ddof=1) if len(values) > 1 and values.std() > 1e-12 else np.nan


def _positive(ics: pl.Series) -> object:
    return (ics > 0).mean()


RANK_IC = _RankIC("rank_ic", pl.Series.mean, bounds=(-1.0, 1.0), label="rank IC", summary=_ics)
OF_RANK_ICS = (
    Metric("rank_ic_std", pl.Series.std, summary=_ics, ranks=False),
    Metric("rank_icir", _steadiness, summary=_ics, ranks=False),
    Metric("rank_ic_positive", _positive, summary=_ics, ranks=False),
)
