"""A judged run, and a leaderboard row: one configuration, with its seeds averaged."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from math import isnan, nan
from statistics import fmean

import numpy as np

from dartboard.metrics import Metric
from dartboard.verdicts.answers import Verdict
from dartboard.verdicts.evidence import Evidence


@dataclass(frozen=True)
class Run:
    """One evaluation, made just now or read from the tracker. The fields with defaults are for show."""

    run_id: str
    evidence: Evidence
    dataset: str
    configuration: str
    """Equal for runs that differ in their seed alone."""
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    overrides: tuple[str, ...] = ()
    url: str = ""
    read: Callable[[str], bytes | None] = field(default=lambda name: None, repr=False, compare=False)
    """A stored file's bytes, or None."""
    deleted: bool = False
    """It still counts as a try, but is not shown."""


@dataclass
class Row:
    """Fields with defaults depend on the other rows, and keep them where nothing can be tested."""

    runs: list[Run]
    """One for each seed, the deleted ones last."""
    run_ids: list[str]
    """Repeats included."""
    evidence: Evidence
    settings: str = ""
    """The overrides that tell this row from the others."""
    verdict: Verdict = field(default_factory=Verdict)
    p_vs_leader: float = nan
    among_best: bool | None = None
    deflated_sharpe: float = nan

    @classmethod
    def of(cls, runs: list[Run]) -> Row:
        """From one configuration's runs, newest first. A rerun that predicts otherwise is another seed."""
        distinct = {
            (run.params.get("seed", "").zfill(20), run.evidence.beats.identity): run
            for run in sorted(runs, key=lambda run: run.deleted)[::-1]
        }
        seeds = sorted((distinct[key] for key in sorted(distinct)), key=lambda run: run.deleted)
        shown = [run.run_id for run in runs if not run.deleted]
        return cls(seeds, shown, Evidence.mean([run.evidence for run in seeds]))

    def param(self, name: str) -> str:
        return self.runs[0].params.get(name, "")

    def tag(self, name: str) -> str:
        return self.runs[0].tags.get(name, "")

    def metric(self, name: str) -> float:
        """The mean over seeds, or NaN."""
        return fmean(run.metrics.get(name, nan) for run in self.runs)

    @property
    def name(self) -> str:
        details = ", ".join(filter(None, [self.param("validation"), self.settings]))
        return self.param("model") + f" ({details})" * bool(details)

    @property
    def headline(self) -> Metric:
        return self.evidence.metric

    @property
    def score(self) -> float:
        return float(self.evidence.score)

    @property
    def baselines(self) -> dict[str, float]:
        return self.evidence.baselines

    @property
    def testable(self) -> bool:
        return self.evidence.beats.enough and not isnan(self.score)

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the seeds' scores."""
        return float(np.std([run.evidence.score for run in self.runs], ddof=1)) if len(self.runs) > 1 else nan

    @property
    def rival(self) -> str:
        """The strongest baseline."""
        return min(self.baselines, key=lambda name: self.standing(self.baselines[name]))

    @property
    def lead(self) -> float:
        """How much better the score is than the strongest baseline's."""
        return self.headline.direction * (self.score - self.baselines[self.rival])

    @cached_property
    def overrides(self) -> list[str]:
        """Without the seed, and without the choices that have a column of their own."""
        shown = ("seed", "dataset", "label", "model", "validation")
        given = (text for text in self.runs[0].overrides if text != "data.prices=null")  # It is the default.
        return [text for text in given if text.lstrip("+").partition("=")[0] not in shown]

    def standing(self, score: float) -> float:
        """A sort key that puts the best score first and an undefined one last."""
        return np.inf if isnan(score) else -self.headline.direction * score
