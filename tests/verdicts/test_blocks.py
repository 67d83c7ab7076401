import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from verdict_runs import predictions

from dartboard.verdicts.blocks import MAX_INFLATION, cut_blocks


def test_labels_that_only_touch_need_no_allowance():
    blocks = cut_blocks(predictions(horizon=1), 1000)
    assert (blocks.count, blocks.inflation, blocks.shortfall) == (32, 1.0, 1)
    assert np.bincount(blocks.of_row).tolist() == [30] * 32
    assert [edge[:10] for edge in blocks.edges[:2]] == ["2021-01-01", "2021-01-11"]


def test_the_allowance_is_the_share_of_covariance_that_crosses_block_edges():
    blocks = cut_blocks(predictions(days=400, stocks=1, horizon=20), 1000)
    day = np.arange(400)
    covariance = np.maximum(20 - abs(day[:, None] - day), 0)
    within = covariance[blocks.of_row[:, None] == blocks.of_row].sum()
    assert blocks.inflation == pytest.approx(covariance.sum() / within)
    assert blocks.shortfall == 1 and 1.2 < blocks.inflation <= MAX_INFLATION


@pytest.mark.parametrize(("days", "horizon"), [(120, 20), (7, 1), (1, 1)])
def test_a_short_period_is_told_how_much_longer_it_must_be_however_many_stocks_it_has(days, horizon):
    shortfall = cut_blocks(predictions(days=days, stocks=50, horizon=horizon), 1000).shortfall
    less, more = (
        predictions(days=int(days * shortfall * k) + 1, stocks=2, horizon=horizon) for k in (0.7, 1.3)
    )
    assert cut_blocks(less, 1000).shortfall > 1 == cut_blocks(more, 1000).shortfall


def test_one_long_halt_does_not_cost_the_other_samples_their_blocks():
    table = predictions(stocks=20)
    late = pl.when(pl.int_range(pl.len()) == 0).then(pl.col("label_end").max()).otherwise("label_end")
    assert cut_blocks(table.with_columns(label_end=late), 1000).count == 32


def test_undated_samples_are_dealt_evenly_and_repeats_stay_together():
    table = predictions(days=256, stocks=1).with_columns(known_at=None, label_end=None)
    blocks = cut_blocks(pl.concat([table, table]), 1000)
    assert np.bincount(blocks.of_row).tolist() == [4] * 128
    assert (blocks.of_row[:256] == blocks.of_row[256:]).all() and blocks.edges == []


@given(st.integers(1, 200), st.integers(1, 4), st.integers(0, 30), st.integers(0, 9))
def test_blocks_follow_time_keep_days_whole_and_ignore_row_order(days, stocks, horizon, seed):
    table = predictions(days=days, stocks=stocks, horizon=horizon)
    of_row = cut_blocks(table, 1000).of_row
    assert (np.diff(of_row) >= 0).all() and not np.ptp(of_row.reshape(days, stocks), axis=1).any()
    order = np.random.default_rng(seed).permutation(len(table))
    assert (cut_blocks(table[order], 1000).of_row == of_row[order]).all()
