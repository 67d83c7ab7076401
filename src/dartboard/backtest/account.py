"""A trader's account in one asset. `prediction` is the position asked for at each bar's close."""

import copy
from functools import partial

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from dartboard.backtest.exchange import Exchange
from dartboard.backtest.performance import Backtest, draw, mean_return, report
from dartboard.backtest.records import Records, of_account
from dartboard.backtest.settings import Settings
from dartboard.market.fills import Quotes
from dartboard.market.positions import follow
from dartboard.market.rules import Market
from dartboard.metrics.returns import log_growth

DARTS_AT_ONCE, STEPS_AT_ONCE = 20, 500_000
"""Darts are followed in groups of so many, or of more while their bars add up to no more than this."""


class Account:
    """Trades one symbol. Each table given to it has a row per decision, in order of `known_at`.

    Parameters
    ----------
    bars, market, settings
        One symbol's prices from `clean_prices`, the rules, and the `backtest.*` settings.

    Examples
    --------
    >>> from dartboard.datasets.source import Data
    >>> data = Data(embedded="sp500")
    >>> decisions = data.bars[-11:-1].select(known_at="time", prediction=1)
    >>> Account(data.bars, data.market, Settings()).backtest(decisions).metrics["trades"]
    1.0
    """

    def __init__(self, bars: pl.DataFrame, market: Market, settings: Settings) -> None:
        settings.refuse_short_sales()
        self.bars, self.settings = bars, settings
        self.exchange = Exchange.of(bars, market, settings)
        self.quotes = self.exchange.quotes(self.exchange.bars)

    def quotes_after(self, table: pl.DataFrame) -> Quotes:
        """The terms on which each row's order is filled."""
        return self.quotes[self._next_bars(table)]

    def with_returns(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """Adds whether any was `held` after each next open, and as `score` that bar's net return."""
        trail = follow(predictions["prediction"].to_numpy()[None], *self._terms(predictions))
        return predictions.with_columns(held=trail.position > 0, score=trail.returns[0])

    def with_baselines(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """The random baseline grows as the darts do on average. It has no one position."""
        terms = self._terms(predictions)
        return predictions.with_columns(
            baseline_buy_and_hold_prediction=1,
            baseline_buy_and_hold_score=_holding(*terms),
            baseline_cash_prediction=0,
            baseline_cash_score=0.0,
            baseline_random_prediction=pl.lit(None, pl.Int32),
            baseline_random_score=mean_return(log_growth(self._darts(predictions, *terms))),
        )

    def backtest(self, predictions: pl.DataFrame, simulated: bool = False) -> Backtest:
        """Needs only `known_at` and `prediction`, so stored positions can be traded on other terms."""
        bars, (quotes, room, impact) = self.bars[self._next_bars(predictions)], self._terms(predictions)
        halts = self.exchange.after_halts(bars["time"][-1])
        quotes.close[-1] *= halts.get(bars["symbol"][0], 1.0)
        trail = follow(predictions["prediction"].to_numpy()[None], quotes, room, impact)
        returns = {
            "strategy": trail.returns[0],
            "buy_and_hold": _holding(quotes, room, impact),
            "cash": np.zeros(len(quotes)),
        }
        darts, trades = self._darts(predictions, quotes, room, impact), np.sign(trail.bought).astype(int)
        traded, costs = np.stack([abs(trail.bought), trail.costs]) / trail.before
        backtest = report(bars["time"].to_numpy(), returns, darts, traded=traded, costs=costs)
        backtest.metrics |= {
            "trades": float(np.count_nonzero(trades)),
            "exposure": float(trail.position.mean()),
        }
        backtest.tags["never_traded"] = str(not trades.any()).lower()
        note = ""
        if not trades.any():
            note = "The agent never traded, so its result is that of cash."
        elif trades.min() >= 0:
            note = "The agent bought once and never sold."
        if note:
            backtest.tags["caveat_trading"] = f"In at least one run: {note[0].lower()}{note[1:]}"
        title = f"{bars['symbol'][0]}{' (simulated)' * simulated}. {note}".rstrip(". ")
        backtest.pictures["trades.png"] = partial(draw, "trades_plot", bars, trades, returns, title)
        every = np.arange(len(quotes))
        fills, positions = of_account(trail, 0, every, every, 1.0)
        records = Records(self.exchange, bars["time"].to_numpy(), [fills], [positions], halts)
        again = partial(self._backtest_with, predictions)
        return self.exchange.annotate(backtest, trail.ordered, trail.filled, records, again)

    def _backtest_with(self, predictions: pl.DataFrame, capital: float) -> Backtest:
        other = copy.copy(self)
        other.exchange = self.exchange.with_capital(capital)
        return other.backtest(predictions)

    def _darts(
        self, predictions: pl.DataFrame, quotes: Quotes, room: np.ndarray, impact: np.ndarray
    ) -> np.ndarray:
        """A row of returns per random agent. Each takes the trader's own positions, rotated to a random time.

        It is therefore in the market as long, and trades as often. Only the timing is left to chance.
        """
        wanted = predictions["prediction"].to_numpy() == 1
        if not self.exchange.darts:
            return np.zeros((0, len(wanted)))
        shifts = np.random.default_rng(0).integers(len(wanted), size=self.exchange.darts)
        rotated = sliding_window_view(np.tile(wanted, 2), len(wanted))
        groups = np.array_split(
            len(wanted) - shifts, -(-len(shifts) // max(DARTS_AT_ONCE, STEPS_AT_ONCE // len(wanted)))
        )
        steps = len(shifts) * len(wanted)
        return np.concatenate(
            [follow(rotated[group], quotes, room, impact, steps).returns for group in groups]
        )

    def _terms(self, table: pl.DataFrame) -> tuple[Quotes, np.ndarray, np.ndarray]:
        rows = self._next_bars(table)
        room, impact = (self.exchange.bars[name].to_numpy()[rows] for name in ("room", "impact"))
        return self.quotes[rows], room, impact

    def _next_bars(self, table: pl.DataFrame) -> np.ndarray:
        """The row of the bar after each sample's. The last bar has none, and stands in for it."""
        rows = self.bars["time"].search_sorted(table["known_at"], side="right").to_numpy()
        return np.minimum(rows, self.bars.height - 1)


def _holding(quotes: Quotes, room: np.ndarray, impact: np.ndarray) -> np.ndarray:
    return follow(np.ones((1, len(quotes)), bool), quotes, room, impact).returns[0]
