"""Hold the best-scored stocks in equal parts, from each rebalance to the next."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from dartboard.backtest.exchange import Exchange
from dartboard.backtest.grid import TradingGrid
from dartboard.backtest.performance import Backtest
from dartboard.backtest.settings import Settings
from dartboard.market.ledger import Order
from dartboard.market.rules import Market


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
        universe. The run ends when most of the last rebalance's labels do.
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
    exchange = Exchange(bars, market, settings)
    grid = TradingGrid(exchange, predictions.select(pl.min("known_at")).item(), exchange.end_of(predictions))
    scores = ["score", *(f"baseline_{name}_score" for name in baselines)]
    return grid.trade(orders(predictions, grid, scores), ["strategy", *baselines, "equal_weight"], index)


def orders(predictions: pl.DataFrame, grid: TradingGrid, scores: Sequence[str]) -> Iterator[Order]:
    """A portfolio for each column in `scores`, then the whole universe, then the darts."""
    table = predictions.select(
        *scores, bar=grid.next_bar(predictions["known_at"]), asset=grid.assets(predictions["symbol"])
    )
    random = np.random.default_rng(0)
    tie_break = random.permutation(
        len(grid.symbols)
    )  # By code, a constant score would pick the oldest firms.
    first_dart = len(scores) + 1
    held = np.zeros((len(grid.symbols), first_dart + grid.settings.darts), bool)
    for date in table.sort("bar", "asset").partition_by("bar"):
        universe = date["asset"].to_numpy()
        size = grid.settings.n_held(len(universe))
        chosen = np.zeros_like(held)
        for column, name in enumerate(scores):
            best = universe[np.lexsort((tie_break[universe], -date[name].to_numpy()))]
            best = best[: int(size * grid.settings.buffer)]
            chosen[best[np.argsort(~held[best, column], kind="stable")[:size]], column] = True
        chosen[universe, len(scores)] = True
        kept = int(np.sum(held[:, 0] & chosen[:, 0]))
        chosen[universe, first_dart:] = throw_darts(held[universe, first_dart:], size, kept, random)
        assets = np.flatnonzero((held | chosen).any(axis=1))
        yield Order(date["bar"][0], assets, chosen[assets] / chosen.sum(axis=0))
        held = chosen


def throw_darts(held: np.ndarray, size: int, kept: int, random: np.random.Generator) -> np.ndarray:
    """Each column of `held` keeps `kept` of its stocks at random, and draws others up to `size`."""
    held = np.ascontiguousarray(held.T)
    lots = random.random(held.shape)
    if kept:
        own = np.where(held, lots, 2.0)
        stay = held & (own <= np.partition(own, kept - 1, axis=1)[:, kept - 1, None])
        lots -= 2.0 * stay
    lots += held  # Those that stay come first, then new ones, and those just dropped only if none are left.
    return (lots <= np.partition(lots, size - 1, axis=1)[:, size - 1, None]).T
