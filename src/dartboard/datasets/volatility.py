"""How wild will the next bars be?"""

from collections.abc import Callable

import numpy as np
import polars as pl

from dartboard.datasets.bar_samples import SAMPLE_ID, count_left_out, sale_row, sales
from dartboard.datasets.feature_rows import features_at
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features.volatility import Moves

MAX_BARS = 2000


def build(data: Data, features: Callable[..., pl.DataFrame], horizon: int = 5) -> Samples:
    """Make a sample of each traded bar, known at its close, whose target is the realised volatility to come.

    That is the root mean square of the next `horizon` log returns, and so is per bar.
    The baseline `har` (Corsi 2009) regresses it on the volatility of the last 1, 5, 20, 60 and 250 bars, from
    closes and from ranges. `log_har` does so in logarithms. Both are fitted on the past alone.

    Parameters
    ----------
    data
        The prices of one symbol or of several.
    features
        A `FeatureSet`, or a function of the bars and fundamentals.
    horizon
        How many bars ahead. A halt at its end is waited out.

    Returns
    -------
    Samples
        For the `regression` task.

    Examples
    --------
    >>> from dartboard.features import FeatureSet
    >>> build(Data(embedded="sp500"), FeatureSet("risk")).baselines
    ('har', 'log_har')
    """
    if type(horizon) is not int or not 1 <= horizon <= MAX_BARS:
        raise DartboardError(f"dataset.horizon={horizon}: give a whole number of bars, 1 to {MAX_BARS}.")
    bars, chart = data.bars, Moves(data.bars)
    rows, ends = np.arange(bars.height), sale_row(bars, np.array([horizon]))[:, 0]
    every = bars.with_row_index("row").hstack(sales(bars, ends))
    every = every.hstack(
        chart.forecast(rows, horizon).rename({"forecast": "baseline_log_har_score"})
    ).with_columns(
        target=pl.Series(
            np.where(ends < 0, np.nan, chart.realised(rows, np.maximum(ends, rows))), nan_to_null=True
        ),
        **{f"clue_har_{name}": level.astype(np.float32) for name, level in chart.volatilities(rows).items()},
    )
    table = every.filter("traded", ~pl.col("crosses_fault")).select(
        "symbol", "row", "label_end", "target", "^(baseline|clue)_.*$", sample_id=SAMPLE_ID, known_at="time"
    )
    return Samples(
        table.sort("known_at", "symbol"),
        task="regression",
        headline="rmse",
        baselines=("har", "log_har"),
        features=features_at(features, data, rows),
        bars=bars,
        market=data.market,
        outputs=count_left_out(every),
    )
