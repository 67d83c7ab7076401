import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr
from sklearn import metrics
from verdict_runs import predictions

from dartboard.evaluation.significance import HEADLINES
from dartboard.evaluation.significance.blocks import cut_blocks
from dartboard.evaluation.significance.scores import block_scores, chance_scores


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
    "total_return": lambda table: np.log1p(table["score"].to_numpy()).mean() * 240,
    "sharpe": lambda table: table["score"].mean() / table["score"].std() * np.sqrt(365.25),
}


@pytest.mark.parametrize("headline", [name for names in HEADLINES.values() for name in names])
def test_each_headline_matches_a_plain_computation_with_and_without_a_block(headline):
    table = predictions(skill=0.5, days=24, stocks=10, folds=3).with_columns(
        pl.col("score").round(1),  # Ties.
        target=pl.when(pl.col("fold") == 2).then(0).otherwise("target"),  # A fold of one class.
    )
    blocks = cut_blocks(table, 9)
    scores = block_scores(table, headline, blocks)
    assert scores.whole == pytest.approx(PLAIN[headline](table))
    for block in (0, 3):
        assert scores.without[block] == pytest.approx(PLAIN[headline](table.filter(blocks.of_row != block)))
        assert scores.alone[block] == pytest.approx(PLAIN[headline](table.filter(blocks.of_row == block)))


def test_chance_is_the_score_of_guesses_with_the_models_frequencies():
    table = predictions(days=8, stocks=1).with_columns(
        target=pl.Series([1, 1, 0, 0, 0, 0, 0, 0]), prediction=pl.Series([1, 1, 1, 1, 0, 0, 0, 0])
    )
    # Guessing 1 half of the time hits one of the two positives, with four alarms: F1 = 2 / (2 + 4).
    assert chance_scores(table, "f1", cut_blocks(table, 8)).whole == pytest.approx(1 / 3)
