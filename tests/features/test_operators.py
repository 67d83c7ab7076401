"""Each operator against pandas, or against its definition worked out window by window."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_bars import HALT, random_bars, typed_bars
from scipy import stats

from dartboard.features import FeatureSet, evaluation, passes
from dartboard.features.formulas import define
from dartboard.features.terms import source


def values(formula, bars):
    return FeatureSet(extra={"x": formula})(bars)["x"].to_numpy()


def line(window):
    steps = np.flatnonzero(~np.isnan(window))
    return stats.linregress(steps, window[steps])


def above_line(window):
    return window[-1] - line(window).intercept - line(window).slope * (len(window) - 1)


REFERENCES = {
    "sum(close, {n})": lambda window, volume: window.sum(),
    "count(close, {n})": lambda window, volume: window.count(),
    "mean(close, {n})": lambda window, volume: window.mean(),
    "std(close, {n})": lambda window, volume: window.std(),
    "max(close, {n})": lambda window, volume: window.max(),
    "min(close, {n})": lambda window, volume: window.min(),
    "rank(close, {n})": lambda window, volume: window.rank(pct=True),
    "quantile(close, {n}, 0.8)": lambda window, volume: window.quantile(0.8),
    "quantile(close, {n}, 1)": lambda window, volume: window.max(),
    "corr(close, volume, {n})": lambda window, volume: window.corr(volume),
    "argmax(close, {n})": lambda window, volume: window.apply(np.nanargmax, raw=True) + 1,
    "argmin(close, {n})": lambda window, volume: window.apply(np.nanargmin, raw=True) + 1,
    "skew(close, {n})": lambda window, volume: window.apply(lambda w: stats.skew(w[~np.isnan(w)]), raw=True),
    "slope(close, {n})": lambda window, volume: window.apply(lambda w: line(w).slope, raw=True),
    "rsquare(close, {n})": lambda window, volume: window.apply(lambda w: line(w).rvalue ** 2, raw=True),
    "residual(close, {n})": lambda window, volume: window.apply(above_line, raw=True),
}


@pytest.mark.parametrize("n", [7, 20])
@pytest.mark.parametrize("formula", REFERENCES)
def test_window_operators_match_pandas(formula, n):
    bars = random_bars(2, 60, halts=0.1)
    expected = []
    for own in bars.partition_by("symbol"):
        close, volume = (
            pd.Series(np.where(own["traded"], own[name], np.nan)) for name in ("close", "volume")
        )
        reference = REFERENCES[formula](close.rolling(n, min_periods=-(-n // 2)), volume)
        expected.append(reference.where(close.notna() & (close.index >= n - 1)))
    np.testing.assert_allclose(values(formula.format(n=n), bars), pd.concat(expected), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("lag(close, 1)", [np.nan, 100, np.nan, np.nan, 99]),
        ("previous_close", [np.nan, 100, np.nan, 110, 99]),
        ("change", [np.nan, 0.1, np.nan, -0.1, 0]),
        ("delta(close, 3)", [np.nan, np.nan, np.nan, -1, -11]),
        ("where(change > 0, 1, -1)", [np.nan, 1, np.nan, -1, -1]),
        ("fill(lag(close, 1), 7)", [7, 100, np.nan, 7, 99]),
        ("ema(close, 3)", [np.nan, np.nan, np.nan, 102, 100.5]),
        ("beta(2 * close + 1, close, 4)", [np.nan, np.nan, np.nan, 2, 2]),
        ("-close ** 2 / 100", [-100, -121, np.nan, -98.01, -98.01]),
        ("1 / (close - 99)", [1, 1 / 11, np.nan, np.nan, np.nan]),
        ("mean(close, 50)", [np.nan] * 5),
        (" Greater(CLOSE,\n 105)", [105, 110, np.nan, 105, 105]),
    ],
)
def test_worked_by_hand(formula, expected):
    np.testing.assert_allclose(values(formula, typed_bars(a=[100, 110, HALT, 99, 99])), expected, rtol=1e-6)


def test_a_flat_price_has_no_spread_whatever_came_before():
    bars = typed_bars(market="crypto", a=[1e9, 3e9, 0.1, 0.1, 0.1, 0.1])
    assert values("std(close, 3)", bars)[-1] == 0
    assert values("sum(abs(delta(close, 1)), 3)", bars)[-1] == 0
    assert np.isnan(values("rsquare(close, 3)", bars)[-1])


@given(st.integers(1, 45), st.integers(0, 99))
def test_any_window_length_sums_its_own_bars(n, seed):
    bars = random_bars(2, 40, seed)
    expected = bars.to_pandas().groupby("symbol")["volume"].rolling(n).sum()
    np.testing.assert_allclose(values(f"sum(volume, {n})", bars), expected, rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_values_do_not_depend_on_tiles_blocks_or_the_rows_kept(seed, monkeypatch):
    bars = random_bars(3, 701 + seed, seed, halts=0.1)
    formulas = [formula.format(n=n) for formula in REFERENCES for n in (1, 9, 16)]
    formulas += ["mean(log(max(ema(quantile(close, 3, 0.3), 4), 5)), 6) ** 2", "lag(lag(change, 3), 2)"]
    features = FeatureSet(extra=dict(zip(formulas, formulas, strict=True)))
    monkeypatch.setattr(passes, "TILE", 10_000)
    whole = features(bars)
    monkeypatch.setattr(passes, "TILE", 1)
    monkeypatch.setattr(evaluation, "BLOCK_ROWS", 500)
    assert features(bars).equals(whole)
    keep = np.random.default_rng(seed).random(bars.height) < 0.5 / 10**seed
    assert features(bars, keep=keep).equals(whole.filter(keep))


ODD = np.array([np.nan, np.inf, -np.inf, 0.0, 1.0, -2.5, 1e-310, 1e300])


@pytest.mark.parametrize(
    ("formula", "reference"),
    [
        ("x / y - x * y", lambda x, y: x / y - x * y),
        ("greater(x, y)", np.maximum),
        ("lesser(x, y)", np.minimum),
        ("sign(x) + sqrt(abs(y))", lambda x, y: np.sign(x) + np.sqrt(abs(y))),
        (
            "(x >= y) + 2 * (x != y)",
            lambda x, y: np.where(np.isnan(x) | np.isnan(y), np.nan, 2 * (x != y) + (x >= y)),
        ),
        ("last(x * y)", lambda x, y: pd.Series(x * y).replace([np.inf, -np.inf], np.nan).ffill()),
    ],
)
def test_compiled_steps_treat_odd_numbers_as_numpy_does(formula, reference):
    x, y = (axis.ravel() for axis in np.meshgrid(ODD, ODD))
    inputs = {source("x"): x, source("y"): y, source("age"): np.arange(64.0), source("mask"): np.ones(64)}
    found = np.empty(64)
    calculation = passes.Calculation([define("f", formula)], (), np.float64, source("mask"))
    calculation.run(inputs, None, np.array([found.ctypes.data]))
    with np.errstate(all="ignore"):
        expected = reference(x, y)
    np.testing.assert_array_equal(found, np.where(np.isfinite(expected), expected, np.nan))


def test_a_window_far_longer_than_the_data_is_missing():
    bars = random_bars(2, 30)
    for formula in (
        "lag(close, 1000000)",
        "std(close, 1000000)",
        "rank(close, 5000)",
        "quantile(close, 5000, 1)",
    ):
        assert np.isnan(values(formula, bars)).all()
