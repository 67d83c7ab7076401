from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_bars import HALT, day, random_bars, typed_bars, weekdays

from dartboard.backtest import Settings, select, trade
from dartboard.backtest.performance import performance, report
from dartboard.backtest.selection import throw_darts
from dartboard.errors import DartboardError
from dartboard.market.rules import MARKETS

KRX = MARKETS["krx"]
FREE = {"fee": 0, "slippage": 0, "impact": 0, "sales_tax": 0, "darts": 19, "capital": 1}


def said(column, *rows, horizon=1):
    rows = [(symbol, day(at), day(at + horizon), value) for symbol, at, value in rows]
    return pl.DataFrame(rows, ["symbol", "known_at", "label_end", column], orient="row")


def returns(outputs):
    return outputs.returns


def test_the_best_scores_are_bought_at_the_next_open():
    bars = typed_bars(a=[100, (110, 121), (121, 110)], b=[100, 100, (100, 120)])
    scores = said("score", ("a", 0, 2), ("b", 0, 1), ("a", 1, 1), ("b", 1, 2))
    outputs = select(scores, bars, KRX, Settings(top_k=1, **FREE))
    assert returns(outputs)["strategy"].to_list() == pytest.approx([0.1, 0.2])
    assert returns(outputs)["equal_weight"].to_list() == pytest.approx([0.05, (0.2 - 1 / 11) / 2])
    assert outputs.metrics["total_return"] == pytest.approx(0.32)
    assert outputs.metrics["annual_turnover"] == pytest.approx((0.5 + 1) / (2 / 365.25))


def test_a_buffer_keeps_a_holding_that_still_ranks_well():
    bars = typed_bars(a=[100, 100, (100, 110)], b=[100, 100, (100, 120)], c=[100] * 3)
    scores = said("score", *zip("abcabc", [0, 0, 0, 1, 1, 1], [3, 2, 1, 2, 3, 1], strict=True))
    outputs = select(scores, bars, KRX, Settings(top_k=1, buffer=2, **FREE))
    assert outputs.metrics["total_return"] == pytest.approx(0.1)


def monthly_scores(bars, score):
    dates = bars.filter(pl.col("time").is_in(weekdays(200)[::20].tolist()))
    return dates.select("symbol", known_at="time", label_end=pl.col("time") + timedelta(28), score=score)


def test_planted_skill_beats_every_dart_and_the_plot_is_drawn():
    bars = random_bars(20, 200, drift=np.linspace(-0.005, 0.005, 20))
    scores = monthly_scores(
        bars, pl.col("symbol").cast(pl.Int64) + np.random.default_rng(0).normal(0, 2, 200)
    )
    index = bars.filter(symbol="100000")
    outputs = select(scores, bars, KRX, Settings(top_quantile=0.2), index=index)
    assert outputs.metrics["darts_p_value"] < 0.02
    assert outputs.metrics["annual_darts_turnover"] == pytest.approx(
        outputs.metrics["annual_turnover"], rel=0.1
    )
    assert outputs.metrics["baseline_index_total_return"] == pytest.approx(
        index["close"][-1] / index["close"][0] - 1
    )
    assert outputs.files()["equity.png"].startswith(b"\x89PNG")
    assert outputs.tags["survivors_only"] == "true"


def test_scores_without_skill_land_anywhere_among_the_darts():
    bars, random = random_bars(20, 200), np.random.default_rng(0)
    settings = Settings(top_k=4, darts=39)
    p_values = [
        select(monthly_scores(bars, random.random(200)), bars, KRX, settings).metrics["darts_p_value"]
        for _ in range(30)
    ]
    assert 0.35 < np.mean(p_values) < 0.65 and np.std(p_values) > 0.2


@given(st.integers(1, 8), st.integers(0, 8), st.integers(0, 999))
def test_darts_have_the_size_and_turnover_asked_for(size, kept, seed):
    random, kept = np.random.default_rng(seed), min(kept, size)
    held = throw_darts(np.zeros((20, 5), bool), size, 0, random)
    chosen = throw_darts(held, size, kept, random)
    assert (chosen.sum(axis=0) == size).all() and ((chosen & held).sum(axis=0) == kept).all()


def test_long_flat_holds_from_the_open_after_each_call():
    bars = typed_bars(a=[100, (105, 110), (121, 130), (125, 100), (100, 90)])
    calls = said("prediction", ("a", 0, 1), ("a", 1, 0), ("a", 2, 0), ("a", 3, 1))
    outputs = trade("long_flat", calls, bars, KRX, Settings(fee=0.01, slippage=0, impact=0, capital=1))
    expected = [110 / 105 / 1.01 - 1, 1.1 * 0.9877 - 1, 0, 0.9 / 1.01 - 1]
    assert returns(outputs)["strategy"].to_list() == pytest.approx(expected)
    assert outputs.metrics["baseline_buy_and_hold_total_return"] == pytest.approx(90 / 105 / 1.01 - 1)
    assert "survivors_only" not in outputs.tags


def test_always_long_is_no_better_than_its_darts():
    calls = said("prediction", *(("100000", at, 1) for at in range(49)))
    assert trade("long_flat", calls, random_bars(1, 50), KRX, Settings()).metrics["darts_p_value"] == 1


def test_long_flat_gives_each_symbol_an_account_and_closes_the_delisted():
    bars = typed_bars(a=[100, (100, 120)], b=[100, HALT, (100, 110), 121])
    calls = said("prediction", ("a", 0, 1), ("b", 0, 1), ("b", 2, 1))
    outputs = trade("long_flat", calls, bars, KRX, Settings(delisting_value=0.5, **FREE))
    assert (1 + returns(outputs)["strategy"]).cum_prod().to_list() == pytest.approx([1.1, 0.85, 0.905])
    assert outputs.tags["survivors_only"] == "false"


def test_avoid_steps_aside_from_the_next_open_for_a_while():
    bars = typed_bars(a=[100, 100, (90, 80), 70, (60, 66), 66], b=[100] * 6)
    flags = said("prediction", ("b", 0, 0), ("a", 1, 1), (None, 1, 1), ("unlisted", 1, 1), ("b", 2, 0))
    outputs = trade("avoid", flags, bars, KRX, Settings(avoid_bars=2, **FREE))
    assert returns(outputs)["strategy"].to_list() == pytest.approx([0, -0.05, 0, 0.045 / 0.95, 0])
    assert outputs.metrics["baseline_equal_weight_total_return"] == pytest.approx(-0.17)


def test_filings_without_prices_have_no_backtest():
    flags = said("prediction", ("other", 0, 1))
    assert not trade("avoid", flags, None, None, Settings())
    assert not trade("avoid", flags, typed_bars(a=[1, 1]), KRX, Settings())


def test_performance_worked_by_hand():
    found = performance(np.array([-0.2, 0.5, -0.1, 0.2]), years=2)
    sharpe = 0.1 / np.sqrt(0.1) * np.sqrt(2)
    expected = {"total_return": 0.296, "annual_return": 1.296**0.5 - 1, "sharpe": sharpe, "max_drawdown": 0.2}
    assert found == pytest.approx(expected)


def test_the_p_value_counts_the_strategy_and_ties():
    darts = np.array([[0.0, 0.0], [0.1, 0.0], [0.2, 0.0]])
    assert report(weekdays(2), {"strategy": np.array([0.0, 0.1])}, darts).metrics["darts_p_value"] == 0.75


@pytest.mark.parametrize(
    "bad", [{"fee": 0.5}, {"fee": "0.1%"}, {"top_k": 2.5}, {"top_quantile": 10}, {"darts": 0}, {"topk": 3}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(DartboardError, match=f"backtest.{next(iter(bad))}"):
        Settings.of(bad)
