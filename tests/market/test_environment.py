import gymnasium
import numpy as np
import planted_series
import polars as pl
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from dartboard.datasets.source import Data
from dartboard.datasets.trading import environment, quotes_of
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet
from dartboard.market.environment import BUY, HOLD, SELL, TradingEnv
from dartboard.market.fills import hold, step_returns


def quotes(prices, market):
    data = Data(prices=prices, market=market)
    return quotes_of(data.bars, data.market)


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker():
    market = environment(Data(prices=planted_series.market(300)), FeatureSet(["chart"]))
    check_env(market, skip_render_check=True)
    assert len({market.reset(seed=seed)[1]["bar"] for seed in range(5)}) > 1


def test_an_order_fills_at_the_next_open_and_pays_costs():
    prices = planted_series.price_table([100, 110, 120, 90], open=[100, 105, 111, 126])
    market = TradingEnv(np.arange(4)[:, None], quotes(prices, "crypto"), window=1, episode_length=None)
    assert market.reset()[0]["window"] == 0
    observation, reward, *_ = market.step(BUY)
    assert (observation["window"], observation["position"]) == (1, 1)
    assert reward == pytest.approx(np.log(110 / 105 / 1.001))
    market.step(HOLD)
    *_, truncated, info = market.step(SELL)
    assert truncated
    assert info["value"] == pytest.approx(126 / 105 / 1.001 * 0.999)
    with pytest.raises(gymnasium.error.ResetNeeded):
        market.step(HOLD)


HALTED = quotes(
    planted_series.market(21).with_columns(
        open=pl.when(pl.int_range(21) % 5 < 3).then("open").otherwise(0.0)
    ),
    "krx",
)


@given(st.lists(st.sampled_from([BUY, SELL, HOLD]), min_size=20, max_size=20))
def test_it_agrees_with_the_backtester_through_halts(actions):
    assert not HALTED.can_buy.all()
    market = TradingEnv(np.zeros((21, 1)), HALTED, window=1, episode_length=None)
    market.reset()
    steps = [market.step(action) for action in actions]
    wanted = [observation["position"] for observation, *_ in steps]
    expected = step_returns(hold(wanted, HALTED[1:]), HALTED[1:])
    np.testing.assert_allclose([np.expm1(step[1]) for step in steps], expected, atol=1e-12)


def test_an_episode_longer_than_the_data_is_refused():
    with pytest.raises(DartboardError, match="do not fit in 21 bars"):
        TradingEnv(np.zeros((21, 1)), HALTED)
