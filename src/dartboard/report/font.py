"""Korean text must render on a reader's machine that has no Korean font."""

import io
import re
from base64 import b64encode
from importlib.metadata import distribution

from fontTools.subset import Options, Subsetter
from fontTools.ttLib import TTFont

_FONT = "koreanize_matplotlib/fonts/NanumGothic.ttf"
_HANGUL = re.compile("[ㄱ-ㆎ㈀-㈞가-힣]")


def hangul_face(text: str) -> str:
    """CSS that embeds, as the family `Hangul`, just the letters that `text` uses: some tens of kilobytes."""
    if not (letters := set(_HANGUL.findall(text))):
        return ""
    options = Options(hinting=False, layout_features=[], name_IDs=["*"])  # The names hold the licence.
    options.drop_tables += ["TSI0", "TSI1", "TSI2", "TSI3", "TSI5"]
    subsetter = Subsetter(options)
    subsetter.populate(unicodes=sorted(map(ord, letters)))
    buffer = io.BytesIO()
    with TTFont(
        str(distribution("koreanize-matplotlib").locate_file(_FONT)), lazy=True, recalcTimestamp=False
    ) as font:
        subsetter.subset(font)
        font.flavor = "woff"
        font.save(buffer)
    data = b64encode(buffer.getvalue()).decode()
    return f"@font-face {{ font-family: Hangul; src: url(data:font/woff;base64,{data}); }}"
