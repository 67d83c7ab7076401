"""`scaling=rolling`: each feature against its own recent past, for inputs whose level drifts."""

from dataclasses import replace

import polars as pl

from dartboard.datasets.samples import Samples

WINDOW, MIN_ROWS, LIMIT = 120, 10, 5.0


def rolling_scaled(samples: Samples) -> Samples:
    """Z-scores over each symbol's last 120 rows of features, the current one included, clipped at 5."""
    if samples.features is None:
        return samples
    values = pl.col(samples.feature_names).fill_nan(None)
    mean = values.rolling_mean(WINDOW, min_samples=MIN_ROWS)
    deviation = values.rolling_std(WINDOW, min_samples=MIN_ROWS)
    scaled = ((values - mean) / deviation).fill_nan(None).clip(-LIMIT, LIMIT).over("symbol")
    return replace(samples, features=samples.features.with_columns(scaled))
