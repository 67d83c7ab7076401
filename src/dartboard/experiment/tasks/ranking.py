"""Ordering each date's stocks, and holding the best."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_regressor

from dartboard.backtest import Settings, select
from dartboard.datasets.samples import Samples
from dartboard.evaluation.ranking import ranking_metrics, ranking_outputs
from dartboard.experiment.tasks.base import Task
from dartboard.models.protocol import class_scores
from dartboard.outputs import Outputs


class Ranking(Task):
    """A classifier learns `target`, and a regressor each date's rank of `forward_return`, from -0.5 to 0.5.

    `prediction` is 1 for the better-scored half of each date.
    """

    def __init__(self, samples: Samples, config: dict[str, Any]) -> None:
        super().__init__(samples, config)
        self.settings = Settings.of(config["backtest"])

    def targets(self, model: Any, rows: np.ndarray) -> np.ndarray:
        return (
            self._ranks[rows] if model is not None and is_regressor(model) else super().targets(model, rows)
        )

    def predict(self, model: Any, rows: np.ndarray) -> pl.DataFrame:
        X = self.inputs(model, rows)
        score = model.predict(X) if is_regressor(model) else class_scores(model, X)[:, -1]
        scored = self.frame(rows).with_columns(score=np.asarray(score, dtype=float).ravel())
        return scored.with_columns(prediction=_better_half("score"))

    def add_baselines(self, predictions: pl.DataFrame, train: np.ndarray) -> pl.DataFrame:
        return predictions.with_columns(
            _better_half(f"baseline_{name}_score").alias(f"baseline_{name}_prediction")
            for name in self.samples.baselines
        )

    def metrics(self, predictions: pl.DataFrame) -> dict[str, float]:
        return ranking_metrics(predictions)

    def outputs(self, predictions: pl.DataFrame, trained_on: list[np.ndarray]) -> Outputs:
        samples, primary = self.samples, self.samples.baselines[0]
        outputs = ranking_outputs(predictions, primary)
        if not self.config["chronological"] or samples.bars is None or samples.market is None:
            return outputs
        index = samples.index
        traded = select(predictions, samples.bars, samples.market, self.settings, [primary], index)
        prefix = f"baseline_{primary}_"
        of_primary = {
            "baseline_" + name.removeprefix(prefix): value
            for name, value in traded.metrics.items()
            if name.startswith(prefix)
        }
        return outputs | Outputs(traded.metrics | of_primary, tags=traded.tags, files=traded.files())

    @cached_property
    def _ranks(self) -> np.ndarray:
        returns = pl.col("forward_return")
        ranks = ((returns.rank() - 0.5) / returns.count() - 0.5).over("known_at")
        return self.samples.table.select(ranks).to_series().to_numpy()


def _better_half(column: str) -> pl.Expr:
    return (pl.col(column) > pl.col(column).median().over("known_at")).cast(pl.Int64)
