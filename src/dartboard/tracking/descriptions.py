"""A run's description in MLflow: whatever its user wrote, and then a line with its verdict."""

import re
from collections.abc import Mapping
from math import isnan

from dartboard.metrics.returns import TOTAL_RETURN
from dartboard.verdicts import Row, Run
from dartboard.verdicts.answers import BEATS, NO_BETTER, NOT_CHRONOLOGICAL, OUTDATED, TOO_LITTLE

NOTE, MARK = "mlflow.note.content", "**Verdict:**"
MAX_LENGTH = 5000
_LINE = re.compile(rf"(?:^|\n+){re.escape(MARK)}.*")
_VERDICTS = {
    BEATS: "beats the baselines",
    NO_BETTER: "no better than the baselines",
    TOO_LITTLE: "too little test data to tell",
    NOT_CHRONOLOGICAL: "none, as it was trained on the future",
    OUTDATED: "none until it is run again",
    "damaged": "none, as its evidence.json is lost or damaged",
}
_ANSWERS = {"true": "yes", "false": "no"}


def verdict_line(run: Run, tags: Mapping[str, str]) -> str:
    """It has no figure that another try would change, so it is written again only with a new verdict."""
    line = f"{MARK} {_VERDICTS.get(tags['verdict'], tags['verdict'])}."
    row, evidence = Row.of([run]), run.evidence
    if not isnan(row.score):
        text, rival = row.headline.text, row.rival
        line += f" It has {row.headline.title} {text(row.score)} against {text(row.baselines[rival])}"
        line += f" for {rival.replace('_', ' ')}, on {evidence.rows:,} test samples."
    for question, tag in (
        ("Adds to the baselines", "adds_to_baseline"),
        ("Pays after costs", "pays_after_costs"),
    ):
        line += f" {question}: {_ANSWERS.get(tags[tag], 'n/a')}."
    if evidence.returns:
        own, market = (TOTAL_RETURN.text(evidence.returns[name], "+") for name in ("strategy", "market"))
        line += f" It returns {own}, and the market {market}."
    return line + " The data is simulated." * evidence.simulated


def described(note: str, line: str) -> str:
    """`note` with `line` in place of any verdict that it has. The user's words are never cut to make room."""
    own = _LINE.sub("", note)
    whole = "\n\n".join(filter(None, [own, line]))
    return whole if len(whole) <= MAX_LENGTH else own


def annotated(tags: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """The user's new tags for a run that has `tags`. A new description keeps the verdict."""
    line = _LINE.search(tags.get(NOTE, ""))
    return {**given, NOTE: described(given[NOTE], line[0].strip())} if line and NOTE in given else {**given}
