"""A forward test in sentences, the same in the terminal and the page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite, isnan

import polars as pl

from dartboard.report.wording import counted, spoken
from dartboard.verdicts.sequential import Drift, Progress, Standing

QUESTIONS = {"beats": "Beats the baselines", "adds": "Adds to them", "pays": "Pays after costs"}
MAX_DRIFTS = 5
REPLAY = (
    "This is a replay: history was fed in one day at a time, and its outcomes were known before it began. "
    "It rehearses a forward test, and proves no more than a backtest."
)
_HURDLES = {"market": "the market", "darts": "the darts", "small": "the smallest stocks"}


@dataclass(frozen=True)
class Forward:
    """All that is shown of a forward test.

    Parameters
    ----------
    name
        The test's.
    standing
        From `dartboard.verdicts.sequential.judge`.
    recordings
        A row for each batch of predictions: its `known_at`, how many `rows` it has, how many `hours` after
        that close it was recorded, and whether it is `late`.
    drift
        From `Inputs.drifted`. None where there are no inputs, or too few.
    replay, simulated
        Whether history was fed in, and whether the data is simulated.
    facts
        What was frozen at the start, such as the model and the costs, each under its label.
    caveats
        What else its record calls for, as sentences.

    Examples
    --------
    >>> from dartboard.metrics import METRICS
    >>> standing = Standing(Progress(False), Progress(), Progress(), METRICS["f1"], 1, 0, 0)
    >>> opening(Forward("plunges", standing, replay=True))
    'In this replay, nothing has settled yet.'
    """

    name: str
    standing: Standing
    recordings: pl.DataFrame | None = None
    drift: Sequence[Drift] | None = None
    replay: bool = False
    simulated: bool = False
    facts: Mapping[str, str] = field(default_factory=dict)
    caveats: Sequence[str] = ()


def title(test: Forward) -> str:
    return (
        f"{'Replay' if test.replay else 'Forward test'} {test.name}{', on simulated data' * test.simulated}"
    )


def opening(test: Forward) -> str:
    standing = test.standing
    verbs = {"beats": "beats the baselines", "adds": "adds to the baselines", "pays": "pays after costs"}
    shown = [verbs[question] for question, answer in standing.answers.items() if answer]
    if shown:
        shown = [shown[0], *(verb.replace("the baselines", "them") for verb in shown[1:])]
        text = "the model " + " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
    elif not standing.days and standing.pays.path.is_empty():
        text = "nothing has settled yet"
    else:
        text = "nothing is proven yet"
    if standing.below_promise:
        text += f", {'but' if shown else 'and'} the record has fallen below what the backtest promised"
    return f"In this replay, {text}." if test.replay else f"{text[0].upper()}{text[1:]}."


def scope(test: Forward) -> str:
    standing = test.standing
    text = f"{counted(standing.rows, 'settled prediction')} from {counted(standing.days, 'day')}."
    if standing.number > 1:
        text += (
            f" It is test {standing.number} of its dataset, so a yes takes more evidence than for the first."
        )
    return f"{text} The answers stay valid however often you look."


def hurdle(name: str) -> str:
    return _HURDLES.get(name, spoken(name))


def evidence(answer: Progress) -> str:
    if answer.yes is None:
        return "–"
    value = answer.evidence
    text = "over a million" if value > 1e6 else f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"
    return f"{text}, {'past' if value >= answer.needed else 'of'} the {answer.needed:,.0f} needed"


def lead(standing: Standing, question: str) -> str:
    """The lead, its range and the backtest's."""
    answer = standing.answers[question]
    if answer.yes is None:
        return "The baselines have no scores." if question == "adds" else "It cannot be traded."
    if isnan(answer.lead):
        return "Nothing to measure yet."

    def amount(value: float) -> str:
        if question == "beats":
            return standing.metric.text(value, "+")
        return f"{value:+z,.1%}" if question == "pays" else f"{value:+z.3f}"

    yearly = " a year" * (question == "pays" or standing.metric.percent)
    measure = f"in {standing.metric.title}" if question == "beats" else "in growth"
    text = f"The lead {measure} over {hurdle(answer.rival)} is {amount(answer.lead)}{yearly}"
    if question == "adds":
        text = f"Beyond the baselines, the score's correlation with the outcome is {amount(answer.lead)}"
    ends = [amount(end) for end in (answer.low, answer.high) if isfinite(end)]
    side = "" if len(ends) == 2 else "from " if isfinite(answer.low) else "up to "
    text += f" (range: {side}{' to '.join(ends)})." if ends else ", too early for a range."
    return text if isnan(answer.promised) else f"{text} The backtest had {amount(answer.promised)}."


def wait(answer: Progress) -> str:
    """Since when it is a yes, or about how much longer one would take."""
    if answer.yes is None:
        return ""
    if answer.yes:
        return f"The evidence first sufficed on {answer.since:%Y-%m-%d}."
    paces = [(answer.days_left, "this pace"), (answer.days_left_as_promised, "the backtest's pace")]
    waits = [f"{_span(days)} at {pace}" for days, pace in paces if isfinite(days)]
    hopeless = [pace for days, pace in paces if days == float("inf")]
    sentences = [f"A yes would take {', and '.join(waits)}."] * bool(waits)
    sentences += [f"No yes would come at {' or at '.join(hopeless)}."] * bool(hopeless)
    if answer.hurdle and answer.rival and answer.hurdle != answer.rival:
        sentences.append(f"The lead over {hurdle(answer.hurdle)} is the least sure.")
    return " ".join(sentences)


def warnings(test: Forward) -> list[str]:
    """What calls for a look: a broken promise, and drift."""
    standing, found = test.standing, []
    if standing.beats.below_promise:
        found.append(
            f"The lead in {standing.metric.title} over {hurdle(standing.beats.drawn)} is below the "
            "backtest's by more than luck explains."
        )
    if standing.pays.below_promise:
        found.append("The return after costs is below the backtest's by more than luck explains.")
    found += [_drifted(drift) for drift in (test.drift or ())[:MAX_DRIFTS]]
    if (more := len(test.drift or ()) - MAX_DRIFTS) > 0:
        found.append(f"{counted(more, 'more input')} drifted too.")
    return found


def notes(test: Forward) -> list[str]:
    """On the late rows, the time of recording, and inputs that have not drifted."""
    found, table = list(test.caveats), test.recordings
    if table is not None and len(table):
        late, rows = int(table.filter("late")["rows"].sum()), int(table["rows"].sum())
        found.append(
            f"{late:,} of {counted(rows, 'recorded row')} came late, after the open at which they would "
            "have been traded. A late row never counts."
            if late
            else f"No row is late, of {rows:,} recorded."
        )
        hours = table.filter(~pl.col("late"))["hours"].drop_nulls()
        if len(hours) and not test.replay:
            soonest, latest = (_hours(float(end)) for end in hours.sort().gather([0, -1]))
            span = soonest if soonest == latest else f"{soonest} to {latest}"
            found.append(f"Those that count were recorded {span} after their close.")
    if test.drift is not None and not test.drift:
        found.append("No input has drifted from what the model was trained on.")
    return found


def late_batches(test: Forward) -> list[tuple[str, str, str]]:
    """The latest first: its day, its rows, and how long after the close it was recorded."""
    if test.recordings is None or test.recordings.is_empty():
        return []
    days = test.recordings.filter("late").group_by(day=pl.col("known_at").dt.date())
    table = days.agg(pl.sum("rows"), pl.max("hours")).sort("day", descending=True)
    return [
        (str(day), f"{rows:,}", "–" if hours is None else _hours(hours)) for day, rows, hours in table.rows()
    ]


def _drifted(drift: Drift) -> str:
    how = {"missing": "is missing more often", "flat": "has all but stopped varying"}.get(drift.how)
    form = ".0%" if drift.how == "missing" else ",.4g"
    now, low, high = (format(value, form) for value in (drift.now, drift.low, drift.high))
    return (
        f"The input {drift.name} {how or f'has drifted {drift.how}'}: its {drift.measure} is {now}, where "
        f"training saw {low if low == high else f'{low} to {high}'}."
    )


def _span(days: float) -> str:
    if days > 3652:
        return "over 10 years"
    size, unit = (1, "day") if days < 14 else (7, "week") if days < 60 else (30.4, "month")
    size, unit = (365.25, "year") if days >= 700 else (size, unit)
    return f"about {counted(max(1, round(days / size)), f'more {unit}')}"


def _hours(hours: float) -> str:
    if abs(hours) < 1.5:
        return counted(round(hours * 60), "minute")
    return counted(round(hours), "hour") if abs(hours) < 48 else counted(round(hours / 24), "day")
