"""Plain text from a filing: DART's own markup or the exchange's HTML.

Neither is well formed, so there is no tree: known tags are scanned in order, and anything else in angle
brackets is prose. Nothing is fetched or expanded, and time grows with the length alone.
"""

import html
import re
import unicodedata
from collections.abc import Iterator
from pathlib import PurePath

from dartboard.data.reading import files
from dartboard.errors import DartboardError

MAX_BODY = 64 * files.MB
MARKUP_START = r"(?i)^<(\?xml|!doctype|document|html|body|table|div|p)[\s>]"

_CELLS = {"td", "th", "te", "tu"}
_HIDDEN = {"style", "script", "head", "summary", "formula-version", "img"}
_BLOCKS = """address article blockquote body br caption center company-name correction cover cover-title
    dd div dl document document-name dt footer form h1 h2 h3 h4 h5 h6 header hr html image img-caption li
    library ol p part pgbrk pre section section-1 section-2 section-3 section-4 table-group title ul"""
_INLINE = """a b big col colgroup comment em extraction filename font i input insertion label link meta
    nobr o:p s small span strike strong sub sup tbody tfoot thead u wbr"""
_BLOCK_TAGS = frozenset(_BLOCKS.split())
_TAGS = {*_CELLS, *_HIDDEN, *_BLOCK_TAGS, *_INLINE.split(), "table", "tr"}
_ATTRIBUTE = r"""\s++[a-z_][\w:.-]*+(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]*+))?+"""
_TOKEN = re.compile(
    rf"<(/?)([a-z][a-z0-9:-]*+)((?:{_ATTRIBUTE})*+[\s\"]*+/?)>|<!--|<!\[CDATA\[|\]\]>|<[?!][a-z][^<>]*+>",
    re.I | re.A,
)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")


def body_text(raw: bytes, place: str) -> str:
    """The text of one filing, from its markup or from the ZIP that DART serves, less audit attachments."""
    if raw.startswith(b"PK"):
        archive = files.open_zip(raw, place)
        documents = [m for m in files.members(archive) if is_body(PurePath(m.filename))]
        if not documents:
            return ""
        raw = files.unzip(archive, min(documents, key=lambda member: len(member.filename)), MAX_BODY, place)
        if raw.startswith(b"PK\x03\x04"):
            raise DartboardError(f"{place}: holds another archive. Unpack it first.")
    files.check_size(len(raw), MAX_BODY, place)
    text = files.decode(raw, place)
    if re.match(r"\s*(<\?xml[^>]*>)?\s*<result>", text[:200]):  # DART's refusal, saved in place of a filing.
        return ""
    return markup_text(text, place)


def is_body(name: PurePath) -> bool:
    return name.suffix.lower() in (".xml", ".html", ".htm", ".txt", ".zip") and not re.search(
        r"_\d{5}$", name.stem
    )


def markup_text(markup: str, place: str) -> str:
    """A line for each paragraph and table row, with ` | ` between cells."""
    files.check_size(len(markup), MAX_BODY, place)
    lines = (" | ".join(filter(None, cells)) for cells, _ in _lines(markup))
    return unicodedata.normalize("NFC", "\n".join(filter(None, lines)))


def html_tables(markup: str, place: str) -> list[list[list[str]]]:
    """The rows of each table, as in the HTML that KIND and some brokers save under the name .xls."""
    files.check_size(len(markup), MAX_BODY, place)
    tables: dict[int, list[list[str]]] = {}
    for cells, table in _lines(markup):
        if table:
            tables.setdefault(table, []).append(cells)
    return list(tables.values())


def _tokens(markup: str) -> Iterator[tuple[str, str]]:
    """Each known tag, as "p" or "/p", with the text before it. The last tag is empty."""
    start = at = 0
    unclosed: set[str] = set()
    while match := _TOKEN.search(markup, at):
        at, name = match.end(), (match[2] or "").lower()
        if name and name not in _TAGS and "=" not in match[3] and not match[1]:
            continue  # Prose, such as <Note 1> or <CB>.
        text = markup[start : match.start()]
        hides = name in _HIDDEN and not match[1] and not (name == "img" and "src" in match[3].lower())
        if (hides or match[0] == "<!--") and name not in unclosed and not match[0].endswith("/>"):
            if end := re.compile(rf"</{name}\s*>" if name else "-->", re.I).search(markup, at):
                at = end.end()
            else:  # The text after it survives, and is not searched again.
                unclosed.add(name)
        start = at
        yield text, (match[1] or "") + name
    yield markup[start:], ""


def _lines(markup: str) -> Iterator[tuple[list[str], int]]:
    """The cells of each line, and the number of the table that it is a row of, or 0."""
    cells: list[str] = []
    pieces: list[str] = []
    tables, in_cell = 0, False
    plain = not _TOKEN.search(markup)
    for text, tag in _tokens(markup):
        pieces.append(text if plain else text.replace("\n", " "))
        name = tag.lstrip("/")
        if name in _BLOCK_TAGS:
            pieces.append("\n")
        elif name in _CELLS or name in ("tr", "table"):
            text = _clean("".join(pieces))
            pieces = []
            if in_cell:
                cells.append(" ".join(text.split()))
            else:
                yield from _paragraphs(text)
            if name not in _CELLS and cells:
                yield cells, tables
                cells = []
            tables += tag == "table"
            in_cell = tag in _CELLS
    text = _clean("".join(pieces))
    if cells or in_cell:
        yield [*cells, " ".join(text.split())], tables
    else:
        yield from _paragraphs(text)


def _paragraphs(text: str) -> Iterator[tuple[list[str], int]]:
    if text and not text.isspace():
        yield from (([" ".join(line.split())], 0) for line in text.split("\n"))


def _clean(text: str) -> str:
    """Only entities that end in a semicolon are entities: R&D and M&A stay."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), re.sub(r"&(amp;)?cr;", "\n", text))
    return _CONTROL.sub("", text)
