"""Small simulated files, and runs on them, for the tests of stored models."""

import io

import polars as pl

from dartboard.data.simulation import simulate
from dartboard.experiment import run

PRICES, FILINGS = "data.prices=prices.parquet", "data.filings=filings.parquet"
QUICK = ["validation=holdout", "backtest.darts=20"]


def write_files(folder):
    market = simulate(n_stocks=12, n_days=420)
    for name in ("prices", "filings", "fundamentals"):
        getattr(market, name).write_parquet(folder / f"{name}.parquet")
    market.filings.select(text="body", label="category").drop_nulls().write_csv(folder / "texts.csv")
    return folder


def trained(*overrides):
    sweep = run([*QUICK, *overrides], jobs=1)
    assert not sweep.failures, sweep.failures
    return sweep.records[0]


def last_fold(record):
    predictions = pl.read_parquet(io.BytesIO(record.read("predictions.parquet")))
    return predictions.filter(pl.col("fold") == pl.col("fold").max())
