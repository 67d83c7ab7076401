"""Around any regressor: from windows of a price series to future prices, with intervals.

In both estimators `y` is (samples, horizon): each later close over the last known one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from dartboard.models.protocol import input_kind
from dartboard.models.scaling import Scaled
from dartboard.models.wrapper import Wrapper
from dartboard.outputs import Outputs
from dartboard.validation.timeline import Timeline, fit_with_times, take

FLOOR = 1e-3
"""No forecast falls below this share of the last close, so that its logarithm exists."""


class PricePaths(Scaled):
    """Scales the series, the first feature, together with its own future, so that one can feed the other.

    Log returns are divided by their root mean square, so that zero still means no change. `levels` are
    min-max scaled to [-1, 1]. A table model gets the last step's features, then the series' earlier values.
    Paths are smoothed as s[t] = `smoothing` * s[t-1] + (1 - `smoothing`) * x[t].
    """

    def __init__(
        self,
        estimator: Any,
        method: str = "standard",
        feature_names: Sequence[str] = (),
        levels: bool = False,
        smoothing: float = 0.0,
    ) -> None:
        super().__init__(estimator, method, feature_names)
        self.levels = levels
        self.smoothing = smoothing

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> PricePaths:
        complete = np.flatnonzero(~np.isnan(X[:, 0, 0]))
        if 0 < len(complete) < len(X):
            X, y, known_at, label_end = (take(values, complete) for values in (X, y, known_at, label_end))
        if self.levels:
            future = y * X[:, -1:, 0]
            low, high = min(np.nanmin(X[..., 0]), future.min()), max(np.nanmax(X[..., 0]), future.max())
            self.centre_, self.unit_ = (low + high) / 2, (high - low) / 2 or 1.0
        else:
            future = np.diff(np.log(y), prepend=0)
            self.centre_, self.unit_ = 0.0, np.sqrt(np.mean(future**2)) or 1.0
        scaled = (future - self.centre_) / self.unit_
        single = y.shape[1] == 1 and input_kind(self.estimator) == "table"
        super().fit(X, scaled[:, 0] if single else scaled, known_at, label_end)
        return self

    def _unfitted(self, y: np.ndarray) -> Any:
        whole = input_kind(self.estimator) == "sequence" or get_tags(self.estimator).target_tags.multi_output
        return clone(self.estimator) if whole or y.ndim == 1 else _PerHorizon(self.estimator)

    def transform(self, X: Any) -> np.ndarray:
        series = X[..., 0]
        # Before its first bar, a series is taken to have stood still.
        still = np.take_along_axis(series, np.isnan(series).argmin(axis=1)[:, None], 1) if self.levels else 0
        windows = super().transform(X)
        windows[..., 0] = (np.where(np.isnan(series), still, series) - self.centre_) / self.unit_
        if input_kind(self.estimator) == "sequence":
            return windows
        return np.column_stack([windows[:, -1], windows[:, :-1, 0]])

    def predict_runs(self, X: Any) -> np.ndarray:
        """(runs, samples, horizon). A model without `predict_runs` has one run."""
        inner, inputs = self.estimator_, self.transform(X)
        if hasattr(inner, "predict_runs"):
            scaled = inner.predict_runs(inputs)
        else:
            scaled = np.asarray(inner.predict(inputs), float).reshape(1, len(X), -1)
        future = scaled * self.unit_ + self.centre_
        paths = np.maximum(future / X[:, -1:, 0] if self.levels else np.exp(future.cumsum(axis=-1)), FLOOR)
        for step in range(1, paths.shape[-1]):
            paths[..., step] += self.smoothing * (paths[..., step - 1] - paths[..., step])
        return paths

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_runs(X).mean(axis=0)

    def out_of_range(self, X: Any) -> np.ndarray:
        """Which windows end at a level that training never saw."""
        position = (X[:, -1, 0] - self.centre_) / self.unit_
        return self.levels & (np.abs(position) > 1 + 1e-4)


class _PerHorizon(Wrapper):
    """A copy of a single-output regressor for each bar ahead. Later bars' outputs get a prefix."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> _PerHorizon:
        self.estimators_ = [fit_with_times(clone(self.estimator), X, bar, known_at, label_end) for bar in y.T]
        self.outputs_ = Outputs()
        for bar, fitted in enumerate(self.estimators_, 1):
            own = getattr(fitted, "outputs_", Outputs())
            metrics, curves, files = (
                {f"horizon_{bar}_{name}" if bar > 1 else name: value for name, value in values.items()}
                for values in (own.metrics, own.curves, own.files)
            )
            self.outputs_ |= Outputs(metrics, curves, own.tags, files)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.column_stack([fitted.predict(X) for fitted in self.estimators_])


class Calibrated(Wrapper):
    """Split conformal intervals. The last feature is each sample's volatility, which the model never sees.

    A first fit is scored on the last `calibration_size` of the samples. At each horizon, the `coverage`
    quantile of its absolute log errors, in units of volatility, sets the width. The model is then refitted on
    every sample. Without `coverage`, or with too few samples for that quantile, there is no interval.
    """

    def __init__(self, estimator: Any, coverage: float | None = 0.8, calibration_size: float = 0.25) -> None:
        self.estimator = estimator
        self.coverage = coverage
        self.calibration_size = calibration_size

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> Calibrated:
        def fitted(rows: Any) -> Any:
            data = (take(values, rows) for values in (X[..., :-1], y, known_at, label_end))
            return fit_with_times(clone(self.estimator), *data)

        self.widths_ = np.full(y.shape[1], np.nan)
        if self.coverage is not None:
            early, late = Timeline(len(X), known_at, label_end).tail(self.calibration_size)
            late = late[X[late, -1, -1] > 0]
            rank = int(np.ceil((len(late) + 1) * self.coverage))
            if len(early) and rank <= len(late):
                errors = np.abs(np.log(y[late] / fitted(early).predict(X[late, :, :-1])))
                self.widths_ = np.sort(errors / X[late, -1, -1:], axis=0)[rank - 1]
        self.estimator_ = fitted(slice(None))
        return self

    def predict_runs(self, X: Any) -> np.ndarray:
        return self.estimator_.predict_runs(X[..., :-1])

    def predict(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(X[..., :-1])

    def margins(self, X: Any) -> np.ndarray:
        """The interval runs from the forecast divided by these to the forecast multiplied by them."""
        return np.exp(X[:, -1, -1:] * self.widths_)

    @property
    def outputs_(self) -> Outputs:
        return self._inner_outputs()
