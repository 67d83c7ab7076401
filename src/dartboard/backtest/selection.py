"""Hold the best-scored stocks in equal parts, from each rebalance to the next."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from dartboard.backtest.panel import Panel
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

    Each `known_at` is a rebalance, and its rows are the universe. The run ends at the last `label_end`.
    """
    start, end = predictions.select(pl.col("known_at").min(), pl.col("label_end").max()).row(0)
    panel = Panel(bars, start, end, market, settings)
    scores = ["score", *(f"baseline_{name}_score" for name in baselines)]
    return panel.trade(orders(predictions, panel, scores), ["strategy", *baselines, "equal_weight"], index)


def orders(predictions: pl.DataFrame, panel: Panel, scores: Sequence[str]) -> Iterator[Order]:
    """A portfolio for each column in `scores`, then the whole universe, then the darts."""
    table = predictions.select(
        *scores, bar=panel.next_bar(predictions["known_at"]), asset=panel.assets(predictions["symbol"])
    )
    random = np.random.default_rng(0)
    tie_break = random.permutation(
        len(panel.symbols)
    )  # By code, a constant score would pick the oldest firms.
    first_dart = len(scores) + 1
    held = np.zeros((len(panel.symbols), first_dart + panel.settings.darts), bool)
    for date in table.sort("bar", "asset").partition_by("bar"):
        universe = date["asset"].to_numpy()
        size = panel.settings.n_held(len(universe))
        chosen = np.zeros_like(held)
        for column, name in enumerate(scores):
            best = universe[np.lexsort((tie_break[universe], -date[name].to_numpy()))]
            best = best[: int(size * panel.settings.buffer)]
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
