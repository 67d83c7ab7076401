"""One asset, traded bar by bar."""

from collections.abc import Callable

import numpy as np
import polars as pl

from dartboard.datasets.bar_samples import SAMPLE_ID
from dartboard.datasets.feature_rows import features_at
from dartboard.datasets.rolling import rolling_scaled
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.market.environment import TradingEnv
from dartboard.market.fills import Quotes, quote
from dartboard.market.rules import Market

MAX_BARS = 1_000_000


def build(data: Data, features: Callable[..., pl.DataFrame]) -> Samples:
    """Make a sample of each bar: a decision at its close, rewarded by the next bar's return.

    Halts stay in, since a holding lives through them. A gap in the file has no bars, and so no decisions.

    Parameters
    ----------
    data
        The prices of one symbol.
    features
        A `FeatureSet`, or a function of the bars and fundamentals.

    Returns
    -------
    Samples
        For the `trading` task.

    Examples
    --------
    >>> from dartboard.features import FeatureSet
    >>> len(build(Data(simulation={"n_stocks": 1, "n_days": 100}), FeatureSet("chart")))
    100
    """
    bars = data.bars
    if len(symbols := bars["symbol"].unique().sort()) > 1:
        raise DartboardError(
            f"dataset=trading trades one symbol, and the prices have {len(symbols):,}. "
            f"Set data.symbols={symbols[0]}, or data.symbols=each for a run per symbol."
        )
    if bars.height > MAX_BARS:
        raise DartboardError(
            f"dataset=trading takes up to {MAX_BARS:,} bars, and the prices have {bars.height:,}. "
            "Set a longer data.interval or a later data.start."
        )
    quotes = quotes_of(bars, data.market)
    table = bars.with_row_index("row").select(
        "symbol",
        "row",
        sample_id=SAMPLE_ID,
        known_at="time",
        label_end=pl.col("time").shift(-1),
        target=pl.Series(quotes.close / quotes.previous_close - 1).shift(-1),
    )
    return Samples(
        table,
        task="trading",
        headline="total_return",
        baselines=("buy_and_hold", "cash", "random"),
        features=features_at(features, data, np.arange(bars.height)),
        bars=bars,
        market=data.market,
    )


def quotes_of(bars: pl.DataFrame, market: Market) -> Quotes:
    columns = ("time", "open", "high", "low", "close", "traded", "fault")
    return quote(market.of(bars["symbol"][0]), *(bars[name].to_numpy() for name in columns))


def environment(
    data: Data, features: Callable[..., pl.DataFrame], window: int = 60, episode_length: int | None = 60
) -> TradingEnv:
    """The market for an agent of your own. Each feature is scaled by its own past, so no later bar shows."""
    samples = rolling_scaled(build(data, features))
    numbers = samples.inputs("table", np.arange(len(samples)))
    return TradingEnv(numbers, quotes_of(data.bars, data.market), window, episode_length)
