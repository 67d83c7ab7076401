"""Will the next bar close above this one?"""

from collections.abc import Callable

import numpy as np
import polars as pl

from dartboard.datasets.bar_samples import SAMPLE_ID, count_left_out, sale_row, sales
from dartboard.datasets.feature_rows import features_at
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.features.volatility import Moves


def build(data: Data, features: Callable[..., pl.DataFrame]) -> Samples:
    """Make a sample of each traded bar, known at its close: will the next close be higher?

    An unchanged close counts as not up, and is marked `tied`: foretelling it is no skill at direction. A halt
    is no sample, and the bar before it is judged by the first close after it.

    Parameters
    ----------
    data
        The prices of one symbol or of several.
    features
        A `FeatureSet`, or a function of the bars and fundamentals.

    Returns
    -------
    Samples
        For the `classification` task.

    Examples
    --------
    >>> from dartboard.features import FeatureSet
    >>> build(Data(simulation={"n_stocks": 1, "n_days": 100}), FeatureSet("chart")).classes
    ('Not up', 'Up')
    """
    bars = data.bars
    following = sale_row(bars, np.array([1]))[:, 0]
    move = pl.col("close").gather(pl.Series(following).replace(-1, None)) - pl.col("close")
    every = bars.with_row_index("row").hstack(sales(bars, following))
    every = every.with_columns(target=(move > 0).cast(pl.Int64), tied=move == 0)
    table = every.filter("traded", ~pl.col("crosses_fault")).select(
        "symbol",
        "row",
        SAMPLE_ID.alias("sample_id"),
        pl.col("time").alias("known_at"),
        "label_end",
        "target",
        "tied",
    )
    table = table.hstack(Moves(bars).recent_moves(table["row"].to_numpy().astype(int), scaled=True))
    return Samples(
        table.sort("known_at", "symbol"),
        task="classification",
        headline="accuracy",
        baselines=("constant", "recent_moves"),
        classes=("Not up", "Up"),
        features=features_at(features, data, np.arange(bars.height)),
        bars=bars,
        market=data.market,
        strategy="long_flat",
        outputs=count_left_out(every),
    )
