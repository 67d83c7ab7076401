"""The paths that large features take, on small ones."""

import numpy as np
import polars as pl
import pytest

from dartboard import make_samples
from dartboard.datasets import normalising, samples
from dartboard.features.feature_set import Origins


@pytest.mark.parametrize("seed", range(3))
def test_ranks_are_those_of_pandas_however_the_dates_are_grouped(seed, monkeypatch):
    monkeypatch.setattr(normalising, "SORTED_AT_ONCE", 10**seed)
    monkeypatch.setattr(normalising, "AT_ONCE", 1)
    rng = np.random.default_rng(seed)
    values = rng.choice([np.nan, -np.inf, -2.5, -1e-30, -0.0, 0.0, 1, 7, np.inf], (300, 5))
    features = pl.DataFrame(values).with_columns(symbol=pl.lit("A"), time=rng.integers(0, 40, 300))
    dates = features.drop("symbol").to_pandas().groupby("time")
    expected = (dates.rank() - 0.5) / dates.transform("count") - 0.5
    found = normalising.normalised(features, "rank", 0, Origins()).drop("symbol", "time")
    np.testing.assert_allclose(found.to_numpy(), expected, atol=1e-7)


@pytest.mark.parametrize("kind", ["table", "sequence"])
def test_inputs_are_the_same_with_no_second_copy_of_the_features(kind, monkeypatch):
    made = make_samples("direction", start="2018")
    rows = np.random.default_rng(0).integers(0, len(made), 100)
    expected = made.inputs(kind, rows, 4)
    monkeypatch.setattr(samples, "MAX_COPIED_NUMBERS", 0)
    np.testing.assert_array_equal(made.inputs(kind, rows, 4), expected, strict=True)
