"""Labels from a filing's own words, in the three steps of Jeong and Kim (2022)."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import polars as pl

from dartboard.errors import DartboardError
from dartboard.labels.events import filing_text
from dartboard.labels.matching import Hit, Matcher
from dartboard.labels.wordlists import Phrase, WordLists, read_word_lists, squeeze

OPPOSITE = {"Up": "Down", "Down": "Up", "Stay": "Stay"}
COUNTS = {"positive": pl.Int64, "negative": pl.Int64, "words": pl.String}


@dataclass(frozen=True)
class Lexicon:
    """Label each filing Up, Down or Stay by its own words. The first of three steps that decides wins.

    1. `title`: a rule in titles.txt.
    2. `subcategory`: the word lists for this kind of filing, by simple majority.
    3. `lexicon`: the whole lexicon, by each sign's share of the weighted count.

    Parameters
    ----------
    folder
        The word lists, as in a workspace's `conf/lexicon`.
    threshold
        The share that one sign must exceed in step 3.
    negative_weight
        What a negative word counts for in step 3, since that list is the longer one.

    Returns
    -------
    polars.DataFrame
        When called with filings, a row for each: `filing_id`, `label`, its `step`, the title `rule` or
        sub-category, the `words` found, and their `positive` and `negative` counts. `label_end` is the
        filing's own time.

    Examples
    --------
    >>> from datetime import datetime
    >>> from dartboard.workspace import conf_path
    >>> filing = {"filing_id": "1", "time": datetime(2024, 3, 4), "title": "횡령ㆍ배임혐의발생", "body": ""}
    >>> Lexicon(conf_path("lexicon"))(pl.DataFrame([filing])).select("label", "step").row(0)
    ('Down', 'title')
    """

    folder: str | Path
    threshold: float = 0.75
    negative_weight: float = 0.6
    needs_prices: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not isinstance(self.threshold, int | float) or not 0.5 <= self.threshold < 1:
            raise DartboardError(f"label.threshold={self.threshold}: give a share from 0.5 to below 1.")
        if not isinstance(self.negative_weight, int | float) or not self.negative_weight > 0:
            raise DartboardError(f"label.negative_weight={self.negative_weight}: give a number above 0.")

    def __call__(self, filings: pl.DataFrame, bars: pl.DataFrame | None = None) -> pl.DataFrame:
        lists = read_word_lists(Path(self.folder).expanduser())
        table = filings.select("filing_id", "time", pl.col("title").fill_null(""), text=filing_text())
        table = table.with_row_index().join(_read_titles(table["title"], lists), on="title")
        by_title = table.filter(pl.col("label").is_not_null())
        decided = [by_title.with_columns(step=pl.lit("title"), words="rule")]

        table = table.filter(pl.col("label").is_null()).drop("label", "rule")
        undecided = [table.filter(pl.col("subcategory").is_null())]
        lead = (pl.col("positive") - pl.col("negative")).sign()
        for kind in lists.subcategories:
            members = table.filter(pl.col("subcategory") == kind.name)
            counted = _count(members, Matcher(kind.signs, lists.grammar))
            label = lead.replace_strict({1: "Up", -1: "Down"}, default=None, return_dtype=pl.String)
            counted = counted.with_columns(label=label, step=pl.lit("subcategory"), rule="subcategory")
            decided.append(counted.filter(lead != 0))
            undecided.append(counted.filter(lead == 0).select(table.columns))

        counted = _count(pl.concat(undecided), Matcher(lists.signs, lists.grammar))
        decided.append(counted.with_columns(label=self.by_share(), step=pl.lit("lexicon")))
        labels = pl.concat(decided, how="diagonal").sort("index")
        return labels.select(
            "filing_id",
            "label",
            pl.col("time").alias("label_end"),
            pl.lit(None, pl.String).alias("left_out"),
            *("step", "rule", "words", "positive", "negative"),
        )

    def by_share(self) -> pl.Expr:
        """Step 3's label, from the `positive` and `negative` columns."""
        positive, negative = pl.col("positive"), pl.col("negative") * self.negative_weight
        needed = self.threshold * (positive + negative) + 1e-9  # A share of exactly the threshold is Stay.
        return (
            pl.when(positive > needed).then(pl.lit("Up"))
            .when(negative > needed).then(pl.lit("Down"))
            .otherwise(pl.lit("Stay"))
        )  # fmt: skip


def _read_titles(titles: pl.Series, lists: WordLists) -> pl.DataFrame:
    """For each distinct title, the label and rule of step 1, and the sub-category."""

    def any_of(*roles: str) -> str:
        words = {squeeze(word) for role in roles for word in lists.grammar[role]} - {""}
        return "|".join(sorted(words, key=lambda word: (-len(word), word))) or "(?!)"

    change = re.compile(f"(?:{any_of('link')}){{0,4}}?(?:({any_of('undo')})|({any_of('negate')}))")
    rows = []
    for title in titles.unique():
        squeezed = squeeze(title)
        kind = next((k.name for k in lists.subcategories if any(_has(squeezed, p) for p in k.titles)), None)
        rows.append((title, *_title_rule(squeezed, lists, change), kind))
    return pl.DataFrame(
        rows, dict.fromkeys(("title", "label", "rule", "subcategory"), pl.String), orient="row"
    )


def _has(title: str, phrase: Phrase) -> bool:
    return phrase[0] in title and all(part in title for part in phrase[1:])


def _title_rule(title: str, lists: WordLists, change: re.Pattern[str]) -> tuple[str, str] | tuple[None, None]:
    for phrase, label in lists.titles:
        if _has(title, phrase):
            rule, end = " + ".join(phrase), title.find(phrase[-1]) + len(phrase[-1])
            while label != "Stay" and (changed := change.match(title, end)):
                label = OPPOSITE[label] if changed[1] else "Stay"
                rule, end = f"{rule} {changed[1] or changed[2]}", changed.end()
            return label, rule
    return None, None


def _count(table: pl.DataFrame, matcher: Matcher) -> pl.DataFrame:
    return table.hstack(
        pl.DataFrame([_tally(hits) for hits in matcher.read(table["text"])], COUNTS, orient="row")
    )


def _tally(hits: list[Hit]) -> tuple[int, int, str]:
    positive = sum(sign > 0 for _, sign in hits)
    words = ", ".join(f"{word} ({sign * count:+})" for (word, sign), count in Counter(hits).most_common())
    return positive, len(hits) - positive, words
