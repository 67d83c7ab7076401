"""Results on the samples that they share, and their blend."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dartboard.core.result import Result, assembled
from dartboard.errors import DartboardError
from dartboard.outputs import Outputs
from dartboard.tasks.predictions import outcomes_differ
from dartboard.tasks.signals import Said


def blend(
    results: Mapping[str, Result] | Iterable[Result],
    weights: Sequence[float] | None = None,
    name: str | None = None,
) -> Result:
    """Average several results' predictions, on the samples that they share. It is one more try.

    Rankings are averaged by their rank within each date, classifiers by their probabilities, and forecasts
    and regressions by their values. Traders vote. Nothing is fitted.

    Parameters
    ----------
    results
        Two or more of one dataset, from `evaluate` or `score`: by name, or in a list. The first gives the
        headline and the backtest's settings.
    weights
        A positive number for each. By default they count alike.
    name
        What to call the blend. By default its parts' names.

    Returns
    -------
    Result
        Pass it to `compare` along with its parts.

    Examples
    --------
    >>> import dartboard
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.naive_bayes import GaussianNB
    >>> samples = dartboard.make_samples("direction", start="2012")
    >>> parts = [dartboard.evaluate(model, samples) for model in (LogisticRegression(), GaussianNB())]
    >>> blend(parts).names["model"]
    'LogisticRegression + GaussianNB'
    """
    parts = list(results.values() if isinstance(results, Mapping) else results)
    if len(parts) < 2 or not all(isinstance(part, Result) for part in parts):
        raise DartboardError("blend takes two or more results of dartboard.evaluate or dartboard.score.")
    names = (
        list(map(str, results)) if isinstance(results, Mapping) else [part.names["model"] for part in parts]
    )
    shares = np.ones(len(parts)) if weights is None else np.array(weights, float)
    if shares.shape != (len(parts),) or not (np.isfinite(shares) & (shares > 0)).all():
        raise DartboardError(f"weights={weights}: give a positive number for each of the {len(parts)} parts.")
    for part, own in zip(parts, names, strict=True):
        if not part.chronological:
            raise DartboardError(f"{own} was trained on the future, and so would a blend be. Leave it out.")
    if (ids := shared_samples(parts)).is_empty():
        raise DartboardError(
            f"{' and '.join(names)} share no test sample with the same outcome. "
            "Blend runs of one dataset whose test periods overlap."
        )
    task, order = parts[0].task, ["known_at", "sample_id", "^horizon$"]
    tables = [part.predictions.filter(pl.col("sample_id").is_in(ids.implode())) for part in parts]
    first = tables[0].select(order)
    tables = [
        first.select(first.columns[1:]).join(t, first.columns[1:], maintain_order="left") for t in tables
    ]
    said = task.blend(tables, shares / shares.sum()).hstack(first.select("^horizon$").get_columns())
    rows = task.rows_of(tables[0]).repeat(said.height // len(ids))
    predictions = task.adopt(Said(said, rows))
    folds = pl.DataFrame({str(number): table["fold"] for number, table in enumerate(tables)})
    carried = {
        name: table[name]
        for table in tables[::-1]
        for name in table.select("^baseline_without_text_.*$").columns
    }
    beside = first.with_columns(**carried, fold=folds.to_struct().rank("dense").cast(pl.Int32) - 1)
    predictions = predictions.join(beside.drop("known_at"), first.columns[1:], "left", maintain_order="left")
    predictions = predictions.with_columns(pl.col("fold").forward_fill())
    if name is None:
        name = " + ".join(
            names if weights is None else (f"{w:g} {n}" for w, n in zip(shares, names, strict=True))
        )
    made_with = {"blend.parts": names, "blend.weights": (shares / shares.sum()).tolist()}
    result = assembled(task, predictions, True, {"model": name, "validation": ""}, made_with)
    caveats = {
        key + f"_{number}" * key.startswith("caveat_"): text
        for number, part in enumerate(parts, 1)
        for key, text in part.origin.tags.items()
    }
    return replace(result, origin=Outputs(tags=caveats))


def shared_samples(results: Sequence[Result]) -> pl.Series:
    """The ids of the samples that all have scored. There are none if they disagree on the outcomes."""
    first, *others = (result.predictions for result in results)
    keys = [name for name in ("sample_id", "horizon") if name in first.columns]
    if len({(result.task.name, result.task.samples.classes) for result in results}) > 1:
        return first["sample_id"].clear()
    shared = first
    for other in others:
        shared = shared.join(other, keys, "semi")
        if outcomes_differ(shared, shared.select(keys).join(other, keys, maintain_order="left")).any():
            return first["sample_id"].clear()
    return shared["sample_id"].unique()


def on_samples(result: Result, ids: pl.Series) -> Result:
    """The result as it is on these of its samples, with the baselines worked out anew for them."""
    total = result.predictions["sample_id"].n_unique()
    if total == len(ids):
        return result
    kept = result.predictions.filter(pl.col("sample_id").is_in(ids.implode()))
    cut = assembled(result.task, kept, result.chronological, result.names, result.made_with)
    text = (
        f"Their test sets differ, so these rows are judged on the {len(ids):,} samples that all have scored."
    )
    return replace(cut, model=result.model, origin=result.origin | Outputs(tags={"caveat_shared": text}))
