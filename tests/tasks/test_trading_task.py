import numpy as np
import polars as pl
import pytest
from cells import predictions, prepare
from planted_series import market
from polars.testing import assert_series_equal
from sklearn.base import BaseEstimator

from dartboard.errors import DartboardError
from dartboard.experiment.config import Composer

SMALL = [
    "dataset=trading",
    "model.layers=[32,16]",
    "model.window=8",
    "model.episode_length=30",
    "model.epochs=8",
]


class Constant(BaseEstimator):
    tasks = ("trading",)

    def __init__(self, position):
        self.position = position

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.full(len(X), self.position)


def constant(prices, position, *overrides):
    evaluation = prepare(prices, "dataset=trading", *overrides)
    evaluation.model = Constant(position)
    return evaluation.run()


def total(table, column="score"):
    return (1 + table[column]).product() - 1


@pytest.mark.parametrize(("algorithm", "epochs"), [("reinforce", 8), ("actor_critic", 14)])
def test_a_planted_pattern_earns_after_costs_on_later_bars(algorithm, epochs):
    chosen = [*SMALL, f"model.algorithm={algorithm}", f"model.epochs={epochs}"]
    tables = [predictions(market(2500, seed), *chosen, f"seed={seed}") for seed in range(5)]
    baselines = ("buy_and_hold", "cash", "random")
    margins = [total(t) - max(total(t, f"baseline_{name}_score") for name in baselines) for t in tables]
    assert sum(margin > 0.05 for margin in margins) >= 4


def test_costs_teach_it_to_trade_less_on_a_random_walk():
    def trade_rates(*costs):
        ((fold, _),) = prepare(market(2500, edge=0), *SMALL, *costs).folds()
        return fold.outputs.curves["trade_rate"]

    charged, free = trade_rates(), trade_rates("backtest.fee=0", "backtest.slippage=0")
    assert charged[-1] < charged[0] / 4
    assert charged[-1] < free[-1] / 2


def test_one_account_runs_through_every_fold_and_pays_once():
    prices = market(300)
    result = constant(prices, 1, "validation=wfv", "backtest.capital=1", "backtest.impact=0")
    first = prices.filter(pl.col("time") > result.predictions["known_at"][0])["open"][0]
    metrics = result.metrics
    assert metrics["total_return"] == pytest.approx(prices["close"][-1] / first / 1.001 - 1)
    assert metrics["total_return"] == pytest.approx(metrics["baseline_buy_and_hold_total_return"])
    assert (metrics["trades"], metrics["darts_p_value"]) == (1, 1)
    assert result.outputs().tags["never_traded"] == "false"


def test_an_agent_that_never_trades_is_reported_as_such():
    outputs = constant(market(300), 0).outputs()
    assert outputs.tags["never_traded"] == "true"
    assert "never traded" in outputs.tags["caveat_trading"]
    assert outputs.metrics["total_return"] == outputs.metrics["trades"] == 0


def test_a_trained_agent_beats_the_darts_under_rwfv():
    chosen = ["validation=rwfv", "validation.n_splits=1", "validation.step=0.6"]
    outputs = prepare(market(2000, edge=0.008), *SMALL, *chosen).run().outputs()
    assert outputs.metrics["darts_p_value"] < 0.02
    assert outputs.metrics["volume_reliance"] > 0.5
    assert {"trades.png", "equity.png", "returns.parquet", "feature_spread.json"} <= outputs.files.keys()


def test_later_bars_change_no_position():
    prices = market(1200, edge=0.008)
    cut = prices["time"][1100]
    later = pl.when(pl.col("time") > cut).then(1.2).otherwise(1)
    changed = prices.with_columns(pl.col("open", "high", "low", "close", "volume") * later)
    positions = [
        predictions(p, *SMALL).filter(pl.col("known_at") <= cut)["prediction"] for p in (prices, changed)
    ]
    assert positions[0].n_unique() == 2
    assert_series_equal(*positions)


def test_a_gap_has_no_decisions_and_its_order_waits_for_the_next_real_bar():
    minutes = market(600, every="m")
    prices = pl.concat([minutes[:300], minutes[360:]])
    table = prepare(prices, "dataset=trading", interval="15m").samples.table
    waits = (table["label_end"] - table["known_at"]).dt.total_minutes()
    assert waits.to_list() == [15] * 19 + [75] + [15] * 15


def test_several_symbols_are_refused_with_the_way_out():
    prices = pl.concat([market(100), market(100).with_columns(symbol=pl.lit("Z"))])
    with pytest.raises(DartboardError, match=r"data\.symbols=each"):
        prepare(prices, "dataset=trading")


def test_the_study_asks_all_three_questions():
    cells = Composer().cells(["experiment=policy_normalisation", "seed=0"])
    asked = {(c.config["scaling"], c.config["model"]["layer_norm"], c.choices["features"]) for c in cells}
    assert {("none", False, "chart"), ("standard", False, "chart"), ("none", True, "chart")} <= asked
    assert {features for *_, features in asked} == {"raw", "chart", "indicators"}
