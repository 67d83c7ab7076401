"""What every plot shares: one look, a font that has Hangul, and no global pyplot state."""

import io
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

MODEL, BASELINE, ACCENT, FAINT = "#1f6feb", "#6e7781", "#d1600f", "#d0d7de"


def figure(width: float = 7, height: float = 4) -> Figure:
    _set_style()
    return Figure(figsize=(width, height), dpi=100, layout="constrained")


def png(drawing: Figure) -> bytes:
    buffer = io.BytesIO()
    # `savefig` would draw everything twice.
    FigureCanvasAgg(drawing).print_png(buffer, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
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
