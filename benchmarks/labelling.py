"""Lexicon labelling, beside the usual ways to count listed words in Korean text.

    python benchmarks/labelling.py [DATA_FOLDER] [--filings 50000]

Bodies are 2,000 characters of real Korean financial sentences, which are far denser in listed words than
filings are. No title settles a label, so every body is read, and a third go through step 2 first. The peers
do less: they count the whole lexicon once, with no negation, reversals or record of the words.
"""

import argparse
import re
import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from kiwipiepy import Kiwi

from dartboard.labels.lexicon import Lexicon
from dartboard.labels.wordlists import read_word_lists
from dartboard.workspace import templates

FOLDER = templates() / "conf" / "lexicon"
BODY = 2_000
TITLES = ["기타경영사항(자율공시)", "투자판단관련주요경영사항", "기타안내사항"]


def make_filings(sentences: list[str], count: int) -> pl.DataFrame:
    picks = np.random.default_rng(0).integers(len(sentences), size=(count, 45))
    bodies = [" ".join(sentences[pick] for pick in row)[:BODY] for row in picks.tolist()]
    return pl.DataFrame(
        {
            "filing_id": [str(number) for number in range(count)],
            "time": datetime(2024, 1, 2),
            "title": [TITLES[number % len(TITLES)] for number in range(count)],
            "body": bodies,
        }
    )


def peers(signs: dict[str, int]) -> dict[str, tuple[Callable[[pl.DataFrame], object], int]]:
    """Each with the most filings that it is timed on; its time is linear, so the rest is extrapolated."""
    pattern = re.compile("|".join(map(re.escape, sorted(signs, key=len, reverse=True))))
    kiwi = Kiwi(num_workers=-1)
    kiwi.tokenize("준비")

    def by_count(filings: pl.DataFrame) -> object:
        return [sum(sign * body.count(word) for word, sign in signs.items()) for body in filings["body"]]

    def by_regex(filings: pl.DataFrame) -> object:
        return [Counter(map(signs.get, pattern.findall(body))) for body in filings["body"]]

    def by_kiwi(filings: pl.DataFrame) -> object:
        analysed = kiwi.tokenize(filings["body"].to_list())
        return [Counter(signs.get(token.form) for token in tokens) for tokens in analysed]

    return {
        "one regular expression": (by_regex, 5_000),
        "str.count per word": (by_count, 5_000),
        "Kiwi morphemes": (by_kiwi, 100),
    }


def seconds(work: Callable[[pl.DataFrame], object], filings: pl.DataFrame) -> float:
    start = time.perf_counter()
    work(filings)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--filings", type=int, default=50_000)
    options = parser.parse_args()
    sentences = pl.read_csv(options.data / "sentiment" / "phrasebank-ko.csv")["kor_sentence"].to_list()
    filings = make_filings(sentences, options.filings)

    small, large = (seconds(Lexicon(FOLDER), part) for part in (filings.head(len(filings) // 10), filings))
    print(f"dartboard, {len(filings) // 10:,} filings: {small:.2f} s")
    print(f"dartboard, {len(filings):,} filings: {large:.2f} s, {large / small:.1f} times as long")
    for name, (work, most) in peers(read_word_lists(FOLDER).signs).items():
        part = filings.head(most)
        taken = seconds(work, part) * len(filings) / len(part)
        print(f"{name}: {taken:.1f} s (from {len(part):,} filings), {taken / large:.1f} times ours")


if __name__ == "__main__":
    main()
