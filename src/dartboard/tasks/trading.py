"""Trading one asset, beside buy-and-hold, cash and random agents."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from dartboard.backtest import Account, Backtest, Settings
from dartboard.datasets.samples import Samples
from dartboard.market.fills import Quotes
from dartboard.metrics import Metric, returns
from dartboard.models.sequence.reliance import Probed
from dartboard.tasks.base import Task
from dartboard.tasks.signals import Said, two_way


class Trading(Task):
    """Each fold's agent starts flat, but one account runs through them all and pays only for real changes.

    `prediction` is the position asked for, and `score` the return that the next bar then brought.
    """

    name = "trading"
    metrics = (returns.TOTAL_RETURN, returns.ANNUAL_RETURN, returns.SHARPE, returns.MAX_DRAWDOWN)
    columns: ClassVar = {"prediction": "long"}
    decided = "^prediction$"
    loss_shows_progress = False
    needs_unbroken_time = True
    starts_at_next_open = True
    beats_by_trading = True

    def prepare(self, model: Any) -> Any:
        if hasattr(model, "log_odds"):
            return Probed(model, self.scaling, self.samples.feature_names)
        return super().prepare(model)

    def prepare_for_search(self, model: Any, metric: Metric) -> Any:
        return super().prepare(model)

    def targets(self, model: Any, rows: np.ndarray) -> np.ndarray:
        quotes = self._account.quotes_after(self.samples.table[rows])
        return np.column_stack([getattr(quotes, field.name) for field in fields(Quotes)])

    def predict(self, model: Any, rows: np.ndarray) -> pl.DataFrame:
        predictions = self.frame(rows).with_columns(prediction=model.predict(self.inputs(model, rows)))
        return self._account.with_returns(predictions).with_columns(
            pl.when(pl.col("label_end").is_not_null()).then(pl.col("held", "score"))
        )

    def adopt(self, said: Said) -> pl.DataFrame:
        """It is out of the market on the bars that it says nothing of."""
        wanted = np.zeros(len(self.samples), np.int64)
        wanted[said.rows] = two_way(said, self.samples, ("Flat", "Long"))[1]
        rows = np.arange(said.rows.min(), said.rows.max() + 1)
        return self.frame(rows).with_columns(prediction=wanted[rows])

    def combine(self, predictions: pl.DataFrame) -> pl.DataFrame:
        return self._account.with_baselines(self._account.with_returns(predictions))

    def with_baselines(self, predictions: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
        """They are accounts too, which `combine` has run."""
        return predictions

    def knowledge(self, predictions: pl.DataFrame, baselines: Sequence[str]) -> None:
        return None

    def backtest(self, predictions: pl.DataFrame, settings: Settings) -> Backtest:
        return self._opened(settings).backtest(predictions, self.samples.simulated)

    def shuffled(self, rng: np.random.Generator) -> Samples:
        """A trader learns from the bars themselves, so their moves are put in a random order."""
        samples, bars = self.samples, self._account.bars
        order = np.append(0, 1 + rng.permutation(bars.height - 1))
        growth = (bars["close"] / bars["close"].shift()).fill_null(1).gather(order)
        scale = pl.lit(growth.cum_prod()) / pl.col("close")
        bars = bars[order].with_columns(bars["time"], pl.col("open", "high", "low", "close") * scale)
        following = bars["time"].search_sorted(samples.table["known_at"], side="right")
        return replace(
            samples, bars=bars, table=samples.table.with_columns(target=growth.gather(following) - 1)
        )

    def said_and_true(self, predictions: pl.DataFrame) -> pl.DataFrame:
        return predictions.select(said="prediction", true="target")

    @cached_property
    def _account(self) -> Account:
        return self._opened(self.settings)

    def _opened(self, settings: Settings) -> Account:
        assert self.samples.bars is not None and self.samples.market is not None
        return Account(self.samples.bars, self.samples.market, settings)
