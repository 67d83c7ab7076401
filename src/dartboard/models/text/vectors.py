"""Text turned into vectors, under any scikit-learn classifier."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from dartboard.models.text.distinct import class_counts, class_weights, distinct
from dartboard.outputs import Outputs


class VectorClassifier(ClassifierMixin, BaseEstimator):
    """A `vectoriser` of strings, such as TF-IDF, Doc2vec or a frozen encoder, and a `classifier` on top.

    The vectoriser sees each distinct text once. Repeats reach the classifier as sample weights, as does
    `class_weight`; a classifier that takes no weights gets every row instead, unweighted.
    """

    input_kind = "text"

    def __init__(self, vectoriser: Any, classifier: Any, class_weight: str | None = "balanced") -> None:
        self.vectoriser = vectoriser
        self.classifier = classifier
        self.class_weight = class_weight

    def check(self, first_test: np.datetime64 | None) -> None:
        class_weights(np.ones((1, 2)), self.class_weight)
        if hasattr(self.vectoriser, "check"):
            self.vectoriser.check(first_test)

    def fit(self, X: Any, y: Any) -> VectorClassifier:
        texts, rows = distinct(X)
        self.classes_, counts = class_counts(rows, y)
        self.vectoriser_, self.classifier_ = clone(self.vectoriser), clone(self.classifier)
        vectors = self.vectoriser_.fit_transform(texts)
        if has_fit_parameter(self.classifier_, "sample_weight"):
            weights = counts * class_weights(counts, self.class_weight)
            text, code = np.nonzero(counts)
            self.classifier_.fit(vectors[text], self.classes_[code], sample_weight=weights[text, code])
        else:
            self.classifier_.fit(vectors[rows], np.asarray(y))
        self.outputs_ = getattr(self.vectoriser_, "outputs_", Outputs())
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._ask("predict", X)

    @available_if(lambda self: hasattr(self.classifier, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._ask("predict_proba", X)

    @available_if(lambda self: hasattr(self.classifier, "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._ask("decision_function", X)

    def _ask(self, method: str, X: Any) -> np.ndarray:
        check_is_fitted(self)
        texts, rows = distinct(X)
        return getattr(self.classifier_, method)(self.vectoriser_.transform(texts))[rows]
