import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from dartboard.errors import DartboardError
from dartboard.validation import ReverseWalkForwardSearch, WalkForward


def regime_change(n=400, at=250, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, (np.where(np.arange(n) < at, -X[:, 0], X[:, 0]) + rng.normal(size=n) * 0.5 > 0).astype(int)


@pytest.mark.parametrize("make", [LogisticRegression, SVC])
@pytest.mark.parametrize("wait", [0, 5])
def test_it_matches_a_plain_loop(make, wait):
    X, y = regime_change()
    known_at = np.arange(400) // 2
    for train, test in WalkForward(3, 20, known_at=known_at, label_end=known_at + wait).split(X):
        days = known_at[train]
        first_valid = days.max() - 14
        valid = train[days >= first_valid]
        best = (-1, 0)
        for size in [*range(20, first_valid, 25), first_valid]:
            rows = train[(days >= first_valid - size) & (days < first_valid) & (days + wait <= first_valid)]
            best = max(best, (make().fit(X[rows], y[rows]).score(X[valid], y[valid]), size))
        rows = train[days >= first_valid - best[1]]
        expected = make().fit(X[rows], y[rows]).predict(X[test])

        search = ReverseWalkForwardSearch(make(), valid_size=15, min_train=20, step=25, scoring="accuracy")
        search.fit(X[train], y[train], days, days + wait)
        assert search.train_size_ == best[1]
        assert search.predict(X[test]).tolist() == expected.tolist()


def test_it_drops_the_history_before_a_regime_change():
    X, y = regime_change()
    search = ReverseWalkForwardSearch(LogisticRegression(), valid_size=50, min_train=50, step=50)
    assert search.fit(pd.DataFrame(X), list(y)).train_size_ <= 150
    assert search.best_estimator_.coef_[0, 0] > 0


def test_ties_go_to_the_larger_window_and_one_class_windows_are_skipped():
    y = np.array([0, 1] * 5 + [1] * 30)
    search = ReverseWalkForwardSearch(DummyClassifier(), valid_size=10, min_train=10, step=15)
    search.fit(np.zeros((40, 1)), y)
    assert search.sizes_ == [10, 25, 30]
    np.testing.assert_equal(search.scores_, [np.nan, 1, 1])
    assert search.train_size_ == 30


def test_rwfv_is_the_splitter_around_the_search():
    X, y = regime_change(at=150)
    blocks = WalkForward(2, 50)
    plain = cross_val_score(LogisticRegression(), X, y, cv=blocks, scoring="roc_auc")
    reverse = cross_val_score(
        ReverseWalkForwardSearch(LogisticRegression()), X, y, cv=blocks, scoring="roc_auc"
    )
    assert reverse.mean() > max(0.9, plain.mean())


def test_a_validation_block_that_takes_everything_is_refused():
    with pytest.raises(DartboardError, match="valid_size=400 leaves nothing"):
        ReverseWalkForwardSearch(LogisticRegression(), valid_size=400).fit(*regime_change())
