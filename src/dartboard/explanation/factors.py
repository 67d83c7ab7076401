"""Each factor's IC with the target, its decay by horizon, and its quantile returns."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.explanation.correlations import Ruler
from dartboard.explanation.estimates import tested, with_intervals
from dartboard.explanation.record import SCORE, Explanation
from dartboard.explanation.sampling import thinned
from dartboard.labels.holding import forward_returns
from dartboard.tasks.ranking import QUANTILES

HORIZONS = (1, 5, 10, 20, 60)
MAX_VALUES = {True: 50_000_000, False: 5_000_000}
"""Rows times factors, within dates and over time."""


class Outcomes:
    """What followed each of `keys`: its `outcome`, and what a holder got over each of `horizons` bars."""

    def __init__(self, keys: pl.DataFrame, bars: pl.DataFrame | None, horizons: Sequence[int]) -> None:
        self.keys, self.horizons = keys, [] if bars is None else list(horizons)
        self.values = [keys["outcome"].cast(pl.Float64).to_numpy()]
        if bars is not None and self.horizons:
            self.calendar = bars["time"].unique().sort().to_numpy()
            returns = forward_returns(keys.select("symbol", time="known_at"), bars, self.horizons)
            self.values.extend(returns)

    def of_score(self, score: pl.Series, within_dates: bool) -> Explanation:
        """On every row."""
        values = score.cast(pl.Float64).to_numpy()[None]
        return self._tables([SCORE], values, slice(None), within_dates)

    def of_features(self, samples: Samples, at: np.ndarray, within_dates: bool) -> Explanation:
        """Tested together, and in both directions. `at` has each key's row of the samples."""
        assert samples.features is not None
        names = samples.feature_names
        rows = thinned(self.keys["known_at"], MAX_VALUES[within_dates] // len(names))
        features = samples.features.select(names)[samples.table["row"].gather(at[rows])]
        values = features.cast(pl.Float32 if within_dates else pl.Float64).to_numpy().T
        found = self._tables(
            [f"{n} (feature)" if n == SCORE else n for n in names], values, rows, within_dates
        )
        if len(rows) < self.keys.height:
            found.notes.append(
                f"Factors use {len(rows):,} of the {self.keys.height:,} rows, at evenly spaced dates."
            )
        if flat := found.factors.filter(pl.col("ic").is_null())["factor"].to_list():
            why = "all stocks of a date" if within_dates else "all rows"
            more = f" and {len(flat) - 5} more" * (len(flat) > 5)
            found.notes.append(f"No IC for {', '.join(flat[:5])}{more}: missing, or the same for {why}.")
        return found

    def _tables(
        self, names: list[str], values: np.ndarray, rows: np.ndarray | slice, within_dates: bool
    ) -> Explanation:
        ruler = Ruler(self.keys[rows], within_dates)
        blocks = [ruler.blocks(), *(ruler.blocks(self._end(ruler.units, bars)) for bars in self.horizons)]
        found = ruler.relate(values, [outcome[rows] for outcome in self.values], blocks)
        ics = [own[0].ic for own in found]
        factors = pl.DataFrame({"factor": names}).with_columns(
            *with_intervals(ics, "ic"),
            pl.Series("icir", [own[0].icir for own in found], pl.Float64),
            pl.Series("spread", [_spread(own[0].means) for own in found], pl.Float64),
            pl.Series("coverage", np.isfinite(values).mean(axis=1)),
            *tested(ics, signs=(1, -1)),
        )
        factors = factors.sort("clear", pl.col("ic").abs(), descending=True, nulls_last=True)
        decay = _every(factor=names, horizon=self.horizons).hstack(
            with_intervals([relation.ic for own in found for relation in own[1:]], "ic")
        )
        quantiles = _every(factor=names, horizon=[None, *self.horizons], quantile=range(1, QUANTILES + 1))
        quantiles = quantiles.with_columns(
            mean=np.ravel([relation.means for own in found for relation in own]),
            excess=np.ravel([relation.excess for own in found for relation in own]),
        )
        return Explanation(
            factors=factors.drop("statistic").fill_nan(None), decay=decay, quantiles=quantiles.fill_nan(None)
        )

    def _end(self, units: pl.DataFrame, horizon: int) -> np.ndarray:
        known_at = units["known_at"].to_numpy()
        position = np.searchsorted(self.calendar, known_at, "right") - 1 + min(horizon, len(self.calendar))
        return np.maximum(self.calendar[np.minimum(position, len(self.calendar) - 1)], known_at)


def _spread(means: np.ndarray) -> float:
    """Between the highest and the lowest quantile that hold rows: equal values can leave others empty."""
    filled = means[~np.isnan(means)]
    return filled[-1] - filled[0] if len(filled) > 1 else np.nan


def _every(factor: list[str], **numbers: Sequence[int | None]) -> pl.DataFrame:
    table = pl.DataFrame({"factor": factor})
    for name, values in numbers.items():
        column = pl.Series(name, list(values), pl.Int64).to_frame()
        table = table.join(column, how="cross", maintain_order="left_right")
    return table
