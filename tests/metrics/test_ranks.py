import numpy as np
import polars as pl
import pytest
from made_bars import weekdays
from scipy.stats import spearmanr

from dartboard.metrics import measure
from dartboard.tasks.ranking import Ranking, quantile_returns


def ranking_metrics(predictions):
    return measure(Ranking.metrics, predictions)


def table(scores, returns):
    scores, returns = np.array(scores, float), np.array(returns, float)
    known_at = np.repeat(weekdays(len(scores)), scores.shape[1])
    columns = {"known_at": known_at, "score": scores.ravel(), "forward_return": returns.ravel()}
    return pl.DataFrame(columns).with_columns(fold=0, target=1, prediction=1)


def test_rank_ic_is_the_mean_of_each_dates_spearman():
    scores, returns = np.random.default_rng(0).integers(0, 9, (2, 6, 30))
    ics = np.array([spearmanr(*pair).statistic for pair in zip(scores, returns, strict=True)])
    expected = {
        "rank_ic": ics.mean(),
        "rank_ic_std": ics.std(ddof=1),
        "rank_icir": ics.mean() / ics.std(ddof=1),
    }
    expected |= {"rank_ic_positive": np.mean(ics > 0), "accuracy": 1}
    assert ranking_metrics(table(scores, returns)) == pytest.approx(expected)


def test_a_date_of_equal_scores_counts_as_no_skill():
    assert ranking_metrics(table([[1, 2, 3], [5, 5, 5]], [[1, 2, 3]] * 2))["rank_ic"] == pytest.approx(0.5)


def test_quantiles_are_formed_within_each_date():
    predictions = table([range(10), range(109, 99, -1)], [range(10), [0] * 8 + [4, 6]])
    assert quantile_returns(predictions) == pytest.approx([2.75, 1.25, 2.25, 3.25, 4.25])
