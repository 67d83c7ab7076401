"""Strategies that step in and out of each symbol on a classifier's word."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from dartboard.backtest.panel import QUOTED, Panel
from dartboard.backtest.performance import Backtest, report
from dartboard.backtest.settings import Settings
from dartboard.errors import DartboardError
from dartboard.market.fills import Quotes, hold, quote, step_returns, step_trades
from dartboard.market.ledger import Order
from dartboard.market.rules import Market
from dartboard.market.survivors import survivors_only


def trade(
    strategy: str,
    predictions: pl.DataFrame,
    bars: pl.DataFrame | None,
    market: Market | None,
    settings: Settings,
) -> Backtest | None:
    """Trade a binary `prediction`: `long_flat` holds while it is 1, and `avoid` steps aside after a 1.

    Where no prediction has prices to trade at, there is no backtest.
    """
    strategies = {"long_flat": _long_flat, "avoid": _avoid}
    if strategy not in strategies:
        raise DartboardError(f"There is no strategy {strategy}. Choose from {', '.join(strategies)}.")
    if bars is None or market is None:
        return None
    priced = predictions.filter(
        pl.col("symbol").is_in(bars["symbol"].unique().implode()),
        pl.col("known_at").is_between(bars["time"].min(), bars["time"].max(), closed="left"),
    )
    if priced.is_empty():
        return None
    return strategies[strategy](priced.sort("known_at", maintain_order=True), bars, market, settings)


def _long_flat(predictions: pl.DataFrame, bars: pl.DataFrame, market: Market, settings: Settings) -> Backtest:
    """Each symbol has an equal, separate account. A dart holds the same positions, shifted in time."""
    start, end = predictions.select(pl.col("known_at").min(), pl.col("label_end").max()).row(0)
    time = bars["time"].filter(bars["time"].is_between(start, end, closed="right")).unique().sort().to_numpy()
    calls = predictions.select("symbol", "known_at", "prediction").partition_by("symbol", as_dict=True)
    shifts = np.append(0, np.random.default_rng(0).random(settings.darts))
    changes, trades = np.zeros((2 + settings.darts, len(time))), np.zeros((2, len(time)))
    for key, own in bars.select("symbol", "time", *QUOTED).partition_by("symbol", as_dict=True).items():
        if key not in calls or own["time"][-1] <= calls[key]["known_at"][0]:
            continue
        own_time, quotes = _quotes_until_delisted(
            own, time, settings.charged(market), settings.delisting_value
        )
        latest = np.searchsorted(calls[key]["known_at"].to_numpy(), own_time) - 1
        active = (latest >= 0) & (own_time <= time[-1])
        quotes, wanted = quotes[active], calls[key]["prediction"].to_numpy()[latest[active]] == 1
        shifted = sliding_window_view(np.tile(wanted, 2), len(wanted))[(shifts * len(wanted)).astype(int)]
        agents = np.insert(shifted, 1, True, axis=0)
        agents[:, own.height - np.argmax(active) :] = False
        held = hold(agents, quotes)
        equity = np.cumprod(1 + step_returns(held, quotes), axis=1)
        columns = _as_slice(np.searchsorted(time, own_time[active]))
        changes[:, columns] += np.diff(equity, prepend=1)
        trades[:, columns] += step_trades(held[0], quotes) * np.append(1, equity[0, :-1])
    before = len(calls) + np.cumsum(changes, axis=1) - changes
    returns, (traded, costs) = changes / before, trades / before[0]
    named = {"strategy": returns[0], "buy_and_hold": returns[1]}
    survivors = survivors_only(bars) if len(calls) > 1 else None
    return report(time, named, returns[2:], traded=traded, costs=costs, survivors=survivors)


def _quotes_until_delisted(
    own: pl.DataFrame, time: np.ndarray, market: Market, delisting_value: float
) -> tuple[np.ndarray, Quotes]:
    """One symbol's quotes. If it ends before `time` does, one more bar offers the delisting value."""
    own_time, columns = own["time"].to_numpy(), [own[name].to_numpy() for name in QUOTED]
    if own_time[-1] >= time[-1]:
        return own_time, quote(market, own_time, *columns)
    own_time = np.append(own_time, time[np.searchsorted(time, own_time[-1], side="right")])
    price = (own["close"][-1] or 0.0) * delisting_value + np.finfo(float).eps
    last_bar = {"open": price, "high": np.inf, "low": 0.0, "close": price, "traded": True, "fault": False}
    extended = [np.append(values, last_bar[name]) for name, values in zip(QUOTED, columns, strict=True)]
    return own_time, quote(market, own_time, *extended)


def _as_slice(columns: np.ndarray) -> slice | np.ndarray:
    """Consecutive columns as a slice, which NumPy adds to many times faster."""
    return slice(columns[0], columns[-1] + 1) if columns[-1] - columns[0] < len(columns) else columns


def _avoid(predictions: pl.DataFrame, bars: pl.DataFrame, market: Market, settings: Settings) -> Backtest:
    calendar = bars["time"].unique().sort()
    last = calendar.search_sorted(predictions["known_at"][-1], side="right") + settings.avoid_bars
    panel = Panel(bars, predictions["known_at"][0], calendar[min(last, len(calendar) - 1)], market, settings)
    return panel.trade(avoiding_orders(predictions, panel), ["strategy", "equal_weight"])


def avoiding_orders(predictions: pl.DataFrame, panel: Panel) -> Iterator[Order]:
    """Hold every stock in equal parts, reset monthly, but keep a flagged stock's part in cash for a while.

    The second portfolio flags nothing. Each dart flags as many of each month's filings, chosen at random.
    """
    bar, asset = panel.next_bar(predictions["known_at"]), panel.assets(predictions["symbol"])
    month, wait = panel.time.astype("datetime64[M]"), panel.settings.avoid_bars
    flags = np.tile(predictions["prediction"].to_numpy()[:, None] == 1, 2 + panel.settings.darts)
    flags[:, 1] = False
    random = np.random.default_rng(0)
    for block in np.split(flags, np.flatnonzero(np.diff(month[bar])) + 1):
        block[:, 2:] = random.permuted(block[:, 2:], axis=0)

    back_at = np.zeros((len(panel.symbols), flags.shape[1]), np.int32)
    part = np.zeros(len(panel.symbols))
    for now in range(1, len(panel.time)):
        new, lapsed = (slice(*np.searchsorted(bar, [then, then + 1])) for then in (now, now - wait))
        reset = now == 1 or month[now] != month[now - 1]
        assets = np.arange(len(part)) if reset else np.union1d(asset[new], asset[lapsed])
        was_out = back_at[assets] >= now
        np.maximum.at(back_at, asset[new], flags[new] * np.int32(now + wait))
        out = back_at[assets] > now
        if reset:
            listed = panel.quotes.can_buy[now - 1] | panel.quotes.can_sell[now - 1]
            part = listed / max(1, listed.sum())
        if len(assets):
            yield Order(now, assets, np.where(reset | (out != was_out), part[assets, None] * ~out, np.nan))
