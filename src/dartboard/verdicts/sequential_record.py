"""What a forward test keeps for its verdict: the backtest's promise, and evidence that only grows."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from dartboard.errors import DartboardError
from dartboard.metrics import Metric
from dartboard.metrics.returns import log_growth
from dartboard.tasks import Task
from dartboard.tasks.artefacts import RULE, polish
from dartboard.verdicts.evidence import stored_metric
from dartboard.verdicts.sequential_adding import OF_LATE, Known, within_dates
from dartboard.verdicts.sequential_bets import Bets, Pace
from dartboard.verdicts.sequential_gains import MOVED, Cohorts, Gains, context_starts, is_a_sum, leads
from dartboard.verdicts.weighing import FEW_TIES, PORTFOLIOS

FORMAT_VERSION = 1
PROMISED_DAYS = 750
"""A promise is taken from the backtest's last days, this many at most."""
CHANCE, ALL, CASH = "chance", "the baselines", "cash"
SCHEMA = pl.Schema(
    {"question": pl.String(), "hurdle": pl.String(), "start": pl.Datetime("us"), "end": pl.Datetime("us")}
    | {"rows": pl.Int64(), "own": pl.Float64(), "gain": pl.Float64()}
)


@dataclass(frozen=True)
class Promise:
    """What a backtest leads one to expect. It is made when a forward test starts, and never changes.

    It sizes the bets and draws the expected band. It is no evidence: a lucky backtest cannot make a yes.

    Attributes
    ----------
    paces
        For each question that applies, and each of its hurdles, how the lead behaved.
    overlap
        How many days' labels are open at once.
    yearly
        How many `days` with predictions and `trading_days` a year has, and `rows` if the metric is a sum.
    allowances
        The lead over a hurdle that merely polishing a bounce or an average could gain.
    rows
        How many predictions a day has.

    Examples
    --------
    >>> import dartboard
    >>> from sklearn.naive_bayes import GaussianNB
    >>> samples = dartboard.make_samples("winner_loser", simulation={"n_stocks": 20, "n_days": 600})
    >>> result = dartboard.evaluate(GaussianNB(), samples)
    >>> promise = Promise.of(result.task, result.predictions)
    >>> list(Promise.from_json(promise.to_json()).paces["beats"])
    ['low_volatility', 'low_volatility_forecast', 'random', 'small']
    """

    metric: Metric
    baselines: Sequence[str]
    overlap: float
    yearly: dict[str, float]
    intraday: bool
    ties: bool
    adds: bool
    known: Known | None
    paces: dict[str, dict[str, Pace]] = field(default_factory=dict)
    allowances: dict[str, float] = field(default_factory=dict)
    rows: float = 0.0

    @classmethod
    def of(
        cls,
        task: Task,
        predictions: pl.DataFrame,
        returns: pl.DataFrame | None = None,
        baselines: Sequence[str] | None = None,
    ) -> Promise:
        """Sum up a backtest.

        Parameters
        ----------
        task, predictions
            The run's, as a `Result` has them.
        returns
            Its `Backtest.returns`, where it can be traded.
        baselines
            Those that the forward test will record. By default the task's.

        Returns
        -------
        Promise
        """
        baselines = list(task.baselines if baselines is None else baselines)
        table = _settled(predictions, baselines)
        if table.is_empty():
            raise DartboardError("A forward test needs dated samples with outcomes, and this run has none.")
        days = table["known_at"].dt.date().unique().sort().tail(PROMISED_DAYS)
        table = table.filter(pl.col("known_at").dt.date() >= days[0])
        ends, instants = table["label_end"].unique(), table["known_at"].unique().sort()
        spanned = instants.search_sorted(table["label_end"]) - instants.search_sorted(table["known_at"])
        inside = spanned.filter(table["label_end"] <= instants[-1])
        overlap = np.median(inside.to_numpy()) * len(days) / len(instants) if len(inside) else len(days)
        yearly = {"days": _yearly(days)}
        if not task.within_dates and is_a_sum(task.headline, table.tail(1000), baselines):
            yearly["rows"] = yearly["days"] * len(table) / len(days)
        if returns is not None:
            yearly["trading_days"] = _yearly(returns["time"].dt.date().unique().sort())
        adds = task.knowledge(table, baselines) is not None
        over_time = (
            not task.within_dates and (adds or bool(task.samples.classes)) and not task.beats_by_trading
        )
        promise = cls(
            task.headline,
            baselines,
            max(1.0, float(overlap)),
            yearly,
            intraday=ends.dt.date().n_unique() < len(ends) / 2,
            ties="tied" in table.columns
            and bool(table["tied"].fill_null(False).to_numpy().mean() > FEW_TIES),
            adds=adds,
            rows=len(table) / len(days),
            known=Known.of(task, table, baselines) if over_time else None,
        )
        paces: dict[str, dict[str, Pace]] = {"beats": {}} | ({"adds": {}} if adds else {})
        paces |= {} if returns is None else {"pays": {}}
        for (question, hurdle), bets in promise.bets(extend(None, promise, task, table, returns)).items():
            paces[question][hurdle] = bets.pace
        return replace(promise, paces=paces, allowances=_allowances(promise, paces["beats"], polish(table)))

    def bets(self, evidence: pl.DataFrame) -> dict[tuple[str, str], Bets]:
        """Each question's and hurdle's record."""
        parts = evidence.drop_nulls("gain").partition_by("question", "hurdle", as_dict=True)
        return {
            (str(question), str(hurdle)): Bets(
                part["start"].to_numpy(),
                part["end"].to_numpy(),
                part["rows"].to_numpy(),
                part["gain"].to_numpy(),
                *(() if question == "pays" else (self.overlap, self.rows)),
            )
            for (question, hurdle), part in parts.items()
        }

    def to_json(self) -> str:
        names = ("name", "higher_is_better", "bounds", "label", "percent")
        traits = {name: getattr(self.metric, name) for name in names}
        values = vars(self) | {"metric": traits, "format": FORMAT_VERSION}
        return json.dumps(values, default=asdict, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> Promise:
        values: dict[str, Any] = json.loads(text)
        if (version := values.pop("format")) > FORMAT_VERSION:
            raise DartboardError(f"A forward test's promise is in format {version}. Upgrade dartboard.")
        values["metric"] = stored_metric(values["metric"])
        values["known"] = values["known"] and Known(**values["known"])
        values["paces"] = {
            question: {hurdle: Pace(**pace) for hurdle, pace in paces.items()}
            for question, paces in values["paces"].items()
        }
        return cls(**values)


def extend(
    evidence: pl.DataFrame | None,
    promise: Promise,
    task: Task,
    predictions: pl.DataFrame | None,
    returns: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Add what has settled since the evidence was last extended. Day by day or all at once, it is the same.

    Parameters
    ----------
    evidence
        What this returned last time, or None at first.
    promise
        The test's.
    task
        Only its headline, classes and methods are used, so its samples may be those of any period.
    predictions
        The record, without its late rows, and with each baseline's columns and the clues as they stood when
        the row was predicted. Rows with no outcome yet are skipped, and so are those whose `label_end` is
        before `needed_since(evidence)`, which need not be loaded. A row is new if its `label_end` is after
        all that were weighed, so an outcome that showed only later must have that time as its `label_end`.
    returns
        The trades' returns by bar, as in `Backtest.returns`: `time`, `strategy`, `market` and `darts`. Bars
        that were weighed already are skipped.

    Returns
    -------
    polars.DataFrame
        The old rows, and after them a new one for each `question`, `hurdle` and day: when its `rows` were
        predicted (`start`) and settled (`end`), the model's `own` score, and its `gain` over the hurdle. With
        several bars a day, a day is added once the next has begun.

    Examples
    --------
    >>> import dartboard
    >>> from sklearn.naive_bayes import GaussianNB
    >>> samples = dartboard.make_samples("winner_loser", simulation={"n_stocks": 20, "n_days": 600})
    >>> result = dartboard.evaluate(GaussianNB(), samples)
    >>> promise = Promise.of(result.task, result.predictions.filter(fold=0))
    >>> evidence = extend(None, promise, result.task, result.predictions.filter(fold=1))
    >>> extend(evidence, promise, result.task, result.predictions.filter(fold=1)).equals(evidence)
    True
    """
    evidence = SCHEMA.to_frame() if evidence is None else evidence
    new = []
    if predictions is not None and len(predictions):
        if (since := needed_since(evidence)) is not None:
            predictions = predictions.filter(pl.col("label_end") >= since)
        table = _whole_days(_settled(predictions, promise.baselines), "label_end", promise.intraday)
        if len(table) and (cohorts := Cohorts.of(table, _last(evidence, "beats"))).new:
            for question, gains in _weigh(promise, task, cohorts).items():
                new += _rows(question, cohorts.keys[cohorts.first :], gains)
    if returns is not None and len(returns):
        new += _growth(_whole_days(returns, "time", promise.intraday), _last(evidence, "pays"))
    if not new:
        return evidence
    order = (pl.col("end").dt.date(), "question", pl.col("start").dt.date(), "hurdle")
    return pl.concat([evidence, pl.concat(new).sort(order, maintain_order=True)], rechunk=True)


def needed_since(evidence: pl.DataFrame | None) -> datetime | None:
    """The earliest `label_end` that `extend` will read, or None for all. It does not fall further behind.

    Examples
    --------
    >>> needed_since(None) is None
    True
    """
    if evidence is None:
        return None
    cohorts = evidence.filter(question="beats").unique(["start", "end"], maintain_order=True)
    first = int(context_starts(cohorts["rows"].to_numpy())[-1]) - OF_LATE
    return cohorts["end"].dt.truncate("1d")[first] if first > 0 else None


def _allowances(promise: Promise, beats: dict[str, Pace], share: float) -> dict[str, float]:
    """As in a backtest's verdict: a `share` of what the rule on the last moves has over the primary one."""
    found = {ALL: share * promise.known.accounted} if promise.known else {}
    for suffix in ("", MOVED):
        if (primary := beats.get(promise.baselines[0] + suffix)) and (rule := beats.get(RULE + suffix)):
            found[RULE + suffix] = share * max(0.0, primary.lead - rule.lead - 2 * primary.error)
    return found


def _weigh(promise: Promise, task: Task, cohorts: Cohorts) -> dict[str, Gains]:
    beats = leads(task, cohorts, promise.baselines, promise.ties, promise.yearly.get("rows", 0))
    added = None
    if promise.known is not None:
        added, related = promise.known.correlations(task, cohorts, promise.baselines)
        if task.samples.classes:  # An area or an F1 over several days rewards "buy what has fallen".
            beats[CHANCE] = related, related
    elif promise.adds:
        added = within_dates(task, cohorts, promise.baselines)
    return {"beats": beats} | ({"adds": {ALL: (added, added)}} if promise.adds and added is not None else {})


def _growth(returns: pl.DataFrame, after: datetime | None) -> list[pl.DataFrame]:
    """A day's return is bet on before it begins, and overlaps no other."""
    returns = returns if after is None else returns.filter(pl.col("time") > after)
    names = [name for name in PORTFOLIOS if name in returns.columns]
    growth = returns.select(
        "time", **{name: log_growth(returns[name].cast(pl.Float64).to_numpy()) for name in names}
    )
    days = growth.group_by(day=pl.col("time").dt.date()).agg(
        pl.col(names).sum(), start=pl.min("time"), end=pl.max("time"), rows=1
    )
    own, *others = (days[name].to_numpy() for name in names)
    gains = {CASH: (own, own)} | {
        name: (own, own - other) for name, other in zip(names[1:], others, strict=True)
    }
    return _rows("pays", days, gains) if len(days) else []


def _rows(question: str, keys: pl.DataFrame, gains: Gains) -> list[pl.DataFrame]:
    return [
        keys.with_columns(question=pl.lit(question), hurdle=pl.lit(hurdle), own=own, gain=gain)
        .with_columns(pl.when(pl.col("gain").is_finite()).then(pl.col("own", "gain")))
        .select(SCHEMA.names())
        .cast(SCHEMA)
        for hurdle, (own, gain) in gains.items()
    ]


def _settled(predictions: pl.DataFrame, baselines: Sequence[str]) -> pl.DataFrame:
    wanted = [f"baseline_{name}_{kind}" for name in baselines for kind in ("score", "prediction")]
    if missing := [name for name in wanted if name not in predictions.columns]:
        raise DartboardError(
            f"The predictions lack {', '.join(missing)}. Record each baseline with the model."
        )
    return predictions.drop_nulls(["known_at", "label_end", "target"])


def _whole_days(table: pl.DataFrame, column: str, intraday: bool) -> pl.DataFrame:
    day = pl.col(column).dt.date()
    return table.filter(day < day.max()) if intraday else table


def _last(evidence: pl.DataFrame, question: str) -> datetime | None:
    return evidence.filter(question=question).select(pl.max("end")).item()


def _yearly(days: pl.Series) -> float:
    return 365.25 * (len(days) - 1) / (days[-1] - days[0]).days if len(days) > 1 else 365.25
