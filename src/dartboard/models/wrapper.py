"""The base of estimators that add one step around another."""

from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags

from dartboard.outputs import Outputs


class Wrapper(MetaEstimatorMixin, BaseEstimator):
    """Holds `estimator`, and `estimator_` once fitted. What the inner model declares shows through."""

    estimator: Any
    estimator_: Any

    def __getattr__(self, name: str) -> Any:
        if name in ("input_kind", "window", "tasks", "costly", "classes_"):
            inner = self.__dict__.get("estimator_", self.__dict__.get("estimator"))
            if (value := getattr(inner, name, None)) is not None:
                return value
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def _inner_outputs(self) -> Outputs:
        return getattr(self.estimator_, "outputs_", Outputs())
