"""What one cell stores, so that any number of runs can be compared without their predictions."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from dartboard.errors import DartboardError
from dartboard.evaluation.classification import CURVE_METRICS
from dartboard.evaluation.predictions import LOWER_IS_BETTER, as_baseline
from dartboard.evaluation.significance.blocks import cut_blocks
from dartboard.evaluation.significance.bootstrap import margin
from dartboard.evaluation.significance.curves import classifier_curves
from dartboard.evaluation.significance.scores import HEADLINES, Scores, block_scores, chance_scores
from dartboard.outputs import Outputs

ARTIFACT = "evidence.json"
FORMAT_VERSION = 1
RARE_PER_BLOCK = 2
"""Blocks must hold at least this many samples of the rarer class on average."""
MIN_EFFECTIVE_BLOCKS = 5
"""The information must be spread at least as widely as over this many equal blocks."""
GUESSABLE = ("f1", "macro_f1", "precision", "recall")
"""Guessing can outscore a constant on these, so a model must also lead guesses as frequent as its own."""


@dataclass(frozen=True)
class Evidence:
    """A run's headline score, split over the blocks of its test set. Arrays have a column per block."""

    headline: str
    rows: int
    enough: bool
    inflation: float
    edges: list[str]
    """When each block starts, and then the last `known_at`. Empty for undated samples."""
    shares: np.ndarray
    """Each block's share of the information."""
    parts: np.ndarray
    """What each block adds to the model's score."""
    gains: np.ndarray
    """What each block adds to the model's lead, with a row for each hurdle: the baselines come first."""
    alone: np.ndarray
    """The score of each block on its own: the model's, then each baseline's."""
    curves: dict[str, Any]

    @property
    def direction(self) -> int:
        return -1 if self.headline in LOWER_IS_BETTER else 1

    def interval(self, score: float) -> tuple[float, float]:
        """The 95% interval around `score`, or NaN if there is too little data."""
        if not self.enough:
            return np.nan, np.nan
        half = margin(self.parts, self.shares, self.inflation)
        if self.headline == "total_return":
            return float((1 + score) * np.exp(-half) - 1), float((1 + score) * np.exp(half) - 1)
        lowest = {"mcc": -1.0, "rank_ic": -1.0, "sharpe": -np.inf}.get(self.headline, 0.0)
        highest = np.inf if self.headline in ("rmse", "mae", "sharpe") else 1.0
        return max(score - half, lowest), min(score + half, highest)

    def to_bytes(self) -> bytes:
        return json.dumps({"format": FORMAT_VERSION, **vars(self)}, default=np.ndarray.tolist).encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Evidence:
        values = json.loads(stored)
        if (version := values.pop("format")) > FORMAT_VERSION:
            raise DartboardError(f"A run's {ARTIFACT} is in format {version}. Upgrade dartboard.")
        return cls(
            **values | {name: np.array(values[name]) for name in ("shares", "parts", "gains", "alone")}
        )


def cell_outputs(predictions: pl.DataFrame, headline: str, baselines: Sequence[str]) -> Outputs:
    """The interval as the metrics `<headline>_low` and `_high`, and the evidence as an artifact."""
    if not any(headline in names for names in HEADLINES.values()):
        choices = ", ".join(name for names in HEADLINES.values() for name in names)
        raise DartboardError(f"metric={headline} cannot be tested. Choose one of {choices}.")
    shares, at_most = _information(predictions, headline)
    blocks = cut_blocks(predictions, at_most)
    shares = np.bincount(blocks.of_row, shares)
    views = [predictions, *(as_baseline(predictions, name) for name in baselines)]
    scores = [block_scores(view, headline, blocks) for view in views]
    parts = np.array([_parts(score, shares) for score in scores])
    gains = (parts[0] - parts[1:]) * (-1 if headline in LOWER_IS_BETTER else 1)
    if headline in CURVE_METRICS and blocks.edges and predictions["fold"].n_unique() > 1:
        live = np.array([_parts(block_scores(_as_known(view), headline, blocks), shares) for view in views])
        gains = np.vstack([gains, live[0] - live[1:]])
    if headline in GUESSABLE:
        gains = np.vstack([gains, parts[0] - _parts(chance_scores(predictions, headline, blocks), shares)])
    classifies = headline in HEADLINES["classification"]
    alone = np.array([score.alone for score in scores])
    evidence = Evidence(
        headline=headline,
        rows=predictions["sample_id"].n_unique(),
        enough=bool(blocks.enough and 1 / (shares**2).sum() >= MIN_EFFECTIVE_BLOCKS),
        inflation=blocks.inflation,
        edges=blocks.edges,
        shares=shares,
        parts=parts[0],
        gains=gains,
        alone=np.expm1(alone * shares) if headline == "total_return" else alone,
        curves=classifier_curves(predictions, baselines[0]) if classifies else {},
    )
    whole = scores[0].whole
    low, high = evidence.interval(np.expm1(whole) if headline == "total_return" else whole)
    metrics = {f"{headline}_low": low, f"{headline}_high": high} if np.isfinite(low) else {}
    return Outputs(metrics, files={ARTIFACT: evidence.to_bytes()})


def _information(predictions: pl.DataFrame, headline: str) -> tuple[np.ndarray, int]:
    """Each row's share of what the metric rests on, and how many blocks that can fill.

    A score of a rare class rests on that class: a test set whose plunges all fall in one month is one
    observation, however many quiet months surround it.
    """
    weights, at_most = np.ones(len(predictions)), len(predictions)
    if headline == "rank_ic":
        weights = 1 / predictions.select(pl.len().over("known_at", "fold")).to_series().to_numpy()
    elif headline in HEADLINES["classification"] and headline != "accuracy":
        target = predictions["target"].to_numpy().astype(np.int64)
        if target.max() <= 1:
            sizes = np.bincount(target, minlength=2)
            weights, at_most = 1 / sizes[target].astype(float) ** 2, int(sizes.min()) // RARE_PER_BLOCK
    return weights / weights.sum(), at_most


def _parts(scores: Scores, shares: np.ndarray) -> np.ndarray:
    """Split a score over blocks by the jackknife. For a mean, a part is the block's sum / all rows."""
    residuals = (1 - shares) * np.nan_to_num(scores.whole - scores.without)
    return residuals + shares * (scores.whole - residuals.sum())


def _as_known(view: pl.DataFrame) -> pl.DataFrame:
    """One fold of all rows, each score standardised by its fold's scores up to that instant.

    An area under a curve ranks a day against the later days of its fold, whose scores have already seen that
    day's outcome. On a random walk, "buy what has fallen" therefore scores well above one half in every fold.
    These scores use no hindsight, so a model must lead on them too.
    """
    fold, times = view["fold"].to_numpy(), view["known_at"].to_numpy()
    scores = np.nan_to_num(view["score"].to_numpy().astype(float))
    order, standard = np.lexsort((times, fold)), np.zeros(len(view))
    for rows in np.split(order, np.flatnonzero(np.diff(fold[order])) + 1):
        score = scores[rows] - scores[rows[0]]
        seen = np.searchsorted(times[rows], times[rows], side="right")
        mean, squares = (values.cumsum()[seen - 1] / seen for values in (score, score**2))
        spread = np.sqrt(np.maximum(squares - mean**2, 0))
        standard[rows] = np.divide(score - mean, spread, out=np.zeros(len(rows)), where=spread > 0)
    return view.select("target", score=standard, fold=0)
