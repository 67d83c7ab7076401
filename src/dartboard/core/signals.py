"""Predictions that were made elsewhere, judged as a model's are."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dartboard.backtest import Settings
from dartboard.core.alignment import Matched, align
from dartboard.core.result import Result, assembled
from dartboard.data.reading.frames import Source, is_path, place_of
from dartboard.data.reading.signal_columns import Wanted
from dartboard.data.reading.signals import signal_reading
from dartboard.data.reading.table import Reading
from dartboard.data.reading.wide import ASSUMED
from dartboard.data.stored import read_notes
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.outputs import Outputs
from dartboard.tasks import Task, task_class
from dartboard.tasks.base import MetricLike
from dartboard.tasks.signals import Said
from dartboard.times import parse_time
from dartboard.verdicts.adding import added
from dartboard.verdicts.blocks import MAX_BLOCKS, cut_blocks

PLAUSIBLE = 0.2
"""The most that a score is believed to correlate with prices, beyond the baselines and beyond luck."""
PERFECT = 0.99
UNLIKE = 4.0
"""How many standard errors apart the outcomes of covered and other samples must be, to be called unlike."""
_SPEAKS = ("score", "prediction", "tone", "class", "confidence")


def score(
    signal: Source,
    samples: Samples,
    *,
    name: str | None = None,
    column: str | None = None,
    reverse: bool = False,
    threshold: float | None = None,
    max_age: float | None = None,
    since: str | None = None,
    metric: MetricLike | None = None,
    backtest: Mapping[str, Any] | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    decimal: str | None = None,
) -> Result:
    """Judge predictions that were made elsewhere. Nothing is fitted or scaled.

    Parameters
    ----------
    signal
        A file, a folder, or a pandas or Polars frame or series. Each row has a score or a class's name, and a
        symbol and a date, a receipt number or a text. A table with a column for each stock will do too.
        Higher means a better stock, or the second of two classes. A score dated on a day is taken to be known
        at that day's close, and is traded at the next open.
    samples
        What to judge it on, from `make_samples`.
    name
        What to call it. By default the file's name.
    column
        The column to judge, if its name does not show it.
    reverse
        Whether a lower score is the better one, as with ranks.
    threshold
        The score above which it predicts the second of two classes, or holds the asset.
    max_age
        For how many days a score stays in use. By default, until the signal's next date.
    since
        The first date to judge.
    metric, backtest
        As for `evaluate`.
    date_format, timezone, decimal
        As for `read_prices`. `timezone` is that of the samples' clock.

    Returns
    -------
    Result
        Metrics, verdict and backtest on the samples that the signal covers. The metric `signal_coverage` is
        their share of all samples.

    Examples
    --------
    >>> import dartboard
    >>> samples = dartboard.make_samples("direction", start="2015")
    >>> bars = samples.bars.select("time", score=1 - pl.col("close") / pl.col("close").shift(5))
    >>> print(score(bars, samples, name="reversal").verdict)
    beats the baselines: no; adds to them: no; pays after costs: no
    """
    if not isinstance(samples, Samples):
        raise DartboardError(f"samples is a {type(samples).__name__}. Make them with dartboard.make_samples.")
    task = task_class(samples.task)(samples.labelled(), metric, settings=Settings.of(backtest or {}))
    options = SignalOptions(column, reverse, threshold, max_age, since)
    return scored(signal, task, options, name, date_format=date_format, timezone=timezone, decimal=decimal)


@dataclass(frozen=True)
class SignalOptions:
    """How a signal is meant, as `score` describes them."""

    column: str | None = None
    reverse: bool = False
    threshold: float | None = None
    max_age: float | None = None
    since: str | None = None

    def __post_init__(self) -> None:
        for name, least, kind in (
            ("threshold", -np.inf, "a number"),
            ("max_age", 0, "a number of days, from 0"),
        ):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float | np.number) and value >= least):
                raise DartboardError(f"{name}={value}: give {kind}.")

    def given(self) -> dict[str, Any]:
        """Those that are set, as a run's parameters."""
        return {f"signal.{k}": v for k, v in asdict(self).items() if v is not None and v is not False}


def scored(
    signal: Source, task: Task, options: SignalOptions, name: str | None = None, **reading: Any
) -> Result:
    """`score`, on a task's labelled samples."""
    samples = task.samples
    if not len(samples):
        raise DartboardError(f"dataset={samples.name or task.name} has no labelled sample in this data.")
    name = name or (Path(signal).resolve().name.partition(".")[0] if is_path(signal) else "") or "signal"
    predictions, chronological, covered = adopted(signal, task, options, **reading)
    if (stricter := task.among(predictions["symbol"])) is not task:
        task, own = stricter, stricter.frame(stricter.rows_of(predictions))
        predictions = predictions.hstack(own.drop(predictions.columns, strict=False))
    result = assembled(task, predictions, chronological, {"model": name, "validation": ""}, options.given())
    return replace(result, origin=_coverage(name, task, *covered) | _plausibility(name, result))


def adopted(
    signal: Source, task: Task, options: SignalOptions, **reading: Any
) -> tuple[pl.DataFrame, bool, tuple[np.ndarray, Matched, Reading]]:
    """The signal as predictions, whether its folds were in order, and what it covers. Needs no outcome."""
    samples, place = task.samples, place_of(signal)
    symbols = set(samples.table["symbol"].unique().drop_nulls())
    read = signal_reading(
        signal, Wanted(samples.classes, symbols, "horizon" in task.columns, options.column, **reading)
    )
    chronological = not is_path(signal) or read_notes(Path(signal).expanduser()).get("chronological", True)
    if {"fold", "time"} <= {*read.table.columns}:
        spans = read.table.group_by("fold").agg(first=pl.min("time"), last=pl.max("time")).sort("first")
        chronological &= not (spans["first"] < spans["last"].shift()).any()
    if "sample_id" not in read.table.columns:
        read.table = read.table.drop("fold", strict=False)
    matched = align(read, task, options.max_age, by_id=not chronological)
    if options.max_age is not None and not (task.scores_last and matched.by.endswith("date")):
        raise DartboardError(f"{place}: each row is about one sample alone, so leave out max_age.")
    said = _meant(_since(matched.table, samples, options.since), options, place)
    try:
        predictions = task.adopt(said)
    except DartboardError as error:
        raise DartboardError(f"{place}: {error}") from None
    predictions = predictions.with_columns(_carried(said, predictions))
    return predictions, chronological, (np.unique(said.rows), matched, read)


def _since(table: pl.DataFrame, samples: Samples, since: str | None) -> pl.DataFrame:
    if since is None:
        return table
    if (known_at := samples.times[0]) is None:
        raise DartboardError(f"since={since}: these samples have no dates. Leave it out.")
    if (table := table.filter(known_at[table["sample"].to_numpy()] >= parse_time(since, "since"))).is_empty():
        raise DartboardError(
            f"since={since}: the signal covers no sample from then on. Give an earlier date."
        )
    return table


def _meant(table: pl.DataFrame, options: SignalOptions, place: str) -> Said:
    """With one score that rises with the outcome, if the user has said how to read it."""
    rows, threshold = table["sample"].to_numpy().astype(np.int64), options.threshold
    if not options.reverse:
        return Said(table.drop("sample"), rows, threshold)
    if (values := Said(table, rows).numbers("score_1", "score", "tone", "prediction")) is None:
        raise DartboardError(f"{place}: reverse turns scores round, and this signal has only classes.")
    top = 1 if values.min() >= 0 and values.max() <= 1 else 0
    kept = table.select(pl.selectors.by_name("fold", "horizon", require_all=False), score=top - values)
    return Said(kept, rows, None if threshold is None else top - threshold)


def _carried(said: Said, predictions: pl.DataFrame) -> list[pl.Series]:
    """The columns that a run's own table brings along: its folds, and its model's rival without text."""
    if "fold" not in said.table.columns or said.table.height != predictions.height:
        return [pl.zeros(predictions.height, pl.Int32, eager=True).alias("fold")]
    own = said.table.select(pl.col("fold").fill_null(0).cast(pl.Int32), "^baseline_.*$")
    return own.with_columns(pl.col("^baseline_.*_prediction$").cast(pl.Int64)).get_columns()


def _coverage(name: str, task: Task, rows: np.ndarray, matched: Matched, read: Reading) -> Outputs:
    samples, known_at = task.samples, task.samples.times[0]
    covered = np.isin(np.arange(len(samples)), rows)
    within = (
        np.ones(len(samples), bool)
        if known_at is None
        else (known_at >= known_at[rows[0]]) & (known_at <= known_at[rows[-1]])
    )
    share, in_period = covered.mean(), covered[within].mean()
    used = [
        source.replace("score" + ASSUMED, "a wide table")
        for field, sources in read.mapped.items()
        if field.startswith(_SPEAKS)
        for source in sources
    ]
    text = f"{name} covers {len(rows):,} of the {len(samples):,} samples ({_percent(share)})"
    if not within.all():
        text += f", and {_percent(in_period)} of those in its own period"
    text += f", matched by {matched.by}, from {' and '.join(dict.fromkeys(used))}."
    if len(samples.classes) == 2:
        text += f" A higher score is read as {samples.classes[1]}."
    if matched.carried:
        text += f" {_percent(matched.carried)} use an older score, by up to {matched.oldest:,} days."
    if read.dropped:
        text += f" Left out: {', '.join(f'{count:,} {reason}' for reason, count in read.dropped.items())}."
    tags = {
        "caveat_signal": "We cannot know how an outside signal was made, whether its maker (or a language "
        "model's training) had seen these outcomes, or how many others were tried. Only the tries made here "
        "are corrected for.",
        "caveat_signal_coverage": text,
    }
    if in_period < 0.95:
        tags["caveat_signal_subset"] = (
            f"{name} is silent on {_percent(1 - in_period)} of the samples in its period, and the baselines "
            "and darts are held to the rest. If those were picked with hindsight, the verdict means nothing."
            + _unlike(task, covered, within)
        )
    return Outputs(
        {"signal_coverage": float(share), "signal_coverage_in_period": float(in_period)}, tags=tags
    )


def _unlike(task: Task, covered: np.ndarray, within: np.ndarray) -> str:
    """Says so if the covered samples turned out otherwise than the rest."""
    if (outcomes := task.outcomes(task.samples.table)) is None:
        return ""
    values = outcomes.cast(pl.Float64).to_numpy()
    own, rest = (values[within & side & np.isfinite(values)] for side in (covered, ~covered))
    if min(len(own), len(rest)) < 2:
        return ""
    if abs(own.mean() - rest.mean()) <= UNLIKE * np.sqrt(own.var() / len(own) + rest.var() / len(rest)):
        return ""
    return f" They are unlike the others: their mean outcome is {own.mean():.3g}, against {rest.mean():.3g}."


def _plausibility(name: str, result: Result) -> Outputs:
    """Outcomes that lie ahead of a price are hard to foretell. Others may be easy, but hardly perfectly."""
    task, predictions = result.task, result.predictions
    pairs = task.said_and_true(predictions)
    same = pl.col("said") == pl.col("true")
    agreement = (
        same.mean() if pairs["said"].dtype == pl.String else pl.corr("said", "true", method="spearman")
    )
    found, limit = pairs.select(agreement).item() or 0.0, PERFECT
    if task.samples.bars is not None and (predictions["label_end"] > predictions["known_at"]).any():
        limit = PLAUSIBLE + 2 / np.sqrt(len(pairs))
        if knowledge := task.knowledge(predictions, result.baselines):
            found = added(knowledge, cut_blocks(predictions, MAX_BLOCKS))[1]["added_correlation"]
    elif len(task.samples.classes) == 2:
        found = (predictions["prediction"] == predictions["target"]).to_numpy().mean()
    if not abs(found) > limit or len(pairs) < 30:
        return Outputs()
    text = (
        f"{name} is too good to be true: it agrees with the outcome at {found:.2f}, and over {limit:.2f} is "
        "seldom had honestly. Check that each score was made by its date, and not fitted to these outcomes."
    )
    return Outputs(tags={"too_good_to_be_true": "true", "caveat_signal_too_good": text})


def _percent(share: float) -> str:
    """Never rounded to all or to nothing."""
    return (
        f"{share:.0%}"
        if share in (0, 1) or 0.01 <= share <= 0.99
        else "under 1%"
        if share < 0.5
        else "over 99%"
    )
