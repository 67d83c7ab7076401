"""A trader's account in one asset. `prediction` is the position asked for at each bar's close."""

from functools import partial

import numpy as np
import polars as pl

from dartboard.backtest.performance import Backtest, draw, mean_growth, report
from dartboard.backtest.settings import Settings
from dartboard.datasets.trading import quotes_of
from dartboard.market.fills import Quotes, hold, step_returns, step_trades
from dartboard.market.rules import Market


class Account:
    """Trades one symbol's `bars`. Each table given to it has a row per decision, in order of `known_at`."""

    def __init__(self, bars: pl.DataFrame, market: Market, settings: Settings) -> None:
        self.bars, self.settings = bars, settings
        self.quotes = quotes_of(bars, settings.charged(market))

    def quotes_after(self, table: pl.DataFrame) -> Quotes:
        """The terms on which each row's order is filled."""
        return self.quotes[self._next_bars(table)]

    def with_returns(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """Adds what was `held` after each next open, and as `score` that bar's return after costs."""
        quotes = self.quotes_after(predictions)
        held = hold(predictions["prediction"].to_numpy(), quotes)
        return predictions.with_columns(held=held, score=step_returns(held, quotes))

    def with_baselines(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """The random baseline grows as the darts do on average. It has no one position."""
        quotes = self.quotes_after(predictions)
        return predictions.with_columns(
            baseline_buy_and_hold_prediction=1,
            baseline_buy_and_hold_score=step_returns(hold(np.ones(len(quotes), bool), quotes), quotes),
            baseline_cash_prediction=0,
            baseline_cash_score=0.0,
            baseline_random_prediction=pl.lit(None, pl.Int32),
            baseline_random_score=mean_growth(self._darts(predictions)),
        )

    def backtest(self, predictions: pl.DataFrame, simulated: bool = False) -> Backtest:
        """Needs only `known_at` and `prediction`, so stored positions can be traded on other terms."""
        predictions = self.with_baselines(self.with_returns(predictions))
        bars, quotes = self.bars[self._next_bars(predictions)], self.quotes_after(predictions)
        returns = {
            "strategy": predictions["score"].to_numpy(),
            "buy_and_hold": predictions["baseline_buy_and_hold_score"].to_numpy(),
            "cash": predictions["baseline_cash_score"].to_numpy(),
        }
        held = predictions["held"].to_numpy()
        trades = np.diff(held.astype(int), prepend=0)
        traded, costs = step_trades(held, quotes)
        backtest = report(
            bars["time"].to_numpy(), returns, self._darts(predictions), traded=traded, costs=costs
        )
        backtest.metrics |= {"trades": float(np.count_nonzero(trades)), "exposure": float(held.mean())}
        backtest.tags["never_traded"] = str(not held.any()).lower()
        note = ""
        if not held.any():
            note = "The agent never traded, so its result is that of cash."
        elif np.count_nonzero(trades) == 1:
            note = "The agent bought once and never sold."
        if note:
            backtest.tags["caveat_trading"] = f"In at least one run: {note[0].lower()}{note[1:]}"
        title = f"{bars['symbol'][0]}{' (simulated)' * simulated}. {note}".rstrip(". ")
        backtest.pictures["trades.png"] = partial(draw, "trades_plot", bars, trades, returns, title)
        return backtest

    def _darts(self, predictions: pl.DataFrame) -> np.ndarray:
        """A row of returns per random agent. Each takes the trader's own positions, rotated to a random time.

        It is therefore in the market as long, and trades as often. Only the timing is left to chance.
        """
        wanted, quotes = predictions["prediction"].to_numpy(), self.quotes_after(predictions)
        shifts = np.random.default_rng(0).integers(len(wanted), size=self.settings.darts)
        return np.stack([step_returns(hold(np.roll(wanted, shift), quotes), quotes) for shift in shifts])

    def _next_bars(self, table: pl.DataFrame) -> np.ndarray:
        """The row of the bar after each sample's. The last bar has none, and stands in for it."""
        rows = self.bars["time"].search_sorted(table["known_at"], side="right").to_numpy()
        return np.minimum(rows, self.bars.height - 1)
