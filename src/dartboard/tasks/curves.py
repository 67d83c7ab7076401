"""The few points that the report draws for a classifier."""

from typing import Any

import numpy as np
import polars as pl

from dartboard.metrics.counts import confusion

RECALLS = np.linspace(0.02, 1, 50)
BINS = 10
MAX_CLASSES = 20
"""A larger confusion matrix cannot be read on a page."""


def classifier_curves(predictions: pl.DataFrame, baseline: str) -> dict[str, Any]:
    """`confusion` counts; for two classes also `precision_recall`, the baseline's, and `calibration`."""
    target, prediction = (predictions[name].to_numpy().astype(np.int64) for name in ("target", "prediction"))
    classes = max(2, target.max() + 1, prediction.max() + 1)
    if classes > MAX_CLASSES:
        return {}
    curves = {"confusion": confusion(predictions, classes).tolist()}
    if classes > 2 or not target.any():
        return curves
    score = predictions["score"].to_numpy()
    curves["precision_recall"] = _precision_recall(target, score)
    curves["baseline_precision_recall"] = _precision_recall(
        target, predictions[f"baseline_{baseline}_score"].to_numpy()
    )
    if score.min() >= 0 and score.max() <= 1:
        curves["calibration"] = _calibration(target, score)
    return curves


def _precision_recall(target: np.ndarray, score: np.ndarray) -> list[list[float]]:
    """The precision of the strictest cut that reaches each recall."""
    _, level, sizes = np.unique(-score, return_inverse=True, return_counts=True)
    hits = np.bincount(level, target).cumsum()
    cuts = np.searchsorted(hits, RECALLS * hits[-1] - 1e-9)
    return np.round([RECALLS, (hits / sizes.cumsum())[cuts]], 4).tolist()


def _calibration(target: np.ndarray, score: np.ndarray) -> list[list[float]]:
    """The mean score and the share of positives in each tenth of the scores."""
    tenth = np.searchsorted(np.quantile(score, np.arange(1, BINS) / BINS), score)
    sizes = np.bincount(tenth)
    means = [np.bincount(tenth, values)[sizes > 0] / sizes[sizes > 0] for values in (score, target)]
    return np.round(means, 4).tolist()
