"""The answers to the three questions, once corrected for what was tried."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan

from dartboard.verdicts.bootstrap import LEVEL, detectable, step_down
from dartboard.verdicts.evidence import Lead

BEATS, NO_BETTER, OUTDATED = "beats_baseline", "no_better", "outdated"
TOO_LITTLE, NOT_CHRONOLOGICAL = "too_little_data", "not_chronological"
TAGS = {"beats": "beats_baseline", "adds": "adds_to_baseline", "pays": "pays_after_costs"}
AS_TAG = {True: "true", False: "false", None: ""}


@dataclass(frozen=True)
class Answer:
    """The answer to one question.

    Attributes
    ----------
    yes
        True only if the lead survives the correction. None where the question does not apply.
    p_value, p_uncorrected
        One-sided, against the hurdle that is cleared least surely. NaN where there is no test.
    tried
        How many tries `p_value` is corrected for, this one included.
    shortfall
        With too little data, about how many times as much a test needs. Otherwise 1.
    """

    yes: bool | None = None
    p_value: float = nan
    p_uncorrected: float = nan
    tried: int = 0
    shortfall: float = 1.0
    critical: float = field(default=nan, repr=False)
    """The statistic that the best of so many tries must reach."""

    def __bool__(self) -> bool:
        return bool(self.yes)

    def __str__(self) -> str:
        return {True: "yes", False: "no", None: "-"}[self.yes]


@dataclass(frozen=True)
class Verdict:
    """Does a model beat throwing darts? The three answers are independent of each other.

    Attributes
    ----------
    beats
        Does it score better than every rule that needs no model?
    adds
        Does it know anything that those rules do not?
    pays
        After costs, does it beat the darts, doing nothing and holding the market?
    detectable_lead
        The smallest lead in the headline metric that this test would have found four times in five.

    Examples
    --------
    >>> print(Verdict(Answer(True), Answer(True), Answer(False)))
    beats the baselines: yes; adds to them: yes; pays after costs: no
    """

    beats: Answer = Answer()
    adds: Answer = Answer()
    pays: Answer = Answer()
    detectable_lead: float = nan

    @property
    def beats_baseline(self) -> bool | None:
        return self.beats.yes

    @property
    def adds_to_baseline(self) -> bool | None:
        return self.adds.yes

    @property
    def pays_after_costs(self) -> bool | None:
        return self.pays.yes

    @property
    def status(self) -> str:
        """The first answer, or why there is none: the tag `verdict`."""
        if self.beats.yes is None:
            return OUTDATED if self.beats.p_value <= LEVEL else NOT_CHRONOLOGICAL
        return BEATS if self.beats else TOO_LITTLE if self.beats.shortfall > 1 else NO_BETTER

    def tags(self) -> dict[str, str]:
        """As MLflow has them: `true`, `false`, or empty."""
        return {"verdict": self.status} | {tag: AS_TAG[getattr(self, name).yes] for name, tag in TAGS.items()}

    def __str__(self) -> str:
        return f"beats the baselines: {self.beats}; adds to them: {self.adds}; pays after costs: {self.pays}"


def answers(leads: Sequence[Lead]) -> dict[Lead, Answer]:
    """For every try of one question. A twin costs nothing, and nor does a try with too little data to win."""
    tried = len({lead.identity for lead in leads})
    found = {lead: Answer(False, tried=tried, shortfall=lead.shortfall) for lead in leads}
    if testable := [lead for lead in leads if lead.enough]:
        corrected, critical = step_down([lead.weakest for lead in testable])
        for lead, p_value in zip(testable, corrected.tolist(), strict=True):
            p_value = max(p_value, lead.p_value)
            yes = None if lead.outdated and p_value <= LEVEL else p_value <= LEVEL
            found[lead] = Answer(yes, p_value, lead.p_value, tried, critical=critical)
    return found


def smallest_lead(lead: Lead, answer: Answer, baselines: int) -> float:
    """On the headline's additive scale."""
    return detectable(lead.gains[:baselines], lead.inflation, answer.critical) if lead.enough else nan
