"""Korean text split into morphemes by Kiwi."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from dartboard.models.text.distinct import cached_each

MAX_CHARACTERS = 30_000
"""Gensim reads 10,000 words of a document, so more would be segmented for nothing."""


def morphemes(texts: Sequence[str]) -> list[list[str]]:
    key = (version("kiwipiepy"), version("kiwipiepy_model"))
    return cached_each("morphemes", key, [text[:MAX_CHARACTERS] for text in texts], _segment)


def _segment(texts: list[str]) -> list[list[str]]:
    # Numbers are nearly all different, so as words they would teach nothing.
    return [
        ["0" if token.tag == "SN" else token.form.lower() for token in tokens]
        for tokens in _kiwi().tokenize(texts)
    ]


@cache
def _kiwi() -> Any:
    from kiwipiepy import Kiwi  # Takes seconds, which a warm cache never pays.

    return Kiwi(load_multi_dict=False, load_typo_dict=False)
