"""The base of estimators that add one step around another."""

from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags

from dartboard.outputs import Outputs
from dartboard.validation.search import DECLARED, shown_through


class Wrapper(MetaEstimatorMixin, BaseEstimator):
    """Holds `estimator`, and `estimator_` once fitted. What the inner model declares shows through."""

    estimator: Any
    estimator_: Any
    _shown: tuple[str, ...] = DECLARED

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy for classes, and R² for values."""
        metric = accuracy_score if hasattr(self, "classes_") else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    @property
    def _inner(self) -> Any:
        return vars(self).get("estimator_", self.estimator)

    def __getattr__(self, name: str) -> Any:
        return shown_through(self, name, "estimator_", self._shown)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def _inner_outputs(self) -> Outputs:
        return getattr(self.estimator_, "outputs_", Outputs())


class WindowsOnlyMixin:
    """Tells scikit-learn that `X` is (samples, steps, features), and never a table."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
