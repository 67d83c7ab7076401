"""Trading one asset, beside buy-and-hold, cash and random agents."""

from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from dartboard.datasets.trading import quotes_of
from dartboard.evaluation.backtest import Settings
from dartboard.evaluation.trading import (
    dart_returns,
    trading_metrics,
    trading_outputs,
    with_baselines,
    with_returns,
)
from dartboard.experiment.tasks.base import Task
from dartboard.market.fills import Quotes
from dartboard.models.sequence.reliance import Probed
from dartboard.outputs import Outputs


class Trading(Task):
    """Each fold's agent starts flat, but one account runs through them all and pays only for real changes."""

    def prepare(self, model: Any) -> Any:
        if hasattr(model, "log_odds"):
            return Probed(model, self.config["scaling"], self.samples.feature_names)
        return super().prepare(model)

    def prepare_for_search(self, model: Any, metric: str) -> Any:
        return super().prepare(model)

    def targets(self, model: Any, rows: np.ndarray) -> np.ndarray:
        quotes = self._quotes[self._next_bars(self.samples.table[rows])]
        return np.column_stack([getattr(quotes, field.name) for field in fields(Quotes)])

    def predict(self, model: Any, rows: np.ndarray) -> pl.DataFrame:
        predictions = self.frame(rows).with_columns(prediction=model.predict(self.inputs(model, rows)))
        predictions = with_returns(predictions, self._quotes[self._next_bars(predictions)])
        return predictions.with_columns(
            pl.when(pl.col("label_end").is_not_null()).then(pl.col("held", "score"))
        )

    def add_baselines(self, predictions: pl.DataFrame, train: np.ndarray) -> pl.DataFrame:
        return self.combine(predictions)

    def combine(self, predictions: pl.DataFrame) -> pl.DataFrame:
        quotes = self._quotes[self._next_bars(predictions)]
        darts = dart_returns(predictions, quotes, self._settings.darts)
        return with_baselines(with_returns(predictions, quotes), quotes, darts)

    def metrics(self, predictions: pl.DataFrame) -> dict[str, float]:
        return trading_metrics(predictions)

    def outputs(self, predictions: pl.DataFrame, trained_on: list[np.ndarray]) -> Outputs:
        rows = self._next_bars(predictions)
        quotes = self._quotes[rows]
        darts = dart_returns(predictions, quotes, self._settings.darts)
        return trading_outputs(
            predictions, self._bars[rows], quotes, darts, self.samples.options["simulated"]
        )

    def _next_bars(self, table: pl.DataFrame) -> np.ndarray:
        """The row of the bar after each sample's. The last bar has none, and stands in for it."""
        rows = self._bars["time"].search_sorted(table["known_at"], side="right").to_numpy()
        return np.minimum(rows, self._bars.height - 1)

    @property
    def _bars(self) -> pl.DataFrame:
        assert self.samples.bars is not None
        return self.samples.bars

    @cached_property
    def _settings(self) -> Settings:
        return Settings.of(self.config["backtest"])

    @cached_property
    def _quotes(self) -> Quotes:
        assert self.samples.market is not None
        return quotes_of(self._bars, self._settings.charged(self.samples.market))
