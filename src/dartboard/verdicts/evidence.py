"""What one run stores, so that any number of runs can be judged together without their predictions."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import nan
from typing import Any

import numpy as np

from dartboard.errors import DartboardError
from dartboard.metrics import METRICS, Metric
from dartboard.verdicts import bootstrap

ARTIFACT = "evidence.json"
FORMAT_VERSION = 2
QUESTIONS = ("beats", "adds", "pays")


@dataclass(frozen=True, eq=False)
class Lead:
    """The evidence on one question: what each block adds to the model's lead over each hurdle."""

    gains: np.ndarray
    """A row per hurdle, and a column per block."""
    identity: str
    """Equal for runs that are one and the same try."""
    inflation: float = 1.0
    shortfall: float = 1.0
    floor: float = 0.0
    """The least that the p-value can be: the share of the darts that did as well."""
    outdated: bool = False
    """Whether the run lacks something that a yes now takes."""

    @property
    def enough(self) -> bool:
        return self.shortfall <= 1

    @cached_property
    def weakest(self) -> tuple[np.ndarray, float]:
        return bootstrap.weakest(self.gains, self.inflation)

    @cached_property
    def p_value(self) -> float:
        """If it were the only try."""
        return max(float(bootstrap.step_down([self.weakest])[0][0]), self.floor)

    @staticmethod
    def mean(seeds: Sequence[Lead]) -> Lead:
        return replace(
            seeds[0],
            gains=np.mean([seed.gains for seed in seeds], axis=0),
            floor=float(np.mean([seed.floor for seed in seeds])),
            identity=" ".join(sorted({seed.identity for seed in seeds})),
        )


@dataclass(frozen=True)
class Evidence:
    """A run's scores beside its baselines', split over the blocks of its test set."""

    metric: Metric
    score: float
    baselines: dict[str, float]
    """Each one's score. They are the first hurdles of `beats`, in this order."""
    test_set: str
    rows: int
    chronological: bool
    """Also true of undated samples, which have no order to break."""
    simulated: bool
    edges: list[str]
    """When each block starts, and then the last `known_at`. Empty for undated samples."""
    shares: np.ndarray
    """Each block's share of the information."""
    parts: np.ndarray
    """What each block adds to the model's score."""
    alone: np.ndarray
    """The score of each block on its own: the model's, then each baseline's."""
    beats: Lead
    adds: Lead | None = None
    pays: Lead | None = None
    strongest: dict[str, float] = field(default_factory=dict)
    """For each of the main metrics, the best that any baseline scores. For a backtest's, the market's."""
    returns: dict[str, float] = field(default_factory=dict)
    """The total return of the `strategy`, the `market` and the `darts`, where it was traded."""
    slices: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """Of its returns, for the measures in `strategies`."""
    curves: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval around the score, or NaN if there is too little data."""
        if not self.beats.enough:
            return nan, nan
        half, metric = bootstrap.margin(self.parts, self.shares, self.beats.inflation), self.metric
        low, high = (float(metric.natural(metric.additive(self.score) + step)) for step in (-half, half))
        return max(low, metric.bounds[0]), min(high, metric.bounds[1])

    @staticmethod
    def mean(seeds: Sequence[Evidence]) -> Evidence:
        """One configuration's seeds as one run. The curves are the first's."""
        if len(seeds) == 1:
            return seeds[0]
        means: dict[str, Any] = {}
        for name in ("score", "parts", "alone", "slices"):
            means[name] = np.mean([getattr(seed, name) for seed in seeds], axis=0)
        for name in ("baselines", "strongest", "returns"):
            values = [getattr(seed, name) for seed in seeds]
            means[name] = {key: float(np.mean([own.get(key, nan) for own in values])) for key in values[0]}
        for name in QUESTIONS:
            leads = [getattr(seed, name) for seed in seeds]
            means[name] = Lead.mean(leads) if all(leads) else None
        return replace(seeds[0], **means)

    def to_bytes(self) -> bytes:
        traits = {
            name: getattr(self.metric, name) for name in ("name", "higher_is_better", "bounds", "label")
        }
        return json.dumps(
            _plain(self) | {"format": FORMAT_VERSION, "metric": traits}, default=_plain
        ).encode()

    @classmethod
    def from_values(cls, values: dict[str, Any]) -> Evidence:
        """From the JSON of `to_bytes`. A user's own metric is judged without its code."""
        if (version := values["format"]) > FORMAT_VERSION:
            raise DartboardError(f"A run's {ARTIFACT} is in format {version}. Upgrade dartboard.")
        found = {name: value for name, value in values.items() if name != "format"}
        found |= {name: np.array(values[name]) for name in ("shares", "parts", "alone", "slices")}
        found |= {
            name: Lead(**lead | {"gains": np.array(lead["gains"])})
            for name in QUESTIONS
            if (lead := values[name])
        }
        found["metric"] = stored_metric(values["metric"])
        return cls(**found)


def stored_metric(traits: dict[str, Any]) -> Metric:
    """The shipped metric of that name, or a user's own without its formula."""
    own: dict[str, Any] = traits | {"bounds": tuple(traits["bounds"]), "formula": lambda table: nan}
    return METRICS.get(traits["name"]) or Metric(**own)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return {name: getattr(value, name) for name in value.__dataclass_fields__}
