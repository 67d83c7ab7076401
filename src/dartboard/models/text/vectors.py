"""Text turned into vectors, under any scikit-learn classifier."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from dartboard.models.text.distinct import class_counts, class_weights, distinct
from dartboard.outputs import Outputs
from dartboard.validation.timeline import fit_with_times, times_asked


class VectorClassifier(ClassifierMixin, BaseEstimator):
    """Classify texts by their vectors.

    Parameters
    ----------
    vectoriser
        A transformer of strings, such as TF-IDF, `Doc2Vec` or `FrozenEncoder`. It is given no repeats.
    classifier
        Any scikit-learn classifier. Repeats reach it as sample weights. One that takes no weights, or that
        asks for the samples' times, gets every row.
    class_weight
        `balanced` gives each class the same total weight, if the classifier takes weights. Or `None`.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = VectorClassifier(TfidfVectorizer(), LogisticRegression())
    >>> model.fit(["profit rose", "profit fell"], ["up", "down"]).predict(["sales rose"]).tolist()
    ['up']
    """

    input_kind = "text"

    def __init__(self, vectoriser: Any, classifier: Any, class_weight: str | None = "balanced") -> None:
        self.vectoriser = vectoriser
        self.classifier = classifier
        self.class_weight = class_weight

    @property
    def predicts_likeliest(self) -> bool:
        return type(self.classifier).__name__ in ("LogisticRegression", "RandomForestClassifier", "KernelSVC")

    def check(self, first_test: np.datetime64 | None) -> None:
        class_weights(np.ones((1, 2)), self.class_weight)
        for part in (self.vectoriser, self.classifier):
            if hasattr(part, "check"):
                part.check(first_test)

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> VectorClassifier:
        texts, rows = distinct(X)
        self.classes_, counts = class_counts(rows, y)
        self.vectoriser_, self.classifier_ = clone(self.vectoriser), clone(self.classifier)
        vectors = self.vectoriser_.fit_transform(texts)
        weights, weighs = (
            class_weights(counts, self.class_weight),
            has_fit_parameter(self.classifier_, "sample_weight"),
        )
        if weighs and not times_asked(self.classifier_):
            text, code = np.nonzero(counts)
            self.classifier_.fit(
                vectors[text], self.classes_[code], sample_weight=(counts * weights)[text, code]
            )
        else:
            others = {"sample_weight": weights[np.searchsorted(self.classes_, y)]} if weighs else {}
            fit_with_times(self.classifier_, vectors[rows], np.asarray(y), known_at, label_end, **others)
        first, second = (
            getattr(part, "outputs_", Outputs()) for part in (self.vectoriser_, self.classifier_)
        )
        self.outputs_ = first | second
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
