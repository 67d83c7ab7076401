"""Around any regressor: from windows of a price series to future prices, with intervals.

In both estimators `y` is (samples, horizon): each later close over the last known one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from dartboard.errors import DartboardError
from dartboard.models import checks
from dartboard.models.protocol import input_kind
from dartboard.models.scaling import Scaled
from dartboard.models.wrapper import WindowsOnlyMixin, Wrapper
from dartboard.outputs import Outputs
from dartboard.validation.fits import Fit
from dartboard.validation.timeline import Timeline, fit_with_times, take

FLOOR = 1e-3
"""No forecast falls below this share of the last close, so that its logarithm exists."""


class PricePaths(WindowsOnlyMixin, Scaled):
    """Forecast a price's next closes with any regressor.

    `X` is windows whose first feature is the series. `y` and the forecasts are (samples, horizon): each later
    close over the last known one. The series is scaled together with its own future, so that one can feed the
    other. A table model gets the last step's features, then the series' earlier values.

    Parameters
    ----------
    estimator
        A regressor. One with a single output is fitted once for each bar ahead.
    method, feature_names
        As for `Scaled`, for the other features.
    levels
        Whether the series is prices, which are min-max scaled to [-1, 1]. Otherwise it is log returns, which
        are divided by their root mean square, so that zero still means no change.
    smoothing
        The a in s[t] = a * s[t-1] + (1 - a) * x[t], along each forecast path.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> X, y = np.full((9, 3, 1), np.log(1.1)), np.tile([1.1, 1.21], (9, 1))
    >>> PricePaths(Ridge()).fit(X, y).predict(X[:1]).round(2).tolist()
    [[1.1, 1.21]]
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
        X, y = _checked(X, y)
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

    def _scale(self, X: np.ndarray) -> np.ndarray:
        series = X[..., 0]
        # Before its first bar, a series is taken to have stood still.
        still = np.take_along_axis(series, np.isnan(series).argmin(axis=1)[:, None], 1) if self.levels else 0
        windows = super()._scale(X)
        windows[..., 0] = (np.where(np.isnan(series), still, series) - self.centre_) / self.unit_
        if input_kind(self.estimator) == "sequence":
            return windows
        return np.column_stack([windows[:, -1], windows[:, :-1, 0]])

    def predict_runs(self, X: Any) -> np.ndarray:
        """(runs, samples, horizon). A model without `predict_runs` has one run."""
        inputs, inner = self.transform(X), self.estimator_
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
            prefix = f"horizon_{bar}_" if bar > 1 else ""
            self.outputs_.tags |= own.tags
            for kind in ("metrics", "curves", "files"):
                getattr(self.outputs_, kind).update({prefix + k: v for k, v in getattr(own, kind).items()})
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.column_stack([fitted.predict(X) for fitted in self.estimators_])


class Calibrated(WindowsOnlyMixin, Wrapper):
    """Split conformal intervals around `PricePaths`.

    The last feature is each sample's volatility, which the model never sees. A first fit is scored on the
    latest samples. At each horizon, a quantile of its absolute log errors, in units of volatility, sets the
    width. The model is then refitted on every sample.

    Parameters
    ----------
    estimator
        A `PricePaths`.
    coverage
        The share of closes that an interval should hold. With `None`, or too few samples, there is none.
    calibration_size
        How many of the latest instants are scored, or below 1 their share.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> returns = np.random.default_rng(0).normal(0, 0.01, (2000, 3))
    >>> X, y = np.dstack([returns[:, :2], np.full((2000, 2), 0.01)]), np.exp(returns[:, 2:])
    >>> Calibrated(PricePaths(Ridge()), coverage=0.95).fit(X, y).margins(X[:1]).round(2).tolist()
    [[1.02]]
    """

    def __init__(self, estimator: Any, coverage: float | None = 0.8, calibration_size: float = 0.25) -> None:
        self.estimator = estimator
        self.coverage = coverage
        self.calibration_size = calibration_size

    def fit(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> Calibrated:
        X, y = _checked(checks.floats(self, X, fitting=True), y)
        if X.shape[2] < 2:
            raise DartboardError("X has 1 feature(s). Give the series first, and its volatility last.")
        whole = Fit(self.estimator, X[..., :-1], y, known_at, label_end)
        self.widths_ = np.full(y.shape[1], np.nan)
        if split := self._split(X, known_at, label_end):
            early, late, rank = split
            errors = np.abs(np.log(y[late] / whole.on(early).run().predict(X[late, :, :-1])))
            self.widths_ = np.sort(errors / X[late, -1, -1:], axis=0)[rank - 1]
        self.estimator_ = whole.run()
        return self

    def inner_fits(self, X: Any, y: Any, known_at: Any = None, label_end: Any = None) -> list[Fit]:
        """The one or two fits that `fit` runs."""
        whole = Fit(self.estimator, X[..., :-1], y, known_at, label_end)
        return [whole.on(split[0]), whole] if (split := self._split(X, known_at, label_end)) else [whole]

    def _split(self, X: Any, known_at: Any, label_end: Any) -> tuple[np.ndarray, np.ndarray, int] | None:
        """The first fit's rows, those that score it, and the rank of the error that sets the width."""
        if self.coverage is None:
            return None
        early, late = Timeline(len(X), known_at, label_end).tail(self.calibration_size)
        late = late[X[late, -1, -1] > 0]
        rank = int(np.ceil((len(late) + 1) * self.coverage))
        return (early, late, rank) if len(early) and rank <= len(late) else None

    def predict_runs(self, X: Any) -> np.ndarray:
        return self.estimator_.predict_runs(X[..., :-1])

    def predict(self, X: Any) -> np.ndarray:
        X = checks.floats(self, X)
        return self.estimator_.predict(X[..., :-1])

    def margins(self, X: Any) -> np.ndarray:
        """The interval runs from the forecast divided by these to the forecast multiplied by them."""
        return np.exp(X[:, -1, -1:] * self.widths_)


def _checked(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Windows, and later closes over the last known one."""
    X, y = np.asarray(X), checks.targets(X, y)
    if X.ndim != 3 or y.ndim != 2 or (y <= 0).any():
        raise DartboardError(
            f"X has the shape {X.shape}, and y {y.shape}. Give windows of (samples, steps, features), and "
            "(samples, horizon) of later closes over the last known one, all above 0."
        )
    return X, y
