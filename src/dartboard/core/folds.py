"""What a run logs about its folds: their spans, the window search, and each fit's own outputs."""

import json
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.metrics import Metric
from dartboard.outputs import Outputs

_MAX_STRETCHES = 200

Span = tuple[int, str, np.generic, np.generic]
"""A fold's number, `train`, `validation` or `test`, and the first and last time of one stretch."""


class Step(NamedTuple):
    """How far an evaluation has come, after one of its fits."""

    fold: int
    folds: int
    share: float
    """Of all the rows that it trains on."""


@dataclass
class WindowSearch:
    """What RWFV tried before one test block."""

    metric: Metric
    sizes: list[int]
    scores: np.ndarray
    chosen: int
    valid: np.ndarray
    """The rows of its validation block."""


@dataclass
class Fold:
    train: np.ndarray
    test: np.ndarray
    predictions: pl.DataFrame
    outputs: Outputs
    """The fitted model's."""
    search: WindowSearch | None


def fold_outputs(folds: list[Fold]) -> Outputs:
    """A model's plain outputs are its last fit's. Its values and curves are also logged for every fold."""
    outputs = Outputs() | replace(folds[-1].outputs, files={})
    outputs.curves["fold_n_train"] = [len(fold.train) for fold in folds]
    if len(folds) > 1:
        for name in folds[-1].outputs.metrics:
            outputs.curves[f"fold_{name}"] = [fold.outputs.metrics.get(name, np.nan) for fold in folds]
        for number, fold in enumerate(folds[:-1]):
            outputs.curves |= {f"fold_{number}/{name}": curve for name, curve in fold.outputs.curves.items()}
    if sizes := [fold.search.chosen for fold in folds if fold.search]:
        outputs.curves["fold_train_size"] = list(sizes)
    return outputs


def fold_files(folds: list[Fold], samples: Samples) -> dict[str, bytes]:
    """The last fit's own files, the picture of the folds, and RWFV's scores."""
    from dartboard.core.plots import folds_plot, window_search_plot

    files = folds[-1].outputs.files | {"folds.png": folds_plot(tuple(_spans(folds, samples)))}
    if not (searches := [fold.search for fold in folds if fold.search]):
        return files
    name = searches[0].metric.name
    curves = [(search.sizes, search.metric.direction * search.scores, search.chosen) for search in searches]
    table = [
        {"fold": number, "chosen": chosen, "sizes": sizes, name: [None if np.isnan(s) else s for s in scores]}
        for number, (sizes, scores, chosen) in enumerate(curves)
    ]
    return files | {
        "rwfv_scores.json": json.dumps(table).encode(),
        "rwfv_scores.png": window_search_plot(curves, name),
    }


def _spans(folds: list[Fold], samples: Samples) -> list[Span]:
    known_at = samples.times[0]
    instants, position = np.unique(
        np.arange(len(samples)) if known_at is None else known_at, return_inverse=True
    )
    gap = max(1, len(instants) // _MAX_STRETCHES)
    spans: list[Span] = []
    for number, fold in enumerate(folds):
        parts = {"train": fold.train}
        if fold.search is not None:
            parts["validation"] = fold.search.valid
        for role, rows in (parts | {"test": fold.test}).items():
            used = np.unique(position[rows])
            for run in np.split(used, np.flatnonzero(np.diff(used) > gap) + 1) if len(used) else []:
                spans.append((number, role, instants[run[0]], instants[min(run[-1] + 1, len(instants) - 1)]))
    return spans
