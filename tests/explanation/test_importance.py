from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from planted_market import FEATURES, prices, ranking
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge

import dartboard
from dartboard.datasets.samples import Samples
from dartboard.features import FeatureSet
from dartboard.validation import Holdout, ReverseWalkForward, WalkForward


def explained(samples, model=None, cv=None, **options):
    return dartboard.evaluate(model or Ridge(), samples, cv).explain(parts="importance", **options)


def test_the_planted_feature_comes_first_and_the_rest_is_noise():
    table = explained(ranking(days=250)).importance
    assert table.filter("clear")["feature"].to_list() == ["planted"] == table["feature"].head(1).to_list()
    # The plant's correlation with the return is 0.01 / hypot(0.01, 0.015), and shuffling loses it all.
    assert table["importance"][0] == pytest.approx(0.53, abs=0.07)
    assert table["high"][1:].max() < 0.02


def test_copies_of_a_feature_do_not_hide_it():
    copies = {f"copy{n}": f"{(-1) ** n} * log(volume) + {n} * overnight" for n in range(1, 8)}
    found = explained(ranking(FEATURES | copies, days=250), Ridge(1000))
    assert found.importance["importance"].max() < 0.05
    first = found.groups.row(0, named=True)
    assert set(first["features"].split(", ")) == {"planted", *copies}
    assert first["importance"] > 0.45 and found.groups["clear"].sum() == 1


class AddsEverything(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.weights_ = np.ones(X.shape[1])
        return self

    def predict(self, X):
        return X @ self.weights_


def test_what_all_stocks_of_a_date_share_cannot_matter_to_a_sum():
    samples = ranking({"planted": "log(volume)", "market": "market_change"}, normalise="none", days=150)
    table = explained(samples, AddsEverything()).importance
    assert table.filter(feature="market")["importance"].item() == pytest.approx(0, abs=1e-4)


class Remembers(RegressorMixin, BaseEstimator):
    """Its last feature is the bar's number."""

    fits: ClassVar[list] = []

    def fit(self, X, y):
        self.until_ = X[:, -1].max()
        self.fits.append((X[:, -1].min(), self.until_))
        return self

    def predict(self, X):
        assert X[:, -1].min() > self.until_
        return X[:, 0]


@pytest.mark.parametrize("cv", [WalkForward(3, train_size=30), ReverseWalkForward(n_splits=2)])
def test_each_row_is_scored_by_the_model_of_its_own_fold(cv):
    samples = ranking({"planted": "log(volume)", "bar": "age"}, normalise="none", stocks=8, days=300)
    result = dartboard.evaluate(Remembers(), samples, cv, scaling="none")
    bars = samples.labelled().inputs("table", np.arange(len(samples.labelled())))[:, -1]
    Remembers.fits.clear()
    assert result.explain(parts="importance").notes == []
    assert Remembers.fits == [(bars[f.train].min(), bars[f.train].max()) for f in result.folds[:-1]]


@pytest.mark.parametrize(
    ("dataset", "model", "settings"),
    [("direction", LogisticRegression(), {}), ("forecast", Ridge(), {"horizon": 2, "lags": 3})],
)
def test_other_tasks_find_it_in_one_stock(dataset, model, settings):
    table, features = prices(stocks=1, days=900), FeatureSet(extra=FEATURES)
    samples = dartboard.make_samples(dataset, prices=table, features=features, **settings)
    found = dartboard.evaluate(model, samples, Holdout()).explain()
    assert found.importance.row(0, named=True).items() >= {"feature": "planted", "clear": True}.items()
    assert found.factors["factor"].head(2).to_list() == ["score", "planted"]
    assert found.segments["by"].n_unique() == 4


def test_three_classes_are_measured_by_their_mcc():
    X = np.random.default_rng(0).normal(size=(1500, 3))
    nothing = pl.lit(None, pl.Datetime("us"))
    table = pl.DataFrame({"row": np.arange(1500), "target": np.digitize(X[:, 1], [-0.5, 0.5])}).with_columns(
        sample_id=pl.col("row").cast(pl.String), symbol=pl.lit("x"), known_at=nothing, label_end=nothing
    )
    features = pl.DataFrame(X, list("abc")).with_columns(symbol=pl.lit("x"), time=nothing)
    samples = Samples(table, "classification", "accuracy", classes=("x", "y", "z"), features=features)
    result = dartboard.evaluate(LogisticRegression(), samples)
    first = result.explain().importance.row(0, named=True)
    assert first["feature"] == "b" and first["importance"] == pytest.approx(result.metrics["mcc"], abs=0.1)


def test_a_model_of_noise_has_no_important_feature():
    samples = dartboard.make_samples("forecast", prices=prices(1, 700, edge=0), features="indicators", lags=3)
    assert not explained(samples, Ridge(1e-6), Holdout()).groups["clear"].any()


def test_sampling_is_stated():
    found = explained(ranking(days=250), folds=2, rows=800)
    assert found.importance["feature"][0] == "planted"
    assert "2 of its 4 folds" in found.notes[0] and "on 800 of 1,520 test rows" in found.notes[1]
