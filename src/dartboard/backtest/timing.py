"""Strategies that step in and out of each symbol on a classifier's word."""

from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from dartboard.backtest.exchange import Exchange
from dartboard.backtest.grid import TradingGrid
from dartboard.backtest.performance import Backtest, report
from dartboard.backtest.records import Records, month_ends, of_account
from dartboard.backtest.settings import Settings
from dartboard.errors import DartboardError
from dartboard.labels.timing import BEFORE_ENTRY
from dartboard.market.fills import Quotes
from dartboard.market.ledger import Order
from dartboard.market.positions import follow
from dartboard.market.rules import Market


def trade(
    strategy: str,
    predictions: pl.DataFrame,
    bars: pl.DataFrame | None,
    market: Market | None,
    settings: Settings,
) -> Backtest | None:
    """Trade a binary `prediction`: `long_flat` holds while it is 1, and `avoid` steps aside after a 1.

    Parameters
    ----------
    strategy
        `long_flat` or `avoid`.
    predictions
        `symbol`, `known_at`, `label_end` and `prediction`. Each is acted on at the first open after it.
    bars, market, settings
        The prices from `clean_prices`, the rules, and the `backtest.*` settings.

    Returns
    -------
    Backtest or None
        None where no prediction has prices to trade at.

    Examples
    --------
    >>> from dartboard.datasets.source import Data
    >>> data = Data(simulation={"n_stocks": 20, "n_days": 300})
    >>> calls = data.bars.select("symbol", known_at="time", label_end="time", prediction=0)
    >>> trade("long_flat", calls, data.bars, data.market, Settings(darts=9)).metrics["total_return"]
    0.0
    """
    strategies = {"long_flat": _long_flat, "avoid": _avoid}
    if strategy not in strategies:
        raise DartboardError(f"There is no strategy {strategy}. Choose from {', '.join(strategies)}.")
    settings.refuse_short_sales()
    if bars is None or market is None:
        return None
    if strategy == "avoid" and (bars["time"] == bars["time"].dt.truncate("1d")).all():
        # Daily bars are stamped at midnight, so a filing before the open counts as the day before's.
        predictions = predictions.with_columns(time="known_at").with_columns(known_at=BEFORE_ENTRY)
    priced = predictions.filter(
        pl.col("symbol").is_in(bars["symbol"].unique().implode()),
        pl.col("known_at").is_between(bars["time"].min(), bars["time"].max(), closed="left"),
    )
    if priced.is_empty():
        return None
    return strategies[strategy](
        priced.sort("known_at", maintain_order=True), Exchange.of(bars, market, settings)
    )


def _long_flat(predictions: pl.DataFrame, exchange: Exchange) -> Backtest:
    """Each symbol has an equal part of the capital. A dart holds the same positions, shifted in time."""
    calendar, end = exchange.calendar, exchange.end_of(predictions)
    time = calendar.filter(calendar.is_between(predictions["known_at"][0], end, closed="right")).to_numpy()
    calls = predictions.select("symbol", "known_at", "prediction").partition_by("symbol", as_dict=True)
    shifts = np.append(0, np.random.default_rng(0).random(exchange.darts))
    values, trades = _Total(1 + len(shifts), len(time)), np.zeros((2, len(time)))
    steps = len(shifts) * max(len(time), predictions.height)
    first_day = predictions["known_at"].to_numpy()[0].astype("datetime64[D]")
    halts, orders = exchange.after_halts(end), np.zeros(2)
    shown, accounts = month_ends(time), []
    for asset, (symbol, own) in enumerate(zip(exchange.symbols, exchange.parts(), strict=True)):
        if (key := (symbol,)) not in calls or own["time"][-1] <= calls[key]["known_at"][0]:
            continue
        # Price limits are measured from the close of the day before.
        own = own[max(0, int(np.searchsorted(own["time"].to_numpy(), first_day)) - 1) :]
        own_time, quotes, room, impact = _until_the_end(own, time, exchange, halts.get(symbol))
        latest = np.searchsorted(calls[key]["known_at"].to_numpy(), own_time) - 1
        if not (active := (latest >= 0) & (own_time <= time[-1])).any():
            continue
        wanted = calls[key]["prediction"].to_numpy()[latest[active]] == 1
        shifted = sliding_window_view(np.tile(wanted, 2), len(wanted))[(shifts * len(wanted)).astype(int)]
        agents = np.insert(shifted, 1, True, axis=0)
        agents[:, own.height - np.argmax(active) :] = False
        trail = follow(
            agents, quotes[active], room[active] * len(calls), impact[active] / len(calls) ** 0.5, steps
        )
        columns = np.searchsorted(time, own_time[active])
        values.add(columns, trail.equity)
        trades[:, columns] += np.abs(trail.bought), trail.costs
        orders += trail.ordered, trail.filled
        accounts.append(of_account(trail, asset, columns, shown, 1 / len(calls)))
    equity = values.of(len(calls))
    returns, (traded, costs) = (equity[1:] / equity[:-1]).T, trades / equity[:-1, 0]
    returns -= 1
    named = {"strategy": returns[0], "buy_and_hold": returns[1]}
    survivors = exchange.survivors_only if len(calls) > 1 else None
    backtest = report(time, named, returns[2:], traded=traded, costs=costs, survivors=survivors)
    records = Records(exchange, time, [fills for fills, _ in accounts], [held for _, held in accounts], halts)
    return exchange.annotate(
        backtest, orders[0], orders[1], records, partial(_long_flat_with, predictions, exchange)
    )


def _long_flat_with(predictions: pl.DataFrame, exchange: Exchange, capital: float) -> Backtest:
    return _long_flat(predictions, exchange.with_capital(capital))


def _until_the_end(
    own: pl.DataFrame, time: np.ndarray, exchange: Exchange, after_halt: float | None
) -> tuple[np.ndarray, Quotes, np.ndarray, np.ndarray]:
    """A symbol's times and terms. A last bar is added for a delisting, or a halt with no rows."""
    inside = own.head(int(np.searchsorted(own["time"].to_numpy(), time[-1], side="right")) or 1)
    own_time, quotes, room = inside["time"].to_numpy(), exchange.quotes(inside), inside["room"].to_numpy()
    impact = inside["impact"].to_numpy()
    if own_time[-1] < time[-1]:
        delisted, last = inside.height == own.height, quotes.close[-1]
        when = time[np.searchsorted(time, own_time[-1], side="right") if delisted else -1]
        price = last * (exchange.settings.delisting_value if delisted else 1) + np.finfo(float).eps
        market = exchange.rules(own["symbol"][0])
        cost = market.fee + market.slippage
        bar = (last, price, price, False, delisted, cost, cost + market.sales_tax(when))
        quotes = Quotes(*map(np.append, (getattr(quotes, field.name) for field in fields(Quotes)), bar))
        own_time, room, impact = np.append(own_time, when), np.append(room, np.inf), np.append(impact, 0)
    if after_halt is not None:
        quotes.close[-1] *= after_halt
    return own_time, quotes, room, impact


class _Total:
    """The summed values of accounts that live through different bars. No digits are lost in a ruin."""

    def __init__(self, agents: int, bars: int) -> None:
        self.living, self.started = np.zeros((bars + 1, agents)), np.zeros(bars + 1)
        self.ended: dict[int, np.ndarray] = {}

    def add(self, columns: np.ndarray, equity: np.ndarray) -> None:
        first, last, values = columns[0] + 1, columns[-1] + 2, equity.T
        if last - first > len(columns):
            values = np.repeat(values, np.diff(columns, append=columns[-1] + 1), axis=0)
        self.living[first:last] += values
        self.ended[last] = self.ended.get(last, 0) + values[-1]
        self.started[first] += 1

    def of(self, accounts: int) -> np.ndarray:
        """A row for the start and each close, never quite 0. An account is worth 1 until its first bar."""
        rest = np.zeros(self.living.shape[1])
        for last, following in pairwise([*sorted(self.ended), len(self.living)]):
            rest += self.ended[last]
            self.living[last:following] += rest
        self.living += (accounts - self.started.cumsum() + np.finfo(float).tiny)[:, None]
        return self.living


def _avoid(predictions: pl.DataFrame, exchange: Exchange) -> Backtest:
    calendar = exchange.calendar
    last = calendar.search_sorted(predictions["known_at"][-1], side="right") + exchange.settings.avoid_bars
    grid = TradingGrid(exchange, predictions["known_at"][0], calendar[min(last, len(calendar) - 1)])
    return grid.trade(partial(avoiding_orders, predictions), ["strategy", "equal_weight"])


def avoiding_orders(
    predictions: pl.DataFrame, grid: TradingGrid, darts: np.ndarray | None = None
) -> Iterator[Order]:
    """Hold every stock in equal parts, reset monthly, but keep a flagged stock's part in cash for a while.

    The second portfolio flags nothing. Each dart flags as many of each month's filings, chosen at random,
    unless `darts` gives their flags.
    """
    bar, asset = grid.next_bar(predictions["known_at"]), grid.assets(predictions["symbol"])
    month, wait = grid.time.astype("datetime64[M]"), grid.settings.avoid_bars
    flags = np.tile(predictions["prediction"].to_numpy()[:, None] == 1, 2 + grid.exchange.darts)
    flags[:, 1] = False
    random = np.random.default_rng(0)
    if darts is None:
        for block in np.split(flags, np.flatnonzero(np.diff(month[bar])) + 1):
            block[:, 2:] = random.permuted(block[:, 2:], axis=0)
    else:
        flags[:, 2:] = darts

    back_at = np.zeros((len(grid.symbols), flags.shape[1]), np.int32)
    part = np.zeros(len(grid.symbols))
    for now in range(1, len(grid.time)):
        new, lapsed = (slice(*np.searchsorted(bar, [then, then + 1])) for then in (now, now - wait))
        reset = now == 1 or month[now] != month[now - 1]
        assets = np.arange(len(part)) if reset else np.union1d(asset[new], asset[lapsed])
        was_out = back_at[assets] >= now
        np.maximum.at(back_at, asset[new], flags[new] * np.int32(now + wait))
        out = back_at[assets] > now
        if reset:
            listed = grid.quotes.can_buy[now - 1] | grid.quotes.can_sell[now - 1]
            part = listed / max(1, listed.sum())
        if len(assets):
            yield Order(now, assets, np.where(reset | (out != was_out), part[assets, None] * ~out, np.nan))
