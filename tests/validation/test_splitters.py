import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score

from dartboard.errors import DartboardError
from dartboard.validation import (
    CombinatorialPurged,
    Holdout,
    RandomHoldout,
    ReverseWalkForward,
    Timeline,
    WalkForward,
)

DAYS = np.datetime64("2022-01-01") + np.arange(10)


def as_lists(splitter, n):
    return [(train.tolist(), test.tolist()) for train, test in splitter.split(np.zeros(n))]


@st.composite
def timed_samples(draw):
    known_at = np.array(draw(st.lists(st.integers(0, 60), min_size=40, max_size=120)))
    waits = draw(st.lists(st.integers(0, 6), min_size=len(known_at), max_size=len(known_at)))
    assume(len(set(known_at)) >= 20)
    return {"known_at": known_at, "label_end": known_at + waits}


@pytest.mark.parametrize("train_size", [None, 12])
def test_without_times_it_matches_scikit_learn(train_size):
    ours = WalkForward(n_splits=3, test_size=7, train_size=train_size)
    assert as_lists(ours, 50) == as_lists(TimeSeriesSplit(3, test_size=7, max_train_size=train_size), 50)


def test_labels_that_end_after_the_test_block_begins_do_not_train():
    splitter = WalkForward(test_size=3, start="2022-01-06", known_at=DAYS, label_end=DAYS + 2)
    assert as_lists(splitter, 10) == [([0, 1, 2, 3], [5, 6, 7]), ([0, 1, 2, 3, 4, 5, 6], [8, 9])]


@pytest.mark.parametrize("start", ["2022-01-06", "2022/1/6", "2022.01.06", 20220106, "2022-01-05 12:00"])
def test_start_may_be_spelled_in_any_year_first_way(start):
    assert as_lists(Holdout(start=start, known_at=DAYS), 10) == [([0, 1, 2, 3, 4], [5, 6, 7, 8, 9])]


@given(timed_samples(), st.integers(1, 5))
def test_no_fold_trains_on_what_was_unknown_or_splits_an_instant(times, test_size):
    known_at, label_end = times.values()
    folds = list(WalkForward(test_size=test_size, **times).split(known_at))
    for train, test in folds:
        first = known_at[test].min()
        assert set(train) == set(np.flatnonzero((label_end <= first) & (known_at < first)))
        assert set(test) == set(np.flatnonzero(np.isin(known_at, known_at[test])))
    tested = np.concatenate([test for _, test in folds])
    assert sorted(tested) == np.flatnonzero(known_at >= known_at[tested].min()).tolist()


@given(timed_samples())
def test_cpcv_never_trains_on_a_label_that_overlaps_a_tested_one(times):
    known_at, label_end = times.values()
    folds = list(CombinatorialPurged(8, 1, embargo=0, **times).split(known_at))
    for train, test in folds:
        overlaps = (known_at[train, None] < label_end[test]) & (known_at[test] < label_end[train, None])
        assert not overlaps.any()
        assert not set(known_at[train]) & set(known_at[test])


def test_cpcv_by_hand():
    times = np.arange(12)
    folds = as_lists(CombinatorialPurged(4, 2, embargo=1, known_at=times, label_end=times + 2), 12)
    assert len(folds) == 6
    assert folds[0] == ([8, 9, 10, 11], [0, 1, 2, 3, 4, 5])
    assert folds[2] == ([5, 6, 7], [0, 1, 2, 9, 10, 11])


def test_both_walk_forwards_score_the_same_blocks():
    np.testing.assert_equal(
        WalkForward().folds(Timeline(103)), ReverseWalkForward(step=7).folds(Timeline(103))
    )


@pytest.mark.parametrize("cv", [ReverseWalkForward(), ReverseWalkForward(n_splits=2)])
def test_reverse_walk_forward_is_refused_as_scikit_learns_cv(cv):
    X, y = np.zeros((50, 1)), np.arange(50) % 2
    with pytest.raises(DartboardError, match="ReverseWalkForwardSearch"):
        cross_val_score(LogisticRegression(), X, y, cv=cv)
    with pytest.raises(DartboardError, match="ReverseWalkForwardSearch"):
        GridSearchCV(LogisticRegression(), {"C": [1]}, cv=cv).fit(X, y)


def test_a_random_holdout_keeps_class_shares():
    y = np.array([0] * 80 + [1] * 20)
    [(train, test)] = RandomHoldout().split(y, y)
    assert (len(train), len(test), y[test].sum()) == (90, 10, 2)


def test_scikit_learn_tools_accept_it():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X[:, 0] > 0
    assert cross_val_score(LogisticRegression(), X, y, cv=WalkForward()).min() > 0.85
    search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=WalkForward(test_size=10))
    assert search.fit(X, y, groups=np.arange(200) // 2).n_splits_ == 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": "2030-01-01"}, "nothing to test on"),
        ({"start": 2001}, "nothing to train on"),
        ({"start": "06/01/2022"}, "is not a date"),
        ({"test_size": 0}, "whole number of bars"),
        ({"test_size": 2.5}, "whole number of bars"),
        ({"n_splits": 0}, "1 or more"),
        ({"test_size": 2, "label_end": DAYS + 30}, "no sample whose label was known"),
    ],
)
def test_impossible_folds_are_refused(settings, message):
    with pytest.raises(DartboardError, match=message):
        as_lists(WalkForward(known_at=DAYS, **settings), 10)


def test_a_start_date_needs_times():
    with pytest.raises(DartboardError, match="Pass known_at"):
        list(WalkForward(start="2021-01-01").split(np.zeros((1000, 1))))
