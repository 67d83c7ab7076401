"""Which predictions are traded, and one evening's step of the account."""

from __future__ import annotations

from datetime import datetime

import polars as pl

from dartboard.forward import account
from dartboard.forward.plan import Plan, State, stacked
from dartboard.tasks import Task


def call(state: State, said: pl.DataFrame | None) -> None:
    """Only what was said in time is traded."""
    calls = None if said is None else stacked(state.calls, said.filter(~pl.col("late")))
    state.calls = state.calls if calls is None else calls


def call_off(state: State, samples: pl.DataFrame) -> None:
    """A signal that holds a symbol while it says so is out on those of these samples that it leaves out."""
    if state.calls is not None:
        silent = samples.select("symbol", "known_at", prediction=0).join(state.calls, "symbol", "semi")
        calls = pl.concat([silent, state.calls], how="diagonal_relaxed")
        state.calls = calls.unique(["known_at", "symbol"], keep="last").sort("known_at", "symbol")


def trade(plan: Plan, state: State, task: Task, newest: datetime) -> dict[str, pl.DataFrame | None]:
    """Bring the account to the close of `newest`. Returns the `orders`, and the `returns` and `trades`."""
    traded, orders = None, []
    if state.calls is not None:
        traded = account.advance(task, state.calls, state.book, plan.clock.following(newest))
        orders += [traded.orders.with_columns(standby=False)] if traded else []
    later = state.standby and plan.clock.after_holidays(state.standby, plan.period or "")
    if later and state.waiting is not None:
        unsure = state.waiting.filter(pl.col("known_at") == state.standby, ~pl.col("late"))
        if (calls := stacked(state.calls, unsure)) is not None:
            other = account.advance(*account.alone(task, calls, state.book), later)
            orders += [other.orders.with_columns(standby=True)] if other else []
    state.orders = stacked(*orders)
    if traded is None or state.calls is None:
        return {"orders": state.orders}
    state.book, state.money = traded.book, traded.money
    if plan.carried:
        state.calls = state.calls.filter(pl.col("known_at") >= account.calls_since(task, traded.book))
    return {"orders": state.orders, "returns": stacked(traded.returns), "trades": stacked(traded.trades)}


def bars_needed(plan: Plan, state: State, calendar: pl.Series) -> int:
    """How many of the last bars of `calendar` the account looks at."""
    if plan.carried:
        first, more = state.through, 2 * plan.config["backtest"]["avoid_bars"] + 80
    else:
        first, more = min(plan.since, state.fitted_at or plan.since), plan.reach or 0
    return int((calendar > first).sum()) + more
