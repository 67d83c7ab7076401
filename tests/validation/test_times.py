"""The samples' times reach whatever asks for them, however it is wrapped."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from dartboard.models.scaling import Scaled
from dartboard.models.text.vectors import VectorClassifier
from dartboard.models.threshold import TunedThreshold
from dartboard.outputs import Outputs
from dartboard.validation import Holdout, ReverseWalkForwardSearch, WalkForward
from dartboard.validation.timeline import fit_with_times

DAYS = np.random.default_rng(0).permutation(np.arange(50).repeat(2))
X, Y = DAYS[:, None] * 1.0, np.arange(100) % 2
TIMES = {"known_at": DAYS, "label_end": DAYS + 5}
LAST_DAYS = []


class Timed(ClassifierMixin, BaseEstimator):
    """Its one feature is the day, so that it can tell whether the times are those of its own rows."""

    def __init__(self, setting=0):
        self.setting = setting

    def fit(self, X, y, known_at=None, label_end=None):
        assert np.array_equal(np.asarray(X)[:, 0], known_at) and np.array_equal(label_end, known_at + 5)
        LAST_DAYS.append(known_at.max())
        self.classes_, self.outputs_ = np.unique(y), Outputs({"rows": len(y)})
        return self

    def predict_proba(self, X):
        return np.full((len(X), 2), 0.5)

    def predict(self, X):
        return np.zeros(len(X), int)


@pytest.fixture(autouse=True)
def no_fits_yet():
    LAST_DAYS.clear()


def piped(last):
    return make_pipeline(FunctionTransformer(), last)


def search(estimator):
    return ReverseWalkForwardSearch(estimator, valid_size=10, min_train=100)


@pytest.mark.parametrize(
    ("model", "last_days"),
    [
        (piped(Timed()), [49]),
        (Scaled(piped(piped(Timed())), "none"), [49]),
        (FixedThresholdClassifier(Timed(), threshold=0.3), [49]),
        (VotingClassifier([("timed", Timed()), ("plain", LogisticRegression())]), [49]),
        (TunedThreshold(piped(Timed())), [35, 49]),
        (search(piped(Timed())), [35, 49]),
        (piped(search(Timed())), [35, 49]),
        (GridSearchCV(Timed(), {"setting": [1]}, cv=Holdout(10)), [35, 49]),
        (CalibratedClassifierCV(Timed(), cv=Holdout(10)), [35]),
    ],
)
def test_wrappers_hand_on_the_times_and_purge_their_own_splits(model, last_days):
    fit_with_times(clone(model), X, Y, **TIMES).predict(X)
    assert last_days == LAST_DAYS and not get_config()["enable_metadata_routing"]


@pytest.mark.parametrize("routing", [False, True])
def test_the_search_in_a_pipeline_under_cross_validation(routing):
    with config_context(enable_metadata_routing=routing):
        if routing:
            model = piped(search(Timed()).set_fit_request(known_at=True, label_end=True))
            cv, params = WalkForward(2, 5), TIMES
        else:
            model, cv = piped(search(Timed())), WalkForward(2, 5, **TIMES)
            params = {f"reversewalkforwardsearch__{name}": pd.Series(times) for name, times in TIMES.items()}
        cross_validate(model, pd.DataFrame(X), Y, cv=cv, params=params, error_score="raise")
    assert LAST_DAYS == [21, 35, 26, 40]


def test_the_classifier_of_text_vectors_gets_every_rows_times():
    texts, day = DAYS.astype(str), FunctionTransformer(lambda texts: np.array(texts, float)[:, None])
    assert VectorClassifier(day, Timed()).fit(texts, Y, **TIMES).outputs_.metrics == {"rows": 100}


def test_the_classifier_of_text_vectors_makes_its_own_decisions():
    texts, y = ["rose", "fell"] * 5, [1, 0] * 5
    for threshold, expected in ((0.01, 1), (0.99, 0)):
        classifier = FixedThresholdClassifier(LogisticRegression(), threshold=threshold)
        assert set(VectorClassifier(CountVectorizer(), classifier).fit(texts, y).predict(texts)) == {expected}


def test_what_a_model_declares_and_logs_shows_through_the_search():
    assert search(VectorClassifier(CountVectorizer(), Timed())).input_kind == "text"
    assert search(Timed()).fit(X, Y, **TIMES).outputs_.metrics == {"rows": 100}
