"""A leaderboard row: one configuration, with its seeds averaged."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from math import isnan, nan
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from dartboard.errors import DartboardError
from dartboard.evaluation.significance import ARTIFACT, Evidence

if TYPE_CHECKING:
    from dartboard.tracking import Record

BEATS, NO_BETTER = "beats_baseline", "no_better"
TOO_LITTLE, NOT_CHRONOLOGICAL = "too_little_data", "not_chronological"


@dataclass
class Row:
    """Fields with defaults depend on the other rows, and keep them where nothing can be tested."""

    runs: list[Record]
    """One for each seed."""
    run_ids: list[str]
    """Repeats included."""
    evidence: Evidence
    settings: str = ""
    """The overrides that tell this row from the others."""
    verdict: str = TOO_LITTLE
    p_value: float = nan
    p_uncorrected: float = nan
    p_vs_leader: float = nan
    among_best: bool | None = None
    deflated_sharpe: float = nan

    @classmethod
    def of(cls, records: list[Record]) -> Row:
        """From one configuration's runs, newest first. Of a repeated cell, the latest run counts."""
        latest = {record.tags["fingerprint"]: record for record in reversed(records)}
        runs = sorted(latest.values(), key=lambda run: (run.params.get("seed", "").zfill(20), run.run_id))
        seeds = [_evidence(run) for run in runs]
        means = {
            name: np.mean([getattr(seed, name) for seed in seeds], axis=0)
            for name in ("parts", "gains", "alone")
        }
        return cls(runs, [record.run_id for record in records], replace(seeds[0], **means))

    def param(self, name: str) -> str:
        return self.runs[0].params.get(name, "")

    def tag(self, name: str) -> str:
        return self.runs[0].tags.get(name, "")

    def metric(self, name: str) -> float:
        """The mean over seeds, or NaN."""
        return fmean(run.metrics.get(name, nan) for run in self.runs)

    @property
    def name(self) -> str:
        return f"{self.param('model')} ({', '.join(filter(None, [self.param('validation'), self.settings]))})"

    @property
    def beats_baseline(self) -> bool:
        return self.verdict == BEATS

    @property
    def chronological(self) -> bool:
        """Also true of undated samples, which have no order to break."""
        return self.tag("chronological") != "false"

    @property
    def testable(self) -> bool:
        return self.evidence.enough and not isnan(self.score)

    @cached_property
    def score(self) -> float:
        return self.metric(self.evidence.headline)

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the seeds' scores."""
        scores = [run.metrics.get(self.evidence.headline, nan) for run in self.runs]
        return float(np.std(scores, ddof=1)) if len(scores) > 1 else nan

    @cached_property
    def interval(self) -> tuple[float, float]:
        return self.evidence.interval(self.score)

    @cached_property
    def baselines(self) -> dict[str, float]:
        names = json.loads(self.tag("baselines"))
        return {name: self.metric(f"baseline_{name}_{self.evidence.headline}") for name in names}

    @property
    def rival(self) -> str:
        """The strongest baseline."""
        return min(self.baselines, key=lambda name: self.standing(self.baselines[name]))

    @property
    def lead(self) -> float:
        """How much better the score is than the strongest baseline's."""
        return self.evidence.direction * (self.score - self.baselines[self.rival])

    @cached_property
    def overrides(self) -> list[str]:
        """Without the seed, and without the choices that have a column of their own."""
        shown = ("seed", "dataset", "label", "model", "validation")
        # The tracker cuts a long tag short, so take the list's whole strings rather than parse it.
        overrides = map(json.loads, re.findall(r'"(?:[^"\\]|\\.)*"', self.tag("overrides")))
        return [text for text in overrides if text.lstrip("+").partition("=")[0] not in shown]

    def standing(self, score: float) -> float:
        """A sort key that puts the best score first and an undefined one last."""
        return np.inf if isnan(score) else -self.evidence.direction * score


def _evidence(run: Record) -> Evidence:
    if (stored := run.read(ARTIFACT)) is None:
        raise DartboardError(
            f"Run {run.run_id} ({run.name}) has lost its artifact {ARTIFACT}, so nothing on its test set "
            "can be judged. Restore the artifact folder, or delete the run."
        )
    return Evidence.from_bytes(stored)
