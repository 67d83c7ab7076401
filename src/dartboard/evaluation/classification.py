"""Classification metrics. Counts are pooled; ranking metrics are averaged over folds, whose scales differ."""

from collections.abc import Callable

import numpy as np
import polars as pl


def confusion(predictions: pl.DataFrame, n_classes: int) -> np.ndarray:
    """Counts, with a row per true class and a column per predicted class."""
    cells = predictions["target"].to_numpy() * n_classes + predictions["prediction"].to_numpy()
    return np.bincount(cells.astype(int), minlength=n_classes**2).reshape(n_classes, n_classes)


def count_metrics(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Metrics of one confusion matrix, or of a stack of them. A ratio of nothing to nothing is 0."""
    counts = counts.astype(float)
    hits = np.diagonal(counts, axis1=-2, axis2=-1)
    actual, flagged = counts.sum(axis=-1), counts.sum(axis=-2)
    total, correct = actual.sum(axis=-1), hits.sum(axis=-1)
    f1 = _ratio(2 * hits, actual + flagged)
    spread = (total**2 - (flagged**2).sum(axis=-1)) * (total**2 - (actual**2).sum(axis=-1))
    metrics = {
        "accuracy": _ratio(correct, total),
        "macro_f1": _ratio(f1.sum(axis=-1), (actual + flagged > 0).sum(axis=-1)),
        "mcc": _ratio(correct * total - (actual * flagged).sum(axis=-1), np.sqrt(spread)),
    }
    if counts.shape[-1] != 2:
        return metrics
    return metrics | {
        "f1": f1[..., 1],
        "precision": _ratio(hits[..., 1], flagged[..., 1]),
        "recall": _ratio(hits[..., 1], actual[..., 1]),
        "tp": counts[..., 1, 1],
        "fp": counts[..., 0, 1],
        "tn": counts[..., 0, 0],
        "fn": counts[..., 1, 0],
    }


def roc_auc(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """From the counts at each distinct score, highest first, along the last axis. Ties count half."""
    pairs = (negatives * (positives.cumsum(axis=-1) - positives / 2)).sum(axis=-1)
    return _ratio(pairs, positives.sum(axis=-1) * negatives.sum(axis=-1))


def pr_auc(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """Average precision, from the same counts as `roc_auc`."""
    precision = _ratio(positives.cumsum(axis=-1), (positives + negatives).cumsum(axis=-1))
    return _ratio((precision * positives).sum(axis=-1), positives.sum(axis=-1))


CURVE_METRICS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "roc_auc": roc_auc,
    "pr_auc": pr_auc,
}


def classification_metrics(predictions: pl.DataFrame, n_classes: int) -> dict[str, float]:
    metrics = {name: float(value) for name, value in count_metrics(confusion(predictions, n_classes)).items()}
    if n_classes != 2:
        return metrics
    target, fold = predictions["target"].to_numpy(), predictions["fold"].to_numpy()
    score = np.nan_to_num(predictions["score"].to_numpy(), nan=-np.inf)
    folds = [_counts_by_score(score[rows], target[rows]) for rows in (fold == k for k in np.unique(fold))]
    folds = [(positives, negatives) for positives, negatives in folds if positives.any() and negatives.any()]
    sizes = [positives.sum() + negatives.sum() for positives, negatives in folds]
    for name, metric in CURVE_METRICS.items():
        metrics[name] = (
            float(np.average([metric(*fold) for fold in folds], weights=sizes)) if folds else np.nan
        )
    return metrics


def _counts_by_score(score: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    groups = np.unique(-score, return_inverse=True)[1]
    return np.bincount(groups, weights=target), np.bincount(groups, weights=1 - target)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom == 0, 1, bottom)
