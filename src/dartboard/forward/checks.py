"""Data that is stale, or that is still being written, would put wrong predictions in the record for good."""

from __future__ import annotations

from datetime import datetime

import numpy as np
import polars as pl

from dartboard.datasets.brought import stale_samples
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError, some
from dartboard.experiment.shipping.history import STALE_AFTER, without_values
from dartboard.experiment.shipping.recipe import Recipe
from dartboard.forward import clock
from dartboard.forward.clock import Clock, shown
from dartboard.forward.feed import Feed
from dartboard.forward.plan import Plan, State

MAY_VANISH = 0.03
"""The share of a market's symbols that may be halted or delisted from one bar to the next, or else one."""
MANY, LEAST_VOLUME = 20, 0.3
"""Among so many symbols, the usual one trades at least this share of what it did in the last daily bar."""


class NotReady(DartboardError):
    """The data is stale or partial. Nothing was recorded, and a later try may succeed."""

    status = 3


def newest_bar(feed: Feed, hours: Clock) -> datetime:
    """The last one that has closed. One that is still open is passed over."""
    calendar, now = feed.calendar, clock.now()
    if not feed.priced or hours.closed(calendar[-1]) <= now:
        return calendar[-1]
    if len(calendar) < 2 or hours.closed(calendar[-2]) > now:
        raise NotReady(
            f"The prices run to {shown(calendar[-1])}, which is still to come in "
            f"{hours.zone or 'the time zone of this computer'}. Check their dates and the computer's clock. "
            "A test on another clock needs a run with data.timezone."
        )
    return calendar[-2]


def check_fresh(feed: Feed, plan: Plan, state: State, newest: datetime, begun: datetime, as_is: bool) -> None:
    """The clock has no say in a test that began on old data and has never caught up."""
    what = "prices" if feed.priced else "filings"
    if newest < state.through:
        raise NotReady(
            f"The {what} are stale: they end on {shown(newest)}, and the record has seen "
            f"{shown(state.through)}. Give the newest files."
        )
    if as_is:
        return
    patience = STALE_AFTER + plan.clock.step
    watched = state.live or (not plan.replay and begun - plan.clock.closed(plan.since) <= patience)
    if watched and feed.priced and clock.now() - plan.clock.closed(newest) > patience:
        raise NotReady(
            f"The prices are stale: they end on {shown(newest)}, longer ago than any holiday. Fetch new ones."
        )
    if plan.file == "filings" and feed.priced and not plan.replay:
        days = feed.data.filings["time"].filter(feed.data.filings["time"] <= newest).unique().sort()
        usual = days.tail(250).diff().max() if len(days) > 1 else STALE_AFTER
        if len(days) and newest - days[-1] > max(STALE_AFTER, 2 * usual):  # type: ignore[operator]
            raise NotReady(
                f"The filings are stale: they end on {shown(days[-1])}, and the prices on {shown(newest)}. "
                "Fetch new ones, or pass --as-is if there are none."
            )


def check_history(feed: Feed, plan: Plan, state: State) -> None:
    needed = plan.reach or plan.warm_up
    if feed.priced and (found := feed.place(state.through) + 1) < needed:
        raise NotReady(
            f"The prices are partial: this test needs {needed:,} bars up to {shown(state.through)}, and they "
            f"have {found:,}. Give the history with the new days, as one file or one folder."
        )


def check_whole(feed: Feed, plan: Plan, newest: datetime) -> None:
    """Sets the newest bar against the one before."""
    if not feed.priced or not feed.place(newest):
        return
    before, today = feed.bars_at(feed.before(newest, 1)), feed.bars_at(newest)
    both, values = before.join(today, "symbol", suffix="_now"), ("open", "high", "low", "close", "volume")
    gone = before.join(today, "symbol", "anti")["symbol"].to_list()
    daily = plan.clock.step.days > 0
    # A coin is never halted for a day, but may well go a minute without a trade.
    allowed = max(MAY_VANISH * len(before), not plan.clock.weekends) if daily else max(len(before) / 2, 1)
    traded = both.filter(pl.col("volume") > 0)
    volumes = (traded["volume_now"].fill_null(0) / traded["volume"]).to_numpy()
    blank = [name for name in values if both[f"{name}_now"].count() < both[name].count() / 2]
    same = pl.all_horizontal(pl.col(name).eq_missing(pl.col(f"{name}_now")) for name in values)
    fault = None
    if len(gone) > allowed:
        fault = f"partial: it lacks {len(gone):,} of the last one's {len(before):,} symbols ({some(gone, 3)})"
    elif blank:
        fault = f"partial: most of its rows have no {blank[0]}"
    elif daily and len(traded) >= MANY and np.median(volumes) < LEAST_VOLUME:
        fault = f"partial: its volumes are {np.median(volumes):.0%} of the last one's, as before a close"
    elif daily and len(traded) and traded.select(same.mean()).item() > 0.9:
        fault = "stale: it repeats the last one's prices and volumes"
    if fault:
        raise NotReady(
            f"The bar of {shown(newest)} is {fault}. Try again when it is complete, or pass --as-is if it is."
        )


def check_inputs(samples: Samples, recipe: Recipe, today: np.ndarray) -> None:
    """`today` are the rows of the newest bar's samples."""
    if len(today) and stale_samples(samples).gather(today).to_numpy().mean() > 0.9:
        raise NotReady(
            "A table that the model reads is stale: its next row is overdue for nearly every sample. "
            "Bring it up to date, or pass --as-is."
        )
    if {*recipe.all_tables[1:]} <= {"prices"} and (empty := without_values(samples, recipe.warm_up)):
        raise NotReady(
            f"The prices are partial: {some(empty)} had values in training, and none here. Give the columns "
            "and the history that the training files had, or pass --as-is."
        )
