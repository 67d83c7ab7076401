"""From per-bar returns to a backtest's metrics and table."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dartboard.backtest.settings import checked_capitals
from dartboard.data.stored import write_parquet
from dartboard.errors import DartboardError
from dartboard.metrics.returns import log_growth, performance, years_spanned

if TYPE_CHECKING:
    from dartboard.backtest.records import Records

MULTIPLES = (0.01, 0.1, 1, 10, 100, 1000)
ON_THE_CURVE = ("total_return", "annual_return", "sharpe", "annual_costs", "filled_share")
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

    Examples
    --------
    >>> import dartboard
    >>> from sklearn.naive_bayes import GaussianNB
    >>> samples = dartboard.make_samples("winner_loser", simulation={"n_stocks": 20, "n_days": 600})
    >>> backtest = dartboard.evaluate(GaussianNB(), samples).backtest(darts=9)
    >>> backtest.holdings.columns
    ['time', 'symbol', 'shares', 'price', 'value', 'weight']
    >>> backtest.by_capital([1e8, 1e12])["filled_share"].is_sorted(descending=True)
    True
    """

    returns: pl.DataFrame
    metrics: dict[str, float]
    tags: dict[str, str]
    pictures: dict[str, Callable[[], bytes]] = field(repr=False)
    """By file name. Each is drawn only when it is called."""
    records: Records | None = field(default=None, repr=False)
    again: Callable[[float], Backtest] | None = field(default=None, repr=False)
    """Trades the same decisions with another capital, and no darts."""
    _by_capital: dict[float, dict[str, float]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def trades(self) -> pl.DataFrame:
        """A row for each of the strategy's fills, in the prices' currency and at prices as they were traded.

        The columns are `time`, `symbol`, `side` (`buy` or `sell`), `shares`, `price` and `value` (both before
        costs), `costs`, and `impact`, which is a part of `costs`.
        """
        return self._recorded.trades()

    @cached_property
    def holdings(self) -> pl.DataFrame:
        """The strategy's positions: `time`, `symbol`, `shares`, `price`, `value` and `weight`.

        They are taken at the close after each rebalance of a ranking, at every close of a single asset's
        trader, and otherwise at each month's last close; and always at the end. A short position is below 0.
        """
        return self._recorded.holdings(self.returns)

    def by_capital(self, capitals: Iterable[float] | None = None) -> pl.DataFrame:
        """Trade the same decisions with more money and with less. No darts are thrown.

        Parameters
        ----------
        capitals
            In the prices' currency. By default `backtest.capitals`, or else from a hundredth of this
            backtest's capital to a thousand times it.

        Returns
        -------
        polars.DataFrame
            A row per `capital`: `total_return`, `annual_return`, `sharpe`, `annual_costs`, `filled_share`,
            and the `market_total_return` with as much money.
        """
        exchange = self._recorded.exchange
        assert self.again is not None
        usual = exchange.settings.capitals or [exchange.capital * multiple for multiple in MULTIPLES]
        amounts = checked_capitals(usual if capitals is None else capitals)
        for capital in set(amounts) - set(self._by_capital):
            other = self if capital == exchange.capital else self.again(capital)
            self._by_capital[capital] = {name: other.metrics[name] for name in ON_THE_CURVE} | {
                "market_total_return": (1 + other.returns["market"]).product() - 1
            }
        return pl.DataFrame([{"capital": capital} | self._by_capital[capital] for capital in amounts])

    def capital_plot(self, capitals: Iterable[float] | None = None) -> bytes:
        """`by_capital` as a PNG picture."""
        return draw("capital_plot", self.by_capital(capitals))

    def files(self) -> dict[str, bytes]:
        """The tables and the pictures, as a run stores them. With `backtest.capitals`, its curve too."""
        tables = {"returns": self.returns}
        tables |= {"trades": self.trades, "holdings": self.holdings} if self.records else {}
        files = {name: draw() for name, draw in self.pictures.items()}
        if self.records and self.records.exchange.settings.capitals:
            tables["capital"], files["capital.png"] = self.by_capital(), self.capital_plot()
        for name, table in tables.items():
            write_parquet(table, stored := io.BytesIO())
            files[f"{name}.parquet"] = stored.getvalue()
        return files

    @property
    def _recorded(self) -> Records:
        if self.records is None:
            raise DartboardError("This backtest holds returns alone. Make it with select, trade or Account.")
        return self.records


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
    shown = np.unique(np.linspace(0, len(time) - 1, POINTS).astype(int))
    growth = log_growth(darts)
    equity = np.exp(np.add.reduceat(growth, np.append(0, shown[:-1] + 1), axis=1).cumsum(axis=1))
    totals = equity[:, -1] - 1
    as_good = np.sum(totals >= metrics["total_return"] - 1e-9 * (1 + metrics["total_return"]))
    metrics["darts_p_value"] = float((1 + as_good) / (1 + len(totals)))
    for name, share in (("low", 0.05), ("median", 0.5), ("high", 0.95)):
        metrics[f"darts_total_return_{name}"] = float(np.quantile(totals, share)) if len(totals) else np.nan
    for name, amounts, sides in (
        ("turnover", traded, 2),
        ("costs", costs, 1),
        ("darts_turnover", darts_traded, 2),
    ):
        if amounts is not None:
            metrics[f"annual_{name}"] = float(amounts.sum() / sides / years)

    market = returns.get("buy_and_hold", returns.get("equal_weight"))
    table = pl.DataFrame({"time": time, **returns, "market": market, "darts": mean_return(growth)})
    note = "Survivors only: no stock in this data is ever delisted." if survivors else ""
    tags = {} if survivors is None else {"survivors_only": str(survivors).lower()}
    picture = partial(draw, "equity_plot", time, returns, shown, equity, note)
    return Backtest(table, metrics, tags, {"equity.png": picture})


def mean_return(growth: np.ndarray) -> np.ndarray:
    """The return at each bar of a portfolio that grows as the darts do on average, from `log_growth`."""
    return np.expm1(growth.sum(axis=0) / max(1, len(growth)))
