from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from dartboard.datasets import direction, text
from dartboard.datasets.rolling import rolling_scaled
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError


def prices(symbol, closes, halted=()):
    rows = [
        (
            symbol,
            datetime(2024, 1, 1 + day),
            *[0.0 if day in halted else close] * 3,
            close,
            0.0 if day in halted else 9.0,
        )
        for day, close in enumerate(map(float, closes))
    ]
    return pl.DataFrame(
        rows, schema=["symbol", "time", "open", "high", "low", "close", "volume"], orient="row"
    )


def closes(bars, fundamentals=None):
    return bars.select("symbol", "time", "close")


def test_direction_by_hand_with_a_halt_and_an_unadjusted_split():
    listed = [
        prices("000010", [100, 110, 110, 105, 105], halted=[2]),
        prices("000020", [5000, 100, 101, 99, 99]),
    ]
    samples = direction.build(Data(prices=pl.concat(listed)), closes)
    table = samples.table.sort("symbol", "known_at")
    assert table.select(pl.col("known_at", "label_end").dt.day(), "target").rows() == [
        *[(1, 2, 1), (2, 4, 0), (4, 5, 0), (5, None, None)],
        *[(2, 3, 1), (3, 4, 0), (4, 5, 0), (5, None, None)],
    ]
    assert samples.outputs.metrics == {"left_out_halted": 1, "left_out_price_fault": 1}


def test_a_crash_before_delisting_is_known_to_be_real_only_once_the_stock_has_gone():
    listed = [prices("000010", [100, 20, 10]), prices("000020", [50] * 6)]
    first = direction.build(Data(prices=pl.concat(listed)), closes).table.row(0, named=True)
    assert (first["symbol"], first["target"], first["label_end"]) == ("000010", 0, datetime(2024, 1, 4))


def test_a_window_never_reaches_into_another_symbol():
    samples = direction.build(
        Data(prices=pl.concat([prices("A", [1, 2, 3]), prices("B", [7, 8, 9])])), closes
    )
    windows = samples.inputs("sequence", np.array([3, 4]), window=3)
    np.testing.assert_equal(windows[..., 0], [[np.nan, 7, 8], [1, 2, 3]])


def test_rolling_scaling_uses_each_symbols_own_past():
    values = np.random.default_rng(0).uniform(1, 2, size=20)
    samples = direction.build(Data(prices=pl.concat([prices("A", values * 9), prices("B", values)])), closes)
    scaled = rolling_scaled(samples).features["close"]
    assert scaled[20 + 14] == pytest.approx((values[14] - values[:15].mean()) / values[:15].std(ddof=1))


def test_start_and_end_are_both_included():
    data = Data(prices=prices("A", range(1, 9)), start="2024-01-03", end=20240105)
    assert data.prices["close"].to_list() == [3, 4, 5]


def test_real_and_simulated_tables_never_mix():
    data = Data(prices=prices("A", [1, 2]))
    assert data.fundamentals is None
    with pytest.raises(DartboardError, match=r"Set data\.filings"):
        _ = data.filings


def test_text_drops_repeats_and_joins_labels_that_differ_in_case():
    Path("news.csv").write_text(
        "문장,감성\n올랐다,Good\n내렸다,bad\n올랐다,Good\n또 올랐다,good\n모른다,\n", "utf-8"
    )
    samples = text.build(Data(texts="news.csv", text_column="문장", label_column="감성")).labelled()
    assert samples.classes == ("Good", "bad")
    assert samples.table.select("text", "target").rows() == [("올랐다", 0), ("내렸다", 1), ("또 올랐다", 0)]
    assert not samples.dated
