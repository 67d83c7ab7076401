"""Text beside price features: does a filing add anything to what prices already said?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import QuantileTransformer
from sklearn.utils.validation import check_is_fitted

from dartboard.errors import DartboardError
from dartboard.models.text.distinct import distinct
from dartboard.outputs import Outputs
from dartboard.validation.timeline import Timeline, take

MONTH_C = 4.0
"""Loose enough for a month's intercept to absorb a crash."""


class TextMarket(ClassifierMixin, BaseEstimator):
    """One logistic regression on ranked price features and on the `vectoriser`'s view of the text.

    A crash fells every stock at once, and filings come in seasons, so a plain fit learns who happened to file
    before a crash. Here each calendar month weighs the same and has an intercept of its own, which prediction
    leaves out: the weights say which filings do worse than others of their month.

    Parameters
    ----------
    vectoriser
        A transformer of strings, or `None` to read no text.
    C
        The inverse penalty on price features.
    text_C, valid_size
        The text's inverse penalty is chosen among `text_C` by ROC AUC on the latest `valid_size` of the
        training data, with ties to the first. 0 leaves the text out.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> X = pd.DataFrame({"text": ["rights issue", "dividend"] * 20, "volatility": np.arange(40) // 2})
    >>> model = TextMarket(TfidfVectorizer()).fit(X, [1, 0] * 20)
    >>> model.predict(X[:2]).tolist()
    [1, 0]
    """

    input_kind = "text_table"
    predicts_likeliest = True

    def __init__(
        self,
        vectoriser: Any,
        C: float = 0.001,
        text_C: float | Sequence[float] = (0, 0.03, 1),
        valid_size: float = 0.3,
    ) -> None:
        self.vectoriser = vectoriser
        self.C = C
        self.text_C = text_C
        self.valid_size = valid_size

    def check(self, first_test: np.datetime64 | None = None) -> None:
        strengths = np.array([self.C, *np.atleast_1d(self.text_C)])
        if len(strengths) < 2 or strengths.dtype.kind not in "if" or (strengths < 0).any():
            raise DartboardError("model.C and model.text_C take numbers of 0 or more.")
        if hasattr(self.vectoriser, "check"):
            self.vectoriser.check(first_test)

    def without_text(self) -> TextMarket:
        """The same model, unfitted, on the price features alone."""
        return clone(self).set_params(vectoriser=None, text_C=0)

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> TextMarket:
        self.check()
        self.classes_, y = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise DartboardError(f"text_market tells two classes apart, and was given {len(self.classes_)}.")
        months = np.zeros(len(y)) if known_at is None else np.asarray(known_at).astype("datetime64[M]")
        self.text_C_ = self._choose(X, y, months, Timeline(len(y), known_at, label_end))
        self._fit_columns(X)
        self.coef_, self.intercept_ = self._weights(self._columns(X), y, months, self.text_C_)
        self.outputs_ = getattr(self.vectoriser_, "outputs_", Outputs()) | Outputs({"text_C": self.text_C_})
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        chance = expit(self._columns(X) @ self.coef_ + self.intercept_)
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _choose(self, X: Any, y: np.ndarray, months: np.ndarray, timeline: Timeline) -> float:
        choices = np.atleast_1d(self.text_C).astype(float)
        train, valid = timeline.tail(self.valid_size)
        if len(choices) == 1 or len(set(y[train])) < 2 or len(set(y[valid])) < 2:
            return float(choices[0])
        inner = clone(self)
        inner._fit_columns(take(X, train))
        past, later = inner._columns(take(X, train)), inner._columns(take(X, valid))
        weights = [inner._weights(past, y[train], months[train], choice)[0] for choice in choices]
        return float(choices[np.argmax([roc_auc_score(y[valid], later @ each) for each in weights])])

    def _fit_columns(self, X: Any) -> None:
        numbers = X.drop(columns="text")
        self.numbers_ = numbers.columns[numbers.notna().any()].tolist()
        if not self.numbers_:
            raise DartboardError(
                "No training filing has a price feature yet. Give prices that begin earlier."
            )
        self.ranks_ = QuantileTransformer(n_quantiles=min(200, len(X)), subsample=None).fit(
            numbers[self.numbers_]
        )
        self.vectoriser_ = (
            None if self.vectoriser is None else clone(self.vectoriser).fit(distinct(X["text"])[0])
        )

    def _columns(self, X: Any) -> sparse.csr_array:
        """Ranks among the training rows, with variance 1 and gaps at the median, and then the text."""
        ranks = np.nan_to_num(self.ranks_.transform(X[self.numbers_]) - 0.5) * 12**0.5
        if self.vectoriser_ is None:
            return sparse.csr_array(ranks)
        texts, rows = distinct(X["text"])
        return sparse.hstack([ranks, sparse.csr_array(self.vectoriser_.transform(texts))[rows]], format="csr")

    def _weights(
        self, columns: Any, y: np.ndarray, months: np.ndarray, text_C: float
    ) -> tuple[np.ndarray, float]:
        """Scaling a column by √C gives it an inverse penalty of C in a fit whose own is 1."""
        scales = np.full(columns.shape[1], text_C**0.5)
        scales[: len(self.numbers_)] = self.C**0.5
        used = np.flatnonzero(scales)
        _, month, sizes = np.unique(months, return_inverse=True, return_counts=True)
        intercepts = sparse.eye_array(len(sizes), format="csr")[month] * MONTH_C**0.5
        design = sparse.hstack([columns[:, used] * scales[used], intercepts], format="csr")
        fitted = LogisticRegression(max_iter=1000).fit(design, y, sample_weight=sizes.mean() / sizes[month])
        scales[used] *= fitted.coef_[0, : len(used)]
        return scales, float(fitted.intercept_[0])
