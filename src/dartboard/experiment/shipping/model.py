"""A stored model, opened to predict."""

from __future__ import annotations

import pickle
import sys
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dartboard.backtest import Settings
from dartboard.datasets import rolling
from dartboard.datasets.forecast import ForecastSamples
from dartboard.datasets.samples import Samples
from dartboard.datasets.tables import table_settings
from dartboard.errors import DartboardError, some
from dartboard.experiment.inputs import build_samples, load_data
from dartboard.experiment.shipping import history
from dartboard.experiment.shipping.new_data import NewData
from dartboard.experiment.shipping.recipe import ESTIMATOR, RECIPE, SCALES, Recipe
from dartboard.experiment.shipping.scales import rescaled_levels
from dartboard.tasks import task_class
from dartboard.times import parse_time
from dartboard.tracking.models import CODE

_STILL_PREDICTED = ("unlabelled", "unfinished", "no_entry", "still_halted", "fault")
"""Reasons for which a sample has no target, but stays."""
_TYPES: dict[str, Any] = {
    "string": pl.String,
    "datetime": pl.Datetime("us"),
    "double": pl.Float64,
    "long": pl.Int64,
    "boolean": pl.Boolean,
}


@dataclass(frozen=True)
class Predicted:
    table: pl.DataFrame
    notes: list[str]
    """What was left out or should not be trusted, as sentences."""


class StoredModel:
    """Opening one unpickles it and imports its code, so open only those that you would trust as a program."""

    def __init__(self, folder: Path) -> None:
        self.recipe = Recipe.from_bytes((folder / RECIPE).read_bytes())
        self.scales = pl.read_parquet((folder / SCALES).read_bytes()) if (folder / SCALES).exists() else None
        if (folder / CODE).is_dir():
            sys.path.insert(0, str(folder / CODE))
        try:
            with (folder / ESTIMATOR).open("rb") as file:
                self.estimator = pickle.load(file)
        except (ImportError, AttributeError) as error:
            raise DartboardError(
                f"The model cannot be loaded: {error}. Install the versions in its requirements.txt. "
                "Your own code travels with a model if it is in the workspace's src/."
            ) from None

    def predict(self, settings: dict[str, Any], since: str | None = None) -> Predicted:
        """`settings` are `data.*` values. Samples known before `since` only serve as history."""
        notes: list[str] = []
        data = self._data(settings, notes)
        samples = self._samples(data, since, notes)
        config = self.recipe.config
        task = task_class(samples.task)(samples, None, config["scaling"], Settings.of(config["backtest"]))
        if self.recipe.warm_up:
            flags = self._history_flags(samples, task.window(self.estimator), notes)
            task = task.on(samples := replace(samples, table=samples.table.with_columns(**flags)))
        table = self._presented(task.predict(self.estimator, np.arange(len(samples))), samples, data)
        if "in_training_period" in table.columns and (seen := table["in_training_period"].sum()):
            notes.append(
                f"{seen:,} of {table.height:,} rows are from before the end of training "
                f"({self.recipe.trained_until}), and are no test of the model: see in_training_period."
            )
        return Predicted(table, notes)

    def _data(self, settings: dict[str, Any], notes: list[str]) -> NewData:
        recipe = self.recipe
        for table in recipe.tables:
            if settings.get(table) is None:
                raise DartboardError(
                    f"This model also reads {table}. Set data.{table} to a file or a folder."
                )
        checked = load_data(
            {"data": recipe.config["data"] | settings | {"tables": self._tables(settings)}}
        ).settings
        data = NewData(recipe, self.scales, **checked)
        if recipe.symbols and "symbols" not in settings and (others := data.keep_to(recipe.symbols)):
            notes.append(
                f"Left out {others:,} symbols that the run's data.symbols did. data.symbols=null keeps them."
            )
        return data

    def _tables(self, settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """The user's own, each with the settings that it had in training unless it is given others."""
        given, trained = (
            table_settings(settings.get("tables")),
            self.recipe.config["data"].get("tables") or {},
        )
        needed = [name for name in self.recipe.own if name != "prices"]
        for name in (name for name in needed if name not in given):
            raise DartboardError(
                f"This model also reads a table of yours. Set data.tables.{name} to its file."
            )
        for name in (name for name in given if name not in needed):
            raise DartboardError(f"This model did not learn from a table called {name}. Leave it out.")
        return {name: trained.get(name, {}) | given[name] for name in needed}

    def _samples(self, data: NewData, since: str | None, notes: list[str]) -> Samples:
        recipe = self.recipe
        samples = build_samples(recipe.config, data)
        left_out = [
            f"{count:,.0f} ({reason.replace('_', ' ')})"
            for name, count in samples.outputs.metrics.items()
            if count and (reason := name.removeprefix("left_out_")) not in (name, *_STILL_PREDICTED)
        ]
        table = samples.table
        if recipe.tables[0] == "texts":
            table = table.filter(pl.col("target").is_null())
        elif left_out:
            notes.append(f"Left out, as in training: {', '.join(left_out)}.")
        if since:
            start = parse_time(since, "since").astype("datetime64[us]").item()
            table = table.filter(pl.col("known_at") >= start)
        if table.is_empty():
            raise DartboardError(f"The data has no sample to predict{f' from {since} on' if since else ''}.")
        return self.adapted(replace(samples, table=table))

    def adapted(self, samples: Samples) -> Samples:
        """With the features, classes and scale that it learnt from. Refuses samples of another kind."""
        recipe = self.recipe
        self._check_alike(samples)
        if isinstance(samples, ForecastSamples) and samples.levels and self.scales is not None:
            samples = rescaled_levels(samples, self.scales)
        if lacking := [name for name in recipe.warm_up if name not in samples.feature_names]:
            raise DartboardError(
                f"The model reads {some(lacking)}, which these files do not give. "
                "Give files with the columns that the training files had."
            )
        features = (
            None if samples.features is None else samples.features.select("symbol", "time", *recipe.warm_up)
        )
        return replace(samples, features=features, classes=tuple(recipe.classes))

    def _check_alike(self, samples: Samples) -> None:
        if self.recipe.bodies and not samples.bodies:
            raise DartboardError(
                "The model learnt from filings with bodies, and most of these have none. Set data.bodies."
            )
        trained = self.recipe.bar_seconds
        if (
            trained and (found := history.bar_seconds(samples)) and not 0.5 < found / trained < 2
        ):  # Weeks and months vary in length.
            raise DartboardError(
                f"The model learnt from bars {timedelta(seconds=trained)} apart, and these are "
                f"{timedelta(seconds=found)} apart. Give bars of that length, or set data.interval."
            )

    def _history_flags(self, samples: Samples, window: int, notes: list[str]) -> dict[str, np.ndarray]:
        warm_up = self.recipe.warm_up
        short = history.short_history(samples, warm_up, window)
        needed = max(bars or 0 for bars in warm_up.values()) + window
        if short.all():
            raise DartboardError(
                f"Too little history: this model needs about {needed:,} bars of a symbol up to each sample, "
                "and no sample has them. Give prices that begin earlier and reach the last sample's date."
            )
        if short.any():
            notes.append(
                f"{short.sum():,} of {len(short):,} samples lack the {needed:,} bars of history that the "
                "model needs, so that training averages stood in: see short_history."
            )
        if empty := history.without_values(samples, warm_up):
            lack = f"{some(empty)} had values in training, and none here."
            # A company that makes a loss rightly has no PER, and a stale table has expired.
            if {*self.recipe.all_tables[1:]} <= {"prices"}:
                raise DartboardError(f"{lack} Give prices with the columns that the training files had.")
            notes.append(lack)
        assert samples.features is not None
        if self.recipe.config["scaling"] == "rolling" and (
            samples.features["symbol"].unique_counts().to_numpy().max() < rolling.WINDOW + needed
        ):
            notes.append(f"scaling=rolling looks back {rolling.WINDOW} more rows than these prices can give.")
        stale = history.stale_inputs(samples)
        if stale.any():
            notes.append(
                f"{stale.sum():,} of {len(stale):,} samples have stale inputs, the latest on "
                f"{samples.table['known_at'].filter(stale)[-1]:%Y-%m-%d}: "
                "a table's next row is overdue, or its last has expired."
                + " See stale_inputs."
                * self.recipe.marks_stale
            )
        return {"short_history": short, "stale_inputs": stale}

    def _presented(self, table: pl.DataFrame, samples: Samples, data: NewData) -> pl.DataFrame:
        recipe = self.recipe
        until = datetime.fromisoformat(recipe.trained_until) if recipe.trained_until else datetime.min
        table = table.with_columns(in_training_period=pl.col("known_at") < until)
        if classes := recipe.classes:
            table = table.with_columns(
                pl.col("prediction").replace_strict(range(len(classes)), classes),
                **{f"score_{name}": f"score_{n}" for n, name in enumerate(classes) if len(classes) > 2},
            )
        if recipe.tables[0] == "filings":
            titles = data.filings.select("title", sample_id="filing_id").unique("sample_id", keep="first")
            table = table.drop("title", strict=False).join(titles, "sample_id", "left", maintain_order="left")
        if recipe.tables[0] == "texts":
            table = _every_text(table, samples.table, data.new_texts)
        return table.select(pl.col(name).cast(_TYPES[kind]) for name, kind in recipe.columns.items())


def _every_text(predictions: pl.DataFrame, samples: pl.DataFrame, texts: pl.DataFrame) -> pl.DataFrame:
    """A row per text in the file's order, repeats included, unless the builder has rewritten the texts."""
    predictions = predictions.with_columns(text=samples.get_column("text", default=pl.lit(None)))
    if not predictions["text"].is_in(texts["text"].implode()).all():
        return predictions
    distinct = predictions.drop("sample_id").unique("text", keep="first")
    return texts.select("text").with_row_index("sample_id").join(distinct, "text", maintain_order="left")
