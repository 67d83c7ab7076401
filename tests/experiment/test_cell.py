import io
import subprocess
import sys
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from cells import run
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from dartboard.data.simulation import simulate
from dartboard.errors import DartboardError
from dartboard.experiment.config import compose_cell
from dartboard.experiment.inputs import build_samples, load_data

SHORT = ["dataset=direction", "data.start=2015-01-01"]


def test_rwfv_through_the_runner_matches_a_plain_loop():
    sizes = ["test_size=50", "n_splits=3", "valid_size=40", "min_train=200", "step=250"]
    cell = compose_cell([*SHORT, "validation=rwfv", *(f"validation.{size}" for size in sizes)])
    samples = build_samples(cell.config, load_data(cell.config)).labelled()
    X, y = samples.inputs("table", np.arange(len(samples))), samples.labels

    def predict(first, cut, stop):
        scaled = np.nan_to_num(StandardScaler().fit(X[first:cut]).transform(X)).clip(-5, 5)
        return (
            LogisticRegression(solver="newton-cholesky")
            .fit(scaled[first:cut], y[first:cut])
            .predict(scaled[cut:stop])
        )

    expected, chosen = [], []
    for test in range(len(y) - 150, len(y), 50):
        valid = test - 40
        tried = [
            (sum(predict(valid - n, valid, test) == y[valid:test]), n)
            for n in [*range(200, valid, 250), valid]
        ]
        chosen.append(max(tried)[1])
        expected.extend(predict(valid - chosen[-1], test, test + 50))
    result = run(*cell.arguments)
    assert result.outputs().curves["fold_train_size"] == chosen
    assert result.predictions["prediction"].to_list() == expected


@pytest.mark.parametrize(
    "overrides",
    [
        [
            "model=tfidf_lr",
            "validation=rwfv",
            "validation.step=200",
            "validation.min_train=200",
            "validation.valid_size=80",
        ],
        ["model=logreg_l2", "scaling=rolling"],
        ["dataset=direction", "model=gaussian_nb", "validation.train_size=100"],
    ],
)
def test_changing_data_after_a_date_changes_no_prediction_before_it(overrides):
    market, other, cut = simulate(n_stocks=25), simulate(seed=1, n_stocks=25), datetime(2022, 3, 15)
    later = pl.col("time") > cut
    drift = pl.when(later).then(1 + 0.1 * (pl.int_range(pl.len()) * 1.0).sin()).otherwise(1)
    changed = {
        "prices": market.prices.with_columns(pl.col("open", "high", "low", "close", "volume") * drift),
        "filings": pl.concat([market.filings.filter(~later), other.filings.filter(later)]),
    }
    tables = []
    for prices, filings in ((market.prices, market.filings), changed.values()):
        prices.write_parquet("prices.parquet")
        filings.write_parquet("filings.parquet")
        files = ["data.prices=prices.parquet", "data.filings=filings.parquet"]
        result = run(*overrides, *files, "validation.start=2021-09-01", "validation.test_size=70")
        tables.append(result.predictions.select("sample_id", "known_at", "fold", "prediction", "score"))
    before, after = (table.filter(pl.col("known_at") <= cut) for table in tables)
    assert before["fold"].n_unique() > 1
    assert_frame_equal(before, after, check_exact=False, rel_tol=1e-9)
    assert not tables[0].equals(tables[1])


def test_a_planted_effect_is_found_and_strength_zero_gives_chance():
    def auc(strength, seed):
        result = run(f"data.simulation.strength={strength}", f"data.simulation.seed={seed}")
        return result.task.metric("roc_auc")(result.predictions)

    assert auc(1, 0) > 0.62
    assert np.mean([auc(0, seed) for seed in range(3)]) == pytest.approx(0.5, abs=0.04)


def test_the_same_seed_gives_the_same_predictions():
    first, again, other = (
        run(*SHORT, "model=random_forest", "model.n_estimators=5", f"seed={seed}").predictions
        for seed in (0, 0, 1)
    )
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("model", "validation"),
    [
        ("logreg_l1", "wfv"),
        ("svm_rbf", "holdout"),
        ("svm_poly", "rwfv"),
        ("lightgbm", "random_holdout"),
        ("gaussian_nb", "cpcv"),
    ],
)
def test_the_stored_table_is_the_record_of_the_metrics(model, validation):
    outputs = run(*SHORT, f"model={model}", f"validation={validation}").outputs()
    table = pl.read_parquet(io.BytesIO(outputs.files["predictions.parquet"]))
    assert table.columns[:8] == [
        "sample_id",
        "symbol",
        "known_at",
        "label_end",
        "fold",
        "target",
        "prediction",
        "score",
    ]
    assert outputs.metrics["accuracy"] == (table["target"] == table["prediction"]).mean()
    assert (
        outputs.metrics["baseline_accuracy"]
        == (table["target"] == table["baseline_constant_prediction"]).mean()
    )
    assert outputs.files["confusion_matrix.png"][:4] == outputs.files["folds.png"][:4] == b"\x89PNG"


def test_the_lexicon_tasks_best_constant_always_flags():
    result = run("label=lexicon", "validation=holdout", "data.simulation.n_stocks=20")
    share = result.predictions["target"].mean()
    assert result.metrics["baseline_f1"] == pytest.approx(2 * share / (1 + share))
    assert result.metrics["f1"] > 0.6


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([*SHORT, "model=tfidf_lr"], "takes text, which dataset=direction does not give"),
        (["dataset=text", "model=lightgbm"], "takes numbers"),
        ([*SHORT, "metric=rmse"], "metric=rmse cannot rank"),
        ([*SHORT, "validation=rwfv", "validation.valid_size=5000"], "leaves nothing to train on"),
        ([*SHORT, "validation.start=2015-01-05"], "one class"),
    ],
)
def test_a_combination_that_makes_no_sense_is_refused(overrides, message):
    with pytest.raises(DartboardError, match=message):
        run(*overrides)


def test_a_scikit_learn_cell_never_imports_torch():
    script = f"import sys, dartboard.cli as c; c.main({['run', *SHORT]}); sys.exit('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0
    assert "logreg_l2" in done.stdout
