"""Which words drive a text model's class: how far its score moves when a word is taken out of a text.

Only the model's answers are needed, so this serves any model, from a bag of words to a transformer.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from dartboard.explanation.correlations import Ruler
from dartboard.explanation.estimates import tested
from dartboard.explanation.importance import FoldModel
from dartboard.explanation.record import Explanation, MarkedText
from dartboard.models.protocol import class_scores
from dartboard.tasks import Task

WORD = re.compile(r"(\w+)")
MAX_LENGTH = 20_000
"""A text is read up to this many characters."""
MAX_TEXTS, MIN_TEXTS, MAX_CHARACTERS, COSTLY = 3_000, 24, 6_000_000, 10
"""How many texts are weighed, and the characters of all their variants. A costly model gets a tenth."""
ONE_BY_ONE, RUNS, RUNS_KEPT = 40, 16, 4
"""A text with more words is searched in runs of words, of which those that matter most are searched again."""
WORDS_PER_CLASS, DOUBT = 25, 3
"""A word's mean effect is ranked as if this many more texts had shown none."""
SHOWN, EXCERPT = 8, 600


@dataclass
class _Text:
    row: int
    pieces: list[str]
    """Words at the odd places, and what lies between them at the even ones."""
    effects: dict[str, np.ndarray] = field(default_factory=dict)
    """Each word's, on the score of each class."""

    def without(self, words: set[str]) -> str:
        return "".join(piece for piece in self.pieces if piece.lower() not in words)


def words(
    task: Task, predictions: pl.DataFrame, folds: Sequence[FoldModel], show: Sequence[str], most: int | None
) -> Explanation:
    """`show` are the samples to mark. By default they are the surest hits and the surest mistakes."""
    classes = task.samples.classes
    table = predictions.filter(pl.col("fold").is_in([fold.number for fold in folds]))
    table = table.select(
        "sample_id",
        "symbol",
        "known_at",
        "label_end",
        "fold",
        "target",
        "prediction",
        "score",
        row=task.rows_of(table),
    )
    table = table.with_columns(text=task.samples.table["text"].gather(table["row"]).str.head(MAX_LENGTH))
    shown = table.filter(pl.col("sample_id").is_in(show)) if show else _surest(table, len(classes))
    saving = COSTLY if getattr(folds[0].model, "costly", False) else 1
    chosen = _chosen(table, shown, most, saving)
    weighed: dict[tuple[int, int], _Text] = {}
    for fold in folds:
        own = chosen.filter(fold=fold.number).select("row", "text").rows()
        texts = [_Text(row, WORD.split(unicodedata.normalize("NFC", text))) for row, text in own]
        _weigh(task, fold.model, texts)
        weighed |= {(fold.number, text.row): text for text in texts}
    marked = [_marked(weighed[row["fold"], row["row"]], row, classes) for row in shown.iter_rows(named=True)]
    distinct = table.select("fold", "text").n_unique()
    notes = [f"Words are weighed in {chosen.height:,} of {distinct:,} distinct test texts."]
    found = _by_word([weighed[key] for key in chosen.select("fold", "row").rows()], table, classes)
    return Explanation(words=found, texts=marked, notes=notes * (chosen.height < distinct))


def telling_words(task: Task, model: Any, rows: np.ndarray) -> list[list[str]]:
    """For each of `rows`, the words that raise the last class's score, the weightiest first."""
    given = task.samples.table["text"].gather(rows).str.head(MAX_LENGTH).str.normalize()
    texts = [_Text(row, WORD.split(text)) for row, text in zip(rows, given, strict=True)]
    _weigh(task, model, texts)
    ranked = (sorted(text.effects.items(), key=lambda pair: -pair[1][-1]) for text in texts)
    return [[word for word, effect in own if effect[-1] > 1e-9] for own in ranked]


def _surest(table: pl.DataFrame, classes: int) -> pl.DataFrame:
    """In turn from each predicted class's hits and mistakes."""
    sure = pl.when((pl.col("prediction") == 0) & (classes == 2)).then(-pl.col("score")).otherwise("score")
    table = table.with_columns(wrong=pl.col("prediction") != pl.col("target"))
    table = table.sort(sure, descending=True, maintain_order=True).filter(pl.col("text").is_first_distinct())
    turn = pl.int_range(pl.len()).over("prediction", "wrong")
    return table.sort(turn, "wrong", -pl.col("prediction")).head(SHOWN).sort("wrong", -pl.col("prediction"))


def _chosen(table: pl.DataFrame, shown: pl.DataFrame, most: int | None, saving: int) -> pl.DataFrame:
    """Those shown, and then others at random, in turn from each predicted class, as one may be rare."""
    others = table.sample(fraction=1, shuffle=True, seed=0).join(
        shown, on=["fold", "text"], how="anti", maintain_order="left"
    )
    others = others.unique(["fold", "text"], keep="first", maintain_order=True)
    others = others.sort(pl.int_range(pl.len()).over("prediction"), maintain_order=True)
    if most is None:
        text = others["text"].head(MAX_TEXTS // saving)
        variants = text.str.count_matches(WORD.pattern).clip(1, 2 * ONE_BY_ONE).cast(pl.Int64)
        most = max(
            MIN_TEXTS, int(((variants * text.str.len_chars()).cum_sum() < MAX_CHARACTERS / saving).sum())
        )
    return pl.concat([shown.select(table.columns), others.head(most)])


def _weigh(task: Task, model: Any, texts: list[_Text]) -> None:
    """Fills in each text's `effects`. A word that was not singled out has none."""

    def scores(asked: list[tuple[_Text, list[str]]]) -> np.ndarray:
        X = task.inputs(model, np.array([text.row for text, _ in asked]))
        variants = np.array([text.without(set(run)) for text, run in asked], object)
        known = class_scores(model, variants if isinstance(X, np.ndarray) else X.assign(text=variants))
        found = np.zeros((len(asked), len(task.samples.classes)))
        found[:, model.classes_] = known
        return found

    searched = [(text, list(dict.fromkeys(word.lower() for word in text.pieces[1::2]))) for text in texts]
    while searched:
        runs = [[[], *_runs(left)] for _, left in searched]
        found = scores([(text, run) for (text, _), own in zip(searched, runs, strict=True) for run in own])
        parts, further = np.split(found, np.cumsum([len(own) for own in runs])[:-1]), []
        for (text, left), own, part in zip(searched, runs, parts, strict=True):
            effects = part[0] - part[1:]
            if len(left) <= ONE_BY_ONE:
                text.effects = dict(zip(left, effects, strict=True))
            else:
                kept = np.sort(np.argsort(-np.abs(effects).max(axis=1))[:RUNS_KEPT])
                further.append((text, [word for number in kept for word in own[1 + number]]))
        searched = further


def _runs(left: list[str]) -> list[list[str]]:
    count = len(left) if len(left) <= ONE_BY_ONE else RUNS
    return [left[len(left) * n // count : len(left) * (n + 1) // count] for n in range(count)]


def _by_word(texts: list[_Text], table: pl.DataFrame, classes: Sequence[str]) -> pl.DataFrame:
    sums: dict[str, np.ndarray] = {}
    counts: dict[str, int] = {}
    for text in texts:
        for word in dict.fromkeys(word.lower() for word in text.pieces[1::2] if not word.isdigit()):
            counts[word] = counts.get(word, 0) + 1
            sums[word] = sums.get(word, np.zeros(len(classes))) + text.effects.get(word, 0)
    if not sums:
        return pl.DataFrame()
    totals, effect, seen = np.array(list(sums.values())), pl.col("effect"), pl.col("texts")
    found = pl.DataFrame({"word": list(sums), "texts": list(counts.values())}).with_columns(
        target=totals.argmax(axis=1), effect=totals.max(axis=1) / list(counts.values())
    )
    found = found.filter(effect > 1e-9).sort(effect * seen / (seen + DOUBT), descending=True)
    found = found.filter(pl.int_range(pl.len()).over("target") < WORDS_PER_CLASS)
    names = pl.Series("class", classes).gather(found["target"])
    return found.select(names, "word", "effect", "texts").hstack(_borne_out(found, table))


def _borne_out(found: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Whether test samples with each word really were of its class more often than the rest."""
    each = pl.col("text").str.normalize().str.to_lowercase().str.extract_all(WORD.pattern).list.unique()
    met = table.select(word=each).with_row_index().explode("word").join(found, on="word", how="semi")
    rows_with = dict(met.group_by("word").agg("index").rows())
    ruler, target = Ruler(table, within_dates=False), table["target"].to_numpy()
    blocks, rates, estimates = ruler.blocks(), [], []
    for word, index in found.select("word", "target").rows():
        has, true = np.bincount(rows_with.get(word, []), minlength=len(target)) > 0, target == index
        rates.append((has.sum(), true[has].mean() if has.any() else None, true.mean()))
        x, y = (values[None] - values.mean() for values in (has, true))
        estimates.append(ruler.summed(x, y, blocks, np.ones(len(target), bool)))
    schema = {"samples": pl.Int64, "rate": pl.Float64, "base_rate": pl.Float64}
    return pl.DataFrame(rates, schema, orient="row").hstack(tested(estimates).drop("statistic"))


def _marked(text: _Text, row: dict, classes: Sequence[str]) -> MarkedText:
    toward = 1 if len(classes) == 2 else row["prediction"]
    nothing = np.zeros(len(classes))
    weights = np.array([text.effects.get(piece.lower(), nothing)[toward] for piece in text.pieces])
    weights = (weights / max(np.abs(weights).max(), 1e-9)).round(2)
    ends = np.cumsum([len(piece) for piece in text.pieces])
    start = np.clip(ends[np.abs(weights).argmax()] - EXCERPT // 2, 0, max(ends[-1] - EXCERPT, 0))
    first, last = np.searchsorted(ends, [start, start + EXCERPT])
    pieces = list(zip(text.pieces, weights.tolist(), strict=True))
    excerpt = (
        [("… ", 0.0)] * int(first > 0)
        + pieces[first : last + 1]
        + [(" …", 0.0)] * int(ends[-1] > start + EXCERPT)
    )
    names = classes[row["prediction"]], classes[row["target"]], classes[toward]
    return MarkedText(row["sample_id"], row["symbol"], *names, [piece for piece in excerpt if piece[0]])
