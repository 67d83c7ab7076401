"""What will the next closes be?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from dartboard.datasets.bar_samples import SAMPLE_ID, label_end
from dartboard.datasets.feature_rows import features_at
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features.volatility import Chart
from dartboard.outputs import Outputs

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
    """A sample per traded bar, known at its close, whose target is the list of the next `horizon` closes.

    They are the file's own closes: a dividend's drop is part of what is forecast, while closes after a split
    are restated in the shares of the sample's day. No target crosses a price fault. The first feature is
    the `series` of those closes, which takes the place of any feature named `close`.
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
    ahead = np.minimum(np.arange(bars.height)[:, None] + np.arange(1, horizon + 1), bars.height - 1)
    closes = bars["level"].to_numpy()[ahead] / bars["shares"].to_numpy()[:, None]
    faults = pl.col("fault").cum_sum()
    table = bars.with_row_index("row").with_columns(
        label_end=label_end(bars, horizon),
        crosses_fault=(faults.shift(-horizon) > faults).over("symbol").fill_null(False),
        closes=pl.Series(closes),
    )
    left_out = {
        "left_out_halted": (~table["traded"]).sum(),
        "left_out_price_fault": (table["traded"] & table["crosses_fault"]).sum(),
    }
    table = table.filter("traded", ~pl.col("crosses_fault")).select(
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
    table = table.hstack(Chart(data.bars).recent_moves(table["row"].to_numpy().astype(int), scaled=False))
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
        outputs=Outputs(metrics={name: float(count) for name, count in left_out.items()}),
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
