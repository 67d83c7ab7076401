"""What a metric is: its formula, direction, bounds and label, and how it splits over blocks of time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import inf, isnan
from typing import Any

import numpy as np
import polars as pl


@dataclass(frozen=True)
class BlockScores:
    """A metric on all blocks, on all but each one, and on each alone. NaN where it is undefined."""

    whole: float
    without: np.ndarray
    alone: np.ndarray


@dataclass(frozen=True)
class Metric:
    """A score of a predictions table. Any metric can rank runs, choose RWFV's window, and be tested.

    Parameters
    ----------
    name
        What it is logged as, and its baselines' as `baseline_<name>`.
    formula
        Takes any part of the predictions table, a Polars frame with `target`, `prediction`, `score` and
        `fold`, and returns a number. Make it a mean or a ratio, which does not grow with the number of rows.
    higher_is_better
        False for an error.
    bounds
        The least and the most that it can be. Intervals stop there.
    label
        Its name in sentences and tables.

    Examples
    --------
    >>> import polars as pl
    >>> misses = Metric("misses", lambda t: (t["prediction"] != t["target"]).mean(), higher_is_better=False)
    >>> misses(pl.DataFrame({"target": [0, 1, 1, 1], "prediction": [0, 1, 1, 0]}))
    0.25
    """

    name: str
    formula: Callable[[Any], Any] = field(repr=False)
    higher_is_better: bool = True
    bounds: tuple[float, float] = (-inf, inf)
    label: str = ""
    ranks: bool = field(default=True, kw_only=True, repr=False)
    """False for one that is only logged, such as a count."""
    percent: bool = field(default=False, kw_only=True, repr=False)
    summary: Callable[[pl.DataFrame], Any] | None = field(default=None, kw_only=True, repr=False)
    """What `formula` takes in place of the table. Metrics that share one have it worked out once."""

    def __call__(self, table: pl.DataFrame) -> float:
        return measure([self], table)[self.name]

    @property
    def direction(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def title(self) -> str:
        return self.label or self.name.replace("_", " ")

    def text(self, value: float, sign: str = "-") -> str:
        """A value for reading. `sign="+"` marks one above zero too."""
        if isnan(value):
            return "-"
        if self.percent:
            return f"{value:{sign}z,.1%}"
        if self.bounds[1] > 1 and not self.higher_is_better and 0 < abs(value) < 0.1:
            return f"{value:{sign}.3g}"
        return f"{value:{sign}z,.{max(0, 4 - len(f'{abs(value):.0f}'))}f}"

    def split(self, table: pl.DataFrame, block: np.ndarray, count: int) -> BlockScores:
        """On the scale of `additive`. `block` has each row's number, from 0 up to `count`."""
        without, alone = ([self(table.filter(keep(block, b))) for b in range(count)] for keep in _SIDES)
        return BlockScores(self(table), np.array(without), np.array(alone))

    def information(self, table: pl.DataFrame) -> tuple[np.ndarray, int]:
        """Each row's weight in what the metric rests on, and how many blocks that can fill."""
        return np.ones(len(table)), len(table)

    def further_hurdles(
        self, model: pl.DataFrame, baselines: Sequence[pl.DataFrame], block: np.ndarray, count: int
    ) -> list[tuple[BlockScores, BlockScores]]:
        """Other scores of the model, each with one that it must also lead."""
        return []

    def additive(self, value: Any) -> Any:
        """The value on the scale on which blocks add up."""
        return value

    def natural(self, value: Any) -> Any:
        """Undoes `additive`."""
        return value


_SIDES = (np.not_equal, np.equal)


@dataclass(frozen=True)
class Totals:
    """Sums over rows, from which several metrics follow. `by_block` gives a row of them for each block."""

    by_block: Callable[[pl.DataFrame, np.ndarray, int], np.ndarray]

    def __call__(self, table: pl.DataFrame) -> np.ndarray:
        return self.by_block(table, np.zeros(len(table), int), 1)[0]


class Summed(Metric):
    """A metric whose `summary` is `Totals`, so that one pass splits it. `formula` also takes a stack."""

    summary: Totals

    def split(self, table: pl.DataFrame, block: np.ndarray, count: int) -> BlockScores:
        return from_sums(self.summary.by_block(table, block, count), self.formula)


def from_sums(sums: np.ndarray, formula: Callable[[np.ndarray], np.ndarray]) -> BlockScores:
    total = sums.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return BlockScores(float(formula(total)), formula(total - sums), formula(sums))


def moments(values: np.ndarray, block: np.ndarray, count: int) -> np.ndarray:
    """For each block, the count, the sum and the sum of squares of its values."""
    values = values.astype(float)
    return np.column_stack([np.bincount(block, values**power, count) for power in range(3)])


def mean(sums: np.ndarray) -> np.ndarray:
    return sums[..., 1] / sums[..., 0]


def deviation(sums: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(sums[..., 2] - sums[..., 1] * mean(sums), 0) / (sums[..., 0] - 1))


def measure(metrics: Iterable[Metric], table: pl.DataFrame) -> dict[str, float]:
    """Each metric's value by its name. An undefined one is NaN."""
    summaries: dict[Any, Any] = {None: table}
    scores = {}
    with np.errstate(divide="ignore", invalid="ignore"):
        for metric in metrics:
            if metric.summary is not None and metric.summary not in summaries:
                summaries[metric.summary] = metric.summary(table)
            value = metric.formula(summaries[metric.summary])
            scores[metric.name] = np.nan if value is None else float(value)
    return scores
