"""Plain text from a filing: DART's own markup or the exchange's HTML.

Neither is well formed, so there is no tree: known tags are scanned in order, and anything else in angle
brackets is prose. Nothing is fetched or expanded, and time grows with the length alone.
"""

import html
import re
import unicodedata
from pathlib import PurePath

from dartboard.data.reading import files
from dartboard.errors import DartboardError

MAX_BODY = 64 * files.MB
MAX_TAGS = 3_000_000
MARKUP_START = r"(?i)^<(\?xml|!doctype|document|html|body|table|div|p)[\s>]"

_CELL, _ROW, _TABLE = "\x01", "\x02", "\x03"
_BLOCKS = """address article blockquote body br caption center company-name correction cover cover-title
    dd div dl document document-name dt footer form h1 h2 h3 h4 h5 h6 header hr html image img-caption li
    library ol p part pgbrk pre section section-1 section-2 section-3 section-4 table-group title ul"""
_INLINE = """a b big col colgroup comment em extraction filename font i img input insertion label link meta
    nobr o:p s small span strike strong sub sup tbody tfoot thead u wbr"""
_MARKS = {
    **{slash + name: "" for name in _INLINE.split() for slash in ("", "/")},
    **{slash + name: "\n" for name in _BLOCKS.split() for slash in ("", "/")},
    **{slash + name: " " if slash else _CELL for name in ("td", "th", "te", "tu") for slash in ("", "/")},
    "tr": _ROW,
    "/tr": _ROW,
    "table": _TABLE,
    "/table": _TABLE,
}
_ATTRIBUTE = r"""\s++[A-Za-z_][\w:.-]*+(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]*+))?+"""
_TAG = re.compile(rf'<(/?[A-Za-z][\w:-]*+)((?:{_ATTRIBUTE})*+[\s"]*+/?)>', re.ASCII)
_HIDDEN = re.compile(
    r"<(?:(style|script|head|summary|formula-version|img(?![^<>]*src))(?:\s[^<>]*+)?(?<!/)>"
    r"|!(--)|!\[CDATA\[|[?!][a-z][^<>]*+>)",
    re.IGNORECASE,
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
    lines = []
    for row in _marked(markup, place).replace(_TABLE, _ROW).split(_ROW):
        prose, cells = _cells(row)
        lines += [" ".join(line.split()) for line in prose.split("\n")]
        lines.append(" | ".join(filter(None, cells)))
    return unicodedata.normalize("NFC", "\n".join(filter(None, lines)))


def html_tables(markup: str, place: str) -> list[list[list[str]]]:
    """The rows of each table, as in the HTML that KIND and some brokers save under the name .xls."""
    tables = (table.split(_ROW) for table in _marked(markup, place).split(_TABLE) if _CELL in table)
    return [[_cells(row)[1] for row in rows if _CELL in row] for rows in tables]


def _cells(row: str) -> tuple[str, list[str]]:
    """What stands before a row's first cell, and its cells."""
    prose, *cells = row.split(_CELL)
    return prose, [" ".join(cell.split()) for cell in cells]


def _marked(markup: str, place: str) -> str:
    """The text, with a mark in place of each tag that starts a cell, row, table or line."""
    files.check_size(len(markup), MAX_BODY, place)
    if markup.count("<") > MAX_TAGS:
        raise DartboardError(f"{place}: has more than the limit of {MAX_TAGS:,} tags. Remove it.")
    markup = _shown(_CONTROL.sub("", markup)).replace("]]>", "")
    first, *rest = _TAG.split(markup.replace("\n", " "))
    if rest:  # Without tags, it is plain text, whose own lines count.
        markup = first + "".join(
            _mark(name, attributes) + text for name, attributes, text in zip(*[iter(rest)] * 3, strict=True)
        )
    # Only entities that end in a semicolon are entities: R&D and M&A stay.
    markup = markup.replace("&amp;cr;", "\n").replace("&cr;", "\n")
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), markup)


def _mark(name: str, attributes: str) -> str:
    if (mark := _MARKS.get(name.lower())) is not None:
        return mark
    return "" if "=" in attributes or name[0] == "/" else f"<{name}{attributes}>"  # Prose, such as <CB>.


def _shown(markup: str) -> str:
    """Less comments, styles and metadata. One that is never closed hides nothing."""
    pieces, start, unclosed = [], 0, set()
    while match := _HIDDEN.search(markup, start):
        pieces.append(markup[start : match.start()])
        start, name = match.end(), (match[1] or match[2] or "").lower()
        if name and name not in unclosed:
            if end := re.compile("-->" if name == "--" else rf"</{name}\s*>", re.I).search(markup, start):
                start = end.end()
            else:
                unclosed.add(name)
    return "".join(pieces) + markup[start:]
