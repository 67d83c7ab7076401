"""Refusing bad settings and data by name, before any training."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from dartboard.errors import DartboardError


def whole(name: str, value: Any, most: int = 1_000_000, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise DartboardError(f"{name}={value}: give a whole number from {least} to {most:,}.")


def within(name: str, value: Any, least: float, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise DartboardError(f"{name}={value}: give a number from {least:g} to {most:g}.")


def one_of(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        listed = ", ".join(str(choice).lower() for choice in choices)
        raise DartboardError(f"{name}={value} is not known. Choose from {listed}.")


def numbers(estimator: Any, X: Any, fitting: bool = False, **options: Any) -> np.ndarray:
    """Rows or windows as an array, whose features must be those of the fit. `options` go to `check_array`."""
    if not fitting:
        check_is_fitted(estimator)
    array = check_array(X, allow_nd=True, input_name="X", estimator=estimator, **options)
    validate_data(estimator, array[:, -1] if array.ndim > 2 else X, reset=fitting, skip_check_array=True)
    return array


def floats(estimator: Any, X: Any, fitting: bool = False) -> np.ndarray:
    """As `numbers`, gaps allowed. A plain array skips the checks, which cost as much as a small fit."""
    known = vars(estimator)
    plain = type(X) is np.ndarray and X.dtype.char in "fd" and X.ndim > 1 and X.size > 0
    if plain and "feature_names_in_" not in known and (fitting or known.get("n_features_in_") == X.shape[-1]):
        known["n_features_in_"] = X.shape[-1]
        return X
    return numbers(estimator, X, fitting, dtype=[np.float64, np.float32], ensure_all_finite=False)


def targets(X: Any, y: Any) -> np.ndarray:
    """`y` as an array with no gap, and as long as `X`."""
    if y is None:
        raise DartboardError("fit requires y to be passed, but the target y is None.")
    y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    check_consistent_length(X, y)
    return y


def classes(X: Any, y: Any) -> np.ndarray:
    """As `targets`, with one class in each row."""
    check_classification_targets(y := column_or_1d(targets(X, y), warn=True))
    return y
