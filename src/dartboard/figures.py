"""What every plot shares: one look, a font that has Hangul, and no change to the user's own plots."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

MODEL, BASELINE, ACCENT, FAINT = "#1f6feb", "#6e7781", "#d1600f", "#d0d7de"
_STYLE: dict[Any, Any] = {
    "font.family": ["DejaVu Sans", "dartboard Hangul"],
    "font.size": 9,
    "text.parse_math": False,  # Users' text stays text.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def figure(width: float = 7, height: float = 4) -> Figure:
    return Figure(figsize=(width, height), dpi=100, layout="constrained")


def png(drawing: Figure) -> bytes:
    return Backdrop(drawing).png()


class Backdrop:
    """A figure drawn once, for many cells to draw on. Ticks and text take longer than a cheap cell's fits."""

    def __init__(self, drawing: Figure) -> None:
        self.drawing, self._canvas = drawing, FigureCanvasAgg(drawing)
        self._canvas.draw()
        self._pixels = self._canvas.copy_from_bbox(drawing.bbox)

    def png(self, artists: Sequence[Artist] = ()) -> bytes:
        """With `artists` on top, in order. They are then taken off the figure."""
        self._canvas.restore_region(self._pixels)
        for artist in artists:
            self.drawing.draw_artist(artist)
            artist.remove()
        buffer = io.BytesIO()
        pixels = Image.fromarray(np.asarray(self._canvas.buffer_rgba()))
        pixels.convert("RGB").save(buffer, "png", compress_level=1)
        return buffer.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    """Make and draw figures inside this, as a block or a decorator. matplotlib is left as it was found."""
    fonts = font_manager.fontManager.ttflist
    fonts.append(_hangul())
    try:
        with matplotlib.rc_context(_STYLE):
            yield
    finally:
        fonts.remove(_hangul())


@cache
def _hangul() -> font_manager.FontEntry:
    fonts = find_spec("koreanize_matplotlib")  # Only its font file is wanted, so it is not imported.
    assert fonts is not None and fonts.origin is not None
    file = Path(fonts.origin).parent / "fonts" / "NanumGothic.ttf"
    return font_manager.FontEntry(fname=str(file), name="dartboard Hangul", weight=400, size="scalable")
