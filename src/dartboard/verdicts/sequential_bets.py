"""Evidence as the wealth of a bettor, who starts with 1 and stakes some of it on each day's lead.

With no true lead the game is fair at best, so the chance that the wealth ever reaches w is at most 1 / w,
however often one looks (Ville's inequality). A stake is set from what had settled when the prediction was
made, which is why labels may overlap.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import inf, nan
from typing import Any

import numpy as np

BOLDNESS = np.array([0.03, 0.06, 0.12, 0.25, 0.5])
"""The share of its wealth that each bettor wins or loses on a lead of the usual size."""
MOST_AT_RISK = 0.9
"""Of a bettor's wealth, on days as bad as the wildest so far. A worse day is paid in full."""
BAD_RUN = 3
"""By how many deviations all open bets may go wrong together."""
PRIOR_DAYS = 10
"""The backtest's spread counts as this many days. Without one, nobody bets before they have passed."""
MAX_WEIGHT = 3
"""A busy day counts as this many usual ones at most."""
FEW = 0.02
"""Of a usual day's rows."""
OFFSETS = np.geomspace(0.5, 200, 40)
"""Where the ends of a range are looked for, in standard errors from the lead."""


@dataclass(frozen=True)
class Pace:
    """How a lead behaved from day to day."""

    lead: float = nan
    spread: float = nan
    """The deviation of a day's lead."""
    swing: float = 0.0
    """The furthest that one day strayed."""
    inflation: float = 1.0
    """How many days hold one day's worth of news, because their labels overlap."""
    days: int = 0

    @property
    def error(self) -> float:
        return self.spread * np.sqrt(self.inflation / self.days) if self.days else nan

    @property
    def boldness(self) -> float:
        """Kelly's, within the range that is bet."""
        size = np.hypot(self.lead, self.spread)
        return float(np.clip(self.lead / size, *BOLDNESS[[0, -1]])) if size > 0 else float(BOLDNESS[2])

    def growth(self, mark: float = 0.0, overlap: float = 1.0) -> float:
        """Of the logarithm of that bettor's wealth by the day, on the bet that the lead is above `mark`."""
        if not (lead := self.lead - mark) > 0:
            return 0.0
        size = np.hypot(lead, self.spread)
        most = _most(max(self.swing - lead, 1e-300), self.spread, overlap, self.inflation)
        stake = min(lead / size**2, BOLDNESS[-1] / size, most)
        won = stake * lead
        return float(np.log1p(won) - (stake * self.spread / (1 + won)) ** 2 / 2) / self.inflation


@dataclass(frozen=True)
class Bets:
    """One hurdle's record, in the order in which it settled."""

    start: np.ndarray
    end: np.ndarray
    rows: np.ndarray
    gain: np.ndarray
    """The lead of the rows that were predicted at `start` and had settled by `end`."""
    overlap: float = 1.0
    """How many days' labels are open at once."""
    usual: float = 0.0
    """How many rows a day of the backtest had. A few that settle early, as by delisting, make no day."""

    @cached_property
    def days(self) -> np.ndarray:
        """On how many days the predictions so far were made."""
        first, many = np.zeros(len(self.start)), np.flatnonzero(self.rows >= FEW * self.usual)
        first[many[np.unique(self.start[many].astype("datetime64[D]"), return_index=True)[1]]] = 1
        return np.maximum(first.cumsum(), 1)

    @cached_property
    def weight(self) -> np.ndarray:
        """In usual days."""
        return np.minimum(self.rows / np.maximum(self.rows.cumsum() / self.days, self.usual / 2), MAX_WEIGHT)

    @cached_property
    def pace(self) -> Pace:
        lead = float(np.average(self.gain, weights=self.weight))
        day = np.unique(self.start.astype("datetime64[D]"), return_inverse=True)[1]
        strayed, lags = np.bincount(day, self.weight * (self.gain - lead)), int(np.ceil(self.overlap))
        inflation = self.overlap
        if lags > 1 and len(strayed) >= 10 * lags and strayed.any():
            echo = sum(strayed[lag:] @ strayed[:-lag] for lag in range(1, lags)) / (strayed @ strayed)
            inflation = float(np.clip(1.25 * (1 + 2 * echo), 1, self.overlap))  # With room for its error.
        spread = float(np.sqrt(np.mean(strayed**2)))
        return Pace(lead, spread, float(abs(strayed).max()), inflation, len(strayed))

    def wealth(
        self, expected: Pace, marks: np.ndarray | float = 0.0, sides: np.ndarray | int = 1
    ) -> np.ndarray:
        """A row for each settlement, and a column for each bet that the lead is above a mark, or below it.

        Half of the money goes to the bettor whom the `expected` pace suits, and the rest to all the others.
        """
        marks, sides = np.broadcast_arrays(np.atleast_1d(marks), sides)
        boldness = np.append(BOLDNESS, expected.boldness)[:, None]
        inflation = expected.inflation if expected.days else self.overlap
        won = self.weight[:, None] * (self.gain[:, None] - marks) * sides
        known = np.minimum(np.searchsorted(self.end, self.start, side="right"), np.arange(len(won)))

        def so_far(values: np.ndarray) -> np.ndarray:
            return np.concatenate([np.zeros_like(values[:1]), values])[known]

        prior, days = PRIOR_DAYS * (expected.spread > 0), so_far(self.days)[:, None]
        centre, spread = (expected.lead, expected.spread) if prior else (0.0, 0.0)
        squares = prior * (spread**2 + (centre - marks) ** 2) + so_far((won**2).cumsum(axis=0))
        swing = np.maximum(
            so_far(np.maximum.accumulate(self.weight * abs(self.gain - centre))), expected.swing
        )
        worst = np.maximum(swing[:, None] + sides * (marks - centre), 0)
        ready = (squares > 0) & (prior + days / inflation >= PRIOR_DAYS)
        size = np.sqrt(np.where(ready, squares, inf) / np.maximum(prior + days, 1))[:, None]
        strays = prior * spread**2 + so_far(((self.weight * (self.gain - centre)) ** 2).cumsum())[:, None]
        deviation = np.minimum(np.sqrt(strays / np.maximum(prior + days, 1))[:, None], size)
        with np.errstate(divide="ignore"):
            stakes = np.minimum(boldness / size, _most(worst[:, None], deviation, self.overlap, inflation))
        returns = stakes * won[:, None] / inflation

        purses = np.ones((len(won) + 1, *returns.shape[1:]))
        for number, then in enumerate(known):
            now = purses[number]
            purses[number + 1] = np.clip(now + purses[then] * returns[number], 0, 1e200) * (now > 0)
        # The bets that are still open count as lost, by as much as they usually move together.
        at_risk = stakes * deviation * np.sqrt((self.overlap - 1) / (2 * inflation))
        shares = np.append(np.full(len(BOLDNESS), 0.5 / len(BOLDNESS)), 0.5)
        return shares @ (purses[1:] * np.maximum(1 - at_risk, 0))

    def range(self, expected: Pace, needed: float) -> tuple[float, float]:
        """The leads that no bettor has `needed` times their money against. An open end is infinite."""
        lead, error = self.pace.lead, np.fmax(self.pace.spread, expected.spread)
        if not (error := error * np.sqrt(self.overlap / self.pace.days)) > 0:
            return -inf, inf
        offsets, sides = error * OFFSETS / np.sqrt(self.overlap), np.array([1, -1]).repeat(len(OFFSETS))
        wealth = self.wealth(expected, lead - sides * np.tile(offsets, 2), sides)[-1]
        ends = []
        for side in np.log(np.maximum(wealth, 1e-9) / needed).reshape(2, -1):
            at = int(np.argmax(side >= 0))
            near = slice(max(at - 1, 0), at + 1)
            ends.append(float(np.interp(0, side[near], offsets[near])) if side[at] >= 0 else inf)
        return lead - ends[0], lead + ends[1]


def _most(worst: Any, deviation: Any, overlap: float, inflation: float) -> Any:
    """The largest stake that survives the `worst` day, and a bad run of all open bets."""
    return MOST_AT_RISK / np.maximum(worst, BAD_RUN * deviation * np.sqrt((overlap - 1) / inflation))
