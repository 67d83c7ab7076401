"""A figure that is split over blocks of time, and so has an interval and a test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from dartboard.verdicts.blocks import MIN_BLOCKS, Blocks
from dartboard.verdicts.bootstrap import LEVEL, margin, step_down, weakest

NORMAL_95 = 1.96


@dataclass(frozen=True)
class Estimate:
    parts: np.ndarray
    """What each block adds to the figure. Any further rows are other forms of it, which must lead too."""
    shares: np.ndarray
    """Each block's share of the data. All are 0 if the figure is undefined."""
    blocks: Blocks
    noise: float = 0.0
    """Its standard error if outcomes were dealt out at random.

    Blocks that happen to hold none of a rare outcome agree too well, so no error is taken to be below this.
    """

    @property
    def value(self) -> float | None:
        return float(self.parts[0].sum()) if self.shares.any() else None

    @property
    def testable(self) -> bool:
        return self.blocks.shortfall <= 1 and int(np.count_nonzero(self.shares)) >= MIN_BLOCKS

    @property
    def interval(self) -> tuple[float, float] | tuple[None, None]:
        if (value := self.value) is None or not self.testable:
            return None, None
        used = self.shares > 0
        half = margin(self.parts[0, used], self.shares[used], self.blocks.inflation)
        half = max(half, NORMAL_95 * self.noise)
        return value - half, value + half

    def tried(self, sign: int) -> tuple[np.ndarray, float]:
        """As `step_down` takes it, for a lead in the direction of `sign`."""
        unit, statistic = weakest(sign * self.parts, self.blocks.inflation)
        return unit, min(statistic, sign * self.parts[0].sum() / self.noise) if self.noise else statistic


def with_intervals(estimates: Sequence[Estimate], name: str) -> pl.DataFrame:
    rows = [(estimate.value, *estimate.interval) for estimate in estimates]
    return pl.DataFrame(rows, schema=dict.fromkeys([name, "low", "high"], pl.Float64), orient="row")


def tested(estimates: Sequence[Estimate], signs: Sequence[int] = (1,)) -> pl.DataFrame:
    """`p_value` and `clear`, corrected for all of them in each direction, and a `statistic` to sort by."""
    p_values, statistics = np.full((2, len(estimates)), np.nan)
    if used := [number for number, estimate in enumerate(estimates) if estimate.testable]:
        tries = [estimates[number].tried(sign) for number in used for sign in signs]
        p_values[used] = step_down(tries)[0].reshape(-1, len(signs)).min(axis=1)
        statistics[used] = np.reshape([statistic for _, statistic in tries], (-1, len(signs))).max(axis=1)
    table = pl.DataFrame({"p_value": p_values, "statistic": statistics}).fill_nan(None)
    return table.with_columns(clear=(pl.col("p_value") <= LEVEL).fill_null(False))
