"""`dartboard forward update`: check the data, and add an entry for the evening, or each of a replay's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from dartboard.errors import DartboardError
from dartboard.forward import checks, clock, sources
from dartboard.forward.evening import Update
from dartboard.forward.feed import Feed
from dartboard.forward.plan import State
from dartboard.forward.predicting import Model, prepared
from dartboard.forward.record import Record
from dartboard.forward.showing import Shown, frozen, published, witnessed
from dartboard.times import parse_time


def update(
    name: str,
    file: str | Path | None = None,
    overrides: Sequence[str] = (),
    *,
    as_is: bool = False,
    until: str | None = None,
    on_day: Callable[[int, int], None] = lambda done, total: None,
) -> Shown:
    """Predict what is new, settle what has matured, and refit when due. With nothing new, nothing changes.

    Stale or partial data raises `NotReady`, and a record that has been changed raises `Altered`.

    Parameters
    ----------
    name
        The test's.
    file
        The prices, the filings or the outside signal, with their history. By default the last one given.
    overrides
        Other files, as in `data.prices=prices`.
    as_is
        Take data that looks partial or stale to be right.
    until, on_day
        For a replay: its last date, and what to tell how many bars are done, of how many.

    Returns
    -------
    Shown
        The test as it stands, with today's list and orders.

    Examples
    --------
    >>> from dartboard.data.embedded import sp500
    >>> from dartboard.experiment import run
    >>> from dartboard.forward import start
    >>> sp500().tail(400).write_csv("prices.csv")
    >>> [record] = run(["dataset=direction", "data.prices=prices.csv", "validation=holdout"]).records
    >>> _ = start("up", record.run_id, replay_since="2018-12-27")
    >>> update("up").predictions()["target"].to_list()
    [0, 1, None]
    """
    with Record(name).opened() as record:
        (plan, promise), state = frozen(record), State.from_parts(record.state())
        doubts = witnessed(record, plan)
        record.tidy()
        if until is not None and not plan.replay:
            raise DartboardError(f"--until is for a replay, and {name} is none. Leave it out.")
        state.sources = sources.merged(
            state.sources, sources.given(plan.config["data"], plan.file, file, overrides)
        )
        model = None if plan.signal is not None else Model(record.model_folder(state.model))
        feed = Feed(sources.of_data(plan.config["data"], state.sources), *prepared(model), plan.survivors)
        notes, before = [], len(record.entries)
        newest = checks.newest_bar(feed, plan.clock)
        if newest < feed.calendar[-1]:
            notes.append(f"The bar of {clock.shown(feed.calendar[-1])} has not closed yet, and was left out.")
        checks.check_fresh(feed, plan, state, newest, record.entries[0]["recorded_at"], as_is)
        checks.check_history(feed, plan, state)
        evenings = replayed(feed, state, newest, until, before == 1) if plan.replay else [newest]
        for number, bar in enumerate(evenings, 1):
            try:
                if not as_is and (bar > state.through or len(record.entries) == 1):
                    checks.check_whole(feed, plan, bar)
            except checks.NotReady as error:
                if number == len(evenings):
                    raise
                notes.append(f"{error} The replay went on without that evening.")
                continue
            evening = Update(record, (plan, promise), state, model, feed, bar)
            evening.run(as_is, listed=number == len(evenings))
            model, notes = evening.model, notes + evening.notes
            on_day(number, len(evenings))
        shown = published(record, doubts)
    return replace(shown, added=len(record.entries) - before, notes=[*dict.fromkeys(notes), *shown.notes])


def replayed(feed: Feed, state: State, newest: datetime, until: str | None, first: bool) -> list[datetime]:
    bars = feed.calendar.filter(feed.calendar.is_between(state.through, newest, "both" if first else "right"))
    if until is not None:
        bars = bars.filter(bars < (parse_time(until, "--until") + 1).astype("datetime64[us]").item())
    return bars.to_list()
