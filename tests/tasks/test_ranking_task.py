from dataclasses import replace

import cells
import numpy as np
import polars as pl
import pytest
from made_bars import random_prices
from sklearn.linear_model import Ridge

from dartboard.datasets.source import Data
from dartboard.datasets.winner_loser import build
from dartboard.features import FeatureSet
from dartboard.tasks.ranking import Ranking


def run(*overrides, drift=0.0):
    random_prices(40, 500, halts=0.01, drift=drift).write_parquet("prices.parquet")
    return cells.run("dataset=winner_loser", "data.prices=prices.parquet", *overrides)


@pytest.mark.parametrize(
    "overrides",
    [
        ["model=gaussian_nb"],
        ["experiment=winners_best", "dataset.rebalance=monthly", "validation.start=2022-03-01"],
    ],
)
def test_lasting_drift_is_found_and_traded(overrides):
    result = run(*overrides, drift=np.linspace(-0.004, 0.004, 40))
    metrics = result.metrics
    assert metrics["rank_ic"] > 0.3 > abs(metrics["baseline_rank_ic"])
    assert metrics["quantile_spread"] > 0.05 and metrics["darts_p_value"] < 0.05
    assert metrics["baseline_total_return"] == metrics["baseline_low_volatility_total_return"]
    assert result.predictions["prediction"].mean() == pytest.approx(0.5, abs=0.03)
    assert {"equity.png", "ranking.png", "returns.parquet"} <= result.outputs().files.keys()


def test_noise_shows_no_skill():
    metrics = run("dataset.rebalance=weekly", "dataset.horizon=5").metrics
    assert abs(metrics["rank_ic"]) < 0.07 and abs(metrics["baseline_random_rank_ic"]) < 0.07


def test_folds_that_train_on_the_future_are_not_traded():
    metrics = run("validation=cpcv", "validation.n_groups=4").metrics
    assert np.isfinite(metrics["rank_ic"]) and "total_return" not in metrics


def test_the_naive_bayes_study_reads_real_fundamentals(real_data):
    data = {"prices": "krx/daily", "symbols": "krx/benchmark-300.txt", "fundamentals": "fundamentals"}
    overrides = [f"data.{name}={real_data / path}" for name, path in data.items()]
    result = cells.run("experiment=naive_bayes_winners", "data.end=2021-12-31", *overrides)
    assert {"size", "roe", "eps", "per", "pbr"} <= set(result.model.feature_names)
    assert result.metrics["rank_ic"] > 0 and result.outputs().tags["survivors_only"] == "true"


def test_a_regressor_learns_ranks_that_no_late_return_has_coloured():
    built = build(Data(prices=random_prices(6, 100)), FeatureSet("chart"))
    table = built.table.head(6).with_columns(
        forward_return=pl.Series([-0.9, 0.25, 0.1, 0.2, 0.3, 0.4]),
        on_time=pl.Series([False] * 2 + [True] * 4),
    )
    ranks = Ranking(replace(built, table=table)).targets(Ridge(), np.arange(6))
    assert ranks.tolist() == [-0.5, 0, -0.375, -0.125, 0.125, 0.375]
