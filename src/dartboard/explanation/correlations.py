"""Rank correlation in its two forms: among the stocks of each date, and over time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from dartboard.explanation.estimates import Estimate
from dartboard.metrics.ranks import DATE
from dartboard.tasks.knowledge import MIN_TRAILING, TRAILING_SHARE
from dartboard.tasks.ranking import QUANTILES
from dartboard.verdicts.blocks import Blocks, cut_blocks


@dataclass(frozen=True)
class Relation:
    """Of one factor to one outcome."""

    ic: Estimate
    icir: float
    """The mean of the dates' ICs over their deviation. NaN over time."""
    means: np.ndarray
    """The outcome in each quantile of the factor, lowest first."""
    excess: np.ndarray
    """The same, less the mean of all quantiles."""


@dataclass(frozen=True)
class Ruler:
    """Measures correlations on `keys`: `sample_id`, `known_at`, `label_end` and `fold`, in order of time."""

    keys: pl.DataFrame
    within_dates: bool

    def relate(
        self, factors: np.ndarray, outcomes: Sequence[np.ndarray], blocks: Sequence[Blocks]
    ) -> list[list[Relation]]:
        """By factor and then by outcome. Both have a row for each, and each outcome has its `blocks`."""
        if not self.within_dates:
            return list(self._over_time(factors, outcomes, blocks))
        found = self._by_date(factors, outcomes)
        return [[_of_dates(*pair) for pair in zip(own, blocks, strict=True)] for own in found]

    @cached_property
    def units(self) -> pl.DataFrame:
        """What blocks are made of: a row for each date, or else each of the keys."""
        if not self.within_dates:
            return self.keys
        usual_end = pl.col("label_end").quantile(0.5, "higher")
        return self.keys.group_by(*DATE, maintain_order=True).agg(usual_end)

    def blocks(self, label_end: np.ndarray | None = None) -> Blocks:
        """Of `units`, for the target, or for outcomes that are settled at `label_end`."""
        units = self.units if label_end is None else self.units.with_columns(label_end=label_end)
        return cut_blocks(units, units.height)

    @cached_property
    def date(self) -> np.ndarray:
        """The number of each row's date, or 0 throughout if ranks are taken over time."""
        if not self.within_dates:
            return np.zeros(self.keys.height, int)
        changes = pl.any_horizontal(pl.col(name) != pl.col(name).shift() for name in DATE)
        return self.keys.select(changes.fill_null(False).cum_sum()).to_series().to_numpy().astype(int)

    def standardised(self, values: pl.Series, classes: Sequence[str] = ()) -> np.ndarray:
        """Ranks, or a row for each of `classes`, such that the product of two sums to their correlation."""
        if classes:
            rows = np.array([(values == name).to_numpy() for name in classes], float)
        else:
            ranks = pl.DataFrame({"x": values, "date": self.date}).select(pl.col("x").rank().over("date"))
            rows = ranks.to_numpy().T
        sizes = np.bincount(self.date)
        rows = rows - np.array([np.bincount(self.date, row) / sizes for row in rows])[:, self.date]
        length = np.sqrt(np.bincount(self.date, (rows**2).sum(axis=0)) * len(sizes))
        return rows / np.where(length > 0, length, np.inf)[self.date]

    def summed(self, x: np.ndarray, y: np.ndarray, blocks: Blocks, present: np.ndarray) -> Estimate:
        """The sum of the products of two centred arrays, which are 0 where a row is not `present`."""
        block = blocks.of_row[self.date] if self.within_dates else blocks.of_row
        forms = [x] if self.within_dates or not blocks.edges else [x, self._less_recent(x, present)]
        parts = np.array([np.bincount(block, (form * y).sum(axis=0), blocks.count) for form in forms])
        spread = (y**2).sum(axis=1) / (count := max(present.sum(), 1))
        noise = float(np.sqrt((x**2).sum(axis=1) @ spread))
        return Estimate(parts, np.bincount(block, present, blocks.count) / count, blocks, noise)

    def _less_recent(self, x: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Less its own recent level. Against a mean taken in hindsight, any random walk seems to revert."""
        first, last = self._recent
        sums, counts = (np.pad(values.cumsum(axis=1), ((0, 0), (1, 0))) for values in (x, present[None]))
        return present * (x - (sums[:, last] - sums[:, first]) / (counts[:, last] - counts[:, first]).clip(1))

    @cached_property
    def _recent(self) -> tuple[np.ndarray, np.ndarray]:
        instant = self.keys["known_at"].rle_id().to_numpy().astype(int)
        span = max(MIN_TRAILING, int(instant[-1] * TRAILING_SHARE))
        return np.searchsorted(instant, instant - span, "right"), np.searchsorted(instant, instant, "right")

    def _by_date(self, factors: np.ndarray, outcomes: Sequence[np.ndarray]) -> np.ndarray:
        """What `relate_date` gives, by factor, outcome and date."""
        from dartboard.explanation.kernels import relate_date

        edges = np.searchsorted(self.date, np.arange(self.date[-1] + 2))
        found = np.full((len(edges) - 1, len(factors), len(outcomes), 3 + QUANTILES), np.nan)
        for out, start, stop in zip(found, edges, edges[1:], strict=False):
            x, y = (
                np.ascontiguousarray(np.where(np.isfinite(part), part, np.inf), float)
                for part in (factors[:, start:stop], np.array([own[start:stop] for own in outcomes]))
            )
            relate_date(x, x.argsort(axis=1), y, y.argsort(axis=1), out)
        return np.moveaxis(found, 0, 2)

    def _over_time(
        self, factors: np.ndarray, outcomes: Sequence[np.ndarray], blocks: Sequence[Blocks]
    ) -> Iterator[list[Relation]]:
        orders = [outcome.argsort() for outcome in outcomes]
        for factor in factors:
            order, relations = factor.argsort(), []
            for outcome, outcome_order, own_blocks in zip(outcomes, orders, blocks, strict=True):
                present = np.isfinite(factor) & np.isfinite(outcome)
                x, below = _unit_ranks(factor, order[present[order]])
                y, _ = _unit_ranks(outcome, outcome_order[present[outcome_order]])
                present &= x.any() and y.any()
                quantile = np.ceil(below[present] * QUANTILES / max(present.sum() - 1, 1)).clip(1).astype(int)
                sums, counts = (np.bincount(quantile - 1, w, QUANTILES) for w in (outcome[present], None))
                means = _ratio(sums, counts)
                ic = self.summed(x[None], y[None], own_blocks, present)
                relations.append(Relation(ic, np.nan, means, means - _ratio(sums.sum(), counts.sum())))
            yield relations


def _unit_ranks(values: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centred ranks of the rows in `order`, of length 1, and how many are below each. 0 for the rest."""
    ranks, below = np.zeros((2, len(values)))
    starts = np.flatnonzero(np.diff(values[order], prepend=-np.inf))
    equal = np.diff(starts, append=len(order))
    below[order], ranks[order] = starts.repeat(equal), (starts + (equal - len(order)) / 2).repeat(equal)
    return ranks / (np.linalg.norm(ranks) or 1), below


def _of_dates(found: np.ndarray, blocks: Blocks) -> Relation:
    """Every date counts alike. One on which the factor is the same throughout earns 0."""
    used = ~np.isnan(found[:, 0]) & (found[:, 1] > 0).any()
    ics, variances, block, count = found[used, 0], found[used, 1], blocks.of_row[used], max(used.sum(), 1)
    parts, shares = (np.bincount(block, weights, blocks.count) / count for weights in (ics, None))
    filled = ~np.isnan(found[:, 3:])
    means, excess = (
        _ratio(np.nansum(values, axis=0), filled.sum(axis=0))
        for values in (found[:, 3:], found[:, 3:] - found[:, 2:3])
    )
    icir = ics.mean() / ics.std(ddof=1) if len(ics) > 1 and ics.std() > 1e-12 else np.nan
    return Relation(
        Estimate(parts[None], shares, blocks, np.sqrt(variances.sum()) / count), icir, means, excess
    )


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return sums / np.where(counts > 0, counts, np.nan)
