import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr
from sklearn import metrics
from verdict_runs import predictions

from dartboard.metrics import METRICS, Metric
from dartboard.verdicts.blocks import cut_blocks


def pooled(metric, **options):
    return lambda table: metric(table["target"].to_numpy(), table["prediction"].to_numpy(), **options)


def by_fold(metric):
    def score(table):
        folds = [fold for fold in table.partition_by("fold") if fold["target"].n_unique() == 2]
        scores = [metric(fold["target"].to_numpy(), fold["score"].to_numpy()) for fold in folds]
        return np.average(scores, weights=[len(fold) for fold in folds])

    return score


def rank_ic(table):
    return np.mean(
        [spearmanr(day["score"], day["forward_return"])[0] for day in table.partition_by("known_at")]
    )


PLAIN = {
    "accuracy": pooled(metrics.accuracy_score),
    "f1": pooled(metrics.f1_score),
    "macro_f1": pooled(metrics.f1_score, average="macro"),
    "mcc": pooled(metrics.matthews_corrcoef),
    "precision": pooled(metrics.precision_score),
    "recall": pooled(metrics.recall_score),
    "roc_auc": by_fold(metrics.roc_auc_score),
    "pr_auc": by_fold(metrics.average_precision_score),
    "rank_ic": rank_ic,
    "rmse": pooled(metrics.root_mean_squared_error),
    "mae": pooled(metrics.mean_absolute_error),
    "relative_rmse": lambda table: pooled(metrics.root_mean_squared_error)(table) / 4,
    "relative_mae": lambda table: pooled(metrics.mean_absolute_error)(table) / 4,
    "total_return": lambda table: np.log1p(table["score"].to_numpy()).mean() * 240,
    "sharpe": lambda table: table["score"].mean() / table["score"].std() * np.sqrt(365.25),
}


@pytest.mark.parametrize("headline", [name for name, metric in METRICS.items() if metric.ranks])
def test_each_headline_matches_a_plain_computation_with_and_without_a_block(headline):
    table = predictions(skill=0.5, days=24, stocks=10, folds=3).with_columns(
        pl.col("score").round(1),  # Ties.
        last_close=4.0,
        target=pl.when(pl.col("fold") == 2).then(0).otherwise("target"),  # A fold of one class.
    )
    blocks = cut_blocks(table, 9)
    table = table.with_columns(label_end=predictions(days=240, stocks=1)["label_end"])  # A bar a day.
    scores = METRICS[headline].split(table, blocks.of_row, blocks.count)
    assert scores.whole == pytest.approx(PLAIN[headline](table))
    for block in (0, 3):
        assert scores.without[block] == pytest.approx(PLAIN[headline](table.filter(blocks.of_row != block)))
        own = table.filter(blocks.of_row == block)
        share = len(own) / len(table) if headline == "total_return" else 1
        assert scores.alone[block] == pytest.approx(share * PLAIN[headline](own))


def test_a_plain_function_splits_as_the_shipped_metric_that_it_equals():
    table = predictions(skill=0.5, days=24)
    blocks = cut_blocks(table, 9)
    own, shipped = (
        metric.split(table, blocks.of_row, blocks.count)
        for metric in (Metric("own", PLAIN["mcc"]), METRICS["mcc"])
    )
    assert np.hstack(list(vars(own).values())) == pytest.approx(np.hstack(list(vars(shipped).values())))


def test_chance_is_the_score_of_guesses_with_the_models_frequencies():
    table = predictions(days=8, stocks=1).with_columns(
        target=pl.Series([1, 1, 0, 0, 0, 0, 0, 0]), prediction=pl.Series([1, 1, 1, 1, 0, 0, 0, 0])
    )
    # Guessing 1 half of the time hits one of the two positives, with four alarms: F1 = 2 / (2 + 4).
    [(_, chance)] = METRICS["f1"].further_hurdles(table, [], np.arange(8), 8)
    assert chance.whole == pytest.approx(1 / 3)
