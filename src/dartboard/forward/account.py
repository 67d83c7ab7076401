"""A forward test's trades, by the backtest's own rules, and the orders for the next open.

The orders are what the backtest would trade on one more bar, at unchanged prices.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import numpy as np
import polars as pl

from dartboard.backtest import selection, timing
from dartboard.backtest.exchange import Exchange
from dartboard.backtest.grid import TradingGrid
from dartboard.backtest.performance import mean_return
from dartboard.backtest.records import Records
from dartboard.labels.timing import BEFORE_ENTRY
from dartboard.market.endings import endings
from dartboard.market.faults import CLEARANCE_DAYS
from dartboard.market.ledger import Ledger, Order
from dartboard.market.survivors import SMALL
from dartboard.metrics.returns import log_growth
from dartboard.tasks import Task

LAG = CLEARANCE_DAYS + 1
"""It takes so many bars to tell a price fault from a stock's last days, so a return is final only then."""
DOUBT = 25
"""For so many bars, a stock whose rows have simply stopped may be in the first halt that the data has."""


@dataclass(frozen=True)
class Book:
    """The strategy's, the market's and the darts' portfolios at one close, as `Ledger.saved` gives them."""

    began: datetime
    time: datetime
    symbols: list[str]
    money: np.ndarray
    values: np.ndarray
    targets: np.ndarray
    picked: np.ndarray
    """Which stocks each portfolio of a ranking last chose: to hold, and to sell short."""

    @classmethod
    def empty(cls, time: datetime, portfolios: int) -> Book:
        money, nothing = np.outer([1.0, 1.0, 0.0], np.ones(portfolios)), np.zeros((0, portfolios))
        return cls(time, time, [], money, nothing, nothing, np.zeros((2, 0, portfolios), bool))


@dataclass(frozen=True)
class Traded:
    book: Book
    returns: pl.DataFrame
    trades: pl.DataFrame
    """Those of the bars that have become final."""
    orders: pl.DataFrame
    money: float
    """The strategy's worth at the last close."""


def is_carried(task: Task) -> bool:
    """Whether its portfolios go on from a `Book`. Other accounts are small, and are traded from the start."""
    return task.within_dates or task.samples.strategy == "avoid"


def scores_traded(task: Task) -> list[str]:
    """The strategy's, and that of any baseline whose portfolio it must beat."""
    return ["score", *[f"baseline_{SMALL}_score"] * (task.within_dates and SMALL in task.baselines)]


def calls_since(task: Task, book: Book) -> datetime:
    """The first bar whose predictions still bear on the trades after `book`."""
    assert task.samples.bars is not None
    if task.within_dates:
        return book.time
    calendar = task.samples.bars["time"].unique().sort()
    place = int(calendar.search_sorted(book.time)) - 2 * task.settings.avoid_bars
    month = calendar.dt.truncate("1mo")
    return calendar[max(int(month.search_sorted(month[max(place, 0)])) - 1, 0)]


def advance(task: Task, calls: pl.DataFrame, book: Book | None, following: datetime) -> Traded | None:
    """Trade `calls`, the predictions that were in time, up to the last bar, and then on the `following`."""
    bars = task.samples.bars
    assert bars is not None
    if task.samples.strategy == "avoid" and (bars["time"] == bars["time"].dt.truncate("1d")).all():
        calls = calls.with_columns(time="known_at").with_columns(known_at=BEFORE_ENTRY)
    calendar = bars["time"].unique().sort()
    calls = calls.filter(pl.col("symbol").is_in(bars["symbol"].unique().implode()))
    calls = calls.with_columns(pl.col("known_at").clip(upper_bound=calendar[-1])).sort("known_at", "symbol")
    if book is None and calls.is_empty():
        return None
    if book is None:
        book = Book.empty(
            _bar_at(calendar, calls["known_at"][0]), len(scores_traded(task)) + 1 + task.settings.darts
        )
    sure = bars["symbol"].n_unique() == 1 and task.samples.market and task.samples.market.name != "krx"
    final = min([calendar[max(len(calendar) - 1 - LAG * (not sure), 0)], *maybe_halted(bars)["last_trade"]])
    final = max(book.time, final)
    return (_carried if is_carried(task) else _from_the_start)(task, calls, book, final, following)


def maybe_halted(bars: pl.DataFrame, thin: bool = False) -> pl.DataFrame:
    """The `endings` of the stocks that count as merged, but may yet come back.

    With `thin`, also of those that count as liquidated only because they trade seldom, with no jump in price.
    """
    since = bars["time"].unique().sort().tail(DOUBT)[0]
    ends, doubted = endings(bars).filter(pl.col("last_trade") >= since), pl.col("ending") == "merged"
    if thin:
        own = bars.filter(pl.col("symbol").is_in(ends.filter(ending="liquidated")["symbol"].implode()))
        jumps = own.group_by("symbol").agg(pl.col("segment").tail(LAG).n_unique())
        doubted |= pl.col("symbol").is_in(jumps.filter(segment=1)["symbol"].implode())
    ends = ends.filter(doubted)
    # One that was halted in plain sight has no other way to be absent.
    last = bars.filter(pl.col("symbol").ne_missing(pl.col("symbol").shift(-1)))
    return ends.join(last.filter("traded"), "symbol", "semi")


def alone(task: Task, calls: pl.DataFrame, book: Book | None) -> tuple[Task, pl.DataFrame, Book | None]:
    """The same with a single dart, where only the orders are wanted."""
    other = task.on(task.samples)
    other.settings = replace(task.settings, darts=1)
    arrays = {
        name: part[..., : len(scores_traded(task)) + 2]
        for name, part in (vars(book) if book else {}).items()
        if hasattr(part, "ndim")
    }
    return other, calls, book and replace(book, **arrays)


def _with_next_bar(bars: pl.DataFrame, following: datetime) -> pl.DataFrame:
    """Each stock that traded in the last bar stands still for one more."""
    again = (pl.col("time") == pl.col("time").max()) & pl.col("traded")
    rows = bars.select(pl.int_range(pl.len()).repeat_by(again.cast(pl.Int64) + 1).explode()).to_series()
    bars, added = bars[rows], pl.lit((rows == rows.shift()).fill_null(False))
    values = dict.fromkeys(("open", "high", "low"), pl.col("close"))
    values |= {"time": pl.lit(following), "fault": pl.lit(False)}
    return bars.with_columns(
        pl.when(added).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def _from_the_start(
    task: Task, calls: pl.DataFrame, book: Book, final: datetime, following: datetime
) -> Traded:
    assert task.samples.bars is not None
    table, bars = positions(calls, task.samples.bars), _with_next_bar(task.samples.bars, following)
    backtest = task.on(replace(task.samples, table=table, bars=bars)).backtest(table, task.settings)
    assert backtest is not None and backtest.records is not None
    new, so_far = pl.col("time").is_between(book.time, final, "right"), pl.col("time") < following
    growth = backtest.returns.filter(so_far).select((1 + pl.col("strategy")).product()).item()
    latest = table.group_by("symbol").agg(weight=pl.last("prediction") / table["symbol"].n_unique())
    return Traded(
        replace(book, time=final),
        backtest.returns.filter(new).select("time", "strategy", "market", "darts"),
        backtest.trades.filter(new),
        _orders(latest, backtest.trades.filter(~so_far)),
        growth * backtest.records.exchange.capital,
    )


def positions(calls: pl.DataFrame, bars: pl.DataFrame) -> pl.DataFrame:
    """A `prediction` at every bar since each symbol's first. Where none was in time, the last one stands."""
    table = bars.select("symbol", known_at="time").join(
        calls.select("symbol", "known_at", "prediction"),
        ["symbol", "known_at"],
        "left",
        maintain_order="left",
    )
    table = table.with_columns(pl.col("prediction").forward_fill().over("symbol")).drop_nulls("prediction")
    unknown = {"label_end": pl.lit(None, pl.Datetime("us")), "target": pl.lit(None, pl.Float64)}
    return table.sort("known_at", "symbol").with_row_index("sample_id").with_columns(**unknown)


def _carried(task: Task, calls: pl.DataFrame, book: Book, final: datetime, following: datetime) -> Traded:
    grid, scores = (
        _grid(task, max(book.began, calls_since(task, book)), book.time, following),
        scores_traded(task),
    )
    first, kept = grid.next_bar(pl.Series([book.time, final])) - 1
    table = selection.rebalances(calls, scores, grid) if task.within_dates else calls
    lending = selection.lending_of(grid, table) if task.within_dates else None
    ledger, picked = _resumed(grid, grid.ledger(len(scores) + 1, lending), book, first)
    orders = (
        partial(_ranked, table, scores, grid, picked)
        if task.within_dates
        else partial(_avoiding, calls, grid)
    )
    ledger.run(orders(first, kept), range(first + 1, kept + 1))
    money, values, targets = ledger.saved(kept)
    used = np.flatnonzero(values.any(axis=1) | (targets > 0).any(axis=1) | picked.any(axis=(0, 2)))
    symbols, last = grid.symbols.gather(used).to_list(), len(grid.time) - 1
    book = Book(book.began, final, symbols, money, values[used], targets[used], picked[:, used])
    ledger.run(orders(kept, last - 1), range(kept + 1, last))
    ledger.run(today := list(orders(last - 1, last)), range(last, last + 1))

    before, equity = ledger.history.equity[first:kept], ledger.history.equity[first + 1 : kept + 1]
    each = (np.divide(equity, before, out=np.ones_like(before), where=before > 0) - 1).T
    returns = dict(zip(["strategy", *[SMALL] * (len(scores) - 1), "market"], each, strict=False))
    returns["darts"] = mean_return(log_growth(each[len(returns) :]))
    trades = Records(grid.exchange, grid.time, ledger.fills, [], {}).trades()
    wanted = pl.DataFrame(schema={"symbol": pl.String, "weight": pl.Float64})
    for order in today:
        wanted = pl.DataFrame({"symbol": grid.symbols.gather(order.assets), "weight": order.weights[:, 0]})
    return Traded(
        book,
        pl.DataFrame({"time": grid.time[first + 1 : kept + 1], **returns}),
        trades.filter(pl.col("time") <= final),
        _orders(wanted.filter(pl.col("weight").is_not_nan()), trades.filter(pl.col("time") == following)),
        float(ledger.history.equity[last - 1, 0] * grid.exchange.capital),
    )


def _grid(task: Task, start: datetime, resumed: datetime, following: datetime) -> TradingGrid:
    """A backtest knows that a stock with no more rows is gone. Here it is held until the prices show that."""
    bars, market = task.samples.bars, task.samples.market
    assert bars is not None and market is not None
    ends, times = endings(bars), bars["time"].unique().sort()
    # A grid begins on the day before its start. A stock that was halted then brings its last price there.
    days, time, symbol = times.dt.date(), pl.col("time"), pl.col("symbol")
    eve = days[max(int(days.search_sorted(_bar_at(times, start).date())) - 1, 0)]
    lead = times[int(days.search_sorted(eve))]
    its_last = (time < lead) & ((time.shift(-1) > lead) | symbol.ne_missing(symbol.shift(-1)))
    bars = _with_next_bar(bars, following).with_columns(time=pl.when(its_last).then(lead).otherwise(time))
    grid = TradingGrid(Exchange(bars, market, task.settings), start, following)
    soonest = grid.next_bar(pl.Series([resumed]))
    grid.delisted_at = np.where(ends["gone"].is_null(), len(grid.time), np.maximum(grid.delisted_at, soonest))
    return grid


def _bar_at(calendar: pl.Series, time: datetime) -> datetime:
    return calendar[max(int(calendar.search_sorted(time, side="right")) - 1, 0)]


def _resumed(grid: TradingGrid, ledger: Ledger, book: Book, bar: int) -> tuple[Ledger, np.ndarray]:
    """A holding whose symbol has left the file counts as delisted."""
    symbols = pl.Series(book.symbols, dtype=pl.String)
    there = symbols.is_in(grid.symbols.implode()).to_numpy()
    rows, shape = grid.assets(symbols.filter(there)), ledger.shares.shape
    values, targets, picked = np.zeros(shape), np.full(shape, np.nan), np.zeros((2, *shape), bool)
    values[rows], targets[rows], picked[:, rows] = (
        book.values[there],
        book.targets[there],
        book.picked[:, there],
    )
    money, gone = book.money.copy(), book.values[~there]
    money[0] += (gone * np.where(gone > 0, grid.settings.delisting_value, 1)).sum(axis=0)
    ledger.resume(bar, money, values, targets)
    return ledger, picked


def _ranked(
    table: pl.DataFrame, scores: list[str], grid: TradingGrid, picked: np.ndarray, after: int, last: int
) -> Iterator[Order]:
    for date in table.filter(pl.col("bar").is_between(after + 1, last)).partition_by("bar"):
        yield from selection.orders(date, scores, grid, picked, _dice(grid.time[date["bar"][0] - 1]))


def _avoiding(calls: pl.DataFrame, grid: TradingGrid, after: int, last: int) -> Iterator[Order]:
    """A dart flags at the strategy's recent rate, since the month's own is not known until it is over."""
    calls = calls.filter(pl.col("known_at") >= grid.time[0])
    bar, flagged = grid.next_bar(calls["known_at"]), np.append(0, (calls["prediction"] == 1).cum_sum())
    flags = np.zeros((len(calls), grid.exchange.darts), bool)
    for now in np.unique(bar):
        earliest, start, stop = np.searchsorted(bar, [now - grid.settings.avoid_bars + 1, now, now + 1])
        rate = (flagged[stop] - flagged[earliest]) / (stop - earliest)
        flags[start:stop] = _dice(grid.time[now - 1]).random(flags[start:stop].shape, np.float32) < rate
    for order in timing.avoiding_orders(calls, grid, flags):
        if order.bar > last:
            return
        if order.bar > after:
            yield order


def _dice(time: np.datetime64) -> np.random.Generator:
    """The same for a bar on every evening."""
    return np.random.default_rng(zlib.crc32(str(time).encode()))


def _orders(weights: pl.DataFrame, trades: pl.DataFrame) -> pl.DataFrame:
    """Each symbol's target `weight`, if it is given one now, and the trade that leads there."""
    trades = trades.select("symbol", "side", "shares", "price", "value")
    return weights.join(trades, "symbol", "full", coalesce=True).sort("symbol")
