"""Features for some of the bars."""

from collections.abc import Callable

import numpy as np
import polars as pl

from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet


def features_at(features: Callable[..., pl.DataFrame], data: Data, rows: np.ndarray) -> pl.DataFrame:
    """The features of these `rows` of `data.bars`, in ascending order.

    They are computed from all bars, so that a market-wide feature does not depend on which rows were chosen.
    """
    fundamentals = data.fundamentals if getattr(features, "needs_fundamentals", False) else None
    if (
        fundamentals is not None
        and not data.bars["symbol"].is_in(fundamentals["symbol"].unique().implode()).any()
    ):
        raise DartboardError(
            f"data.prices and data.fundamentals share no symbol: they begin with {data.bars['symbol'][0]} "
            f"and {fundamentals['symbol'][0]}. Give both the stock's code, in a column or in the file's name."
        )
    if not isinstance(features, FeatureSet):
        return features(data.bars, fundamentals)[rows]
    keep = np.zeros(data.bars.height, bool)
    keep[rows] = True
    return features(data.bars, fundamentals, keep)
