from itertools import product

import numpy as np
import pytest
from arch.bootstrap import MCS, StepM
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dartboard.verdicts import bootstrap
from dartboard.verdicts.bootstrap import confidence_set, margin, p_values, weakest


def step_down(rows, inflation):
    return bootstrap.step_down([weakest(row[None], inflation) for row in rows])[0]


def gains(means, blocks=32, seed=0):
    """Rows whose t statistics are exactly `means`."""
    noise = np.random.default_rng(seed).normal(size=(len(means), blocks))
    return stats.zscore(noise, axis=1, ddof=1) + np.array(means)[:, None] / np.sqrt(blocks)


def test_p_values_match_a_count_of_all_sign_flips():
    rows = gains([2.5, 1.5, 0.2], blocks=8)
    flipped = stats.ttest_1samp(np.array(list(product([-1, 1], repeat=8)))[:, None] * rows, 0, axis=2)[0]
    observed = np.array([2.5, 1.5, 0.2]) - 1e-9
    assert p_values(rows, 1.0) == pytest.approx((flipped >= observed).mean(axis=0), abs=0.015)
    steps = [(flipped[:, step:].max(axis=1) >= observed[step]).mean() for step in range(3)]
    assert step_down(rows, 1.0) == pytest.approx(np.maximum.accumulate(steps), abs=0.015)


def test_with_many_blocks_it_agrees_with_students_t():
    row = gains([2.0], blocks=128)
    assert p_values(row, 1.0)[0] == pytest.approx(stats.t.sf(2, 127), abs=0.006)
    assert p_values(row, 4.0)[0] == pytest.approx(stats.t.sf(1, 127), abs=0.015)
    expected = stats.t.ppf(0.975, 127) * np.sqrt(128)
    assert margin(row[0], np.full(128, 1 / 128), 1.0) == pytest.approx(expected, rel=0.04)


def test_step_down_picks_the_same_models_as_arch():
    rows = gains([6, 4, 3.2, 2.0, 1.8, 1, 0, 0, -1, 0.5], blocks=128)
    peer = StepM(np.zeros(128), -rows.T, size=0.05, block_size=1, seed=0)
    peer.compute()
    assert np.flatnonzero(step_down(rows, 1.0) <= 0.05).tolist() == list(peer.superior_models) == [0, 1, 2]


def test_the_confidence_set_is_the_same_as_archs():
    rows = gains([10, 9.5, 9, 7.5, 5, 3, 0, 0], blocks=128)
    peer = MCS(-rows.T, size=0.05, block_size=1, seed=0)
    peer.compute()
    assert np.flatnonzero(confidence_set(rows, 1.0)).tolist() == list(peer.included) == [0, 1, 2, 3]


def test_a_model_that_equals_its_rival_shows_nothing_and_twins_stay_together():
    assert step_down(np.zeros((2, 16)), 1.0).tolist() == [1, 1]
    assert confidence_set(gains([9, 0])[[0, 0, 1]], 1.0).tolist() == [True, True, False]


def test_a_lead_in_three_blocks_alone_is_three_coin_tosses():
    assert p_values(np.array([[1.0, 1.0, 1.0] + [0.0] * 29]), 1.0)[0] == pytest.approx(1 / 8, abs=0.015)


@given(st.lists(st.floats(-5, 5), min_size=2, max_size=8), st.integers(8, 32), st.floats(1, 1.25))
def test_another_try_never_helps_and_a_repeat_never_hurts(means, blocks, inflation):
    rows = gains(means, blocks)
    corrected = step_down(rows, inflation)
    assert (corrected >= p_values(rows, inflation)).all()
    assert (corrected[1:] >= step_down(rows[1:], inflation)).all()
    assert step_down(np.vstack([rows, rows * 8]), inflation)[: len(rows)] == pytest.approx(corrected)
    assert confidence_set(rows, inflation)[np.argmax(rows.sum(axis=1))]
