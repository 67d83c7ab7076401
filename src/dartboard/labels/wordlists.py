"""Reading the lexicon's folder: text files that users edit."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dartboard.data.reading.files import decode
from dartboard.errors import DartboardError

LABELS = ("Up", "Down", "Stay")
GRAMMAR = ("undo", "shrink", "grow", "worsen", "improve", "negate", "burden", "link", "ignore")
MAX_FILE_BYTES = 2_000_000
MAX_WORD_LENGTH = 60

Phrase = tuple[str, ...]
"""Parts, squeezed, that a title must all contain."""


@dataclass(frozen=True)
class Subcategory:
    name: str
    titles: list[Phrase]
    signs: dict[str, int]
    """+1 for a positive word, -1 for a negative one, 0 for one to ignore."""


@dataclass(frozen=True)
class WordLists:
    titles: list[tuple[Phrase, str]]
    subcategories: list[Subcategory]
    signs: dict[str, int]
    grammar: dict[str, set[str]]


@dataclass(frozen=True)
class _Line:
    place: str
    section: str | None
    key: str | None
    words: list[str]


def squeeze(title: str) -> str:
    """Letters and digits only, as titles are spaced and punctuated in many ways."""
    return re.sub(r"[\W_ㆍᆞ]", "", unicodedata.normalize("NFC", title)).lower()


def read_word_lists(folder: Path) -> WordLists:
    if not folder.is_dir():
        raise DartboardError(f"label.folder={folder} is not a folder. `dartboard init` makes conf/lexicon.")
    signs: dict[str, int] = {}
    for name, sign in (("positive.txt", 1), ("negative.txt", -1)):
        for line in _lines(folder / name):
            if line.key is not None:
                raise DartboardError(f"{line.place}: this file takes only words. Remove the colon.")
            _add(signs, line, sign)
    return WordLists(
        _titles(folder / "titles.txt"),
        _subcategories(folder / "subcategories.txt"),
        signs,
        _grammar(folder / "grammar.txt"),
    )


def _titles(path: Path) -> list[tuple[Phrase, str]]:
    rules = []
    for line in _lines(path):
        if (label := (line.key or "").capitalize()) not in LABELS:
            raise DartboardError(
                f"{line.place}: start the line with Up:, Down: or Stay:, as in `Down: 횡령`."
            )
        rules += [(phrase, label) for phrase in _phrases(line)]
    return rules


def _subcategories(path: Path) -> list[Subcategory]:
    found: dict[str, Subcategory] = {}
    keys = {"positive": 1, "negative": -1, "ignore": 0}
    for line in _lines(path):
        if line.section is None or line.key not in ("titles", *keys):
            raise DartboardError(
                f"{line.place}: under a [name], start lines with titles:, positive:, negative: or ignore:."
            )
        subcategory = found.setdefault(line.section, Subcategory(line.section, [], {}))
        if line.key == "titles":
            subcategory.titles.extend(_phrases(line))
        else:
            _add(subcategory.signs, line, keys[line.key])
    if untitled := [name for name, subcategory in found.items() if not subcategory.titles]:
        raise DartboardError(f"{path}: [{untitled[0]}] applies to no filing. Add a `titles:` line to it.")
    return list(found.values())


def _grammar(path: Path) -> dict[str, set[str]]:
    roles: dict[str, set[str]] = {role: set() for role in GRAMMAR}
    for line in _lines(path):
        if line.section not in roles or line.key is not None:
            raise DartboardError(f"{line.place}: list plain words under one of [{'], ['.join(GRAMMAR)}].")
        roles[line.section].update(line.words)
    return roles


def _phrases(line: _Line) -> list[Phrase]:
    phrases = [tuple(squeeze(part) for part in word.split("+")) for word in line.words]
    if not all(all(phrase) for phrase in phrases):
        raise DartboardError(
            f"{line.place}: a phrase has no letters, so it would match every title. Remove it."
        )
    return phrases


def _add(signs: dict[str, int], line: _Line, sign: int) -> None:
    for word in line.words:
        if signs.setdefault(word, sign) != sign:
            raise DartboardError(f"{line.place}: {word} is already in the opposite list. Keep it in one.")


def _lines(path: Path) -> Iterator[_Line]:
    """Each line that holds words, under its `[section]` and after its `key:`, if it has them."""
    section = None
    for number, text in enumerate(_text(path).splitlines(), 1):
        place, text = f"{path}, line {number}", text.partition("#")[0].strip(" \t,;\"'")
        if heading := re.fullmatch(r"\[(.+)\]", text):
            section = heading[1].strip()
            continue
        key, colon, rest = text.partition(":")
        words = [
            " ".join(word.strip(" \"'").split()) for word in re.split(r"[,;\t]", rest if colon else text)
        ]
        if any(len(word) > MAX_WORD_LENGTH for word in words):
            raise DartboardError(
                f"{place}: a word is over {MAX_WORD_LENGTH} characters. Put commas between words."
            )
        if any(words):
            yield _Line(place, section, key.strip() if colon else None, [word for word in words if word])


def _text(path: Path) -> str:
    if not path.is_file():
        raise DartboardError(
            f"{path} is missing. Copy it from a new `dartboard init` folder; it may be empty."
        )
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DartboardError(f"{path} is over {MAX_FILE_BYTES:,} bytes, the limit for a word list.")
    full_width = str.maketrans("：，；＋\u3000\u00a0", ":,;+  ", "\ufeff")
    return unicodedata.normalize("NFC", decode(path.read_bytes(), str(path))).translate(full_width).lower()
