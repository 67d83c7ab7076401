"""Simulated price series whose answer is known, for the forecasters and the trader."""

import numpy as np
import polars as pl


def price_table(close, volume=1000.0, symbol="SIM", every="D", open=None):
    close = np.asarray(close, float)
    open = np.append(close[0], close[:-1]) if open is None else np.asarray(open, float)
    time = np.datetime64("2015-01-01", "us") + np.arange(len(close)) * np.timedelta64(1, every)
    high, low = np.maximum(open, close), np.minimum(open, close)
    columns = {"time": time, "open": open, "high": high, "low": low, "close": close}
    return pl.DataFrame({"symbol": symbol, **columns, "volume": np.broadcast_to(volume, len(close)) * 1.0})


def seasonal(n=700, seed=0, growth=0.0):
    """A cycle of 20 bars, under noise of a tenth of its height."""
    steps, noise = np.arange(n), np.random.default_rng(seed).normal(0, 0.01, n)
    return price_table(100 * np.exp(growth * steps + 0.1 * np.sin(2 * np.pi * steps / 20) + noise))


def market(n=4000, seed=0, edge=0.004, every="h"):
    """Volume spikes on one bar in twelve, and each of the next three gains `edge` against noise of 0.5%.

    The mean return is taken out, so buy-and-hold earns nothing. With no edge it is a random walk.
    """
    random = np.random.default_rng(seed)
    spikes = random.random(n) < 1 / 12
    returns = edge * np.convolve(spikes, [0, 1, 1, 1])[:n] + random.normal(0, 0.005, n)
    volume = 1000 * random.lognormal(0, 0.2, n) * np.where(spikes, 4, 1)
    return price_table(100 * np.exp(np.cumsum(returns - returns.mean())), volume, every=every)
