"""Rules that need no model: what a symbol's earlier outcomes, or a dataset's clues, say of the next one."""

from __future__ import annotations

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.features.past_fit import past_fit

OWN_SPANS = (20, 120, 10**9)
"""How many of a symbol's last outcomes make each of its base rates."""
POOLED_SPANS = (20, 120)
"""Over how many instants the recent rate of all symbols is taken."""
PRIOR = 10
"""A symbol's own rate starts out as this many outcomes at the pooled one."""

_histories: WeakKeyDictionary[Samples, History] = WeakKeyDictionary()


class History:
    """All the samples' outcomes, each usable once it has settled, whatever window a model trains on.

    `outcomes` has a row per sample, and a column per class or horizon.
    """

    def __init__(self, samples: Samples, outcomes: np.ndarray) -> None:
        self.table, self.outcomes = samples.table, outcomes
        known_at, label_end = samples.times
        if known_at is None or label_end is None:
            self.known = self.settled = np.zeros(len(samples), int)
        else:
            instants, self.known = np.unique(known_at, return_inverse=True)
            self.settled = np.searchsorted(instants, label_end)
        self.settled = np.maximum(self.settled, self.known + 1)
        symbol = (
            samples.table["symbol"].cast(pl.String).fill_null("").rank("dense").to_numpy().astype(np.int64)
        )
        base = symbol * (int(self.settled.max()) + 1)
        self._order = np.argsort(base + self.settled, kind="stable")
        keys = (base + self.settled)[self._order]
        self._first, self._end = (
            np.searchsorted(keys, base),
            np.searchsorted(keys, base + self.known, "right"),
        )
        self._rules: dict[str, np.ndarray] = {}

    @classmethod
    def of(cls, samples: Samples, outcomes: Callable[[], np.ndarray]) -> History:
        """Remembered, since the cells of a sweep share their samples."""
        if samples not in _histories:
            _histories[samples] = cls(samples, outcomes())
        return _histories[samples]

    def last(self) -> np.ndarray:
        """Each sample's symbol's latest settled outcomes; NaN before its first."""
        return np.where((self._end > self._first)[:, None], self.outcomes[self._order[self._end - 1]], np.nan)

    def rule(self, name: str, together: bool = False) -> np.ndarray:
        """The outcomes as the baseline `name` foretells them. Until it can, it says their mean.

        The columns of the outcomes have a base rate each, or `together` that of the last.
        """
        if name not in self._rules:
            fitted = (
                self._base_rates(together)
                if name == "base_rate"
                else self._fit(self._clues(name), self.outcomes)
            )
            self._rules[name] = np.where(np.isnan(fitted), self.outcomes.mean(axis=0), fitted)
        return self._rules[name]

    def _fit(self, clues: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        return past_fit(clues, outcomes, self.known, self.settled)

    def _clues(self, name: str) -> np.ndarray:
        clues = self.table.select(pl.selectors.starts_with(f"clue_{name}_").cast(pl.Float64))
        if not clues.width:
            raise DartboardError(
                f"The dataset lists the baseline {name}, but has no column "
                f"baseline_{name}_score or clue_{name}_*."
            )
        return np.nan_to_num(clues.to_numpy(), posinf=0, neginf=0)

    def _base_rates(self, together: bool) -> np.ndarray:
        """The regression gives a symbol's own rate only the weight that such rates have earned so far."""
        if together:
            return self._fit(self._rates(self.outcomes[:, -1]), self.outcomes)
        return np.hstack([self._fit(self._rates(outcome), outcome[:, None]) for outcome in self.outcomes.T])

    def _rates(self, outcome: np.ndarray) -> np.ndarray:
        """How far the symbol's own rates, and everyone's recent ones, lie from the rate of all time."""
        size = int(self.settled.max()) + 1
        sums, counts = (np.bincount(self.settled, weights, size).cumsum() for weights in (outcome, None))
        pooled = sums[self.known] / np.maximum(counts[self.known], 1)
        spans = []
        for span in POOLED_SPANS:
            start = np.maximum(self.known - span, 0)
            spans.append((sums[self.known] - sums[start], counts[self.known] - counts[start]))
        own = np.append(0, outcome[self._order].cumsum())
        for span in OWN_SPANS:
            start = np.maximum(self._end - span, self._first)
            spans.append((own[self._end] - own[start], self._end - start))
        rates = np.column_stack([(total - count * pooled) / (count + PRIOR) for total, count in spans])
        return np.where(np.abs(rates) > 1e-9 * np.abs(outcome).mean(), rates, 0)  # Rounding is no clue.
