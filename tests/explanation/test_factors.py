from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_bars import random_prices, weekdays
from planted_market import ranking
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge

import dartboard
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet
from dartboard.labels.holding import forward_returns, holdings


def test_the_planted_factor_comes_first_and_decays():
    found = dartboard.factor_table(ranking(days=250), horizons=[16, 1, 4])
    assert found.factors.filter("clear")["factor"].to_list() == ["planted"] == [found.factors["factor"][0]]
    # It moves one day alone, so its share of a return falls with the root of the days held.
    assert found.decay.filter(factor="planted")["ic"].to_list() == pytest.approx([0.53, 0.26, 0.13], abs=0.04)
    assert found.quantiles.filter(factor="planted", horizon=1)["mean"].is_sorted()


@pytest.mark.parametrize("stocks", [1, 11, 26])
def test_ic_and_quantiles_are_those_of_scipy_and_pandas(stocks):
    """With equal values, gaps and halts."""
    features = FeatureSet(extra={"spread": "high - low", "gappy": "log(change + 0.02)"})
    settings = {"normalise": "none", "clip": 0, "rebalance": "weekly"} if stocks > 1 else {}
    samples = dartboard.make_samples(
        "winner_loser" if stocks > 1 else "direction",
        prices=random_prices(stocks, 160, halts=0.05),
        features=features,
        **settings,
    ).labelled()
    found, table = dartboard.factor_table(samples, [3]), samples.features[samples.table["row"]]
    table = table.with_columns(held=holdings(table, samples.bars, 3)["forward_return"]).to_pandas()
    for name in features.extra:
        pairs = table.dropna(subset=[name, "held"])
        dates = [date for _, date in pairs.groupby("time")] if stocks > 1 else [pairs]
        ic = np.mean([spearmanr(date[name], date["held"])[0] for date in dates])
        assert found.decay.filter(factor=name)["ic"].item() == pytest.approx(ic)
    fifths = [date.groupby(pd.qcut(date["gappy"], 5, labels=False))["held"].mean() for date in dates]
    excess = [fifth - date["held"].mean() for fifth, date in zip(fifths, dates, strict=True)]
    own = found.quantiles.filter(factor="gappy", horizon=3)
    assert own["mean"].to_numpy() == pytest.approx(pd.DataFrame(fifths).mean().to_numpy())
    assert own["excess"].to_numpy() == pytest.approx(pd.DataFrame(excess).mean().to_numpy())


def test_returns_at_several_horizons_are_those_of_a_holding():
    bars = dartboard.make_samples("direction", simulation={"n_stocks": 15, "n_days": 200}, embedded=None).bars
    events = bars.select("symbol", "time").sample(fraction=1, shuffle=True, seed=0)
    events[0, "symbol"] = "unknown"
    one_by_one = [holdings(events, bars, horizon)["forward_return"].to_numpy() for horizon in (1, 7, 300)]
    np.testing.assert_array_equal(forward_returns(events, bars, (1, 7, 300)), one_by_one)


def test_a_result_is_measured_on_its_test_rows_alone():
    result = dartboard.evaluate(Ridge(), ranking(stocks=12, days=200))
    found, samples = result.explain(parts=["score", "factors"]), result.task.samples
    assert found.factors["ic"][0] == pytest.approx(result.metrics["rank_ic"])
    tested = samples.table.filter(pl.col("known_at") >= result.predictions["known_at"][0])
    alone = dartboard.factor_table(replace(samples, table=tested))
    assert found.factors[1:].equals(alone.factors)


def made(factors, outcomes, task, overlap=1):
    """From arrays of factors by dates by stocks, and of dates by stocks."""
    dates, stocks = outcomes.shape
    days = np.asarray(weekdays(dates + overlap))
    table = pl.DataFrame(
        {
            "row": np.arange(outcomes.size),
            "known_at": days[:dates].repeat(stocks),
            "label_end": days[overlap:].repeat(stocks),
            "forward_return": outcomes.ravel(),
            "target": outcomes.ravel(),
        }
    ).with_columns(sample_id=pl.col("row").cast(pl.String), symbol=(pl.col("row") % stocks).cast(pl.String))
    features = table.select("symbol", time="known_at").hstack(
        pl.DataFrame(factors.reshape(len(factors), -1), orient="col")
    )
    return Samples(table, task, "rank_ic" if task == "ranking" else "rmse", features=features)


def slow_factors_of_overlapping_returns(random):
    moves = random.normal(size=(125, 20)) + random.normal(size=(125, 1)) * random.normal(size=20)
    held = sum(moves[step : 120 + step] for step in range(5))
    return made(random.normal(size=(12, 120, 20)).cumsum(axis=1), held, "ranking", overlap=5)


def levels_of_a_random_walk(random):
    price = pd.Series(random.normal(0.03, 1, 601).cumsum())
    levels = [price, *(price - price.rolling(n).mean() for n in (5, 20, 60, 120, 250))]
    return made(np.array(levels)[:, :-1, None], np.diff(price)[:, None], "regression")


def rare_events_of_a_rare_outcome(random):
    return made(
        (random.random((6, 3000, 1)) < 0.01) * 1.0, (random.random((3000, 1)) < 0.01) * 1.0, "regression"
    )


@pytest.mark.parametrize(
    "noise", [slow_factors_of_overlapping_returns, levels_of_a_random_walk, rare_events_of_a_rare_outcome]
)
def test_few_tables_of_noise_have_a_winner(noise):
    tables = [dartboard.factor_table(noise(np.random.default_rng(seed))).factors for seed in range(100)]
    assert all(table["p_value"].count() == table.height for table in tables)
    assert np.mean([table["clear"].any() for table in tables]) <= 0.05


def test_too_few_dates_give_no_verdict_and_a_constant_no_ic():
    outcomes = np.random.default_rng(0).normal(size=(5, 50))
    found = dartboard.factor_table(made(np.array([outcomes, 0 * outcomes]), outcomes, "ranking"))
    assert found.factors.select("ic", "low", "clear").rows() == [(1, None, False), (None, None, False)]
    assert "too little data" in repr(found) and "No IC for column_1" in found.notes[0]


@pytest.mark.parametrize("horizons", [[0], [1.5], ["5"], range(1, 100)])
def test_bad_horizons_are_refused(horizons):
    with pytest.raises(DartboardError, match="horizons: "):
        dartboard.factor_table(levels_of_a_random_walk(np.random.default_rng(0)), horizons)
