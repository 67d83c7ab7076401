"""Trading one asset, beside buy-and-hold, cash and random agents."""

from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from dartboard.backtest import Account, Settings
from dartboard.backtest.performance import performance, years_spanned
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
        quotes = self._account.quotes_after(self.samples.table[rows])
        return np.column_stack([getattr(quotes, field.name) for field in fields(Quotes)])

    def predict(self, model: Any, rows: np.ndarray) -> pl.DataFrame:
        predictions = self.frame(rows).with_columns(prediction=model.predict(self.inputs(model, rows)))
        predictions = self._account.with_returns(predictions)
        return predictions.with_columns(
            pl.when(pl.col("label_end").is_not_null()).then(pl.col("held", "score"))
        )

    def add_baselines(self, predictions: pl.DataFrame, train: np.ndarray) -> pl.DataFrame:
        return self.combine(predictions)

    def combine(self, predictions: pl.DataFrame) -> pl.DataFrame:
        return self._account.with_baselines(self._account.with_returns(predictions))

    def metrics(self, predictions: pl.DataFrame) -> dict[str, float]:
        return performance(
            predictions["score"].to_numpy(), years_spanned(predictions["label_end"].to_numpy())
        )

    def outputs(self, predictions: pl.DataFrame, trained_on: list[np.ndarray]) -> Outputs:
        traded = self._account.backtest(predictions, self.samples.simulated)
        return Outputs(traded.metrics, tags=traded.tags, files=traded.files())

    @cached_property
    def _account(self) -> Account:
        assert self.samples.bars is not None and self.samples.market is not None
        return Account(self.samples.bars, self.samples.market, Settings.of(self.config["backtest"]))
