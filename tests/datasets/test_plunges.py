import cells
import numpy as np
import polars as pl
import pytest
from made_bars import day, random_prices
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import dartboard
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet
from dartboard.validation import Holdout

PRICES = random_prices(8, 200)
LEVELS = pl.col("open", "high", "low", "close")


def samples(prices=PRICES, **settings):
    return dartboard.make_samples("plunges", prices=prices, **settings)


def first_stock_at(prices, price):
    """The first stock has one price all day, which is an expression of `time`."""
    own = pl.col("symbol") == "100000"
    return prices.with_columns(
        pl.when(own).then(price).otherwise(name).alias(name) for name in ("open", "high", "low", "close")
    )


@pytest.mark.parametrize(("later", "plunged"), [(800.0, 1), (801.0, 0)])
def test_a_fall_of_just_a_fifth_is_a_plunge(later, plunged):
    prices = first_stock_at(PRICES, pl.when(pl.col("time") > day(90)).then(later).otherwise(1000.0))
    row = samples(prices).table.filter(symbol="100000", known_at=day(84))
    assert row.select("target", "label_end").row(0) == (plunged, day(104))


def test_a_plunge_behind_a_halt_counts_and_is_known_at_the_reopening():
    prices = first_stock_at(PRICES, pl.when(pl.col("time") > day(150)).then(300.0).otherwise(1000.0))
    halt = (pl.col("symbol") == "100000") & pl.col("time").is_between(day(86), day(150))
    rows = samples(prices.filter(~halt)).table.filter(known_at=day(84))
    assert rows.select("target", "label_end").row(0) == (1, day(151))
    assert set(rows["label_end"][1:]) == {day(104)}


@pytest.mark.parametrize("seed", range(3))
def test_universe_returns_and_features_are_those_of_winner_loser(seed):
    prices = random_prices(8, 200, seed, halts=0.05)
    prices = prices.filter((pl.col("symbol") != "100003") | (pl.col("time") < day(125)))
    options = {"rebalance": "weekly", "horizon": 10, "most_liquid": 6, "normalise": "zscore"}
    ours, theirs = (
        samples(prices, fall=0.05, **options),
        dartboard.make_samples("winner_loser", prices=prices, **options),
    )
    shared = "sample_id", "row", "label_end", "forward_return", "trainable"
    assert_frame_equal(ours.table.select(shared), theirs.table.select(shared))
    assert_frame_equal(ours.features, theirs.features)
    fell = [None if value is None else value <= -0.05 for value in theirs.table["forward_return"]]
    assert ours.table["target"].to_list() == fell and True in fell


def test_later_prices_change_no_baseline():
    whole, part = samples().table, samples(PRICES.filter(pl.col("time") <= day(127))).table
    known = "sample_id", "^baseline_.*$"
    assert_frame_equal(whole.head(len(part)).select(known), part.select(known))


def test_ranked_volatility_alone_does_not_beat_the_baselines():
    """Wild stocks plunge, and the whole market is wild in turns that say nothing of the next month."""
    random, prices = np.random.default_rng(0), random_prices(60, 900)
    wildness = np.linspace(0.005, 0.03, 60)[:, None] * np.repeat(random.choice([1, 2], 45), 20)
    close = 1e5 * np.exp((random.normal(size=(60, 900)) * wildness).cumsum(axis=1))
    prices = prices.with_columns(LEVELS * 0 + pl.Series(close.ravel()))
    built = samples(prices, fall=0.1, features=FeatureSet(extra={"risk": "std(change, 60)"}))
    result = dartboard.evaluate(LogisticRegression(), built, Holdout(0.6), backtest={"darts": 19})
    table, metrics = result.predictions, result.metrics
    assert metrics["roc_auc"] == pytest.approx(roc_auc_score(table["target"], table["score"]))
    assert metrics["roc_auc"] == pytest.approx(metrics["baseline_volatility_rank_roc_auc"], abs=1e-3)
    assert metrics["roc_auc"] > 0.65 and "beats the baselines: no" in str(result.verdict)


def test_the_experiment_finds_a_lasting_decline_that_volatility_misses():
    random_prices(60, 600, drift=np.linspace(-0.006, 0.004, 60)).write_parquet("prices.parquet")
    smaller = "dataset.fall=0.1", "backtest.darts=19"
    metrics = cells.run(
        "experiment=plunges_best", "data.prices=prices.parquet", "validation.start=2022-06-01", *smaller
    ).metrics
    assert metrics["roc_auc"] > 0.7 > metrics["baseline_roc_auc"]
    assert metrics["total_return"] > metrics["baseline_equal_weight_total_return"]


@pytest.mark.parametrize("fall", [20, -0.2, 0, 1.0, "20%", None])
def test_a_fall_that_is_no_fraction_is_refused(fall):
    with pytest.raises(DartboardError, match=r"dataset.fall=.*such as 0.2"):
        samples(fall=fall)
