"""What a run logs about its folds: their spans, the window search, and each fit's own outputs."""

import json
from dataclasses import dataclass

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.evaluation.plots import Span, folds_plot, window_search_plot
from dartboard.evaluation.predictions import LOWER_IS_BETTER
from dartboard.outputs import Outputs

_MAX_STRETCHES = 200


@dataclass
class WindowSearch:
    """What RWFV tried before one test block."""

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


def fold_outputs(folds: list[Fold], samples: Samples, search_metric: str) -> Outputs:
    """A model's plain outputs are its last fit's. Its values and curves are also logged for every fold."""
    outputs = Outputs() | folds[-1].outputs
    outputs.curves["fold_n_train"] = [len(fold.train) for fold in folds]
    if len(folds) > 1:
        for name in folds[-1].outputs.metrics:
            outputs.curves[f"fold_{name}"] = [fold.outputs.metrics.get(name, np.nan) for fold in folds]
        for number, fold in enumerate(folds[:-1]):
            outputs.curves |= {f"fold_{number}/{name}": curve for name, curve in fold.outputs.curves.items()}
    outputs.files["folds.png"] = folds_plot(tuple(_spans(folds, samples)))
    searches = [fold.search for fold in folds if fold.search is not None]
    return outputs | _search_outputs(searches, search_metric) if searches else outputs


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


def _search_outputs(searches: list[WindowSearch], metric: str) -> Outputs:
    sign = -1 if metric in LOWER_IS_BETTER else 1
    curves = [(search.sizes, sign * search.scores, search.chosen) for search in searches]
    table = [
        {
            "fold": number,
            "chosen": chosen,
            "sizes": sizes,
            metric: [None if np.isnan(s) else s for s in scores],
        }
        for number, (sizes, scores, chosen) in enumerate(curves)
    ]
    return Outputs(
        curves={"fold_train_size": [chosen for *_, chosen in curves]},
        files={
            "rwfv_scores.json": json.dumps(table).encode(),
            "rwfv_scores.png": window_search_plot(curves, metric),
        },
    )
