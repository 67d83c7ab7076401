"""What an outside signal said, in a task's terms: numbers, and classes from words or from bare scores."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError, some

_TONES = {
    1: "up rise positive bullish buy strongbuy long winner outperform overweight good 상승 긍정 호재 매수",
    0: "neutral hold flat cash unchanged same mixed 중립 보합 보유 관망",
    -1: "down fall negative bearish sell strongsell short loser underperform underweight bad "
    "하락 부정 악재 매도",
}
TONES = {word: tone for tone, words in _TONES.items() for word in words.split()}
"""Which way each word says that a price will go."""
_ANSWERS = dict.fromkeys(("yes", "true", "예"), 1) | dict.fromkeys(("no", "false", "아니오", "아니요"), -1)
GROWTH = 1.05
"""A score is set against all earlier ones, gathered anew whenever they have grown by this factor."""


@dataclass(frozen=True)
class Said:
    """A signal's word on some samples.

    Attributes
    ----------
    table
        A row for each of `rows`, or for each and its `horizon`. It has at least one of `score`, a number;
        `tone`, a number that is higher for good news; `prediction`, a number or a class's name; `class`, a
        class's index; and `score_<index>` for each class. It may have `confidence`, `lower` and `upper`.
    rows
        Rows of the samples' table, in order.
    threshold
        The score above which the second of two classes is meant, if the user gave one.
    """

    table: pl.DataFrame
    rows: np.ndarray
    threshold: float | None = None

    def numbers(self, *names: str) -> np.ndarray | None:
        """The first of these columns that is there and holds numbers."""
        found = (self.table[name] for name in names if name in self.table.columns)
        return next((column.to_numpy().astype(float) for column in found if column.dtype.is_numeric()), None)

    def required(self, *names: str) -> np.ndarray:
        if (numbers := self.numbers(*names)) is None:
            raise DartboardError("This dataset needs a number for each sample. Add a column score.")
        return numbers

    def refuse_threshold(self) -> None:
        if self.threshold is not None:
            raise DartboardError(
                "threshold chooses between two classes, which this task does not. Leave it out."
            )

    @property
    def words(self) -> pl.Series | None:
        """The `prediction`, if it is given in words."""
        said = self.table.get_column("prediction", default=None)
        return said if said is not None and said.dtype == pl.String else None


def two_way(said: Said, samples: Samples, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """A score for the second of two classes, and whether that class is predicted."""
    sign = TONES.get(_plain(classes[-1]), 0)
    named = _leaning(said, classes, sign)
    score = said.numbers("score_1", "score")
    if score is None and (tone := said.numbers("tone")) is not None:
        score = tone * (sign or 1)
    if named is None:
        score = said.required("prediction") if score is None else score
    elif score is None or _is_confidence(said, score, named):
        confidence = said.numbers("confidence") if score is None else score
        score = named * (1.0 if confidence is None else confidence)
    if said.threshold is not None:
        return score, score > said.threshold
    return score, _called(score, samples, said.rows) if named is None else named > 0


def many_way(said: Said, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """A column of scores for each class, and the class that is predicted."""
    said.refuse_threshold()
    columns = [f"score_{index}" for index in range(len(classes))]
    scores = said.table.select(columns).to_numpy() if {*columns} <= {*said.table.columns} else None
    if "class" in said.table.columns:
        named = said.table["class"].to_numpy()
    elif "prediction" in said.table.columns:
        named = _meanings(said.table["prediction"], _class_words(classes), classes)
    elif scores is not None:
        named = scores.argmax(axis=1)
    else:
        raise DartboardError(
            f"One score cannot choose among {len(classes)} classes. Give a column prediction that names one "
            f"of {some(list(classes))}, or a column of scores for each."
        )
    if scores is None:
        confidence = said.numbers("confidence", "score")
        scores = np.eye(len(classes))[named] * (1.0 if confidence is None else confidence[:, None])
    return scores, named


def are_probabilities(scores: np.ndarray) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def standing(score: np.ndarray, samples: Samples, rows: np.ndarray) -> np.ndarray:
    """The share of the scores so far that each one is above, with ties as halves. Undated, of all scores."""
    known_at = samples.times[0]
    times = np.zeros(len(rows)) if known_at is None else known_at[rows]
    order, shares, start = np.argsort(times, kind="stable"), np.empty(len(rows)), 0
    times, ordered = times[order], score[order]
    while start < len(rows):
        seen = np.searchsorted(times, times[start], "right")
        end = np.searchsorted(times, times[min(int(seen * GROWTH), len(rows)) - 1], "right")
        past, now = np.sort(ordered[:seen]), ordered[start:end]
        shares[order[start:end]] = (
            (np.searchsorted(past, now) + np.searchsorted(past, now, "right")) / 2 / seen
        )
        start = end
    return shares


def _called(score: np.ndarray, samples: Samples, rows: np.ndarray) -> np.ndarray:
    """By the cut that such scores come with, or else as often as the class has occurred so far."""
    if np.isin(score, (-1, 0, 1)).all():
        return score > 0
    if not samples.tune_threshold and are_probabilities(score):
        return score > 0.5
    if not samples.tune_threshold and score.min() < 0 < score.max():
        return score > 0
    return standing(score, samples, rows) > 1 - _rate_so_far(samples, rows)


def _rate_so_far(samples: Samples, rows: np.ndarray) -> np.ndarray:
    """Of the second class, or of gains, among the outcomes that had settled before each row was known."""
    hits, (known_at, label_end) = samples.table["target"].to_numpy() > 0, samples.times
    if known_at is None or label_end is None:
        return np.full(len(rows), hits.mean())
    order = np.argsort(label_end, kind="stable")
    settled = np.searchsorted(label_end[order], known_at[rows])
    return (np.append(0, hits[order].cumsum())[settled] + 0.5) / (settled + 1)


def _leaning(said: Said, classes: Sequence[str], sign: int) -> np.ndarray | None:
    """1 where the second class is named, -1 where its opposite is, and 0 for a neutral word."""
    if "class" in said.table.columns:
        return 2 * said.table["class"].to_numpy() - 1
    if "prediction" not in said.table.columns:
        return None
    given, own = said.table["prediction"], {_plain(classes[0]): -1, _plain(classes[-1]): 1}
    if said.words is None and not {*map(_plain, given.unique())} <= own.keys():
        values = given.to_numpy()
        if not np.isin(values, (-1, 0, 1)).all():
            return None
        return values if values.min() < 0 else 2 * values - 1
    tones = {word: tone * sign for word, tone in TONES.items() if sign}
    return _meanings(given, _ANSWERS | tones | own, classes)


def _is_confidence(said: Said, score: np.ndarray, named: np.ndarray) -> bool:
    """Whether the score is that of whichever class is named, as a text pipeline gives it."""
    if {"class", "score_1"} & {*said.table.columns} or said.words is None:
        return False
    if score.min() < 1 / max(2, len(np.unique(named))) or score.max() > 1:
        return False
    return bool(score[named <= 0].max(initial=0) > score[named > 0].min(initial=1))


def _class_words(classes: Sequence[str]) -> dict[str, int]:
    """Each class's name, and the words of its tone if no other class has that tone."""
    names = list(map(_plain, classes))
    tones = [TONES.get(name) for name in names]
    alike = {word: tones.index(tone) for word, tone in TONES.items() if tones.count(tone) == 1}
    return alike | {name: index for index, name in enumerate(names)}


def _meanings(given: pl.Series, words: dict[str, int], classes: Sequence[str]) -> np.ndarray:
    spellings = given.unique(maintain_order=True)
    if unknown := [repr(str(word)[:40]) for word in spellings if _plain(word) not in words]:
        raise DartboardError(
            f"The signal predicts {some(unknown, 3)}, and the classes are {some(list(classes))}. "
            "Write one of those in each row, or leave the cell empty."
        )
    return given.replace_strict(spellings, [words[_plain(word)] for word in spellings]).to_numpy()


def _plain(word: object) -> str:
    """Without case, spaces, or the marks around a language model's answer."""
    text = f"{word:.15g}" if isinstance(word, float) else unicodedata.normalize("NFKC", str(word))
    return "".join(text.casefold().replace("_", "").split()).strip(".!*\"'`[]")
