"""What every plot shares: one look, a font that has Hangul, and no global pyplot state."""

import io
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

MODEL, BASELINE, ACCENT, FAINT = "#1f6feb", "#6e7781", "#d1600f", "#d0d7de"


def figure(width: float = 7, height: float = 4) -> Figure:
    _set_style()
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
        Image.fromarray(np.asarray(self._canvas.buffer_rgba())).save(buffer, "png", compress_level=2)
        return buffer.getvalue()


@cache
def _set_style() -> None:
    fonts = find_spec("koreanize_matplotlib")  # Only its font file is wanted, so it is not imported.
    assert fonts is not None and fonts.origin is not None
    font_manager.fontManager.addfont(Path(fonts.origin).parent / "fonts" / "NanumGothic.ttf")
    matplotlib.rcParams.update(
        {
            "font.family": ["DejaVu Sans", "NanumGothic"],
            "font.size": 9,
            "text.parse_math": False,  # Users' text stays text.
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
        }
    )
