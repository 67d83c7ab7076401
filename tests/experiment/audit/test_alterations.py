import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from dartboard.data.simulation import simulate
from dartboard.datasets.source import Data
from dartboard.experiment.audit.alterations import AlteredData

TABLES = ("prices", "filings", "fundamentals")


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), day=st.integers(0, 150))
def test_a_changed_market_has_the_same_past_and_breaks_no_new_rule(seed, day):
    market = simulate(seed, n_stocks=15, n_days=200)
    # An unadjusted split, which is a fault, and has to remain one.
    split = (pl.col("symbol") == "990003") & (pl.col("time") >= market.prices["time"].median())
    levels = pl.col("^(open|high|low|close|market_cap)$")
    prices = market.prices.with_columns(levels / pl.when(split).then(5).otherwise(1))
    data = Data(prices=prices, filings=market.filings, fundamentals=market.fundamentals)
    cut, futures = prices["time"].unique().sort()[day], AlteredData(data, TABLES)
    changed, removed = futures.changed(cut), futures.removed(cut)

    for name in TABLES:
        past = getattr(data, name).filter(pl.col("time") <= cut)
        assert_frame_equal(getattr(changed, name).filter(pl.col("time") <= cut), past, check_exact=True)
        assert_frame_equal(getattr(removed, name), past, check_exact=True)
        assert getattr(changed, name).equals(getattr(data, name)) == (
            past.height == getattr(data, name).height
        )
    rules = ["symbol", "time", "traded", "segment", "fault", "factor"]
    assert_frame_equal(changed.bars.select(rules), data.bars.select(rules))
    bars = changed.bars.filter("traded")
    assert (bars["low"] <= np.minimum(bars["open"], bars["close"])).all()
    assert (bars["high"] >= np.maximum(bars["open"], bars["close"])).all()
    up = [
        b.select((pl.col("close").diff() > 0).over("symbol")).to_series() for b in (data.bars, changed.bars)
    ]
    assert (up[0] != up[1]).filter(data.bars["time"] > cut).mean() > 0.8


def test_a_rounded_adj_close_and_base_prices_adjust_no_more_in_a_changed_market():
    prices = simulate(n_stocks=3, n_days=100).prices.drop("value", "market_cap")
    cut = prices["time"][50]
    close = pl.col("close")
    for evidence in ({"adj_close": (close / 97).round()}, {"base_price": close.shift().over("symbol")}):
        changed = AlteredData(Data(prices=prices.with_columns(**evidence)), ["prices"]).changed(cut).bars
        past = changed.filter(pl.col("time") <= cut) if "adj_close" in evidence else changed
        assert (past["factor"] == 1).all()


def test_a_panel_of_survivors_stays_one_when_it_ends_during_a_halt():
    prices = simulate(n_stocks=4, n_days=100).prices
    days = prices["time"].unique().sort()
    data = Data(
        prices=prices.remove(pl.col("symbol").rle_id() == 0, pl.col("time").is_in(days[20:60].implode()))
    )
    assert data.chosen_late
    removed = AlteredData(data, ["prices"]).removed(days[50])
    assert removed.chosen_late and not Data(prices=removed.prices).chosen_late
