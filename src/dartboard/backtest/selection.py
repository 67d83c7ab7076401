"""Hold the best-scored stocks, and perhaps sell the worst short, from each rebalance to the next."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from dartboard.backtest.balance import Balance, Places
from dartboard.backtest.exchange import Exchange
from dartboard.backtest.grid import TradingGrid
from dartboard.backtest.performance import Backtest
from dartboard.backtest.settings import Settings
from dartboard.labels.neutral import NEUTRAL
from dartboard.market.ledger import Lending, Order
from dartboard.market.rules import Market
from dartboard.market.short_sales import can_short
from dartboard.metrics.returns import YEAR


def select(
    predictions: pl.DataFrame,
    bars: pl.DataFrame,
    market: Market,
    settings: Settings,
    baselines: Sequence[str] = (),
    index: pl.DataFrame | None = None,
) -> Backtest:
    """Trade `score` and each baseline's score alike, beside the whole universe and the darts.

    Parameters
    ----------
    predictions
        `symbol`, `known_at`, `label_end` and `score`. Each `known_at` is a rebalance, and its rows are the
        universe. The run ends when most of the last rebalance's labels do. With columns named `neutral_*`,
        portfolios match the universe in each. With `shortable`, only rows where it is true are sold short.
    bars, market, settings
        The prices from `clean_prices`, the rules, and the `backtest.*` settings.
    baselines
        Names of further scores, each in the column `baseline_<name>_score`.
    index
        One series of prices to show beside the rest.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> from dartboard.datasets.source import Data
    >>> data = Data(simulation={"n_stocks": 20, "n_days": 300})
    >>> scores = data.bars.filter(pl.col("time").dt.day() == 1).select(
    ...     "symbol", known_at="time", label_end=pl.col("time").dt.offset_by("1mo"), score="volume"
    ... )
    >>> select(scores, data.bars, data.market, Settings(top_k=5)).tags["capital"]
    '100000000'
    """
    exchange = Exchange.of(bars, market, settings)
    grid = TradingGrid(exchange, predictions.select(pl.min("known_at")).item(), exchange.end_of(predictions))
    scores = ["score", *(f"baseline_{name}_score" for name in baselines)]
    table, names = rebalances(predictions, scores, grid), ["strategy", *baselines, "equal_weight"]
    lending = lending_of(grid, table)
    backtest = grid.trade(
        partial(orders, table, scores), names, index, table["bar"].unique().to_numpy(), lending
    )
    if lending:
        banned = 1 - lending.allowed[1:].mean()
        backtest.metrics["short_ban_share"] = float(banned)
        backtest.tags |= _doubts_of_short_sales(banned > 0, "shortable" in table)
    return backtest


def rebalances(predictions: pl.DataFrame, scores: Sequence[str], grid: TradingGrid) -> pl.DataFrame:
    """The predictions as `orders` takes them: by the `bar` at which each is traded, and by `asset`."""
    return predictions.select(
        pl.col(scores).cast(pl.Float64),
        NEUTRAL,
        "^shortable$",
        bar=grid.next_bar(predictions["known_at"]),
        asset=grid.assets(predictions["symbol"]),
    ).sort("bar", "asset")


def lending_of(grid: TradingGrid, table: pl.DataFrame) -> Lending | None:
    """The terms of short sales, if the settings ask for any."""
    if not grid.settings.long_short:
        return None
    years = np.diff(grid.time, prepend=grid.time[0]) / YEAR
    allowed = can_short(grid.exchange.market, grid.time, "shortable" in table)
    return Lending(allowed, grid.settings.borrow_cost * years)


def _doubts_of_short_sales(banned: bool, listed: bool) -> dict[str, str]:
    tags = {}
    if banned:
        tags["caveat_short_bans"] = (
            "Short sales were banned for some or all of this backtest, and none was made then: see "
            "short_ban_share and short_exposure."
        ) + " Without dataset.shortable, a ban that spared some stocks holds for all." * (not listed)
    if not listed:
        tags["caveat_borrowing"] = (
            "Outside bans, any stock was taken to be on loan at backtest.borrow_cost. Small stocks often are "
            "not: name those that are with dataset.shortable."
        )
    return tags


def orders(
    table: pl.DataFrame,
    scores: Sequence[str],
    grid: TradingGrid,
    picked: np.ndarray | None = None,
    random: np.random.Generator | None = None,
) -> Iterator[Order]:
    """A portfolio for each column in `scores`, then the whole universe, then the darts.

    `picked` marks what each holds and has sold short so far, and is kept up to date.
    """
    settings, random, market, count = (
        grid.settings,
        random or np.random.default_rng(0),
        len(scores),
        len(grid.symbols),
    )
    # By code, equal scores would pick the oldest firms. By lot alone, a new listing would change the picks.
    hashes = (hashlib.sha256(symbol.encode()).digest()[:4] for symbol in grid.symbols)
    tie_break = np.frombuffer(b"".join(hashes), "<u4").astype(np.int64) * count + random.permutation(count)
    long, short = np.zeros((2, count, market + 1 + grid.exchange.darts), bool) if picked is None else picked
    for date in table.partition_by("bar"):
        universe, values = date["asset"].to_numpy(), date.select(scores).to_numpy()
        balance, size = Balance(date.select(NEUTRAL), len(universe)), settings.n_held(len(universe))
        size = min(size, len(universe) // 2) if settings.long_short else size
        pick = partial(_picks, ties=tie_break[universe], buffer=settings.buffer, random=random)
        # A score that tells no stock from another picks none, and then the darts hold none either.
        picking = (values != values[0]).any(axis=0) | (len(universe) == 1)
        picking = np.concatenate([picking, [True], picking[:1].repeat(grid.exchange.darts)])

        was_held, was_long, was_short = long | short, long[universe], short[universe]
        places = balance.places(size)
        bought = pick(values, was_long, places, was_short * 0.5 if settings.long_short else None) & picking
        weights = balance.weights(bought, places)
        bought[:, market], weights[:, market] = True, 1 / len(universe)
        long[:], short[:] = False, False
        long[universe] = bought
        if settings.long_short:
            places = balance.places(
                size, date["shortable"].fill_null(False).to_numpy() if "shortable" in date else None
            )
            short[universe] = sold = pick(-values, was_short & ~bought, places, bought * 2.0) & picking
            weights -= balance.weights(sold, places)
        wanted = np.zeros(long.shape)
        wanted[universe] = weights
        np.putmask(wanted, ~(was_held | long | short), np.nan)
        yield Order(date["bar"][0], np.arange(len(wanted)), wanted)


def _picks(
    scores: np.ndarray,
    held: np.ndarray,
    places: Places,
    shunned: np.ndarray | None,
    ties: np.ndarray,
    buffer: float,
    random: np.random.Generator,
) -> np.ndarray:
    """One side of each portfolio, group by group. The whole universe's column stays empty."""
    chosen, darts = np.zeros_like(held), slice(scores.shape[1] + 1, None)
    for rows, size in places:
        for column, score in enumerate(scores[rows].T):
            taken = np.zeros(len(rows), bool) if shunned is None else shunned[rows, column] > 1
            best = rows[np.lexsort((ties[rows], -score, taken))][
                : max(size, min(int(size * buffer), (~taken).sum()))
            ]
            chosen[best[np.argsort(~held[best, column], kind="stable")[:size]], column] = True
        kept, others = (
            int(np.sum(held[rows, 0] & chosen[rows, 0])),
            None if shunned is None else shunned[rows, darts],
        )
        chosen[rows, darts] = throw_darts(held[rows, darts], size, kept, random, others)
    return chosen


def throw_darts(
    held: np.ndarray, size: int, kept: int, random: np.random.Generator, shunned: np.ndarray | None = None
) -> np.ndarray:
    """Each column of `held` keeps `kept` of its stocks at random, and draws others up to `size`.

    A stock that is `shunned` by less than 1 is drawn only after all other new ones, and by more, last of all.
    """
    held = np.ascontiguousarray(held.T)
    lots = random.random(held.shape)
    if kept:
        own = np.where(held, lots, 2.0)
        own.partition(kept - 1, axis=1)
        lots -= 3.0 * (held & (lots <= own[:, kept - 1, None]))
    lots += (
        2.0 * held
    )  # Those that stay come first, then new ones, and those just dropped only if none are left.
    if shunned is not None:
        lots += 2.0 * shunned.T
    return (lots <= np.partition(lots, size - 1, axis=1)[:, size - 1, None]).T
