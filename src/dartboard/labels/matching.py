"""Finding good and bad news in Korean text without a morpheme analyser.

Words are matched as stems, which covers their endings. All of them are found in one pass (Aho-Corasick),
and only the matches are then read in order, to apply negation and reversals.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

import polars as pl

MAX_GAP = 24
"""Characters. Words further apart never affect each other."""
BATCH = 2_000

Hit = tuple[str, int]
"""A word with whatever changed it, and the sign that it ended with."""

CHANGES: dict[str, Callable[[int], int]] = {
    "grow": lambda sign: sign,
    "shrink": lambda sign: -sign,
    "undo": lambda sign: -sign,
    "worsen": lambda sign: -1,
    "improve": lambda sign: 1,
    "negate": lambda sign: 0,
}
"""What each section of grammar.txt makes of the sign before it."""

_AND = re.compile(r" ?(?:및|또는|과|와|이나|나|[,/·ㆍᆞ・]) ?")


class Matcher:
    """Reads texts with one set of signed words. `grammar` holds the sections of grammar.txt."""

    def __init__(self, signs: dict[str, int], grammar: dict[str, set[str]]) -> None:
        roles = {word: role for role in ("burden", *CHANGES) for word in grammar[role]}
        words = sorted({*grammar["ignore"], *roles, *signs})
        meanings = {word: (word, signs.get(word, 0), roles.get(word, "")) for word in words}
        # An ignored word is taken as typed: spaced, it could be two real words.
        spaced = {form: meanings[word] for word in words if word in signs for form in _spellings(word)}
        self._meanings = spaced | meanings
        self._forms = pl.Series(sorted(self._meanings, key=len, reverse=True), dtype=pl.String).implode()
        links = sorted(grammar["link"], key=len, reverse=True)
        filler = re.compile("|".join([*map(re.escape, links), r"\d[\d,]*(?:\.\d+)?|[ %()'\":|\-]"]))
        self._linked = lru_cache(maxsize=100_000)(lambda gap: not filler.sub("", gap.lower()))

    def read(self, texts: pl.Series) -> Iterator[list[Hit]]:
        """For each text, its words of good (+1) and bad (-1) news."""
        for start in range(0, len(texts), BATCH):
            batch = texts.slice(start, BATCH).str.replace_all(r"[^\S\n]{2,}|[^\S\n ]", " ")
            # Normalising takes as long as the rest together, and only decomposed Hangul needs it.
            if batch.str.contains("[\u1161-\u1175]").any():
                batch = batch.str.normalize("NFC")
            found = batch.str.extract_many(self._forms, ascii_case_insensitive=True, leftmost=True)
            yield from map(self._hits, batch.to_list(), found.to_list())

    def _hits(self, text: str, found: list[str]) -> list[Hit]:
        hits: list[Hit] = []
        run = 0  # hits[run:] are the words listed together last (횡령 및 배임), which are changed together.
        burden, end = None, 0
        for form in found:
            start = text.find(form, end)
            gap, end = text[end:start] if start - end <= MAX_GAP else "\n", start + len(form)
            word, sign, role = self._meanings[form.lower()]
            if burden and role in ("grow", "shrink") and self._linked(gap):
                run = len(hits)
                hits.append((f"{burden} {word}", -1 if role == "grow" else 1))
            elif run < len(hits) and role in CHANGES and self._linked(gap):
                hits[run:] = [(f"{words} {word}", CHANGES[role](before)) for words, before in hits[run:]]
            else:
                joined = (
                    run < len(hits) and hits[-1][1] == sign and (_AND.fullmatch(gap) or self._linked(gap))
                )
                run = run if joined else len(hits)
                if sign:
                    hits.append((word, sign))
            burden = word if role == "burden" else None
        return [hit for hit in hits if hit[1]]


def _spellings(word: str) -> set[str]:
    """Korean compounds are written with or without spaces: 자본잠식 and 자본 잠식 are one word."""
    closed = word.replace(" ", "")
    if closed.isascii():
        return {word}
    return {word, closed, *(f"{closed[:at]} {closed[at:]}" for at in range(2, len(closed) - 1))}
