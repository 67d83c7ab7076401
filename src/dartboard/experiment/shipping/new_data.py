"""New files as the training run's dataset builder must see them."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import polars as pl

from dartboard.datasets.source import Data
from dartboard.experiment.shipping.recipe import Recipe
from dartboard.experiment.shipping.scales import rescaled_bars
from dartboard.market.rules import MARKETS, Market


class NewData(Data):
    """Has no labels, and so needs nothing that only the label rule reads."""

    def __init__(self, recipe: Recipe, scales: pl.DataFrame | None, **settings: Any) -> None:
        super().__init__(**settings)
        self.recipe, self.scales = recipe, scales

    def keep_to(self, symbols: list[str]) -> int:
        """Leave out other symbols, unless the prices have none of these. Returns how many were left out."""
        present = self.prices["symbol"].unique()
        shared = present.filter(present.is_in(symbols)).to_list()
        if not shared:
            return 0
        self.symbols = shared
        self.prices = self.prices.filter(pl.col("symbol").is_in(shared))
        return len(present) - len(shared)

    def labels(self, label: Any) -> pl.DataFrame:
        columns: dict[str, Any] = {"label": pl.String, "label_end": pl.Datetime("us"), "left_out": pl.String}
        if getattr(label, "needs_prices", True) and self.has("prices"):
            columns["forward_return"] = pl.Float64
        return self.filings.select(
            "filing_id", **{name: pl.lit(None, kind) for name, kind in columns.items()}
        )

    @cached_property
    def market(self) -> Market:
        """The training data's, where neither `data.market` nor the prices settle it."""
        return self._market(MARKETS[self.recipe.market or "other"])

    @cached_property
    def bars(self) -> pl.DataFrame:
        bars = super().bars
        return bars if self.scales is None else rescaled_bars(bars, self.scales)

    @cached_property
    def new_texts(self) -> pl.DataFrame:
        # Through `super()` the table would be remembered as this class's own `texts`.
        return vars(Data)["texts"].func(self).drop("label", strict=False)

    @cached_property
    def texts(self) -> pl.DataFrame:
        """The new texts unlabelled, then a labelled stand-in per class, from which a builder learns them."""
        classes = self.recipe.classes
        stand_ins = pl.DataFrame({"text": [f"\0{name}" for name in classes], "label": classes})
        if "time" in self.new_texts.columns:
            stand_ins = stand_ins.with_columns(time=self.new_texts["time"].max())
        return pl.concat([self.new_texts, stand_ins], how="diagonal")
