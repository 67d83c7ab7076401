"""Pictures of the folds, and of the search over window sizes."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from dartboard.core.folds import Span
from dartboard.figures import ACCENT, FAINT, MODEL, Backdrop, figure, png, styled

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
    every = np.concatenate([scores for _, scores, _ in curves])
    every = every[np.isfinite(every)] if np.isfinite(every).any() else np.zeros(1)
    ticks = MaxNLocator(4).tick_values(every.min(), every.max())
    backdrop = _search_frame(max(sizes[-1] for sizes, _, _ in curves), ticks[0], ticks[-1], metric)
    [axes] = backdrop.drawing.axes
    shades = [to_rgba(MODEL, 0.25 + 0.75 * (fold + 1) / len(curves)) for fold in range(len(curves))]
    lines = LineCollection([np.column_stack(curve[:2]) for curve in curves], colors=shades, linewidths=1)
    chosen = [(size, scores[list(sizes).index(size)]) for sizes, scores, size in curves]
    dots = axes.plot(*zip(*chosen, strict=True), "o", color=ACCENT)
    return backdrop.png([axes.add_collection(lines, autolim=False), *dots])


@lru_cache(maxsize=16)
def _search_frame(longest: int, low: float, high: float, metric: str) -> Backdrop:
    drawing, margin = figure(7, 3.6), 0.03 * (high - low)
    drawing.set_layout_engine(None)
    axes = drawing.add_axes((0.11, 0.14, 0.87, 0.83))
    axes.set(xlim=(0, 1.03 * longest), ylim=(low - margin, high + margin), ylabel=metric)
    axes.set_xlabel("Training window, in bars (dots are the chosen sizes; later folds are darker)")
    return Backdrop(drawing)
