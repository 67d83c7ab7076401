"""Simulated tables of a user's own, beside a small simulated market."""

import numpy as np
import polars as pl

from dartboard.data.simulation import simulate

MARKET = simulate(n_stocks=12, n_days=420)


def tables_for(market):
    rng, keys = np.random.default_rng(0), market.prices.select(code="symbol", date="time")
    days, codes = keys["date"].unique().sort(), keys["code"].unique().sort()
    ratings = keys.gather_every(30)
    return {
        "flows": keys.with_columns(pl.Series("net buy", rng.normal(size=keys.height))),
        "macro": pl.DataFrame({"date": days, "usdkrw": 1200 + rng.normal(0, 5, len(days)).cumsum()}),
        "sectors": pl.DataFrame({"code": codes, "sector": np.resize(["IT", "은행", "Cars"], len(codes))}),
        "ratings": ratings.with_columns(rating=pl.Series(rng.choice(["A", "B"], ratings.height))),
    }


def labels_for(market):
    words = np.random.default_rng(0).choice(["up", "down", "stay"], market.filings.height)
    return market.filings.select(rcept_no="filing_id", label=pl.Series(words))


def future_return(horizon, noise=0.0):
    later = (pl.col("close").shift(-horizon) / pl.col("close") - 1).over("symbol")
    error = pl.Series(np.random.default_rng(0).normal(0, noise, MARKET.prices.height))
    return MARKET.prices.select(code="symbol", date="time", alpha=later + error)


TABLES = tables_for(MARKET)
