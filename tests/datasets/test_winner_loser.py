from datetime import datetime

import numpy as np
import polars as pl
import pytest
from made_bars import day, random_prices
from polars.testing import assert_frame_equal

from dartboard.datasets.source import Data
from dartboard.datasets.winner_loser import build
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet

FACTORS = FeatureSet(["factors"])
PRICES = random_prices(8, 200)


def samples(prices=PRICES, features=FACTORS, fundamentals=None, **options):
    return build(Data(prices=prices, fundamentals=fundamentals), features, **options)


def test_a_winner_beats_the_median_from_the_next_open():
    rows = samples(horizon=5).table.filter(known_at=day(84))
    expected = PRICES.filter(time=day(89))["close"] / PRICES.filter(time=day(85))["open"] - 1
    assert rows["forward_return"].to_list() == pytest.approx(expected.to_list())
    assert rows["target"].to_list() == (expected > expected.median()).to_list()
    assert set(rows["label_end"]) == {day(89)}


def test_rebalances_are_the_last_bars_of_their_periods():
    monthly, weekly, daily = (
        samples(rebalance=period).table["known_at"].unique().sort()
        for period in ("monthly", "weekly", "daily")
    )
    assert monthly[:3].to_list() == [datetime(2021, 3, 31), datetime(2021, 4, 30), datetime(2021, 5, 31)]
    assert set(weekly.dt.weekday()) == {5} and len(daily) == 200 - 60


def test_the_newest_date_can_be_predicted_but_not_scored():
    newest = samples().table.filter(known_at=day(199))
    assert newest.height == newest["target"].null_count() == 8


@pytest.mark.parametrize("normalise", ["rank", "zscore", "none"])
def test_later_prices_change_neither_universe_nor_features(normalise):
    prices, cut = random_prices(8, 200, halts=0.05), day(119)
    prices = prices.filter((pl.col("symbol") != "100003") | (pl.col("time") < day(125)))
    options = {"rebalance": "weekly", "normalise": normalise, "most_liquid": 6}
    whole, part = samples(prices, **options), samples(prices.filter(pl.col("time") <= cut), **options)
    assert_frame_equal(whole.features.filter(pl.col("time") <= cut), part.features)
    known = "sample_id", "baseline_low_volatility_score", "baseline_random_score"
    assert_frame_equal(whole.table.filter(pl.col("known_at") <= cut).select(known), part.table.select(known))


def test_filters_leave_out_halted_young_cheap_and_illiquid_stocks():
    def only(symbol, value, otherwise):
        return pl.when(pl.col("symbol") == symbol).then(value).otherwise(otherwise)

    prices = PRICES.filter((pl.col("symbol") != "100000") | (pl.col("time") > day(50)))
    prices = prices.with_columns(pl.col("open", "high", "low", "close") / only("100001", 100, 1))
    prices = prices.with_columns(
        volume=only("100002", 1.0, 1e6),
        open=only("100003", pl.col("open") * (pl.col("time") != day(84)), "open"),
    )
    built = samples(prices, min_price=50, min_value=1e5)
    assert built.table.filter(known_at=day(84))["symbol"].to_list() == [
        "100004",
        "100005",
        "100006",
        "100007",
    ]
    assert built.outputs.metrics["left_out_halted"] == 1


def test_a_stock_that_is_delisted_keeps_its_last_label():
    prices = PRICES.filter((pl.col("symbol") != "100000") | (pl.col("time") < day(90)))
    built = samples(prices)
    assert built.outputs.metrics["stocks_that_disappear"] == 1
    assert built.table.filter(symbol="100000", known_at=day(84))["target"].null_count() == 0
    assert (built.outputs.tags["survivors_only"], samples().outputs.tags["survivors_only"]) == (
        "false",
        "true",
    )


def test_a_loss_has_no_per_and_the_stock_stays():
    reports = pl.DataFrame(
        {"symbol": ["100000", "100001", "100002"], "time": day(70), "eps": [-1.0, 1.0, 100.0]}
    )
    built = samples(fundamentals=reports)
    assert built.features.filter(time=day(84))["per"].to_list() == [None, 0.25, -0.25] + [None] * 5
    assert built.features.filter(pl.col("time") < day(70))["eps"].is_null().all()


def test_each_sample_points_at_its_own_features():
    built = samples(features=FeatureSet(["raw"]), normalise="none", clip=0)
    closes = built.table.join(
        PRICES, left_on=["symbol", "known_at"], right_on=["symbol", "time"], maintain_order="left"
    )
    np.testing.assert_array_equal(built.inputs("table", np.arange(len(built)))[:, 3], closes["close"])


def test_clipping_and_scaling_are_per_date():
    def close(bars, fundamentals):
        return bars.select("symbol", "time", "close")

    raw = PRICES.filter(time=day(84))["close"].to_numpy()
    clipped = np.clip(raw, *np.sort(raw)[[1, -2]])
    found = samples(features=close, normalise="zscore", clip=0.15).features.filter(time=day(84))["close"]
    np.testing.assert_allclose(found, (clipped - clipped.mean()) / clipped.std(ddof=1), atol=1e-5)


@pytest.mark.parametrize(
    "bad", [{"rebalance": "yearly"}, {"normalise": True}, {"clip": 5}, {"min_value": "1억"}, {"horizon": 0}]
)
def test_bad_options_are_named(bad):
    with pytest.raises(DartboardError, match=next(iter(bad))):
        samples(**bad)


def test_one_stock_is_no_cross_section():
    with pytest.raises(DartboardError, match="compares stocks"):
        samples(random_prices(1))


def halted_for_a_quarter(reopening, rows=True):
    """PRICES, with one stock halted from two days after the April rebalance, and then rescaled."""
    own, prices = pl.col("symbol") == "100000", pl.col("open", "high", "low", "close")
    halt = own & pl.col("time").is_between(day(86), day(150))
    table = PRICES.with_columns(prices * pl.when(own, pl.col("time") > day(150)).then(reopening).otherwise(1))
    return table.with_columns(pl.col("open", "volume") * ~halt) if rows else table.filter(~halt)


@pytest.mark.parametrize("rows", [True, False], ids=["rows of zeros", "no rows"])
def test_a_long_halt_is_scored_at_its_reopening_and_touches_no_other_label(rows):
    down, up = (samples(halted_for_a_quarter(to, rows)).table.filter(known_at=day(84)) for to in (0.3, 1.5))
    own = PRICES.filter(symbol="100000")
    assert down["forward_return"][0] == pytest.approx(0.3 * own["close"][151] / own["open"][85] - 1)
    assert (down["target"][0], up["target"][0], down["label_end"][0]) == (0, 1, day(151))
    assert set(down["label_end"][1:]) == {day(104)}
    assert_frame_equal(down[1:], up[1:])


def test_every_stock_that_could_be_chosen_has_a_target():
    faulty = PRICES.with_columns(
        pl.col("open", "high", "low", "close")
        / pl.when(pl.col("symbol") == "100001", pl.col("time") > day(90)).then(5).otherwise(1),
        pl.col("volume") * ((pl.col("symbol") != "100002") | (pl.col("time") < day(90))),
    ).with_columns(pl.col("open") * (pl.col("volume") > 0))
    built = samples(faulty)
    rows = built.table.filter(known_at=day(84))
    assert rows["target"].count() == 8
    assert rows["forward_return"][1] > -0.3
    assert rows.filter(~pl.col("trainable"))["symbol"].to_list() == ["100002"]
    assert (built.outputs.metrics["crossed_fault"], built.outputs.metrics["still_halted"]) == (1, 1)
