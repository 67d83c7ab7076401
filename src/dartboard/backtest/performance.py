"""From per-bar returns to a backtest's metrics and table."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from dartboard.data.stored import write_parquet
from dartboard.metrics.returns import performance, years_spanned

POINTS = 600
"""The darts' band is drawn through about this many bars."""


@dataclass
class Backtest:
    """What trading a run's predictions would have brought, after costs.

    Attributes
    ----------
    returns
        A row per bar: `time`, `strategy`, each benchmark by name, `market` (the benchmark that holds
        everything) and `darts` (the random portfolios' mean growth).
    metrics
        Such as `total_return`, `sharpe` and `darts_p_value`, and `baseline_<name>_<metric>` for benchmarks.
    tags
        Assumptions and caveats, in words.
    """

    returns: pl.DataFrame
    metrics: dict[str, float]
    tags: dict[str, str]
    pictures: dict[str, Callable[[], bytes]] = field(repr=False)
    """By file name. Each is drawn only when it is called."""

    def files(self) -> dict[str, bytes]:
        """The returns and the pictures, as a run stores them."""
        stored = io.BytesIO()
        write_parquet(self.returns, stored)
        return {"returns.parquet": stored.getvalue()} | {name: draw() for name, draw in self.pictures.items()}


def draw(plot: str, *values: object) -> bytes:
    """Call one of `plots`, which loads matplotlib."""
    from dartboard.backtest import plots

    return getattr(plots, plot)(*values)


def report(
    time: np.ndarray,
    returns: Mapping[str, np.ndarray],
    darts: np.ndarray,
    *,
    traded: np.ndarray | None = None,
    costs: np.ndarray | None = None,
    darts_traded: np.ndarray | None = None,
    survivors: bool | None = None,
) -> Backtest:
    """`returns` has `strategy` and its benchmarks, and `darts` a row per random portfolio, all after costs.

    `traded` and `costs` are the strategy's at each bar, as shares of its value. Turnover is one-way: selling
    everything and buying anew counts as 1. `survivors` says whether a panel lacks delisted stocks.
    """
    years = years_spanned(time)
    metrics = {
        ("" if name == "strategy" else f"baseline_{name}_") + metric: value
        for name, series in returns.items()
        for metric, value in performance(series, years).items()
    }
    equity = np.cumprod(1 + darts, axis=1)
    totals = equity[:, -1] - 1
    as_good = np.sum(totals >= metrics["total_return"] - 1e-9 * (1 + metrics["total_return"]))
    metrics["darts_p_value"] = float((1 + as_good) / (1 + len(totals)))
    for name, value in zip(("low", "median", "high"), np.quantile(totals, [0.05, 0.5, 0.95]), strict=True):
        metrics[f"darts_total_return_{name}"] = float(value)
    for name, amounts, sides in (
        ("turnover", traded, 2),
        ("costs", costs, 1),
        ("darts_turnover", darts_traded, 2),
    ):
        if amounts is not None:
            metrics[f"annual_{name}"] = float(amounts.sum() / sides / years)

    market = returns.get("buy_and_hold", returns.get("equal_weight"))
    table = pl.DataFrame({"time": time, **returns, "market": market, "darts": mean_growth(darts)})
    note = "Survivors only: no stock in this data is ever delisted." if survivors else ""
    tags = {} if survivors is None else {"survivors_only": str(survivors).lower()}
    shown = np.unique(np.linspace(0, len(time) - 1, POINTS).astype(int))
    picture = partial(draw, "equity_plot", time, returns, shown, equity[:, shown], note)
    return Backtest(table, metrics, tags, {"equity.png": picture})


def mean_growth(darts: np.ndarray) -> np.ndarray:
    """The return at each bar of a portfolio that grows as the darts do on average."""
    return np.expm1(np.log1p(np.maximum(darts, -1 + 1e-12)).mean(axis=0))
