"""Have the inputs left the ground that the model was trained on?

Markets have calm months and wild ones, so a test of equal distributions would always say yes. Recent inputs
are held instead to how far the training period's own months strayed.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples

DAYS, ROWS = 20, 20
"""A stretch has this many days with samples, and says nothing with fewer rows."""
MAX_STRETCHES, MAX_ROWS = 60, 2000
"""The most that are looked at, and the most rows of each."""
LEAST_MARGIN = 0.25
"""Of the distance between an input's lowest tenth and its highest."""
MORE_MISSING, COLLAPSE = 0.25, 10
_LOW, _MEDIAN, _HIGH, _WIDTH, _MISSING = range(5)


@dataclass(frozen=True)
class Drift:
    """One input that has drifted.

    Attributes
    ----------
    name
        The feature's.
    how
        `higher`, `lower`, `missing`, or `flat` if it has all but stopped varying.
    measure
        What shows it, such as `median`.
    now, low, high
        That measure of late, and the least and the most that it was in training.
    """

    name: str
    how: str
    measure: str
    now: float
    low: float
    high: float


@dataclass(frozen=True)
class Inputs:
    """A small summary of the inputs that a model was trained on.

    Examples
    --------
    >>> import dartboard
    >>> from dataclasses import replace
    >>> samples = dartboard.make_samples("direction")
    >>> trained = Inputs.from_json(Inputs.of(samples).to_json())
    >>> trained.drifted(samples)
    []
    >>> name = samples.feature_names[0]
    >>> broken = replace(samples, features=samples.features.with_columns(pl.lit(None, float).alias(name)))
    >>> [drift.how for drift in trained.drifted(broken)]
    ['missing']
    """

    names: list[str]
    low: list[list[float]]
    high: list[list[float]]
    """For each input, the extremes of each of its measures over the stretches of the training period."""
    width: list[float]

    @classmethod
    def of(cls, samples: Samples, rows: np.ndarray | None = None) -> Inputs:
        """Sum up the features, and the length and script of any text.

        Parameters
        ----------
        samples, rows
            What was trained on: these rows of `samples.table`, or all.

        Returns
        -------
        Inputs
        """
        rows, day = _by_day(samples, rows)
        firsts = np.unique(np.linspace(0, max(day[-1] + 1 - DAYS, 0), MAX_STRETCHES).astype(int))
        stretches = [rows[slice(*np.searchsorted(day, [first, first + DAYS]))] for first in firsts]
        measures = np.array([_measures(_inputs(samples, stretch)) for stretch in stretches])
        whole = _inputs(samples, rows)
        low, high = (extreme.reduce(measures).tolist() for extreme in (np.fmin, np.fmax))
        return cls(whole.columns, low, high, _measures(whole)[:, _WIDTH].tolist())

    def drifted(self, samples: Samples, rows: np.ndarray | None = None) -> list[Drift] | None:
        """Compare the last 20 days of samples with the training period.

        Parameters
        ----------
        samples, rows
            The latest: these rows of `samples.table`, or all. They need no outcome.

        Returns
        -------
        list of Drift, or None
            None if there are too few rows to tell.
        """
        if len(samples if rows is None else rows) < ROWS:
            return None
        rows, day = _by_day(samples, rows)
        recent = _inputs(samples, rows[day > day[-1] - DAYS])
        latest = dict(zip(recent.columns, _measures(recent), strict=True))
        found = [
            _drift(name, latest[name], np.array(low), np.array(high), width)
            for name, low, high, width in zip(self.names, self.low, self.high, self.width, strict=True)
            if name in latest
        ]
        return [drift for drift in found if drift]

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> Inputs:
        return cls(**json.loads(text))


def _drift(name: str, now: np.ndarray, low: np.ndarray, high: np.ndarray, width: float) -> Drift | None:
    """A measure must pass its extremes by as much again as lies between them."""
    margin = np.fmax(np.fmax.reduce((high - low)[:_WIDTH]), LEAST_MARGIN * width) + 1e-9 * abs(high[_HIGH])
    checks = [("missing", "share missing", _MISSING, now[_MISSING] > high[_MISSING] + MORE_MISSING)]
    for at, measure in ((_MEDIAN, "median"), (_HIGH, "highest tenth"), (_LOW, "lowest tenth")):
        checks += [("higher", measure, at, now[at] > high[at] + margin)]
        checks += [("lower", measure, at, now[at] < low[at] - margin)]
    checks += [("flat", "spread", _WIDTH, now[_WIDTH] < low[_WIDTH] / COLLAPSE)]
    for how, measure, at, failed in checks:
        if failed:
            return Drift(name, how, measure, float(now[at]), float(low[at]), float(high[at]))
    return None


def _by_day(samples: Samples, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order, and each one's day, numbered from 0."""
    rows = np.arange(len(samples)) if rows is None else np.sort(rows)
    return rows, samples.table["known_at"].gather(rows).dt.date().rle_id().to_numpy().astype(np.int64)


def _inputs(samples: Samples, rows: np.ndarray) -> pl.DataFrame:
    if len(rows) > MAX_ROWS:
        rows = np.random.default_rng(0).choice(rows, MAX_ROWS, replace=False)
    columns = []
    if samples.features is not None:
        columns += samples.features.drop("symbol", "time")[samples.table["row"].gather(rows)].get_columns()
    if "text" in samples.table.columns:
        text = samples.table["text"].gather(rows)
        columns += [text.str.len_chars().alias("the text's length")]
        columns += [
            (text.str.count_matches("[가-힣]") / text.str.len_chars()).alias("the text's share of Hangul")
        ]
    return pl.DataFrame(columns)


def _measures(inputs: pl.DataFrame) -> np.ndarray:
    """A row for each input. A missing value is sorted last."""
    values = inputs.cast(pl.Float64).to_numpy()
    values = np.sort(np.where(np.isfinite(values), values, np.nan), axis=0)
    present = np.isfinite(values).sum(axis=0)
    places = np.round(np.outer([0.1, 0.5, 0.9], np.maximum(present - 1, 0))).astype(int)
    low, median, high = np.take_along_axis(values, places, axis=0)
    return np.column_stack([low, median, high, high - low, 1 - present / max(len(values), 1)])
