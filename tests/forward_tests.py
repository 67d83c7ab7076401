"""A small simulated market with a holiday, a halt, a delisting and a new listing, and helpers to feed it."""

import io
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator

from dartboard.data.simulation import simulate
from dartboard.experiment import run

PRICES = "data.prices=prices.parquet"
HOLIDAY, FIRST = datetime(2020, 7, 31), datetime(2020, 7, 20)
"""A Friday that ends a month, and the Monday on which replays begin."""
HALTED, GONE, NEW = "990002", "990003", "990004"


@cache
def market():
    simulated, time, symbol = simulate(n_stocks=12, n_days=420), pl.col("time"), pl.col("symbol")
    prices = simulated.prices.filter(
        time != HOLIDAY,
        ~((symbol == HALTED) & time.is_between(datetime(2020, 7, 27), datetime(2020, 7, 29))),
        ~((symbol == GONE) & (time > datetime(2020, 7, 22))),
        ~((symbol == NEW) & (time < datetime(2020, 5, 4))),
    )
    # A halt in plain sight comes before the delisting, as it does before most.
    last = (symbol == GONE) & (time == datetime(2020, 7, 22))
    prices = prices.with_columns(
        pl.when(last).then(0).otherwise(name).alias(name) for name in ("open", "volume")
    )
    # More filings for the weeks that are replayed, on a weekend and the holiday too.
    dates = pl.datetime_range(FIRST, FIRST + timedelta(days=15), "1d", eager=True)
    more = simulated.filings.head(len(dates)).with_columns(pl.col("filing_id") + "0", time=dates)
    return prices, pl.concat([simulated.filings, more])


def days():
    return market()[0]["time"].unique().sort()


def until(day, file="prices.parquet"):
    market()[0].filter(pl.col("time") <= day).write_parquet(file)
    return file


def evening_of(day):
    """18:00 in Seoul, in UTC."""
    return day + timedelta(hours=9)


def tracked(*overrides):
    sweep = run(["backtest.darts=5", *overrides], jobs=1)
    assert not sweep.failures, sweep.failures
    return sweep.records[0]


def table_of(record, name):
    return pl.read_parquet(io.BytesIO(record.read(f"{name}.parquet")))


class Contrarian(BaseEstimator):
    """A trader whose position depends on the last one, as a policy's does."""

    tasks = ("trading",)

    def __init__(self, alpha=1):
        self.alpha = alpha

    def fit(self, X, y):
        self.usual_ = np.median(X[:, -1])
        return self

    def predict(self, X):
        return np.cumsum(1 + (X[:, -1] > self.usual_)) // 3 % 2
