"""Prices are adjusted forward from a file's first bar, and a forecast's levels are relative to it.

A file that begins on another day than the training data did is therefore put on the training data's scale.
"""

from dataclasses import replace

import polars as pl

from dartboard.datasets.forecast import ForecastSamples
from dartboard.datasets.samples import Samples

STEP = 1e-4
"""A smaller change of scale is the rounding of an adjusted close."""


def training_scales(samples: Samples) -> pl.DataFrame | None:
    """Each symbol's first bar, and the bars at which its scale changes."""
    if samples.bars is None or "factor" not in samples.bars.columns:
        return None
    scales = samples.bars.select("symbol", "time", "factor")
    if isinstance(samples, ForecastSamples) and samples.levels:
        scales = scales.with_columns(unit=_units(samples))
    changed = pl.any_horizontal(pl.exclude("symbol", "time").log().diff().abs() > STEP)
    return scales.filter(changed | pl.col("symbol").ne_missing(pl.col("symbol").shift()))


def rescaled_bars(bars: pl.DataFrame, scales: pl.DataFrame) -> pl.DataFrame:
    ratio = _ratio(bars.select("symbol", "time", "factor"), scales, "factor")
    return bars.with_columns(
        pl.col("open", "high", "low", "close", "factor") * ratio, pl.col("volume") / ratio
    )


def rescaled_levels(samples: ForecastSamples, scales: pl.DataFrame) -> ForecastSamples:
    series = samples.series
    ratio = _ratio(series.select("symbol", "time", unit=_units(samples)), scales, "unit")
    return replace(samples, series=series.with_columns(pl.col("levels") * ratio))


def _units(samples: ForecastSamples) -> pl.Series:
    """The level that stands for one unit of the file's close."""
    assert samples.bars is not None
    units = samples.series["levels"] / (samples.bars["close"] / samples.bars["factor"])
    return samples.bars.with_columns(unit=units).select(pl.col("unit").backward_fill().over("symbol"))["unit"]


def _ratio(new: pl.DataFrame, trained: pl.DataFrame, column: str) -> pl.Series:
    """For each row of `new`, the training scale over its own, where both series have begun; else 1."""
    both = pl.concat(table.group_by("symbol").agg(pl.col("time").min()) for table in (new, trained))
    meeting = both.group_by("symbol").agg(pl.col("time").max()).sort("symbol")
    theirs, ours = (
        meeting.join_asof(table, on="time", by="symbol", check_sortedness=False)[column]
        for table in (trained, new)
    )
    ratios = (theirs / ours).fill_null(1.0)
    return new["symbol"].replace_strict(meeting["symbol"], ratios, return_dtype=pl.Float64)
