"""What the datasets that make a sample of each bar share."""

import numpy as np
import polars as pl

from dartboard.market.endings import endings
from dartboard.outputs import Outputs

SAMPLE_ID = pl.format("{}@{}", "symbol", pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S"))


def sale_row(bars: pl.DataFrame, steps: np.ndarray) -> np.ndarray:
    """For each bar and each of `steps`, the stock's first traded row that many rows on or later, or -1."""
    stock, size = bars["symbol"].rle_id().to_numpy(), bars.height
    traded = np.where(bars["traded"], np.arange(size), size)
    following = np.append(np.minimum.accumulate(traded[::-1])[::-1], size)
    rows = following[np.minimum(np.arange(size)[:, None] + steps, size)]
    return np.where(rows < np.searchsorted(stock, stock, side="right")[:, None], rows, -1)


def sales(bars: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """For each bar, what is known of a sale at the close of that one of `rows`, which come from `sale_row`.

    `label_end` is that close's time, and null if there is no sale. That a jump on the way was pre-delisting
    trading shows only once the stock has gone. `crosses_fault` marks a fault on the way, and `still_halted`
    a sale that never comes because a halt outlasts the data.
    """
    ends = endings(bars)
    stock = bars["symbol"].rle_id()
    at, faults = pl.Series(rows).replace(-1, None), bars["fault"].cum_sum()
    sold, jumped = bars["time"].gather(at), bars["segment"].gather(at) > bars["segment"]
    gone = ends["gone"].fill_null(bars["time"].max()).gather(stock)
    return pl.DataFrame(
        {
            "label_end": gone.zip_with(jumped.fill_null(False), sold),
            "crosses_fault": (faults.gather(at) > faults).fill_null(False),
            "still_halted": at.is_null() & (ends["ending"] == "halted").gather(stock),
        }
    )


def count_left_out(table: pl.DataFrame) -> Outputs:
    """Why rows of the bars, with their `sales`, are no samples or have no target."""
    traded = pl.col("traded")
    counts = table.select(
        left_out_halted=(~traded).sum(),
        left_out_price_fault=(traded & pl.col("crosses_fault")).sum(),
        left_out_still_halted=(traded & pl.col("still_halted")).sum(),
    )
    metrics = {name: float(count) for name, count in counts.row(0, named=True).items()}
    return Outputs(metrics={name: count for name, count in metrics.items() if count or "still" not in name})
