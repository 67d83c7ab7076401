"""Which of all the stocks will plunge?"""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from dartboard.datasets import winner_loser
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.market.survivors import LARGE, SMALL

RISKS = ("volatility", "volatility_forecast")


def build(
    data: Data,
    features: Callable[..., pl.DataFrame],
    fall: float = 0.2,
    rebalance: str = "monthly",
    horizon: int = 20,
    normalise: str = "rank",
    clip: float = 0.01,
    min_history: int = 60,
    min_price: float | None = None,
    min_value: float | None = None,
    most_liquid: int | None = None,
) -> Samples:
    """Make a sample of each stock in the universe, at the last close of each day, week or month.

    The universe, the features and the returns are those of `winner_loser`. A stock that is halted at the
    horizon therefore plunges if it reopens that much lower, and its label waits until then.

    The baselines are trailing and forecast volatility, each as it is and as its rank within the date.
    Volatility is highest after a crash, so the ranks can score better, and a model must not win merely by
    being given ranks. Where no stock is ever delisted, being `large` is a baseline too.

    Parameters
    ----------
    data
        The prices of several stocks, and any tables that the features read.
    features
        A `FeatureSet`, or a function of the bars and fundamentals.
    fall
        A Plunge loses this share or more, from the next open to the close `horizon` bars on.
    rebalance, horizon, normalise, clip, min_history, min_price, min_value, most_liquid
        As for `dartboard.datasets.winner_loser.build`.

    Returns
    -------
    Samples
        For the `classification` task, with each stock's `forward_return`.

    Examples
    --------
    >>> from dartboard.features import FeatureSet
    >>> build(Data(simulation={"n_stocks": 8, "n_days": 150}), FeatureSet("risk")).classes
    ('Other', 'Plunge')
    """
    if not isinstance(fall, float) or not 0 < fall < 1:
        raise DartboardError(f"dataset.fall={fall}: give a fraction, such as 0.2 for a fall of 20%.")
    stocks = winner_loser.build(
        data, features, rebalance, horizon, normalise, clip, min_history, min_price, min_value, most_liquid
    )
    risks = {name: -pl.col(f"baseline_low_{name}_score") for name in RISKS}
    risks |= {
        f"{name}_rank": ((risk.rank() - 0.5) / risk.count()).over("known_at") for name, risk in risks.items()
    }
    if SMALL in stocks.baselines:
        risks[LARGE] = -pl.col(f"baseline_{SMALL}_score")
    move = pl.col("forward_return").round(12)  # So that 800 / 1000 - 1 is a fall of 20%.
    table = stocks.table.select(
        pl.exclude("target", "on_time", "^baseline_.*$"),
        (move <= -fall).cast(pl.Int64).alias("target"),
        *(risk.alias(f"baseline_{name}_score") for name, risk in risks.items()),
    )
    return replace(
        stocks,
        table=table,
        task="classification",
        headline="roc_auc",
        baselines=tuple(risks),
        classes=("Other", "Plunge"),
        tune_threshold=True,
        strategy="avoid",
    )
