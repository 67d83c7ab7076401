"""How far a score's IC falls when a feature is shuffled, or a group of correlated features together.

IC is 0 for any score with no skill. An error or an accuracy would also worsen when shuffling merely makes the
scores wilder, and noise would then look important.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from dartboard.explanation.correlations import Ruler
from dartboard.explanation.estimates import Estimate, tested, with_intervals
from dartboard.explanation.record import Explanation
from dartboard.explanation.sampling import evenly, thinned
from dartboard.models.protocol import input_kind
from dartboard.tasks import Task

TOGETHER = 0.7
"""Features share a group if their rank correlations, whatever their sign, are this high on average."""
MAX_PREDICTIONS, MIN_ROWS, MAX_ROWS, MAX_REPEATS = 4_000_000, 500, 100_000, 3
STOCKS_PER_DATE = 300
MAX_FOR_GROUPS = 5_000
TEXT = "text"


@dataclass(frozen=True)
class FoldModel:
    """A fitted model, and rows of the samples that it was tested on."""

    number: int
    model: Any
    rows: np.ndarray


def first_of_each(predictions: pl.DataFrame) -> pl.DataFrame:
    """A row for each sample of each fold. A forecast has several."""
    same = (pl.col("sample_id") == pl.col("sample_id").shift()) & (pl.col("fold") == pl.col("fold").shift())
    later = predictions.select(same.fill_null(False)).to_series()
    return predictions.filter(~later) if later.any() else predictions


def said_by(task: Task, model: Any, rows: np.ndarray) -> pl.Series:
    """For each of the rows, the model's score, or its class where classes have no order."""
    return task.said_and_true(first_of_each(task.predict(model, rows).with_columns(fold=0)))["said"]


def importance(task: Task, folds: Sequence[FoldModel], most: int | None = None) -> Explanation:
    """Each fold's model scores up to its share of `most` rows, as they are and with each shuffle."""
    samples, random = task.samples, np.random.default_rng(0)
    names = [TEXT] * (input_kind(folds[0].model) == "text_table") + samples.feature_names
    tested_rows = np.concatenate([fold.rows for fold in folds])
    groups = _groups(task, tested_rows, offset=len(names) - len(samples.feature_names))
    shuffles = [[column] for column in range(len(names))] + [group for group in groups if len(group) > 1]
    affordable = MAX_PREDICTIONS // (len(shuffles) * _cost(task, folds[0]))
    share = min(1, (most or np.clip(affordable, MIN_ROWS, MAX_ROWS)) / len(tested_rows))
    chosen = [_sampled(task, fold.rows, max(2, round(share * len(fold.rows))), random) for fold in folds]
    rows = np.concatenate(chosen)
    repeats = int(np.clip(affordable // len(rows), 1, MAX_REPEATS))
    answers = [
        _answers(task, fold.model, own, shuffles * repeats, random)
        for fold, own in zip(folds, chosen, strict=True)
    ]
    keys = samples.table.select("sample_id", "known_at", "label_end")[rows].with_columns(
        fold=np.repeat([fold.number for fold in folds], [len(own) for own in chosen])
    )
    order = keys.select(pl.arg_sort_by("known_at", "fold", maintain_order=True)).to_series()
    said = pl.concat(answers, how="vertical_relaxed")[order]
    falls = _falls(task, Ruler(keys[order], task.within_dates), rows[order], said, len(shuffles))

    titles = [_title(group, names, falls) for group in groups]
    by_group = pl.DataFrame(
        {"group": titles, "features": [", ".join(names[column] for column in group) for group in groups]}
    )
    by_group = _ranked(by_group, [falls[shuffles.index(group)] for group in groups])
    group_of = {column: title for title, group in zip(titles, groups, strict=True) for column in group}
    by_feature = pl.DataFrame({"feature": names, "group": [group_of[column] for column in range(len(names))]})
    notes = [f"Importance is measured on {len(rows):,} of {len(tested_rows):,} test rows."]
    return Explanation(
        importance=_ranked(by_feature, falls[: len(names)]),
        groups=by_group,
        notes=notes * (len(rows) < len(tested_rows)),
    )


def _cost(task: Task, fold: FoldModel) -> int:
    """Of one prediction, where a row of numbers costs 1."""
    cost = task.window(fold.model)
    if input_kind(fold.model) == "text_table":
        cost *= 5 + int(task.samples.table["text"].gather(fold.rows).str.len_chars().to_numpy().mean()) // 5
    return cost * (20 if getattr(fold.model, "costly", False) else 1)


def _groups(task: Task, rows: np.ndarray, offset: int) -> list[list[int]]:
    """The columns of each group. The first `offset` columns are no features, and stand alone."""
    samples = task.samples
    assert samples.features is not None
    at = samples.table["row"].gather(rows[evenly(len(rows), MAX_FOR_GROUPS)])
    ranks = pl.all().cast(pl.Float64).fill_nan(None).rank()
    values = samples.features.select(samples.feature_names)[at].select((ranks - ranks.mean()).fill_null(0))
    units = values.to_numpy() / np.linalg.norm(values.to_numpy(), axis=0).clip(1e-12)
    distances = squareform((1 - np.abs(units.T @ units)).clip(0), checks=False)
    labels = fcluster(linkage(distances, "average"), 1 - TOGETHER, "distance") if len(distances) else [1]
    found = [(offset + np.flatnonzero(np.equal(labels, label))).tolist() for label in dict.fromkeys(labels)]
    return [[column] for column in range(offset)] + found


def _sampled(task: Task, rows: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    if len(rows) <= most or task.needs_unbroken_time:
        return rows[-most:]
    if task.within_dates:  # A date needs enough stocks left to rank.
        known_at = task.samples.table["known_at"].gather(rows)
        rows = rows[thinned(known_at, int(most * max(1, len(rows) / known_at.n_unique() / STOCKS_PER_DATE)))]
    return np.sort(random.choice(rows, min(most, len(rows)), replace=False))


def _answers(
    task: Task, model: Any, rows: np.ndarray, shuffles: list[list[int]], random: np.random.Generator
) -> pl.DataFrame:
    """What the model says of the rows as they are, and then with each list of columns from other rows."""
    usual = task.inputs(model, rows)
    X, probed = usual.copy(), copy.copy(task)
    vars(probed)["inputs"] = lambda model, rows: X
    date = task.samples.table["known_at"].gather(rows).rle_id().to_numpy().astype(int) * task.within_dates
    starts = np.flatnonzero(np.diff(date, prepend=-1))
    said = [said_by(probed, model, rows)]
    for columns in shuffles:
        same_date = np.argsort(date + random.random(len(rows)))
        other_date = starts[random.permutation(len(starts))][date]
        for column in columns:
            values = _column(usual, column)
            # What all stocks of a date share, such as an exchange rate, goes to another date as a whole.
            shared = values.dtype != object and np.array_equal(values, values[starts][date], equal_nan=True)
            _put(X, column, values[other_date if shared else same_date])
        said.append(said_by(probed, model, rows))
        for column in columns:
            _put(X, column, _column(usual, column))
    return pl.DataFrame({str(number): answer for number, answer in enumerate(said)})


def _column(X: Any, column: int) -> np.ndarray:
    return X[..., column] if isinstance(X, np.ndarray) else X.iloc[:, column].to_numpy()


def _put(X: Any, column: int, values: np.ndarray) -> None:
    if isinstance(X, np.ndarray):
        X[..., column] = values
    else:
        X.isetitem(column, values)


def _falls(task: Task, ruler: Ruler, rows: np.ndarray, said: pl.DataFrame, count: int) -> list[Estimate]:
    """`said` has the usual answers, and then those of `count` shuffles, some number of times over."""
    outcomes, classes = task.outcomes(task.samples.table), []
    if outcomes is None:
        outcomes = task.samples.table["target"].cast(pl.String)
        classes = outcomes.unique().sort().to_list()
    true, blocks = ruler.standardised(outcomes.gather(rows), classes), ruler.blocks()
    usual, *others = said.get_columns()
    before, falls = ruler.standardised(usual, classes), []
    for number in range(count):
        changes = [before - ruler.standardised(answer, classes) for answer in others[number::count]]
        falls.append(ruler.summed(np.mean(changes, axis=0), true, blocks, np.ones(len(rows), bool)))
    return falls


def _title(group: list[int], names: list[str], falls: list[Estimate]) -> str:
    """After its most important feature."""
    name = names[max(group, key=lambda column: falls[column].value or 0)]
    return name if len(group) == 1 else f"{name} and {len(group) - 1} like it"


def _ranked(table: pl.DataFrame, falls: list[Estimate]) -> pl.DataFrame:
    table = table.hstack([*with_intervals(falls, "importance"), *tested(falls).drop("statistic")])
    return table.sort("importance", descending=True, maintain_order=True)
