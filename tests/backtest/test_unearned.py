"""A backtest earns nothing that nobody could, and loses what a holder lost."""

from datetime import datetime, timedelta

import numpy as np
import planted_series
import polars as pl
import pytest
from made_bars import HALT, day, typed_bars, weekdays

from dartboard.backtest import Account, Settings, select, trade
from dartboard.datasets.source import Data
from dartboard.market.faults import clean_prices
from dartboard.market.rules import MARKETS
from dartboard.market.stale_opens import stale_symbols

KRX, OTHER = MARKETS["krx"], MARKETS["other"]
FREE = {"fee": 0, "slippage": 0, "impact": 0, "sales_tax": 0, "darts": 19, "capital": 1}
BARS = 1500


def closes(kind, random):
    """A simulated walk, as the last trade at the bid or the ask, or as each day's average."""
    path = random.normal(0, 0.01 / 24**0.5, BARS * 24).cumsum().reshape(BARS, 24)
    bounce = 0.01 * random.choice([-1, 1], BARS)
    return 100 * np.exp(
        {"bounce": path[:, -1] + bounce, "average": path.mean(axis=1), "walk": path[:, -1]}[kind]
    )


def table(close, shape, symbol="A"):
    open = {"no open": close * np.nan, "flat": close, "copied": np.append(close[0], close[:-1])}[shape]
    columns = {"open": open, "high": np.maximum(open, close), "low": np.minimum(open, close), "close": close}
    prices = pl.DataFrame({"symbol": symbol, "time": weekdays(len(close)), **columns, "volume": 1e6})
    return clean_prices(prices.fill_nan(None), OTHER)


@pytest.mark.parametrize("shape", ["no open", "flat", "copied"])
@pytest.mark.parametrize("kind", ["bounce", "average"])
def test_predictable_closes_that_cannot_be_traded_earn_nothing(kind, shape):
    p_values = []
    for seed in range(8):
        bars = table(closes(kind, np.random.default_rng(seed)), shape)
        rose = pl.col("close").diff() > 0
        calls = bars.select(
            "symbol",
            known_at="time",
            label_end=pl.col("time").shift(-1),
            prediction=(~rose if kind == "bounce" else rose).cast(pl.Int8),
            target=rose.shift(-1),
        ).drop_nulls()
        assert (calls["prediction"] == calls["target"]).mean() > 0.54
        backtest = trade("long_flat", calls, bars, OTHER, Settings(**FREE))
        assert ("caveat_opens" in backtest.tags) == (shape == "copied")
        p_values.append(backtest.metrics["darts_p_value"])
    assert np.mean(p_values) > 0.25


def test_short_series_are_tested_together():
    random = np.random.default_rng(0)
    bars = pl.concat(table(closes("bounce", random)[:30], "copied", f"S{n:02}") for n in range(30))
    assert len(stale_symbols(bars, OTHER)) == 30


def test_copied_opens_stand_where_they_give_nothing_away():
    for seed in range(5):
        assert not stale_symbols(table(closes("walk", np.random.default_rng(seed)), "copied"), OTHER)
        assert not stale_symbols(planted_series.market(seed=seed), OTHER)
    assert not stale_symbols(planted_series.seasonal(), OTHER)


def said(*rows):
    rows = [(symbol, day(at), day(until), value, value) for symbol, at, until, value in rows]
    return pl.DataFrame(rows, ["symbol", "known_at", "label_end", "prediction", "score"], orient="row")


def confirmed(**stocks):
    """Bars whose every move is real."""
    return typed_bars(market="crypto", **stocks).with_columns(traded=pl.col("volume") > 0)


@pytest.mark.parametrize("gap", [HALT, None])
@pytest.mark.parametrize("reopening", [[(6, 5), 4], [70, (6, 5)]])
def test_a_halt_that_outlasts_the_test_books_its_loss_and_stretches_nothing(gap, reopening):
    """A reopening that is locked at the lower limit cannot be sold, so the next close counts."""
    bars = confirmed(a=[100, 100, *[gap] * 20, *reopening], b=[100] * 3 + [110] * 21, c=[100] * 24)
    calls = said(("a", 0, 22, 1), ("b", 0, 1, 0), ("c", 0, 1, 0), ("b", 1, 2, 0), ("c", 1, 2, 0))
    chosen = select(calls, bars, KRX, Settings(top_k=1, **FREE))
    assert chosen.returns["time"].to_list() == [day(1), day(2)]
    assert chosen.returns["strategy"].to_list() == pytest.approx([0, -0.95])
    timed = trade("long_flat", calls, bars, KRX, Settings(**FREE))
    assert timed.returns["strategy"].to_list() == pytest.approx([0, -0.95 / 3])
    avoided = trade("avoid", said(("a", 0, 1, 0), ("a", 1, 2, 1)), bars, KRX, Settings(avoid_bars=2, **FREE))
    assert avoided.metrics["total_return"] == pytest.approx((0.1 - 0.95) / 3)


def test_one_stocks_last_decision_before_a_halt_books_its_loss():
    bars = confirmed(a=[100, 100, 100, *[HALT] * 9, (6, 5), 9])
    calls = said(("a", 0, 1, 1), ("a", 1, 2, 1), ("a", 2, 12, 1))
    settings = Settings(**FREE)
    for backtest in (
        trade("long_flat", calls, bars, KRX, settings),
        Account(bars, KRX, settings).backtest(calls),
    ):
        assert backtest.returns["strategy"].to_list() == pytest.approx([0, 0, -0.95])


@pytest.mark.parametrize(("halt", "left"), [(5, 0.25), (8, 1.0)])
def test_a_halt_that_ends_in_delisting_brings_the_delisting_value(halt, left):
    bars = confirmed(a=[100, 100, *[HALT] * halt], b=[100] * 10)
    calls = said(("a", 0, 2, 1), ("b", 0, 2, 0))
    backtest = select(calls, bars, KRX, Settings(top_k=1, delisting_value=0.25, **FREE))
    assert backtest.metrics["total_return"] == pytest.approx(left - 1)


def test_a_ruined_account_still_has_returns():
    bars = table(np.full(600, 100.0), "flat")
    calls = said(*(("A", at, at + 1, at % 2) for at in range(599)))
    returns = trade("long_flat", calls, bars, OTHER, Settings(fee=0.1, slippage=0, darts=3)).returns
    assert returns["strategy"][-2:].to_list() == pytest.approx([1 / 1.1 - 1, -0.1])


@pytest.mark.parametrize(("hours", "kept"), [(8.5, 0.9), (9, 0.72), (12, 0.72), (18, 0.72), (0, 0.72)])
def test_a_filing_is_traded_at_the_first_open_after_it(hours, kept):
    """It comes out on the third day, whose open is 90. The next is 72. Midnight means no time of day."""
    bars = typed_bars(**{"005930": [100, 100, (90, 80), (72, 60), 60]})
    flags = said(("005930", 0, 1, 0), ("005930", 2, 3, 1))
    flags = flags.with_columns(pl.col("known_at") + pl.col("prediction") * timedelta(hours=hours))
    assert trade("avoid", flags, bars, KRX, Settings(**FREE)).metrics["total_return"] == pytest.approx(
        kept - 1
    )


def test_a_real_stock_that_reopens_94_per_cent_lower_books_that_loss(real_data):
    """155960 was halted from March 2018, and next closed on 28 September, for pre-delisting trading."""
    rows = pl.scan_parquet(real_data / "krx" / "whole-market" / "2018.parquet")
    data = Data(prices=rows.filter(pl.col("Code").is_in(["155960", "005930", "000660"])).collect())
    ends = [datetime(2018, 9, 28), datetime(2018, 3, 29), datetime(2018, 3, 29)]
    scores = {"symbol": ["155960", "005930", "000660"], "label_end": ends, "score": [1, 0, 0]}
    chosen = pl.DataFrame(scores).with_columns(known_at=datetime(2018, 2, 28))
    returns = select(chosen, data.bars, data.market, Settings(top_k=1, **FREE)).returns
    assert returns.select("time", "strategy").row(-1) == (ends[1], pytest.approx(-0.938, abs=1e-3))
