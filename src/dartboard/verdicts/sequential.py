"""The three questions of a forward test, with answers that stay valid however often one looks.

At the start, keep `Promise.of` the backtest and the training `Inputs`. Each evening, `extend` the evidence
with what has settled, and `judge` it.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime
from math import inf, nan

import numpy as np
import polars as pl
from scipy.special import stdtrit

from dartboard.errors import DartboardError
from dartboard.metrics import Metric
from dartboard.verdicts.answers import AS_TAG, TAGS
from dartboard.verdicts.bootstrap import LEVEL
from dartboard.verdicts.sequential_bets import Bets, Pace
from dartboard.verdicts.sequential_drift import Drift, Inputs
from dartboard.verdicts.sequential_record import CASH, Promise, extend, needed_since

__all__ = ["Drift", "Inputs", "Progress", "Promise", "Standing", "extend", "judge", "needed_since"]

BAND = 1.96
DOUBT = 0.975
"""The backtest's figure is itself uncertain, so the record is held to its lower bound at this confidence."""
ENOUGH_DAYS = 10
"""The record's own pace is trusted for a guess at the wait after this many days without overlap."""


@dataclass(frozen=True, eq=False)
class Progress:
    """Where one question stands.

    Attributes
    ----------
    yes
        True once `evidence` has reached `needed`, unless it has since fallen back to below 1. False means
        not yet. None where the question does not apply.
    evidence, needed
        What a bet of 1 on the model has grown to, against the hurdle that it clears least surely.
    p_value
        Valid at every look, and corrected for the other forward tests.
    since
        When the evidence first sufficed.
    hurdle, rival
        The one that is cleared least surely, and the one that is led by least.
    own, lead, low, high
        The model's mean score, its lead over `rival`, and a range for the least lead that holds at every
        look. They are in the headline's units for `beats`, a correlation for `adds`, and log growth a year
        for `pays`.
    promised
        The backtest's least lead.
    below_promise
        Whether the record is surely worse than the backtest: in its lead, or for `pays` in its growth.
    days_left, days_left_as_promised
        About how many calendar days more a yes would take, at the record's pace and at the backtest's.
        Infinite with no lead, and NaN where it is too early to say.
    path
        By `time`: the `evidence`, and the `record` so far beside the `expected`, `low` and `high` of the
        backtest's 95% band. The record is the mean lead over `drawn`. For `pays` it is the total return,
        beside that of the `market` and the `darts`.
    """

    yes: bool | None = None
    evidence: float = nan
    needed: float = nan
    p_value: float = nan
    since: datetime | None = None
    hurdle: str = ""
    rival: str = ""
    own: float = nan
    lead: float = nan
    low: float = -inf
    high: float = inf
    promised: float = nan
    below_promise: bool = False
    days_left: float = nan
    days_left_as_promised: float = nan
    drawn: str = ""
    path: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)

    def __bool__(self) -> bool:
        return bool(self.yes)

    def __str__(self) -> str:
        return {True: "yes", False: "not yet", None: "-"}[self.yes]


@dataclass(frozen=True, eq=False)
class Standing:
    """A forward test's three answers so far, on `rows` settled predictions that were made on `days` days."""

    beats: Progress
    adds: Progress
    pays: Progress
    metric: Metric
    number: int
    days: int
    rows: int

    @property
    def answers(self) -> dict[str, Progress]:
        return {question: getattr(self, question) for question in TAGS}

    @property
    def below_promise(self) -> bool:
        return self.beats.below_promise or self.pays.below_promise

    def tags(self) -> dict[str, str]:
        """As MLflow has them: `true`, `false`, or empty."""
        tags = {TAGS[question]: AS_TAG[answer.yes] for question, answer in self.answers.items()}
        return tags | {"below_promise": AS_TAG[self.below_promise]}

    def metrics(self) -> dict[str, float]:
        """The figures to track, such as `beats_evidence`. Those that are not known yet are left out."""
        names = ("evidence", "p_value", "own", "lead", "low", "high", "days_left")
        found = {f"{q}_{name}": getattr(answer, name) for q, answer in self.answers.items() for name in names}
        found |= {"settled_days": self.days, "settled_rows": self.rows}
        return {name: float(value) for name, value in found.items() if np.isfinite(value)}

    def __str__(self) -> str:
        return f"beats the baselines: {self.beats}; adds to them: {self.adds}; pays after costs: {self.pays}"


def judge(evidence: pl.DataFrame | None, promise: Promise, number: int = 1) -> Standing:
    """Answer the three questions from a forward test's evidence.

    Parameters
    ----------
    evidence
        From `extend`.
    promise
        The test's.
    number
        Its place among all forward tests ever started on its dataset, from 1. Test k needs evidence of
        20 k (k + 1), so that the chance of any false yes among them, or those yet to come, is at most 5%.

    Returns
    -------
    Standing

    Examples
    --------
    >>> import dartboard
    >>> from sklearn.naive_bayes import GaussianNB
    >>> samples = dartboard.make_samples("winner_loser", simulation={"n_stocks": 20, "n_days": 600})
    >>> result = dartboard.evaluate(GaussianNB(), samples)
    >>> promise = Promise.of(result.task, result.predictions.filter(fold=0))
    >>> print(judge(extend(None, promise, result.task, result.predictions.filter(fold=1)), promise))
    beats the baselines: not yet; adds to them: not yet; pays after costs: -
    """
    if number < 1:
        raise DartboardError(f"Forward tests are numbered from 1, not {number}.")
    every = {} if evidence is None else promise.bets(evidence)
    answers, needed = dict.fromkeys(TAGS, Progress()), number * (number + 1) / LEVEL
    for question in promise.paces:
        bets = {hurdle: own for (asked, hurdle), own in every.items() if asked == question}
        answers[question] = _progress(question, bets, promise, needed)
        if bets and evidence is not None:
            answers[question] = _described(answers[question], question, bets, promise, evidence)
    days = rows = 0
    if evidence is not None:
        cohorts = evidence.filter(question="beats").unique(["start", "end"])
        days, rows = cohorts["start"].dt.date().n_unique(), int(cohorts["rows"].sum())
    return Standing(**answers, metric=promise.metric, number=number, days=days, rows=rows)


def _progress(question: str, bets: dict[str, Bets], promise: Promise, needed: float) -> Progress:
    """Every hurdle must be cleared at once, so the evidence is the least of theirs."""
    paces, names = promise.paces[question], list(dict.fromkeys([*promise.paces[question], *bets]))
    ends = [own.end for own in bets.values()]
    times = np.unique(np.concatenate(ends)) if ends else np.array([], "datetime64[us]")
    wealth = np.ones((max(len(names), 1), len(times) + 1))
    for name, own in bets.items():
        settled = np.append(1.0, own.wealth(paces.get(name, Pace()), promise.allowances.get(name, 0.0))[:, 0])
        wealth[names.index(name), 1:] = settled[np.searchsorted(own.end, times, side="right")]
    least, now = wealth.min(axis=0), dict(zip(names, wealth[:, -1], strict=False))
    reached = times[least[1:] >= needed]
    overlap = 1.0 if question == "pays" else promise.overlap
    yes = bool(len(reached) and least[-1] >= 1)

    def wait(paces: dict[str, Pace]) -> float:
        """Only about half of the money is with the best bettor."""
        short = {name: np.log(2 * needed / max(now[name], 1e-9)) for name in paces if now[name] < needed}
        rates = {name: paces[name].growth(promise.allowances.get(name, 0.0), overlap) for name in short}
        days = [gap / rates[name] if rates[name] > 0 else inf for name, gap in short.items()]
        days_a_year = promise.yearly["trading_days" if question == "pays" else "days"]
        return 0.0 if yes else max(days, default=nan) * 365.25 / days_a_year

    enough = all(own.pace.days >= ENOUGH_DAYS * own.pace.inflation for own in bets.values())
    scale = promise.yearly["trading_days"] if question == "pays" else 1.0
    return Progress(
        yes,
        float(least[-1]),
        needed,
        float(min(1, needed * LEVEL / least.max())),
        reached[0].item() if len(reached) else None,
        min(now, key=lambda name: now[name], default=""),
        promised=scale * min((paces[name].lead for name in _shown(question, paces, promise)), default=nan),
        days_left=wait({name: own.pace for name, own in bets.items()}) if enough or yes else nan,
        days_left_as_promised=wait(paces),
        path=pl.DataFrame({"time": times, "evidence": least[1:]}),
    )


def _shown(question: str, hurdles: dict[str, Pace] | dict[str, Bets], promise: Promise) -> list[str]:
    """Those whose lead is in the question's own units."""
    return [name for name in hurdles if question != "beats" or name in promise.baselines]


def _described(
    progress: Progress, question: str, bets: dict[str, Bets], promise: Promise, evidence: pl.DataFrame
) -> Progress:
    """Adds the lead, its range, and how the record compares with the backtest."""
    if not (shown := _shown(question, bets, promise)):
        return progress
    paces = {name: promise.paces[question].get(name, Pace()) for name in shown}
    scale = promise.yearly["trading_days"] if question == "pays" else 1.0
    rival = min(shown, key=lambda name: bets[name].pace.lead)
    low, high = np.min([bets[name].range(paces[name], progress.needed) for name in shown], axis=0)
    scores = evidence.filter(question=question, hurdle=rival).drop_nulls("gain")["own"].to_numpy()

    drawn = (
        CASH if question == "pays" else min(shown, key=lambda name: np.nan_to_num(paces[name].lead, nan=inf))
    )
    own, pace = bets[drawn], paces[drawn]
    doubt = stdtrit(max(1, pace.days / pace.inflation - 1), DOUBT) * pace.error
    against = own.wealth(pace, pace.lead - doubt, -1)[:, 0] if pace.days else np.ones(1)
    half = BAND * np.hypot(pace.spread * np.sqrt(np.minimum(pace.inflation / own.days, 1)), pace.error)
    lines = {"record": (own.weight * own.gain).cumsum() / own.weight.cumsum()}
    lines |= {"expected": np.full(len(half), pace.lead), "low": pace.lead - half, "high": pace.lead + half}
    if question == "pays":
        others = [name for name in shown if name != CASH and len(bets[name].gain) == len(own.gain)]
        lines |= {name: (own.gain - bets[name].gain).cumsum() / own.days for name in others}
        lines = {name: np.expm1(line * own.days) for name, line in lines.items()}
    path = pl.DataFrame({"time": own.end} | lines).unique("time", keep="last")
    return replace(
        progress,
        rival=rival,
        own=scale * float(np.average(scores, weights=bets[rival].weight)),
        lead=scale * bets[rival].pace.lead,
        low=scale * float(low),
        high=scale * float(high),
        below_promise=bool(against.max() >= 1 / LEVEL and against[-1] >= 1),
        drawn=drawn,
        path=progress.path.join(path, on="time", how="left", maintain_order="left"),
    )
