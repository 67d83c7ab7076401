"""What a forward test freezes at its start, and what it carries from one evening to the next."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, fields, replace
from datetime import datetime
from typing import Any

import polars as pl

from dartboard.datasets.winner_loser import PERIODS
from dartboard.forward.account import Book
from dartboard.forward.clock import Clock
from dartboard.forward.record import Parts

SLACK = 30
"""Bars that an outcome is waited for beyond its usual time, while its stock trades."""


@dataclass(frozen=True)
class Plan:
    """The first entry of a record holds it."""

    identity: str
    run_id: str
    run: str
    """As the user named it, such as `models:/winners@champion`."""
    title: str
    dataset: str
    config: dict[str, Any]
    signal: dict[str, Any] | None
    """How an outside signal is meant, if it tests one."""
    file: str
    """What FILE is: `prices`, `filings` or `signal`."""
    clock: Clock
    since: datetime
    """The first bar to predict."""
    replay: bool
    complete: bool
    """Whether a signal speaks of every date."""
    survivors: bool
    number: int = 1
    """Its place among the tests that were ever started on its dataset."""
    simulated: bool = False
    span: int = 1
    """How many bars an outcome usually takes."""
    warm_up: int = 0
    """The fewest bars that give every feature a value."""
    reach: int | None = None
    """So many bars of history give the same features as all of it. None reads all."""
    every: int | None = None
    """The model is refitted after so many dates with samples,"""
    refits: list[datetime] = field(default_factory=list)
    """and before that on these, where a replay follows the run's own folds."""
    train_size: int | None = None
    carried: bool = False
    """Whether the account goes on from the last evening's, and needs no earlier bars."""

    @property
    def kind(self) -> str:
        return "replay" if self.replay else "live"

    @property
    def period(self) -> str | None:
        """Of a dataset that samples each period's last close, which is known for sure only afterwards."""
        return PERIODS.get(self.config["dataset"].get("rebalance"))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Plan:
        return replace(cls(**values), clock=Clock(**values["clock"]))


@dataclass
class State:
    """All that the next update needs of the earlier ones. Only `evidence` grows, by a few rows a day."""

    sources: dict[str, Any]
    """The `data.*` settings that say where the files are and how to read them, and `signal`."""
    through: datetime
    """The newest bar that has been seen."""
    live: bool = False
    """Whether an update has ever been in time by the clock."""
    model: int = 0
    fitted_at: datetime | None = None
    """As of when that model was trained."""
    block: datetime | None = None
    served: int = 0
    """The first date of the model's turn, and how many it has had."""
    counted: datetime | None = None
    """The last of those."""
    standby: datetime | None = None
    """A date whose predictions count only if the market stays shut for the rest of its period."""
    drift: list[dict[str, Any]] | None = None
    money: float | None = None
    lost: int = 0
    """How many predictions were given up without an outcome."""
    anchors: pl.DataFrame | None = None
    """Each symbol's last bar, which keeps adjusted prices on one scale."""
    market_moves: pl.DataFrame | None = None
    seen: pl.DataFrame | None = None
    waiting: pl.DataFrame | None = None
    settled: pl.DataFrame | None = None
    calls: pl.DataFrame | None = None
    """The recent rows that have been predicted, that await an outcome, that have one, and that are traded."""
    evidence: pl.DataFrame | None = None
    listing: pl.DataFrame | None = None
    orders: pl.DataFrame | None = None
    book: Book | None = field(default=None, repr=False)

    def to_parts(self) -> Parts:
        own = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "book"}
        tables = {name: value for name, value in own.items() if isinstance(value, pl.DataFrame)}
        book = {f"book/{name}": part for name, part in vars(self.book).items()} if self.book else {}
        return tables | book | {"state": {name: own[name] for name in own if name not in tables}}

    @classmethod
    def from_parts(cls, parts: Parts) -> State:
        book = {name.removeprefix("book/"): part for name, part in parts.items() if "/" in name}
        tables: Parts = {name: part for name, part in parts.items() if name != "state" and "/" not in name}
        return cls(**parts["state"], **tables, book=Book(**book) if book else None)


def stacked(*tables: pl.DataFrame | None) -> pl.DataFrame | None:
    """None stands for a table with no rows."""
    filled = [table for table in tables if table is not None and len(table)]
    return pl.concat(filled, how="diagonal_relaxed") if filled else None
