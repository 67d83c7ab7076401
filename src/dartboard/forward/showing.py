"""A forward test as it stands: its verdict and its tables, for the user, for MLflow and for DVC."""

from __future__ import annotations

import subprocess
import sys
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from dartboard.core.result import FIRST
from dartboard.forward.clock import shown
from dartboard.forward.plan import Plan, State
from dartboard.forward.record import ROOT, Record
from dartboard.forward.settling import keys_of
from dartboard.outputs import Outputs
from dartboard.report.forward import Forward, forward_page
from dartboard.tracking import Tracker
from dartboard.tracking.forward import HEAD, IDENTITY, KIND, grow, heads
from dartboard.tracking.outages import StoreDown
from dartboard.verdicts.sequential import Drift, Promise, judge

_UNWITNESSED = "MLflow cannot be reached, so the record was not compared with its run, which will catch up."
_BATCH: dict[str, Any] = {
    "known_at": pl.Datetime("us"),
    "rows": pl.Int64,
    "late": pl.Boolean,
    "hours": pl.Float64,
}


@dataclass(frozen=True)
class Shown:
    """A forward test as it stands.

    Attributes
    ----------
    test
        What the terminal and the page show. Its `standing` has the three answers.
    through
        The newest bar that it has seen.
    listing
        The first of the newest predictions, if there are any.
    orders
        For the next open: each `symbol`'s target `weight`, and the `side`, `shares`, `price` and `value` of
        the trade that leads there, at the last close. Rows on `standby` count only after a run of holidays.
    money
        What the strategy's account is worth.
    added, notes
        How many entries an update added, and what it has to say.
    """

    test: Forward
    through: datetime
    listing: pl.DataFrame | None
    orders: pl.DataFrame | None
    money: float | None
    record: Record = field(repr=False)
    added: int = 0
    notes: list[str] = field(default_factory=list)

    def predictions(self) -> pl.DataFrame:
        """The record, in the columns of a run's predictions, whose `fold` is the model's number.

        Outcomes are null until they are known. Each row also has when it was `recorded_at`, in UTC; whether
        it was `late`, or only `replayed`; and the hashes of the `data` that it was made from.
        """
        entries, table = self.record.entries, self.record.table("predictions")
        more = ["recorded_at", "late", "replayed", "data"]
        if table is None:
            return pl.DataFrame(schema=[*FIRST, *more])
        confirmed = [entry["confirms"] for entry in entries if entry.get("confirms")]
        table = table.filter(
            ~pl.col("standby")
            | pl.col("known_at").is_in(pl.Series(confirmed, dtype=pl.Datetime("us")).implode())
        )
        if (outcomes := self.record.table("outcomes")) is not None:
            table = table.join(outcomes.drop("entry"), keys_of(outcomes), "left", maintain_order="left")
        made = pl.DataFrame(
            {
                "recorded_at": [entry["recorded_at"] for entry in entries],
                "replayed": [not entry["live"] for entry in entries],
                "data": [" ".join(map("=".join, entry["data"].items())) for entry in entries],
            }
        )
        table = table.hstack(made[table["entry"]]).drop("entry", "standby")
        table = table.with_columns(pl.lit(None).alias(name) for name in FIRST if name not in table.columns)
        return table.select(*FIRST, pl.exclude(*FIRST, *more), *more)

    def trades(self) -> pl.DataFrame | None:
        """The strategy's fills that are final, as `Backtest.trades` has them."""
        return self._counted("trades")

    def returns(self) -> pl.DataFrame | None:
        """The final returns by bar of the `strategy`, the `market` and the `darts`."""
        return self._counted("returns")

    def _counted(self, name: str) -> pl.DataFrame | None:
        first = next((number for number, entry in enumerate(self.record.entries) if entry["live"]), 0)
        table = self.record.table(name)
        return None if table is None else table.filter(pl.col("entry") >= first).drop("entry")


def show(name: str) -> Shown:
    """Open a forward test, and check that its record is as it was written. If not, `Altered` is raised.

    Parameters
    ----------
    name
        The test's.

    Returns
    -------
    Shown

    Examples
    --------
    >>> show("up")
    Traceback (most recent call last):
    dartboard.errors.DartboardError: There is no forward test up here. `dartboard forward start` makes one.
    """
    with Record(name).opened() as record:
        for model in record.models:
            record.model_folder(model)
        return _shown(record, witnessed(record, frozen(record)[0]))


def frozen(record: Record) -> tuple[Plan, Promise]:
    return Plan.from_json(record.part(0, "plan")), Promise.from_json(record.part(0, "promise"))


def witnessed(record: Record, plan: Plan) -> list[str]:
    """Refuses a record that lacks an entry that MLflow saw. Returns any doubt that remains, as a sentence."""
    try:
        lacking = [deleted for head, deleted in heads(Tracker(), plan.identity) if head not in record.hashes]
    except StoreDown:  # An evening's predictions cannot wait for a server.
        return [_UNWITNESSED]
    if not all(lacking):
        raise record.altered("MLflow has seen entries that it lacks")
    return ["This record has replaced another, whose run was deleted from MLflow."] * bool(lacking)


def published(record: Record, doubts: list[str]) -> Shown:
    """Bring MLflow's run and DVC's file up to the record. A kill before this is made up for the next time."""
    plan, found = frozen(record)[0], _shown(record, doubts)
    test = found.test
    tags = test.standing.tags() | {
        IDENTITY: plan.identity,
        HEAD: record.hashes[-1],
        KIND: plan.kind,
        "forward_dataset": plan.dataset,
        "forward_of": plan.run_id,
        "through": shown(found.through),
        "replay": str(test.replay).lower(),
        "simulated": str(plan.simulated).lower(),
        "drifted": ", ".join(drift.name for drift in test.drift or ())[:1000],
        "mlflow.runName": f"{'replay' if test.replay else 'forward'} {record.name}",
    }
    params = {"dataset": plan.dataset, "model": plan.title, "since": shown(plan.since), "number": plan.number}
    metrics = test.standing.metrics() | ({} if found.money is None else {"money": found.money})
    outputs, step = Outputs(metrics, tags=tags), len(record.entries) - 1
    try:
        if _UNWITNESSED not in doubts:
            grow(
                Tracker(),
                params | {"refit_every": plan.every or 0},
                outputs,
                step,
                partial(forward_page, test),
            )
    except StoreDown:
        found.notes.append(_UNWITNESSED)
    found.notes.extend(_added_to_dvc(record))
    return found


def _added_to_dvc(record: Record) -> list[str]:
    """So that `dvc push` shares it. The files stay as they are, and are only copied to DVC's cache."""
    pointer = ROOT / f"{record.name}.dvc"
    if not any((folder / ".dvc").is_dir() for folder in (Path.cwd(), *Path.cwd().parents)):
        return []
    if pointer.exists() and pointer.stat().st_mtime_ns > record.changed:
        return []
    command = ["dvc", "add", "--no-relink", record.folder.as_posix()]
    done = subprocess.run(
        [sys.executable, "-m", *command], capture_output=True, encoding="utf-8", errors="replace"
    )
    said = next(iter(done.stderr.strip().splitlines()), "")
    return [f"`{' '.join(command)}` failed, so `dvc push` would share an older record. {said}"] * bool(
        done.returncode
    )


def _shown(record: Record, doubts: list[str]) -> Shown:
    (plan, promise), state = frozen(record), State.from_parts(record.state())
    confirmed, batches = {entry.get("confirms") for entry in record.entries}, []
    for entry in (entry for entry in record.entries if entry["live"] == state.live):
        for time, rows, late, standby in entry["batches"]:
            hours = (entry["recorded_at"] - plan.clock.closed(time)).total_seconds() / 3600
            batches += [(time, rows, late, hours)] * (not standby or time in confirmed)
    fed = not state.live and len(record.entries) > 1
    caveats = list(doubts)
    if fed and not plan.replay:
        caveats.append(
            "No update has yet been made before the next open, by this computer's clock. The first that is "
            "makes the test live, and its evidence begins there."
        )
    if state.lost:
        caveats.append(f"{state.lost:,} predictions got no outcome, for lack of prices or for a price fault.")
    test = Forward(
        record.name,
        judge(state.evidence, promise, plan.number),
        pl.DataFrame(batches, _BATCH, orient="row"),
        None if state.drift is None else [Drift(**drift) for drift in state.drift],
        plan.replay or fed,
        plan.simulated,
        _facts(plan, promise),
        caveats,
    )
    return Shown(test, state.through, state.listing, state.orders, state.money, record)


def _facts(plan: Plan, promise: Promise) -> dict[str, str]:
    costs = {"capital", "fee", "slippage", "sales_tax", "impact", "participation"}
    given = [
        f"{name}={value:g}"
        for name, value in plan.config["backtest"].items()
        if name in costs and value is not None
    ]
    facts = {
        "Model" if plan.signal is None else "Signal": f"{plan.title}, of run {plan.run_id[:8]}",
        "Dataset": f"{plan.dataset}, from {shown(plan.since)}",
        "Metric": promise.metric.title,
        "Baselines": ", ".join(promise.baselines).replace("_", " "),
        "Costs": f"those of the market {plan.config['data']['market']}, with {', '.join(given)}",
        "Refits": f"every {plan.every:,} dates with samples" if plan.every else "none",
    }
    return {name: text for name, text in facts.items() if name != "Costs" or "pays" in promise.paces}
