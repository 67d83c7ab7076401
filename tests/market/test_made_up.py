"""Prices made from other prices are refused or left untraded, and ordinary ones are not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from dartboard import evaluate, make_samples, read_prices
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.market.made_up import smoothed_symbols


def candles(seed, days=800, tick=None):
    """Simulated."""
    path = 100 * np.exp(np.random.default_rng(seed).normal(0, 0.007, days * 8).cumsum()).reshape(days, 8)
    path = (path / tick).round() * tick if tick else path
    columns = {"Open": path[:, 0], "High": path.max(axis=1), "Low": path.min(axis=1), "Close": path[:, -1]}
    return pd.DataFrame(columns, pd.bdate_range("2016-01-04", periods=days, name="Date"))


def test_weekends_filled_by_a_line_are_refused():
    with pytest.raises(DartboardError, match="interpolation"):
        make_samples("direction", prices=candles(0).resample("D").interpolate())


def test_heikin_ashi_candles_are_refused():
    table = candles(0)
    close = table.mean(axis=1)
    open = close.shift().fillna(100).ewm(alpha=0.5, adjust=False).mean()
    table = table.assign(Open=open, Close=close)
    with pytest.raises(DartboardError, match="Heikin-Ashi"):
        make_samples("direction", prices=table.assign(High=table.max(axis=1), Low=table.min(axis=1)).round(2))


@pytest.mark.parametrize("tick", [None, 0.01, 1, 5])
def test_ordinary_prices_pass_on_any_grid(tick):
    for seed in range(10):
        table = candles(seed, 150, tick)
        for prices in (table, table[["Close"]], table.resample("D").ffill()):
            assert smoothed_symbols(Data(prices=prices).bars) == []


@pytest.mark.parametrize("smooth", [lambda close: close.rolling(5), lambda close: close.ewm(span=5)])
def test_a_moving_average_is_not_traded(smooth):
    prices = smooth(candles(1)[["Close"]]).mean().dropna()
    result = evaluate(LogisticRegression(), make_samples("direction", prices=prices))
    assert result.metrics["accuracy"] > 0.65
    assert result.metrics["total_return"] == 0 and result.verdict.pays_after_costs is False


def test_closes_that_start_together_are_not_taken_for_one_bar():
    names = ["AAPL", "MSFT", "KO", "JPM", "XOM", "GE", "F", "T", "V", "MA"]
    for seed in range(15):
        closes = 100 * np.exp(np.random.default_rng(seed).normal(0, 0.02, (500, 10)).cumsum(axis=0))
        assert len(read_prices(pd.DataFrame(closes, candles(0, 500).index, names))) == 5000
