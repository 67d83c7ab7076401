"""Pictures of the folds, and of the search over window sizes."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from dartboard.core.folds import Span
from dartboard.figures import ACCENT, FAINT, MODEL, figure, png, styled

_ROLES = {"train": FAINT, "validation": ACCENT, "test": MODEL}


@lru_cache(maxsize=32)
@styled()
def folds_plot(spans: tuple[Span, ...]) -> bytes:
    """A row per fold. Cells of a sweep share their folds, so the picture is remembered."""
    n_folds = max(fold for fold, *_ in spans) + 1
    drawing = figure(7, min(1.4 + 0.22 * n_folds, 8))
    axes = drawing.subplots()
    folds, roles, firsts, lasts = (np.array(values) for values in zip(*spans, strict=True))
    colours = [_ROLES[role] for role in roles]
    axes.hlines(folds, firsts, lasts, colours, linewidth=min(11, 300 / n_folds), capstyle="butt")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(ylabel="Fold", ylim=(n_folds - 0.4, -0.6))
    handles = [Patch(color=colour, label=role) for role, colour in _ROLES.items() if role in roles]
    drawing.legend(handles=handles, loc="outside upper right", ncols=3)
    return png(drawing)


@styled()
def window_search_plot(curves: Sequence[tuple[Sequence[int], np.ndarray, int]], metric: str) -> bytes:
    """Each fold's validation score by window size, with a dot on the size chosen."""
    drawing = figure(7, 3.6)
    drawing.set_layout_engine(None)
    axes = drawing.add_axes((0.11, 0.14, 0.87, 0.83))
    for fold, (sizes, scores, _) in enumerate(curves):
        axes.plot(sizes, scores, color=MODEL, alpha=0.25 + 0.75 * (fold + 1) / len(curves), linewidth=1)
    chosen = [(size, scores[list(sizes).index(size)]) for sizes, scores, size in curves]
    axes.scatter(*zip(*chosen, strict=True), color=ACCENT, zorder=3)
    axes.set(
        xlabel="Training window, in bars (dots are the chosen sizes; later folds are darker)", ylabel=metric
    )
    return png(drawing)
