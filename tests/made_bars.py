"""Small price tables for tests of features, ledgers and rankings."""

from datetime import datetime

import numpy as np
import polars as pl

from dartboard.market.faults import clean_prices
from dartboard.market.rules import MARKETS

HALT = (0, 0, 0, None)


def weekdays(count, start="2021-01-04"):
    return np.busday_offset(start, np.arange(count)).astype("datetime64[us]")


def day(number, start="2021-01-04") -> datetime:
    return weekdays(number + 1, start)[-1].item()


def typed_bars(start="2021-01-04", market="krx", **stocks):
    """A stock's bars are each a price, (open, close), (open, high, low, close), HALT, or None for no row."""
    rows = []
    for symbol, bars in stocks.items():
        close = None
        for number, bar in enumerate(bars):
            if bar is None:
                continue
            bar = bar if isinstance(bar, tuple) else (bar, bar)
            open_, high, low, *_ = bar = bar if len(bar) == 4 else (bar[0], max(bar), min(bar), bar[1])
            close = bar[3] or close
            rows.append(
                (symbol, day(number, start), *map(float, (open_, high, low, close, 100 * bool(open_))))
            )
    columns = ["symbol", "time", "open", "high", "low", "close", "volume"]
    return clean_prices(pl.DataFrame(rows, columns, orient="row").sort("symbol", "time"), MARKETS[market])


def random_prices(n_stocks=3, n_days=150, seed=0, halts=0.0, drift=0.0):
    """Random walks on whole-number prices, so that ties occur. `drift` may differ by stock."""
    random = np.random.default_rng(seed)
    shape = (n_stocks, n_days)
    moves = random.normal(0, 0.02, shape) + np.reshape(drift, (-1, 1))
    close = np.round(500 * np.exp(moves.cumsum(axis=1)))
    open_ = np.round(close * np.exp(random.normal(0, 0.01, shape)))
    traded = random.random(shape) >= halts
    traded[:, 0] = True
    columns = {
        "open": open_ * traded,
        "high": (np.maximum(open_, close) + random.integers(0, 5, shape)) * traded,
        "low": (np.minimum(open_, close) - random.integers(0, 5, shape)) * traded,
        "close": close,
        "volume": random.integers(1_000, 100_000, shape) * traded * 1.0,
    }
    return pl.DataFrame(
        {
            "symbol": np.repeat([f"{100_000 + stock}" for stock in range(n_stocks)], n_days),
            "time": np.tile(weekdays(n_days), n_stocks),
            **{name: values.ravel() for name, values in columns.items()},
        }
    )


def random_bars(*arguments, **options):
    return clean_prices(random_prices(*arguments, **options), MARKETS["krx"])
