"""The main job from Python."""

import subprocess
import sys
from pathlib import Path

import cells
import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt
from planted_series import market
from shells import ROOT
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

import dartboard
from dartboard.cli import main
from dartboard.datasets.catalogue import DATASETS
from dartboard.errors import DartboardError
from dartboard.experiment import run
from dartboard.experiment.config import compose
from dartboard.experiment.inputs import build_samples, load_data
from dartboard.tracking import Tracker
from dartboard.validation import Holdout, RandomHoldout


@pytest.fixture(scope="module")
def index():
    return dartboard.make_samples("direction", start="2015")


@pytest.fixture(scope="module")
def planted():
    return dartboard.make_samples("direction", prices=market(1500, edge=0.01, every="D"))


def test_the_readmes_example_equals_the_command_and_leaves_no_trace():
    [example] = [
        t.content for t in MarkdownIt().parse((ROOT / "README.md").read_text()) if t.info == "python"
    ]
    checks = """
import sys
assert not {"mlflow", "torch", "hydra"} & set(sys.modules)
print(result.metrics["accuracy"], result.metrics["total_return"], result.verdict.beats.p_value, sep="\\n")
"""
    done = subprocess.run([sys.executable, "-c", example + checks], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(example.splitlines()) < 10 and not list(Path().iterdir())
    assert "beats the baselines: no" in done.stdout
    assert main(["run", "dataset=direction", "model=gaussian_nb"]) == main(["report"]) == 0
    tracked = pl.read_csv("report/leaderboard.csv").select("accuracy", "total_return", "p_value").row(0)
    assert list(map(float, done.stdout.splitlines()[-3:])) == pytest.approx(tracked)


@pytest.mark.parametrize("name", DATASETS)
def test_each_datasets_defaults_are_those_of_its_config(name):
    small = {
        "embedded": "simulated",
        "simulation": {"n_stocks": 1 if name == "trading" else 6, "n_days": 200},
    }
    config = compose([f"dataset={name}"])
    assert config["data"]["embedded"] == DATASETS[name][1].get("embedded", "simulated")
    config["data"] |= small
    theirs, ours = build_samples(config, load_data(config)), dartboard.make_samples(name, **small)
    assert ours.table.equals(theirs.table) and ours.feature_names == theirs.feature_names


def test_a_shuffled_pandas_frame_gives_the_result_of_the_tidy_one(planted):
    frame = market(1500, edge=0.01, every="D").to_pandas().sample(frac=1, random_state=0)
    frame = frame.rename(columns=str.title).set_index("Time")
    results = (
        dartboard.evaluate(GaussianNB(), s)
        for s in (planted, dartboard.make_samples("direction", prices=frame))
    )
    assert next(results).predictions.equals(next(results).predictions)


def test_showing_a_result_changes_no_global_state_and_keeps_text_as_text(index):
    import matplotlib
    from matplotlib.font_manager import fontManager

    model, before = LogisticRegression(), (dict(matplotlib.rcParams.copy()), list(fontManager.ttflist))
    state = np.random.get_state()[1].copy()
    result = dartboard.evaluate(model, index)
    html = result._repr_html_()
    assert html.count("<img") == 3 and "No model beats the baselines;" in html and "ROC AUC" in html
    assert "No model beats the baselines;" in repr(result)
    assert "&lt;b&gt;mine" in dartboard.compare({"<b>mine": result})._repr_html_()
    assert (dict(matplotlib.rcParams.copy()), fontManager.ttflist) == before
    assert (np.random.get_state()[1] == state).all() and not list(Path().iterdir())
    assert model.random_state is None and not hasattr(model, "coef_")


def test_a_planted_effect_beats_adds_and_pays_until_costs_or_size_take_it_away(planted):
    def answers(**backtest):
        verdict = dartboard.evaluate(LogisticRegression(), planted, backtest=backtest).verdict
        return verdict.beats_baseline, verdict.adds_to_baseline, verdict.pays_after_costs

    assert answers(capital=1) == (True, True, True)
    assert answers(capital=1, fee=0.02) == answers(capital=1e13) == (True, True, False)


def test_compare_has_the_columns_of_the_leaderboard_and_log_tracks_once(index, planted):
    results = {
        "bayes": dartboard.evaluate(GaussianNB(), planted),
        "logit": dartboard.evaluate(LogisticRegression(), planted),
    }
    table = dartboard.compare(results).table
    ids = [result.log(name) for name, result in results.items()]
    assert results["bayes"].log("bayes") == ids[0] and len(Tracker().records()) == 2
    assert main(["report"]) == 0
    reported = pl.read_csv("report/leaderboard.csv")
    assert reported.columns == table.columns
    same = ["model", "score", "beats_baseline", "adds_to_baseline", "pays_after_costs", "p_value", "tried"]
    assert reported.select(same).rows() == table.select(same).rows()
    assert Tracker().record(ids[1]).tags["adds_to_baseline"] == "true"


class Timid(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.2).astype(int)


@pytest.mark.parametrize("dataset", ["direction", "disclosure_down"])
def test_a_classifiers_own_predict_decides(dataset):
    samples = dartboard.make_samples(
        dataset, embedded="simulated", simulation={"n_stocks": 15, "n_days": 500}
    )
    for model, cut in [
        *((FixedThresholdClassifier(LogisticRegression(), threshold=t), t) for t in (0.01, 0.99)),
        (Timid(), 0.2),
    ]:
        table = dartboard.evaluate(model, samples, Holdout()).predictions
        assert table["prediction"].to_list() == (table["score"] > cut).cast(int).to_list()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: dartboard.evaluate(GaussianNB(), s, TimeSeriesSplit()), "would leak"),
        (lambda s: dartboard.evaluate(GaussianNB, s), r"Write GaussianNB\(\)"),
        (lambda s: dartboard.evaluate(Ridge(), s), "but dataset=direction is classification"),
        (lambda s: dartboard.evaluate(GaussianNB(), s.table), "Make them with"),
        (lambda s: dartboard.evaluate(GaussianNB(), s, RandomHoldout()).backtest(), "trained on the future"),
        (lambda s: dartboard.make_samples("forecast", horizons=3), "Did you mean horizon"),
        (lambda s: dartboard.make_samples("direction", filings="list.csv", embedded="sp500"), "prices"),
        (lambda s: dartboard.make_samples("direction", prices=s.bars, texts="news.csv"), "never reads"),
        (lambda s: dartboard.make_samples("directions"), "no dataset named"),
        (lambda s: dartboard.compare([]), "one or more results"),
    ],
)
def test_a_mistake_is_named(call, message, index):
    with pytest.raises(DartboardError, match=message):
        call(index)


OWN = {
    "src/own.py": """
from dataclasses import replace

import numpy as np
import polars as pl

from dartboard.datasets import volatility
from dartboard.metrics import Metric
from dartboard.tasks import Regression

misses = Metric("misses", lambda t: (t["prediction"] != t["target"]).mean(), higher_is_better=False)
shortfall = Metric("shortfall", lambda t: (t["target"] - t["prediction"]).clip(0).mean(), False)


class Cautious(Regression):
    name = "cautious"
    metrics = (shortfall,)

    def predict(self, model, rows):
        return super().predict(model, rows).with_columns(pl.col("prediction", "score") * 3)


def build(data, features):
    return replace(volatility.build(data, features), task=Cautious, headline="shortfall")
""",
    "conf/dataset/cautious.yaml": "_target_: own.build",
}


def test_a_metric_and_a_task_come_from_the_workspace_and_are_reported_without_it(monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in OWN.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    short = ["data.embedded=sp500", "data.start=2016"]
    [record] = run(["dataset=direction", *short, "metric=own.misses", "validation=rwfv"], jobs=1).records
    assert record.metrics["misses"] == pytest.approx(1 - record.metrics["accuracy"])
    assert record.metrics["misses_low"] < record.metrics["baseline_misses"] < 0.5
    [record] = run(["dataset=cautious", "model=ridge", *short], jobs=1).records
    assert (record.tags["task"], record.tags["beats_baseline"]) == ("cautious", "true")
    cells.run("dataset=direction", *short).task.samples.bars.drop("traded").write_parquet("new.parquet")
    assert main(["predict", record.run_id, "new.parquet", "--out", "scores.csv"]) == 0
    Path("src/own.py").unlink()
    del sys.modules["own"]
    assert main(["report"]) == 0
    assert set(pl.read_csv("report/leaderboard.csv")["headline"]) == {"misses", "shortfall"}
