"""Features for some of the bars."""

from collections.abc import Callable

import numpy as np
import polars as pl

from dartboard.datasets.source import Data
from dartboard.features import FeatureSet


def features_at(features: Callable[..., pl.DataFrame], data: Data, rows: np.ndarray) -> pl.DataFrame:
    """The features of these `rows` of `data.bars`, in ascending order.

    They are computed from all bars, so that a market-wide feature does not depend on which rows were chosen.
    """
    fundamentals = data.fundamentals if getattr(features, "needs_fundamentals", False) else None
    if not isinstance(features, FeatureSet):
        return features(data.bars, fundamentals)[rows]
    keep = np.zeros(data.bars.height, bool)
    keep[rows] = True
    return features(data.bars, fundamentals, keep)
