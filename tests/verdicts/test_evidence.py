import json

import numpy as np
import polars as pl
import pytest
from sklearn.calibration import calibration_curve
from verdict_runs import predictions, result

from dartboard.errors import DartboardError
from dartboard.verdicts import Evidence
from dartboard.verdicts.bootstrap import p_values


def evidence(table, headline="accuracy"):
    return Evidence.from_values(json.loads(result(table, headline).evidence.to_bytes()))


def interval(table, headline):
    return {
        name: value
        for name, value in result(table, headline).metrics.items()
        if name.endswith(("_low", "_high"))
    }


@pytest.mark.parametrize("dated", [True, False])
def test_the_interval_of_independent_rows_is_the_binomial_one(dated):
    table = predictions(skill=1, days=1000)
    table = table if dated else table.with_columns(known_at=None, label_end=None)
    metrics = interval(table, "accuracy")
    accuracy = (table["target"] == table["prediction"]).mean()
    assert (metrics["accuracy_low"] + metrics["accuracy_high"]) / 2 == pytest.approx(accuracy)
    assert metrics["accuracy_high"] - accuracy == pytest.approx(
        2 * (accuracy * (1 - accuracy) / 3000) ** 0.5, rel=0.3
    )


def test_roc_auc_intervals_cover_the_truth():
    truth = evidence(predictions(skill=0.5, days=30_000), "roc_auc").parts.sum()
    tables = (predictions(0.5, seed, days=100, folds=1, market=seed) for seed in range(100))
    found = [interval(table, "roc_auc") for table in tables]
    assert 90 <= sum(ends["roc_auc_low"] < truth < ends["roc_auc_high"] for ends in found) < 100


def test_scoring_each_sample_again_as_cpcv_does_adds_no_certainty():
    table = predictions(skill=0.5)
    again = pl.concat([table, table.with_columns(pl.col("fold") + 2)])
    once, twice = (interval(rows, "roc_auc") for rows in (table, again))
    assert twice == pytest.approx(once) and evidence(again).rows == len(table)


def test_gains_are_positive_when_an_error_is_smaller():
    table = predictions().with_columns(target="forward_return", prediction=pl.col("forward_return") / 2)
    found = evidence(table, "rmse")
    assert found.beats.gains.sum() == pytest.approx(np.sqrt((table["target"] ** 2).mean()) / 2)


def test_a_total_returns_interval_is_taken_on_log_growth():
    table = predictions(stocks=1).with_columns(
        score=pl.col("forward_return") / 20, baseline_constant_score=0.0
    )
    metrics = interval(table, "total_return")
    low, high = 1 + metrics["total_return_low"], 1 + metrics["total_return_high"]
    assert low > 0 and (low * high) ** 0.5 == pytest.approx((1 + table["score"]).product())


@pytest.mark.parametrize("positives", [range(0), range(0, 960, 100), range(300, 360)])
def test_too_few_or_bunched_positives_give_no_interval(positives):
    table = predictions().with_columns(target=pl.int_range(pl.len()).is_in(list(positives)).cast(int))
    assert interval(table, "roc_auc") == {}
    assert not evidence(table, "f1").beats.enough


def test_buying_what_fell_has_a_high_auc_on_a_random_walk_but_fails_the_real_time_hurdle():
    table = predictions(days=900, stocks=1, folds=30)
    table = table.with_columns(score=-pl.col("forward_return").cum_sum().shift(fill_value=0))
    found = evidence(table, "roc_auc")
    headline, real_time = p_values(found.beats.gains, found.beats.inflation)
    assert found.parts.sum() > 0.6 and headline < 0.001 and real_time > 0.05


def test_guessing_outscores_a_constant_on_macro_f1_but_fails_the_chance_hurdle():
    found = evidence(predictions(), "macro_f1")
    constant, chance = p_values(found.beats.gains, found.beats.inflation)
    assert constant < 0.001 and chance > 0.05


def test_curves_match_a_hand_count_and_scikit_learn():
    table = predictions(days=4, stocks=1).with_columns(
        target=pl.Series([1, 0, 1, 0]), score=pl.Series([4.0, 3, 2, 1]), prediction=pl.Series([1, 1, 1, 0])
    )
    curves = evidence(table).curves
    assert curves["confusion"] == [[1, 1], [0, 2]] and "calibration" not in curves
    assert curves["precision_recall"][1] == [1] * 25 + [0.6667] * 25
    table = predictions(skill=1)
    shares, scores = calibration_curve(table["target"], table["score"], n_bins=10, strategy="quantile")
    assert np.allclose(evidence(table).curves["calibration"], [scores, shares], atol=1e-4)


def test_an_unknown_headline_and_a_newer_format_are_refused():
    with pytest.raises(DartboardError, match="metric=tp cannot rank"):
        result(predictions(), "tp")
    with pytest.raises(DartboardError, match="Upgrade dartboard"):
        Evidence.from_values({"format": 3})
