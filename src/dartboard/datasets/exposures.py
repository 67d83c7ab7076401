"""What a ranking is to be neutral to, and which of its stocks can be sold short."""

from typing import Any

import numpy as np
import polars as pl

from dartboard.datasets.feature_rows import input_at
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError

MISSING = 0.1
"""An exposure that a larger share of the samples lack gets a caveat."""


def exposures(data: Data, rows: np.ndarray, neutral: Any, shortable: Any) -> list[pl.Series]:
    """For these `rows` of the bars: `neutral_<name>` for each name in `neutral`, and perhaps `shortable`."""
    names = [] if neutral is None else neutral if isinstance(neutral, list | tuple) else [neutral]
    found = {f"neutral_{name}": _read("neutral", name, data, rows) for name in names}
    if shortable is not None:
        flags = _read("shortable", shortable, data, rows)
        if not flags.dtype.is_numeric() or not flags.drop_nulls().is_in([0.0, 1.0]).all():
            raise DartboardError(
                f"dataset.shortable={shortable} must be 1 for a stock that can be sold short, and otherwise "
                "0 or missing. Give such a column, or a comparison such as 'market_cap>1e12'."
            )
        found["shortable"] = flags.fill_null(0) == 1
    return [column.alias(name) for name, column in found.items()]


def exposure_tags(columns: list[pl.Series]) -> dict[str, str]:
    """A caveat, where many samples lack an exposure."""
    lacking = [
        f"{share:.0%} have no {column.name.removeprefix('neutral_')}"
        for column in columns
        if (share := column.null_count() / len(column)) > MISSING
    ]
    text = f"Of the samples, {' and '.join(lacking)}. They count as one group, and are not neutral within it."
    return {"caveat_neutral": text} if lacking else {}


def _read(setting: str, name: Any, data: Data, rows: np.ndarray) -> pl.Series:
    if not isinstance(name, str) or not name.strip():
        raise DartboardError(f"dataset.{setting}={name}: give the name of a column in data.tables.")
    try:
        column = input_at("log(market_cap)" if name == "size" else name, data, rows)
    except DartboardError as error:
        size = " size is the log of market_cap." * (name == "size")
        raise DartboardError(f"dataset.{setting}={name}:{size} {error}") from None
    if column.null_count() == len(column):
        raise DartboardError(
            f"dataset.{setting}={name} has no value for any sample. Check its table's symbols and dates."
        )
    return column
