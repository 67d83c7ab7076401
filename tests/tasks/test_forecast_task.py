import cells
import numpy as np
import polars as pl
import pytest
from cells import predictions, prepare
from planted_series import market, price_table, seasonal
from polars.testing import assert_frame_equal

from dartboard.metrics import measure
from dartboard.tasks import Forecast
from dartboard.tasks.predictions import as_baseline

QUICK = ["dataset=forecast", "dataset.coverage=null", "model.window=20", "model.hidden=16", "model.epochs=8"]
TINY = ["model.window=4", "model.hidden=4", "model.epochs=1", "model.valid_size=null"]


def forecast_metrics(table):
    return measure(Forecast.metrics, table)


def error_ratio(table):
    return forecast_metrics(table)["rmse"] / forecast_metrics(as_baseline(table, "last_close"))["rmse"]


def test_metrics_by_hand():
    table = pl.DataFrame(
        {"target": [99.0, 199, 100], "prediction": [102.0, 195, 100], "last_close": 100.0, "naive_error": 2.0}
    )
    assert forecast_metrics(table) == pytest.approx(
        {
            "rmse": (25 / 3) ** 0.5,
            "mae": 7 / 3,
            "relative_rmse": (25 / 3) ** 0.5 / 100,
            "relative_mae": 7 / 300,
            "mase": 7 / 6,
            "direction_accuracy": 0.5,
            "source_accuracy": 100 * (1 - ((0.03**2 + 0.02**2) / 3) ** 0.5),
        }
    )


@pytest.mark.parametrize("strategy", ["direct", "recursive"])
@pytest.mark.parametrize("model", ["lstm", "seq2seq"])
def test_a_season_is_learnt_on_a_trend_and_a_random_walk_is_not(model, strategy):
    chosen = [*QUICK, f"model={model}", f"model.strategy={strategy}", "model.learning_rate=0.02"]
    assert error_ratio(predictions(seasonal(growth=0.003), *chosen)) < 0.5
    assert 0.97 < error_ratio(predictions(market(1000, edge=0), *chosen)) < 1.05


def test_levels_are_learnt_and_flagged_once_they_leave_the_training_range():
    chosen = [*QUICK, "dataset.series=levels", "model.learning_rate=0.02"]
    assert error_ratio(predictions(seasonal(), *chosen)) < 0.5
    assert (
        "outside the training range"
        in prepare(seasonal(growth=0.01), *chosen).run().outputs().tags["caveat_levels"]
    )


def test_features_reach_the_forecaster():
    prices, chosen = market(1500, edge=0.01), [*QUICK, "model.window=4", "dataset.horizon=1"]
    with_volume = error_ratio(predictions(prices, *chosen, "features=chart"))
    assert with_volume < error_ratio(predictions(prices, *chosen)) - 0.05


@pytest.mark.parametrize("target", ["sklearn.linear_model.Ridge", "sklearn.svm.SVR"])
def test_a_plain_regressor_forecasts_many_symbols(target, tmp_path):
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "conf/model/plain.yaml").write_text(f"_target_: {target}\n")
    dear = seasonal(300, seed=1).with_columns(
        pl.col("open", "high", "low", "close") * 1000, symbol=pl.lit("Z")
    )
    table = predictions(pl.concat([seasonal(300), dear]), "dataset=forecast", "model=plain")
    for own in table.partition_by("symbol"):
        assert error_ratio(own) < 0.4
        assert 0.6 < own["target"].is_between(own["lower"], own["upper"]).mean() < 0.95


@pytest.mark.parametrize("options", [["dataset.series=levels"], ["features=chart", "scaling=rolling"]])
def test_later_prices_change_no_forecast_or_interval(options):
    prices = seasonal(200)
    cut = prices["time"][170]
    later = pl.when(pl.col("time") > cut).then(3).otherwise(1)
    changed = prices.with_columns(pl.col("open", "high", "low", "close", "volume") * later)
    chosen = ["dataset=forecast", "model=seq2seq", *TINY, *options]
    tables = [
        predictions(p, *chosen).filter(pl.col("known_at") <= cut).drop("target", "^baseline_.*$")
        for p in (prices, changed)
    ]
    assert tables[0]["lower"].count() > 0
    assert_frame_equal(*tables, check_exact=True)


def test_a_flat_price_is_forecast_flat():
    table = predictions(price_table(np.full(60, 5.0)), "dataset=forecast", *TINY)
    assert table["prediction"].to_list() == pytest.approx([5.0] * len(table))


def test_rwfv_logs_every_score_beside_the_last_close():
    chosen = ["validation=rwfv", "validation.n_splits=2", "validation.step=0.5", "model.runs=2"]
    outputs = prepare(seasonal(200), "dataset=forecast", *TINY, *chosen).run().outputs()
    for name in ("rmse", "mase", "direction_accuracy", "source_accuracy"):
        assert np.isfinite([outputs.metrics[name], outputs.metrics[f"baseline_{name}"]]).all()
    assert np.mean(np.square(outputs.curves["horizon_rmse"])) ** 0.5 == pytest.approx(outputs.metrics["rmse"])
    assert np.mean(outputs.curves["horizon_coverage"]) == pytest.approx(outputs.metrics["coverage"])
    assert len(outputs.curves["run_rmse"]) == len(outputs.curves["fold_train_size"]) == 2
    assert {"forecast.png", "horizon_error.png", "feature_spread.json"} <= outputs.files.keys()


def test_the_lstm_finds_a_planted_direction():
    table = predictions(
        market(1500, edge=0.01), "dataset=direction", "model=lstm", *QUICK[3:], "model.window=4"
    )
    assert (table["prediction"] == table["target"]).mean() > (table["target"] == 0).mean() + 0.08


def test_the_study_forecasts_once_from_the_last_training_day():
    table = cells.run("experiment=samsung_seq2seq", *TINY).predictions
    assert table["known_at"].n_unique() == 1
    assert table["horizon"].to_list() == list(range(1, 31))
    assert table.select(r"^run_\d$").width == 10


def test_repeating_samsungs_last_close_scores_the_reference(real_data):
    prices = f"data.prices={real_data / 'krx' / '005930.KS.csv'}"
    result = cells.run("experiment=samsung_seq2seq", prices, *TINY)
    assert result.metrics["baseline_source_accuracy"] == pytest.approx(98.19, abs=0.005)
