"""One update: predict what is new, settle what has matured and trade, all as one entry of the record."""

from __future__ import annotations

from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.errors import some
from dartboard.experiment.cell import task_for
from dartboard.experiment.inputs import build_samples
from dartboard.forward import checks, clock, orders, predicting, settling
from dartboard.forward.clock import same_period, shown
from dartboard.forward.feed import FEW_ROWS, Evening, Feed, anchors_of, market_moves, restated
from dartboard.forward.listing import listing
from dartboard.forward.plan import SLACK, Plan, State, stacked
from dartboard.forward.predicting import Model
from dartboard.forward.record import Record
from dartboard.labels.timing import BEFORE_ENTRY, LAST_CLOSED
from dartboard.market.endings import PATIENCE
from dartboard.tasks import Task
from dartboard.tracking.provenance import dvc_hash
from dartboard.verdicts.sequential import Promise, extend, needed_since
from dartboard.verdicts.sequential_drift import DAYS

_known = pl.col("known_at")


class Update:
    """Brings `state` to the close of the bar `newest`. Nothing is written until `run` has finished."""

    def __init__(
        self,
        record: Record,
        frozen: tuple[Plan, Promise],
        state: State,
        model: Model | None,
        feed: Feed,
        newest: datetime,
    ) -> None:
        self.record, (self.plan, self.promise), self.state = record, frozen, state
        self.model, self.feed, self.newest = model, feed, newest
        self.calendar = feed.calendar.head(feed.place(newest) + 1)
        self.notes: list[str] = []
        self.models: dict[str, bytes] = {}
        self.now = clock.now()
        self.in_time = not self.plan.replay and self.now <= self.plan.clock.deadline(newest)

    def run(self, as_is: bool = False, listed: bool = True) -> bool:
        """Whether there was anything to record. `listed` also draws up today's list."""
        plan, state = self.plan, self.state
        moved, confirmed = self.newest > state.through, None
        if self.in_time and not state.live:
            self._go_live()
        if moved and state.standby is not None:
            confirmed = self._resolve_standby()
        data, sound = self._window()
        samples = self._samples(data)
        task = task_for(plan.config, self.model.stored.adapted(samples) if self.model else samples)
        said = self._predict(task, sound, as_is)
        state.waiting = stacked(state.waiting, said)
        if traded := "pays" in self.promise.paces:
            orders.call(state, None if said is None else said.filter(~pl.col("standby")))
            if not (plan.carried or self.model or self._missed()):
                orders.call_off(state, task.samples.table.filter(_known == self.newest))
        found = self._settle(task, sound)
        if not moved and said is None and found is None:
            return False
        tables = {"predictions": said, "outcomes": found}
        tables |= orders.trade(plan, state, task, self.newest) if traded else {}
        state.evidence = extend(state.evidence, self.promise, task, state.settled, tables.get("returns"))
        if state.settled is not None and (since := needed_since(state.evidence)) is not None:
            state.settled = state.settled.filter(pl.col("label_end") >= since)
        if listed:
            self._describe(task, said, sound)
        self._move_on(data)
        digests = self.feed.digests()
        digests |= {"signal": dvc_hash(Path(state.sources["signal"]).expanduser())} if not self.model else {}
        entry = {"recorded_at": self.now, "through": self.newest, "live": state.live, "confirms": confirmed}
        entry |= {"data": digests, "sources": state.sources, "notes": self.notes, "batches": _batches(said)}
        self.record.append(entry, tables, state.to_parts(), self.models)
        return True

    def _go_live(self) -> None:
        """What came before was fed in afterwards, and so is no evidence."""
        state = self.state
        state.live, state.evidence, state.settled, state.calls, state.book = True, None, None, None, None
        state.orders = state.money = None
        if state.waiting is not None:
            state.waiting = state.waiting.with_columns(late=True)

    def _resolve_standby(self) -> datetime | None:
        """The next bar shows whether that date was its period's last."""
        plan, state, time = self.plan, self.state, self.state.standby
        assert time is not None and plan.period is not None and state.waiting is not None
        state.standby, rows = None, state.waiting.filter(_known == time)
        if same_period(time, self.feed.calendar[self.feed.place(time) + 1], plan.period):
            state.waiting = stacked(state.waiting.filter(_known != time))
            state.seen = None if state.seen is None else state.seen.filter(_known != time)
            return None
        orders.call(state, rows if "pays" in self.promise.paces else None)
        if self.model:
            predicting.count(state, time, state.fitted_at == time)
        return time

    def _window(self) -> tuple[Evening, datetime]:
        """The evening's data, and the time from which its samples are as all history would give them."""
        plan, state, feed = self.plan, self.state, self.feed
        sound, held = feed.before(state.through, plan.span + SLACK), state.book.symbols if state.book else []
        count = None
        if plan.reach is not None and state.anchors is not None:
            if state.waiting is not None:
                waiting = state.waiting.filter(_known < sound)
                held = [*held, *waiting["symbol"].drop_nulls().unique()]
                if not same_period(state.through, self.newest, "1mo"):  # Long halts are looked at monthly.
                    back = state.anchors.filter(pl.col("time") >= sound)
                    sound = min([sound, *waiting.join(back, "symbol", "semi")["known_at"].unique()])
            count = plan.reach + feed.place(self.newest) - feed.place(sound)
            count = max(
                count,
                FEW_ROWS // len(feed.bars_at(self.newest)),
                orders.bars_needed(plan, state, self.calendar),
            )
        data = Evening(feed, self.newest, count, held, state.anchors, state.market_moves)
        return data, sound if data.count else datetime.min

    def _samples(self, data: Evening) -> Samples:
        return build_samples(self.plan.config, data, self.plan.dataset)

    def _predict(self, task: Task, sound: datetime, as_is: bool) -> pl.DataFrame | None:
        plan, state, feed, newest = self.plan, self.state, self.feed, self.newest
        since = max(plan.since, sound, feed.before(state.through, plan.span + SLACK))
        table = task.samples.table.select("sample_id", "symbol", time="known_at").with_row_index("place")
        events = "text" in task.samples.table.columns
        late = (BEFORE_ENTRY if events else pl.col("time")) < newest
        table = table.with_columns(late=late & feed.priced | self._missed()).filter(pl.col("time") >= since)
        if state.seen is not None:
            table = table.filter(~pl.col("sample_id").is_in(state.seen["sample_id"].implode()))
        if events and feed.priced and newest == feed.calendar[-1]:
            if early := table.select((ahead := plan.clock.following(newest) <= LAST_CLOSED).sum()).item():
                self.notes.append(f"{early:,} filings wait for prices after {shown(newest)}.")
            table = table.filter(~ahead)
        if table.is_empty():
            return None
        today = table.filter(time=newest)["place"].to_numpy()
        if self.model and not as_is:
            checks.check_inputs(task.samples, self.model.stored.recipe, today[:0] if events else today)
        unsure = len(today) > 0 and not plan.clock.ends(newest, plan.period)
        said = (
            self._ask_model(task, table, unsure)
            if self.model
            else self._ask_signal(task, table, unsure, as_is)
        )
        said = said.join(table.select("sample_id", "late"), "sample_id", maintain_order="left")
        if said.is_empty():
            return None
        said = said.with_columns(standby=(_known == newest) & unsure)
        state.standby = newest if said["standby"].any() else state.standby
        state.seen = stacked(state.seen, said.select("sample_id", "known_at").unique(maintain_order=True))
        state.seen = None if state.seen is None else state.seen.filter(_known >= since)
        return said

    def _missed(self) -> bool:
        """Whether the next open has passed: by the clock in a live test, or as a bar still open shows."""
        if self.plan.replay or self.in_time or not self.feed.priced:
            return False
        return self.state.live or self.newest < self.feed.calendar[-1]

    def _ask_model(self, task: Task, new: pl.DataFrame, unsure: bool) -> pl.DataFrame:
        plan, state, times = self.plan, self.state, task.samples.table["known_at"]
        dates, prompt = new["time"].unique().sort(), set(new.filter(~pl.col("late"))["time"].unique())
        near = bool(plan.clock.after_holidays(self.newest, plan.period or "")) if unsure else None
        turns, parts = predicting.turns(plan, state, dates.to_list(), prompt.__contains__, near), []
        for start, end in zip([None, *turns], [*turns, datetime.max], strict=True):
            if start is not None:
                self._refit(start)
            own = dates.filter((dates < end) & (dates >= (start or datetime.min)))
            if own.is_empty():
                continue
            assert self.model is not None and state.fitted_at is not None
            wanted = times.is_in(own.implode())
            if task.needs_unbroken_time:  # Its position follows from those before it.
                wanted = times.is_between(min(state.fitted_at, own[0]), own[-1])
            said = self.model.said(task, np.flatnonzero(wanted)).filter(_known.is_in(own.implode()))
            parts.append(said.with_columns(fold=pl.lit(state.model, pl.Int32)))
        return pl.concat(parts, how="vertical_relaxed")

    def _refit(self, time: datetime) -> None:
        state = self.state
        assert self.model is not None
        samples = self._samples(Evening(self.feed, self.newest, anchors=state.anchors))
        self.model = self.model.trained(self.plan, samples, time)
        state.model, state.fitted_at = state.model + 1, time
        self.models |= {f"{state.model}/{name}": content for name, content in self.model.files.items()}
        self.notes.append(f"Refitted as model {state.model}, on the outcomes known by {shown(time)}.")

    def _ask_signal(self, task: Task, new: pl.DataFrame, unsure: bool, as_is: bool) -> pl.DataFrame:
        said = predicting.signal_said(self.plan, task, source := self.state.sources["signal"])
        due = len(new.filter(time=self.newest)) and self.plan.complete and not unsure
        if due and said.filter(_known == self.newest).is_empty():
            self.notes.append(lack := f"{source} has no score for {shown(self.newest)}.")
            if not as_is and said.join(new, "sample_id", "semi").is_empty():
                raise checks.NotReady(f"The signal is stale: {lack} Bring it up to date, or pass --as-is.")
        return said.with_columns(fold=pl.lit(0, pl.Int32))

    def _settle(self, task: Task, sound: datetime) -> pl.DataFrame | None:
        state, newest = self.state, self.newest
        if state.waiting is None:
            return None
        found = settling.outcomes(task, state.waiting, state.calls, sound, newest)
        if found is not None:
            rows = state.waiting.filter(~pl.col("late")).join(
                found, settling.keys_of(found), maintain_order="left"
            )
            # The evidence never goes back, so an outcome that showed late is weighed today.
            last = None if state.evidence is None else state.evidence.filter(question="beats")["end"].max()
            if isinstance(last, datetime):
                end = pl.col("label_end")
                rows = rows.with_columns(
                    label_end=pl.when(end > last)
                    .then(end)
                    .otherwise(max(newest, last + timedelta(seconds=1)))
                )
            state.settled = stacked(state.settled, rows)
            state.waiting = state.waiting.join(found, "sample_id", "anti", maintain_order="left")
        over = settling.given_up(state.waiting, task.samples.bars, self.calendar, self.plan.span + SLACK // 2)
        times = state.waiting["known_at"]
        over = (over & (times >= sound)) | (times < newest - PATIENCE.item() - timedelta(days=2 * SLACK))
        state.lost += state.waiting.filter(over, ~pl.col("late"))["sample_id"].n_unique()
        state.waiting = stacked(state.waiting.filter(~over))
        return found

    def _describe(self, task: Task, said: pl.DataFrame | None, sound: datetime) -> None:
        state, model = self.state, self.model
        if said is not None or self.newest > state.through:
            state.listing = None if said is None else listing(task, said, model and model.stored.estimator)
        if model is not None:
            times = task.samples.table["known_at"]
            drift = model.inputs.drifted(task.samples, rows := np.flatnonzero(times >= sound))
            # What is the same for all stocks cannot vary as much over a few dates.
            few = times.gather(rows).dt.date().n_unique() < DAYS
            found = [asdict(one) for one in drift or () if not (few and one.how == "flat")]
            state.drift = None if drift is None else found

    def _move_on(self, data: Evening) -> None:
        state = self.state
        if self.feed.priced:
            if state.anchors is not None and (changed := restated(data.bars, state.anchors)):
                self.notes.append(
                    f"The prices of {some(changed, 3)} were restated. The record stays as it is."
                )
            state.anchors = anchors_of(data.bars, state.anchors)
            if state.market_moves is not None:
                state.market_moves = market_moves(data.bars, state.market_moves)
        state.through = self.newest


def _batches(said: pl.DataFrame | None) -> list[tuple[datetime, int, bool, bool]]:
    if said is None:
        return []
    groups = said.group_by("known_at", "late", "standby").agg(rows=pl.n_unique("sample_id"))
    return groups.select("known_at", "rows", "late", "standby").sort("known_at", "late").rows()
