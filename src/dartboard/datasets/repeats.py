"""Which texts are the same text again: with a tag, a source, other spacing, a few letters more, or reworded.

Texts with other figures are other news, however alike their words.
"""

from itertools import pairwise
from os.path import commonprefix

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

MAX_EDIT, MIN_SHARED = 20, 8
ADDED_SHARE, CHANGED_SHARE = 0.25, 0.1
"""One stretch of letters may be added, or changed, if it is no more than this share of the longer text."""
MAX_WORDS, RARE, MIN_RARE, RARE_SHARE = 40, 20, 3, 1 / 3
"""Short texts tell one story if `MIN_RARE` words, and this share of the shorter, are in both and in few."""

_TAG = r"(?:[\[【<〈《][^\]】>〉》\d]{0,12}(?:\d보)?[\]】>〉》]|\([^()\d]{0,4}(?:\d보)?\))"
_EDGES = rf"^(?:\s*{_TAG})+|(?:\s*{_TAG})*(?:\s[-|:–—]\s[^\s\d]{{2,10}})?\s*$"


def first_alike(texts: pl.Series) -> np.ndarray:
    """For each text, the row of the first that it nearly repeats, or its own."""
    whole = pl.col("text").fill_null("").str.normalize("NFKC").str.to_lowercase()
    letters = whole.str.replace_all(_EDGES, "").str.replace_all(r"[^\p{L}\p{N}]+", "")
    table = texts.to_frame("text").select(key=pl.when(letters != "").then(letters).otherwise(whole))
    table = table.with_row_index().with_columns(first=pl.col("index").min().over("key"))
    distinct = table.filter(pl.col("index") == pl.col("first"))
    distinct = distinct.with_columns(figures=pl.col("key").str.replace_all(r"\D+", " ").str.strip_chars())
    pairs: list[tuple[np.ndarray, ...]] = [(np.arange(len(texts)), table["first"].to_numpy())]
    # Texts with one edit share their start or their end, and so are neighbours in one of these orders.
    for key in (pl.col("key"), pl.col("key").str.reverse()):
        rows = distinct.select("figures", key, "index").sort("figures", "key").iter_rows()
        found = [(a[2], b[2]) for a, b in pairwise(rows) if a[0] == b[0] and _one_edit_apart(a[1], b[1])]
        pairs.append(tuple(np.array(found, int).reshape(-1, 2).T))
    pairs.append(_reworded(distinct.with_columns(texts.to_frame("text").select(whole)[distinct["index"]])))
    ends = tuple(np.concatenate(side) for side in zip(*pairs, strict=True))
    group = connected_components(coo_array((np.ones(len(ends[0])), ends), shape=(len(texts),) * 2))[1]
    return np.unique(group, return_index=True)[1][group]


def _reworded(texts: pl.DataFrame) -> tuple[np.ndarray, ...]:
    """The two ends of each pair of short texts that have the same figures, and share their rare words."""
    words = (
        texts.filter(pl.col("text").str.count_matches(r"\s+") < MAX_WORDS)
        .select("index", "figures", word=pl.col("text").str.extract_all(r"\p{L}{2,}").list.unique())
        .with_columns(length=pl.col("word").list.len())
        .explode("word")
        .filter(pl.len().over("word") <= min(RARE, len(texts) // 100))
    )
    pairs = (
        words.join(words, on=["word", "figures"])
        .filter(pl.col("index") < pl.col("index_right"))
        .group_by("index", "index_right")
        .agg(shared=pl.len(), shorter=pl.min_horizontal("length", "length_right").first())
        .filter(pl.col("shared") >= pl.max_horizontal(MIN_RARE, RARE_SHARE * pl.col("shorter")))
    )
    return pairs["index"].to_numpy().astype(int), pairs["index_right"].to_numpy().astype(int)


def _one_edit_apart(a: str, b: str) -> bool:
    short, long = sorted((a, b), key=len)
    if len(long) - len(short) > MAX_EDIT:
        return False
    start = len(commonprefix([short, long]))  # noqa: RUF071  These are not paths.
    shared = start + len(commonprefix([short[start:][::-1], long[::-1]]))  # noqa: RUF071
    share = ADDED_SHARE if shared == len(short) else CHANGED_SHARE
    return shared >= MIN_SHARED and len(long) - shared <= min(MAX_EDIT, share * len(long))
