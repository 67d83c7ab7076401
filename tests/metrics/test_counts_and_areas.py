import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as peer
from verdict_runs import predictions, result

from dartboard.metrics import METRICS, measure
from dartboard.metrics.counts import CELLS
from dartboard.tasks.predictions import scored_rows_digest


def classification_metrics(rows, n_classes):
    binary = ["f1", "precision", "recall", "roc_auc", "pr_auc"] * (n_classes == 2)
    return measure([*map(METRICS.get, ["accuracy", "macro_f1", "mcc", *binary]), *CELLS], rows)


def table(seed, n_classes, n=120):
    rng = np.random.default_rng(seed)
    target, prediction = rng.integers(n_classes, size=(2, n))
    score = rng.integers(10, size=n) + target * 2.0
    return pl.DataFrame(
        {"target": target, "prediction": prediction, "score": score, "fold": np.arange(n) // 80}
    )


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_binary_metrics_match_scikit_learn(seed):
    rows = table(seed, 2)
    ours, pair = classification_metrics(rows, 2), (rows["target"], rows["prediction"])
    for name in ("f1", "precision", "recall", "accuracy"):
        assert ours[name] == pytest.approx(getattr(peer, f"{name}_score")(*pair))
    assert [ours[name] for name in ("tn", "fp", "fn", "tp")] == peer.confusion_matrix(*pair).ravel().tolist()
    for name, metric in (("roc_auc", peer.roc_auc_score), ("pr_auc", peer.average_precision_score)):
        first, second = (metric(fold["target"], fold["score"]) for fold in rows.partition_by("fold"))
        assert ours[name] == pytest.approx((80 * first + 40 * second) / 120)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 6))
def test_macro_f1_and_mcc_match_scikit_learn(seed, n_classes):
    rows = table(seed, n_classes, n=12)
    ours, pair = classification_metrics(rows, n_classes), (rows["target"], rows["prediction"])
    assert ours["macro_f1"] == pytest.approx(peer.f1_score(*pair, average="macro"))
    assert ours["mcc"] == pytest.approx(peer.matthews_corrcoef(*pair))


def test_the_papers_confusion_matrix_gives_its_f1():
    target, prediction = np.repeat([[1, 1, 0, 0], [1, 0, 0, 1]], [572, 172, 3081, 109], axis=1)
    rows = pl.DataFrame({"target": target, "prediction": prediction}).with_columns(score=0.0, fold=0)
    assert classification_metrics(rows, 2)["f1"] == pytest.approx(0.803, abs=5e-4)


def test_baselines_are_scored_on_the_same_rows_and_the_first_is_the_primary():
    rows = predictions(days=4, stocks=1).with_columns(
        target=pl.Series([0, 1, 1, 1]),
        prediction=pl.Series([0, 1, 1, 0]),
        score=0.0,
        baseline_no_score=0.0,
        baseline_no_prediction=0,
        baseline_yes_score=0.0,
        baseline_yes_prediction=1,
    )
    outputs = result(rows, baselines=("no", "yes")).outputs()
    assert outputs.metrics["baseline_accuracy"] == 0.25
    assert outputs.metrics["baseline_yes_accuracy"] == 0.75
    assert outputs.curves["fold_accuracy"] == [1, 0.5]


def test_runs_share_a_test_set_only_if_rows_and_targets_agree():
    rows = pl.DataFrame({"sample_id": ["a", "b"], "label_end": [1, 2], "target": [0, 1], "score": [0.1, 0.2]})
    same = scored_rows_digest(rows)
    assert scored_rows_digest(rows.reverse().with_columns(score=0.5)) == same
    assert scored_rows_digest(rows.with_columns(target=1)) != same
    assert scored_rows_digest(rows.head(1)) != same
