"""A simulated market in which one feature, unusual volume, foretells the next day's return."""

import numpy as np
import polars as pl
from made_bars import weekdays

import dartboard
from dartboard.features import FeatureSet

FEATURES = {
    "gap": "overnight",
    "range": "bar_range",
    "month": "close / lag(close, 20)",
    "planted": "log(volume)",
    "shadow": "high / close",
}


def prices(stocks=40, days=500, edge=0.01, where=None, seed=0):
    """The edge holds everywhere, or only while the market is `falling`, or only among `small` stocks.

    The market turns every 45 days. It is falling when it has lost over the last 60.
    """
    random = np.random.default_rng(seed)
    cause, moves = random.normal(size=(days, stocks)), random.normal(0, 0.015, (days, stocks))
    moves += 0.003 * np.sign(np.sin(np.arange(days) * np.pi / 45 + 0.01))[:, None]
    shares = 1e3 * 3.0 ** np.arange(stocks)
    for day in range(1, days):
        holds = {
            None: True,
            "falling": moves[max(0, day - 60) : day].mean() < 0,
            "small": np.arange(stocks) < stocks // 3,
        }
        moves[day] += edge * holds[where] * cause[day - 1]
    close = 10_000 * np.exp(moves.cumsum(axis=0))
    open_ = close * np.exp(-moves + random.normal(0, 0.002, moves.shape))
    columns = {
        "open": open_,
        "high": np.maximum(open_, close) * random.uniform(1, 1.01, moves.shape),
        "low": np.minimum(open_, close) * random.uniform(0.99, 1, moves.shape),
        "close": close,
        "volume": (1e5 * np.exp(0.3 * cause)).round(),
        "market_cap": close * shares,
    }
    keys = {"symbol": np.repeat([f"{100_000 + n}" for n in range(stocks)], days)}
    keys["time"] = np.tile(weekdays(days), stocks)
    return pl.DataFrame(keys | {name: values.T.ravel() for name, values in columns.items()})


def ranking(features=None, normalise="rank", fundamentals=None, **market):
    return dartboard.make_samples(
        "winner_loser",
        prices=prices(**market),
        fundamentals=fundamentals,
        features=FeatureSet(extra=features or FEATURES),
        normalise=normalise,
        rebalance="daily",
        horizon=1,
    )
