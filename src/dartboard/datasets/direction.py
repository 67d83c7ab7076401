"""Will the next bar close above this one?"""

from collections.abc import Callable

import numpy as np
import polars as pl

from dartboard.datasets.bar_samples import SAMPLE_ID, label_end
from dartboard.datasets.feature_rows import features_at
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.features.volatility import Chart
from dartboard.outputs import Outputs


def build(data: Data, features: Callable[..., pl.DataFrame]) -> Samples:
    """A sample per traded bar, known at its close. An unchanged close counts as not up.

    A halt is no sample, and the bar before it is judged by the first close after it.
    """
    bars = data.bars
    table = (
        bars.with_row_index("row")
        .with_columns(faults=pl.col("fault").cum_sum().over("symbol"))
        .filter("traded")
        .select(
            "symbol",
            "row",
            sample_id=SAMPLE_ID,
            known_at="time",
            label_end=label_end(bars, 1),
            target=(pl.col("close").shift(-1) > pl.col("close")).over("symbol").cast(pl.Int64),
            crosses_fault=(pl.col("faults").shift(-1) > pl.col("faults")).over("symbol").fill_null(False),
        )
    )
    left_out = {
        "left_out_halted": bars.height - table.height,
        "left_out_price_fault": table["crosses_fault"].sum(),
    }
    table = table.hstack(Chart(bars).recent_moves(table["row"].to_numpy().astype(int), scaled=True))
    return Samples(
        table.filter(~pl.col("crosses_fault")).drop("crosses_fault").sort("known_at", "symbol"),
        task="classification",
        headline="accuracy",
        baselines=("constant", "recent_moves"),
        classes=("Not up", "Up"),
        features=features_at(features, data, np.arange(bars.height)),
        bars=bars,
        market=data.market,
        strategy="long_flat",
        outputs=Outputs(metrics={name: float(count) for name, count in left_out.items()}),
    )
