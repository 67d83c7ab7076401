"""How much of the past the features need, and which samples lack it."""

from datetime import timedelta

import numpy as np
import polars as pl

from dartboard.data.resample import bar_length
from dartboard.datasets.brought import stale_samples
from dartboard.datasets.samples import Samples
from dartboard.market.layout import calendar_of, edges

STALE_AFTER = timedelta(days=10)
"""Longer than any holiday: a sample this far past its symbol's last bar has no current prices."""


def warm_up(samples: Samples) -> dict[str, int | None]:
    """For each feature, the fewest earlier bars with which it had a value; None if it never had one."""
    if samples.features is None:
        return {}
    ages = _ages(samples)
    least = {name: ages[~_missing(samples, name)] for name in samples.feature_names}
    return {name: int(found.min()) if len(found) else None for name, found in least.items()}


def bar_seconds(samples: Samples) -> float | None:
    length = None if samples.bars is None else bar_length(samples.bars)
    return length.total_seconds() if length else None


def short_history(samples: Samples, needed: dict[str, int | None], window: int) -> np.ndarray:
    """Whether each sample's `window` rows of features reach back to where one was still warming up."""
    assert samples.features is not None
    ages = _ages(samples)
    cold = np.zeros(len(ages), bool)
    for name, bars in needed.items():
        cold |= _missing(samples, name) & (ages < (bars or 0))
    reaches = pl.col("cold").rolling_max(window).over("symbol").fill_null(1) > 0
    rows = samples.features.select("symbol", "time", cold=cold.astype(np.int32)).with_columns(cold=reaches)
    return (rows["cold"].gather(samples.table["row"]) | _old_prices(samples)).to_numpy()


def stale_inputs(samples: Samples) -> np.ndarray:
    """Whether each sample's prices are old, or a table that it reads is overdue or has expired."""
    return (stale_samples(samples) | _old_prices(samples)).to_numpy()


def _old_prices(samples: Samples) -> pl.Series:
    assert samples.features is not None
    age = samples.table["known_at"] - samples.features["time"].gather(samples.table["row"])
    return (age > STALE_AFTER).fill_null(samples.dated)


def without_values(samples: Samples, needed: dict[str, int | None]) -> list[str]:
    """The features that had values in training, and have none here."""
    return [name for name, bars in needed.items() if bars is not None and _missing(samples, name).all()]


def _missing(samples: Samples, name: str) -> np.ndarray:
    assert samples.features is not None
    return ~np.isfinite(samples.features[name].cast(pl.Float64).to_numpy())


def _ages(samples: Samples) -> np.ndarray:
    """For each row of the features, how many bars of its symbol came before."""
    assert samples.features is not None
    keys = samples.features.select("symbol", "time")
    bars = keys if samples.bars is None else samples.bars
    starts, calendar = edges(bars), calendar_of(bars)
    dated = calendar.instants.is_in(keys["time"].unique().implode()).fill_null(False).to_numpy()
    rows = np.flatnonzero(dated[calendar.positions]) if samples.bars is not None else np.arange(bars.height)
    ages = rows - starts[np.searchsorted(starts, rows, "right") - 1]
    aged = bars.select("symbol", "time")[rows].with_columns(age=ages)
    joined = keys.join(aged, on=["symbol", "time"], how="left", maintain_order="left")
    return joined["age"].fill_null(0).to_numpy()
