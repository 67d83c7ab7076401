"""Features compared with those of the other stocks on the same date."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import polars as pl

from dartboard.features.feature_set import Origins

MOST = 0.8
"""A series that is repeated for every stock still differs for a few, such as those just back from a halt."""
AT_ONCE = 20_000_000
"""So many numbers are compared before their originals are let go."""
SORTED_AT_ONCE = 2**15


def normalised(features: pl.DataFrame, method: str, clip: float, origins: Origins) -> pl.DataFrame:
    """Ranks run from -0.5 to 0.5. Otherwise, a share `clip` of each date is clipped at either end.

    What is the same for all stocks, such as an exchange rate, would be erased, and so stays as it is.
    """
    times, names = features["time"], features.drop("symbol", "time").columns
    dates = _Dates(times)
    compare = dates.ranks if method == "rank" else partial(dates.clipped, clip, method == "zscore")

    def one(values: pl.Series) -> pl.Series:
        values = values.cast(pl.Float32)
        if values.name in origins.as_they_are:
            return values.fill_nan(None)
        compared = pl.Series(values.name, compare(values), nan_to_null=True)
        if values.name not in origins.maybe_shared:
            return compared
        values = values.fill_nan(None)
        return values.zip_with(_shared_so_far(times, values), compared)

    step = max(AT_ONCE // max(len(times), 1), pl.thread_pool_size())
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for start in range(0, len(names), step):
            features = features.with_columns(*pool.map(one, features[names[start : start + step]]))
    return features


class _Dates:
    """The rows of each date. Results are NumPy's, and so can take the room that their originals have left."""

    def __init__(self, times: pl.Series) -> None:
        self.order = np.argsort(times.to_physical().to_numpy(), kind="stable")
        self.sizes = times.gather(self.order).rle().struct.field("len").to_numpy().astype(int)
        self.starts = np.append(0, self.sizes.cumsum())
        largest = int(self.sizes.max(initial=1))
        step = min(SORTED_AT_ONCE, 2**29 // largest)  # So that a date and a place fit in 32 bits together.
        self.bits = (step + largest - 1).bit_length()
        self.groups = [*np.unique(self.starts[:-1] // step, return_index=True)[1], len(self.sizes)]

    @cached_property
    def _numbers(self) -> pl.Series:
        return pl.Series(np.repeat(np.arange(len(self.sizes), dtype=np.uint32), self.sizes)).set_sorted()

    def clipped(self, share: float, standardised: bool, column: pl.Series) -> np.ndarray:
        x, found = pl.col("x"), np.empty(len(column), np.float32)
        x = x.clip(x.quantile(share, "lower"), x.quantile(1 - share, "higher"))
        table = pl.DataFrame({"date": self._numbers, "x": column.to_numpy()[self.order]}, nan_to_null=True)
        table = table.with_columns(x.over("date"))
        if standardised:
            x = pl.col("x")
            table = table.with_columns(((x - x.mean().over("date")) / x.std().over("date")).fill_nan(0))
        found[self.order] = table["x"].to_numpy()
        return found

    def ranks(self, column: pl.Series) -> np.ndarray:
        """Ties take their average. A row's date, value and place make one integer, as those sort fastest."""
        values, found = column.to_numpy(), np.empty(len(column), np.float32)
        for first, last in pairwise(self.groups):
            rows, sizes = self.order[self.starts[first] : self.starts[last]], self.sizes[first:last]
            starts, own = self.starts[first:last] - self.starts[first], values[rows] + np.float32(0)  # No -0.
            missing, bits = np.isnan(own), own.view(np.int32)
            ordinal = (bits ^ (bits >> 31 | np.int32(-(2**31)))).view(np.uint32)
            ordinal[missing] = 2**32 - 1
            keys = np.repeat(np.arange(len(sizes), dtype=np.uint64) << 32, sizes) | ordinal
            keys = np.sort(keys << self.bits | np.arange(len(rows), dtype=np.uint64))
            tied = keys >> self.bits
            runs = np.flatnonzero(np.concatenate([[True], tied[1:] != tied[:-1], [True]]))
            place = np.repeat((runs[:-1] + runs[1:]) / 2, np.diff(runs)) - np.repeat(starts, sizes)
            count = np.maximum(sizes - np.add.reduceat(missing, starts, dtype=int), 1)
            own[(keys & (2**self.bits - 1)).view(np.int64)] = place / np.repeat(count, sizes) - 0.5
            own[missing] = np.nan
            found[rows] = own
        return found


def _shared_so_far(times: pl.Series, values: pl.Series) -> pl.Series:
    """Whether stocks have agreed on every date up to each row's. Later dates have no say."""
    x = pl.col("x")
    agreeing = (x == x.median()).mean()
    # Counts of rare events are mostly 0, and are no series of the date for that.
    differ = agreeing < pl.when(x.median() == 0).then(1).otherwise(MOST)
    dates = pl.DataFrame({"time": times, "x": values}).group_by("time").agg(differ=differ, count=x.count())
    begun = dates.filter(pl.col("count") > 1)["time"].min()
    if begun is None:
        return pl.repeat(False, len(times), eager=True)
    broken = dates.filter("differ")["time"].min()
    return (times >= begun) if broken is None else (times >= begun) & (times < broken)
