"""New files as the training run's dataset builder must see them."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from dartboard.datasets.source import Data
from dartboard.datasets.tables import OwnTables, with_categories
from dartboard.errors import DartboardError
from dartboard.experiment.shipping.recipe import Recipe
from dartboard.experiment.shipping.scales import rescaled_bars
from dartboard.features.as_of import KEYS, Table
from dartboard.features.naming import spelled
from dartboard.market.rules import MARKETS, Market


class NewTables(OwnTables):
    """Each has the columns, categories and pace that it had in training, however few its rows."""

    def __init__(self, data: Data, trained: dict[str, dict[str, Any]]) -> None:
        super().__init__(data)
        self.trained = trained

    def checked(self, name: str, table: Table) -> Table:
        if (was := self.trained.get(name)) is None:
            return table
        rows, given = table.rows, self.given.get(name, {})
        if {*was["keys"]} - {"period_end"} != {"symbol", "time"}.intersection(rows.columns):
            keys = " and ".join(
                {"time": "date"}.get(key, key) for key in was["keys"][:2] if key != "period_end"
            )
            raise DartboardError(f"data.tables.{name} was keyed by {keys} in training. Give it so again.")
        columns = [rows[key] for key in KEYS if key in rows.columns]
        for column, categories in was["columns"].items():
            if not (found := spelled(column, table.columns)):
                continue  # The feature that reads it, if one does, says so.
            values = rows[found[0]].alias(column)
            if categories is None and table.categories(found[0]) is not None:
                raise DartboardError(f"Column {column} of the {name} held numbers in training. Give numbers.")
            columns.append(values if categories is None else values.cast(pl.String).str.strip_suffix(".0"))
        return replace(
            table,
            rows=with_categories(pl.DataFrame(columns), {k: v for k, v in was["columns"].items() if v}),
            lag_days=given.get("lag_days", max(table.lag_days, was["lag_days"])),
            expiry_days=given.get("expiry_days", was["expiry_days"]),
            fresh_days=was["fresh_days"],
            kind=was["kind"],
        )


class NewData(Data):
    """Has no labels, and so needs nothing that only the label rule reads."""

    def __init__(self, recipe: Recipe, scales: pl.DataFrame | None, **settings: Any) -> None:
        super().__init__(**settings)
        self.recipe, self.scales = recipe, scales
        self.tables = NewTables(self, recipe.own)

    def keep_to(self, symbols: list[str]) -> int:
        """Leave out other symbols, unless the prices have none of these. Returns how many were left out."""
        present = self.prices["symbol"].unique()
        shared = present.filter(present.is_in(symbols)).to_list()
        if not shared:
            return 0
        self.symbols = shared
        self.prices = self.prices.filter(pl.col("symbol").is_in(shared))
        return len(present) - len(shared)

    def labels(self, label: Any, one: str = "Up") -> pl.DataFrame:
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
