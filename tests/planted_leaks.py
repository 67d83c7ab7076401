"""Features, datasets, models and splitters as a careless user might write them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin

from dartboard.datasets import direction, text
from dartboard.datasets.samples import Samples
from dartboard.features import FeatureSet
from dartboard.validation import WalkForward

close = pl.col("close")
OF_PRICES = {
    "honest": close / close.rolling_mean(5).over("symbol"),
    "centred_average": close / close.rolling_mean(5, center=True).over("symbol"),
    "negative_shift": close.shift(-1).over("symbol") / close,
    "whole_series_z": ((close - close.mean()) / close.std()).over("symbol"),
    "whole_series_range": ((close - close.min()) / (close.max() - close.min())).over("symbol"),
    "warm_up_back_fill": close.rolling_mean(20).backward_fill().over("symbol"),
    "halt_back_fill": pl.col("open").backward_fill().over("symbol"),
    "target_as_feature": (close.shift(-1) > close).over("symbol").cast(pl.Float64),
    "next_volume": pl.col("volume").shift(-1).over("symbol"),
    "next_gap": pl.col("open").shift(-1).over("symbol") / close,
    "bars_left": pl.int_range(pl.len()).reverse().over("symbol").cast(pl.Float64),
}


JOINS = {"eps_on_time": "0d", "eps_a_day_early": "-1d", "eps_at_quarter_end": "-45d"}


@dataclass
class Features:
    names: list[str]
    needs_fundamentals = True

    def __call__(self, bars, fundamentals=None, keep=None):
        columns = OF_PRICES | {"unseeded": pl.Series(np.random.default_rng().random(bars.height))}
        for name in JOINS.keys() & self.names:
            reports = fundamentals.select("symbol", pl.col("time").dt.offset_by(JOINS[name]), "eps")
            columns[name] = bars.join_asof(reports, on="time", by="symbol", check_sortedness=False)["eps"]
        table = bars.select("symbol", "time", **{name: columns[name] for name in self.names})
        return table if keep is None else table.filter(keep)


def dataset(data, fault):
    samples = direction.build(data, FeatureSet(extra={"move": "change"}))
    row, move = pl.col("row"), data.bars.select(close.pct_change().shift(-1).over("symbol")).to_series()
    later = data.bars.select((close.shift(-2) > close).over("symbol").cast(pl.Int64)).to_series()
    table = samples.table
    survivors = table.filter(pl.col("known_at") == pl.col("known_at").max())["symbol"].implode()
    changes = {
        "drops_unlabelled": lambda: table.drop_nulls("target"),
        "short_label_end": lambda: table.with_columns(target=later.gather(table["row"])).drop_nulls(),
        "big_moves_only": lambda: table.filter(move.gather(table["row"]).abs() > 0.005),
        "survivors_only": lambda: table.filter(pl.col("symbol").is_in(survivors)),
        "next_row": lambda: table.with_columns((row + 1).clip(upper_bound=data.bars.height - 1)),
        "peeking_baseline": lambda: table.with_columns(baseline_oracle_score=move.gather(table["row"])),
    }
    return replace(samples, table=changes[fault]())


def texts(data, fault):
    samples = text.build(data)
    added = pl.col("text").shift(-1) if fault == "next_text" else pl.col("target").cast(pl.String)
    return replace(samples, table=samples.table.with_columns(pl.col("text") + added.fill_null("")))


def adjusted_close(data):
    samples = direction.build(data, FeatureSet(["chart"]))
    return replace(samples, features=samples.features.with_columns(data.prices["adj_close"]))


def own_file(data):
    days = pl.datetime_range(pl.datetime(2020, 1, 1), pl.datetime(2020, 4, 9), eager=True)
    table = pl.DataFrame({"known_at": days, "label_end": days, "target": [0, 1] * 50, "text": "공시"})
    table = table.with_columns(sample_id=days.cast(pl.String), symbol=pl.lit("A"))
    return Samples(table, "classification", "accuracy", classes=("a", "b"))


class Model(ClassifierMixin, BaseEstimator):
    """Scores by the first feature, with a fault in how."""

    def __init__(self, fault=None):
        self.fault = fault

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        noise = np.random.default_rng().random(len(X))
        return X[:, 0] - {"batch_scaling": X[:, 0].mean(), "unseeded": noise}[self.fault]

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


@dataclass
class Overlapping(WalkForward):
    """Trains on every earlier sample whatever its label_end, or on the test block too."""

    whole_block: bool = False

    def folds(self, timeline, y=None):
        tests = [test for _, test in super().folds(timeline, y)]
        return [(np.arange(test[-1] + 1 if self.whole_block else test[0]), test) for test in tests]
