"""What will the next closes be?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from dartboard.datasets.bar_samples import SAMPLE_ID, count_left_out, sale_row, sales
from dartboard.datasets.feature_rows import features_at
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features.volatility import Moves

MAX_BARS = 2000
MAX_TARGETS = 200_000_000
SPLIT = 0.2
"""A larger step in the log of the adjustment factor is a split. Smaller ones are dividends."""
HALF_LIFE, MIN_RETURNS = 20, 10
"""Of the trailing volatility that scales intervals."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ForecastSamples(Samples):
    """What the `forecast` task needs beyond any samples. The numbers are `build`'s settings."""

    series: pl.DataFrame
    """Beside each row of the features: `returns` or `levels`, never rescaled, `volatility` and `segment`."""
    horizon: int
    lags: int
    smoothing: float
    coverage: float | None

    @property
    def levels(self) -> bool:
        return "levels" in self.series.columns


def build(
    data: Data,
    features: Callable[..., pl.DataFrame],
    horizon: int = 5,
    series: str = "returns",
    lags: int = 30,
    smoothing: float = 0.0,
    coverage: float | None = 0.8,
) -> ForecastSamples:
    """Make a sample of each traded bar, known at its close, whose target is the next `horizon` closes.

    They are the file's own closes: a dividend's drop is part of what is forecast, while closes after a split
    are restated in the shares of the sample's day. A halted bar's close is the first one after the halt. No
    target crosses a price fault.

    Parameters
    ----------
    data
        The prices of one symbol or of several.
    features
        A `FeatureSet`. The `series` comes first among the features, in place of any that is named `close`.
    horizon
        How many bars ahead to forecast.
    series
        What the model reads and predicts: `returns`, or the min-max scaled `levels` of one symbol.
    lags
        How many past values a model is given, if it has no window of its own.
    smoothing
        The previous step's weight in the path that is scored.
    coverage
        Of the prediction intervals, or None for no intervals.

    Returns
    -------
    ForecastSamples
        For the `forecast` task.

    Examples
    --------
    >>> from dartboard.features import FeatureSet
    >>> samples = build(Data(simulation={"n_stocks": 1, "n_days": 100}), FeatureSet("raw"), horizon=3)
    >>> len(samples.table["target"][0])
    3
    """
    _check(horizon, series, lags, smoothing, coverage)
    if data.bars.height * horizon > MAX_TARGETS:
        raise DartboardError(
            f"{data.bars.height:,} bars with dataset.horizon={horizon} make over {MAX_TARGETS:,} targets. "
            "Narrow data.symbols or data.start."
        )
    if series == "levels" and data.bars["symbol"].n_unique() > 1:
        raise DartboardError(
            "dataset.series=levels takes one symbol, as several share no scale. "
            "Use dataset.series=returns, or data.symbols=each for a run per symbol."
        )
    bars = _with_series(data.bars)
    ahead = sale_row(bars, np.arange(1, horizon + 1))
    closes = bars["level"].to_numpy()[ahead] / bars["shares"].to_numpy()[:, None]
    every = (
        bars.with_row_index("row").hstack(sales(bars, ahead[:, -1])).with_columns(closes=pl.Series(closes))
    )
    table = every.filter("traded", ~pl.col("crosses_fault")).select(
        "symbol",
        "row",
        "label_end",
        "naive_error",
        sample_id=SAMPLE_ID,
        known_at="time",
        target=pl.when(pl.col("label_end").is_not_null()).then("closes"),
        last_close=pl.col("level") / pl.col("shares"),
    )
    if table["label_end"].is_null().all():
        raise DartboardError(f"No symbol has more bars than dataset.horizon={horizon}. Lower it.")
    others = features_at(features, data, np.arange(bars.height)).drop("symbol", "time", "close", strict=False)
    others = others.rename({series: f"feature_{series}"}, strict=False)
    table = table.hstack(Moves(data.bars).recent_moves(table["row"].to_numpy().astype(int), scaled=False))
    return ForecastSamples(
        table.sort("known_at", "symbol"),
        task="forecast",
        headline="rmse",
        baselines=("last_close", "recent_moves"),
        features=bars.select("symbol", "time", series).hstack(others.get_columns()),
        bars=data.bars,
        market=data.market,
        series=bars.select("symbol", "time", series, "volatility", "segment"),
        horizon=horizon,
        lags=lags,
        smoothing=smoothing,
        coverage=coverage,
        outputs=count_left_out(every),
    )


def _with_series(bars: pl.DataFrame) -> pl.DataFrame:
    """Adds `level`, the file's close in the first bar's shares, and what follows from its past."""
    step = pl.col("factor") / pl.col("factor").shift()
    shares = pl.when(step.log().abs() > SPLIT).then(step).otherwise(1.0).cum_prod().over("symbol")
    level, stretch = pl.col("level"), ("symbol", "segment")
    variance = pl.col("returns").pow(2).ewm_mean(half_life=HALF_LIFE, min_samples=MIN_RETURNS)
    return (
        bars.with_columns(shares=shares)
        .with_columns(level=pl.col("close") / pl.col("factor") * pl.col("shares"))
        .with_columns(
            returns=level.log().diff().over(stretch),
            levels=level,
            move=level.diff().abs().over(stretch),
        )
        .with_columns(
            volatility=variance.sqrt().forward_fill().over("symbol"),
            naive_error=(pl.col("move").cum_sum() / pl.col("move").cum_count()).over("symbol")
            / pl.col("shares"),
        )
    )


def _check(horizon: Any, series: Any, lags: Any, smoothing: Any, coverage: Any) -> None:
    for name, value in {"horizon": horizon, "lags": lags}.items():
        if type(value) is not int or not 1 <= value <= MAX_BARS:
            raise DartboardError(f"dataset.{name}={value}: give a whole number of bars, 1 to {MAX_BARS}.")
    if series not in ("returns", "levels"):
        raise DartboardError(f"dataset.series={series} is not known. Choose returns or levels.")
    if not isinstance(smoothing, int | float) or not 0 <= smoothing < 1:
        raise DartboardError(f"dataset.smoothing={smoothing}: give a weight from 0 up to, but not, 1.")
    if coverage is not None and not (isinstance(coverage, float) and 0 < coverage < 1):
        raise DartboardError(f"dataset.coverage={coverage}: give a fraction such as 0.8, or null.")
