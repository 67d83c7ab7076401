"""RWFV or WFV? Rows that differ in nothing else, side by side."""

from dataclasses import dataclass
from math import isnan, nan
from statistics import fmean

import numpy as np

from dartboard.verdicts.boards import Board, groups
from dartboard.verdicts.bootstrap import margin, p_values
from dartboard.verdicts.rows import Row


@dataclass(frozen=True)
class Pair:
    """Where a scheme was tried with several settings, its side is their mean, never their best."""

    name: str
    wfv: float
    rwfv: float
    parts: np.ndarray
    """What each block adds to RWFV minus WFV."""

    @property
    def difference(self) -> float:
        return self.rwfv - self.wfv


@dataclass(frozen=True)
class PairedView:
    pairs: list[Pair]
    difference: float
    """RWFV minus WFV, averaged over the pairs."""
    wins: int
    margin: float
    p_value: float
    """Two-sided. The pairs share their test rows, so they are averaged block by block and tested once."""


def paired_view(board: Board) -> PairedView | None:
    pairs = []
    for rows in groups((row for row in board.rows if not isnan(row.score)), _all_but_validation):
        sides = [[row for row in rows if row.param("validation") == name] for name in ("wfv", "rwfv")]
        if all(sides):
            settings = [
                text for text in rows[0].overrides if text not in board.shared and not _about_validation(text)
            ]
            wfv, rwfv = (fmean(row.score for row in side) for side in sides)
            before, after = (np.mean([row.evidence.parts for row in side], axis=0) for side in sides)
            pairs.append(Pair(" ".join([rows[0].param("model"), *settings]), wfv, rwfv, after - before))
    if not pairs:
        return None
    evidence, half, p_value = board.evidence, nan, nan
    if evidence.beats.enough:
        parts = np.mean([pair.parts for pair in pairs], axis=0)
        p_value = min(1.0, 2 * float(p_values(np.array([parts, -parts]), evidence.beats.inflation).min()))
        if evidence.metric.additive(0.5) == 0.5:  # Otherwise its parts are on another scale than its scores.
            half = margin(parts, evidence.shares, evidence.beats.inflation)
    wins = sum(evidence.metric.direction * pair.difference > 0 for pair in pairs)
    pairs.sort(key=lambda pair: pair.name)
    return PairedView(pairs, fmean(pair.difference for pair in pairs), wins, half, p_value)


def _all_but_validation(row: Row) -> frozenset[tuple[str, str]]:
    params = row.runs[0].params.items()
    return frozenset((key, value) for key, value in params if key != "seed" and not _about_validation(key))


def _about_validation(setting: str) -> bool:
    return setting.lstrip("+~").startswith("validation")
