"""Samples from tables, by a dataset's name."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dartboard.core.result import Result
from dartboard.datasets.brought import with_origins
from dartboard.datasets.catalogue import DATASETS
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import SETTINGS, TABLES, Data
from dartboard.datasets.tables import scores_table
from dartboard.errors import DartboardError, suggestion
from dartboard.features import FeatureSet
from dartboard.labels.lexicon import Lexicon
from dartboard.labels.outcome import Outcome
from dartboard.workspace import templates


def make_samples(dataset: str | Callable[..., Samples], **settings: Any) -> Samples:
    """Turn tables into samples that know when their inputs were public and when their targets were known.

    Parameters
    ----------
    dataset
        What to predict: `direction`, `volatility`, `forecast`, `winner_loser`, `plunges`, `trading`,
        `disclosure_down`, `disclosure_up` or `text`; or a builder of your own.
    **settings
        - The tables that it reads: `prices`, `filings`, `fundamentals`, `texts` and `index`. Each is a
          pandas frame, a Polars frame or a path. With none, the dataset's embedded data is used.
        - `tables`: your own, by name, as in `{"flows": frame}`. Their columns are features or inputs.
          A `Result` stands for its scores.
        - Any other `data.*` setting, such as `symbols`, `start` or `interval`.
        - `features`: a set's name, such as `"chart"` or `"alpha158"`, a list of them, or a `FeatureSet`.
        - `label`, for filings: `"outcome"`, `"lexicon"`, or a rule such as `Outcome(horizon=10)`.
        - The dataset's own settings, such as `horizon`.

        Whatever is left out has the default of `dartboard run`.

    Returns
    -------
    Samples
        For `evaluate`.

    Examples
    --------
    >>> make_samples("forecast", features="chart", horizon=3, start="2015")
    <1,006 samples, 2015-01-02 to 2018-12-31, with 16 features>
    """
    defaults: dict[str, Any]
    if callable(dataset):
        name, builder, defaults = f"{dataset.__module__}.{dataset.__name__}", dataset, {}
    elif dataset in DATASETS:
        name, (builder, defaults) = dataset, DATASETS[dataset]
    else:
        raise DartboardError(f"There is no dataset named {dataset}. Choose from {', '.join(DATASETS)}.")
    own = list(inspect.signature(builder).parameters)[1:]
    for key in settings.keys() - {*own, *SETTINGS}:
        raise DartboardError(f"The dataset {name} has no setting {key}. {suggestion(key, [*own, *SETTINGS])}")
    given = {"features": "chart", "label": "outcome"} | defaults | settings
    options = {key: given[key] for key in own if key in given}
    if isinstance(chosen := options.get("features"), str | list | tuple):
        options["features"] = FeatureSet(chosen)
    if isinstance(rule := options.get("label"), str):
        options["label"] = _label_rule(rule)
    if isinstance(tables := given.get("tables"), Mapping):
        given["tables"] = {
            key: scores_table(key, own.predictions, own.chronological) if isinstance(own, Result) else own
            for key, own in tables.items()
        }
    data = Data(**{key: value for key, value in given.items() if key in SETTINGS and key not in own})
    samples = replace(build(name, builder, data, options), made_with=_made_with(builder, data, options))
    if samples.bars is not None:
        samples = replace(samples, fundamentals=data.fundamentals)
    brought = [
        *(key for key in TABLES if key in data.settings),
        *(f"tables.{key}" for key in data.tables.given),
    ]
    for table in (table for table in brought if table not in data.used):
        raise DartboardError(
            f"The dataset {name} never reads {table}. Leave it out, or choose another dataset."
        )
    return samples


def build(name: str, builder: Callable[..., Samples], data: Data, options: dict[str, Any]) -> Samples:
    """Call a dataset's builder, and mark its samples with where they came from."""
    samples = builder(data, **options)
    if not isinstance(samples, Samples):
        raise DartboardError(f"The builder of {name} must return Samples, not {type(samples).__name__}.")
    return with_origins(replace(samples, name=name, simulated=samples.simulated or data.simulated), data)


def _made_with(
    builder: Callable[..., Samples], data: Data, options: dict[str, Any]
) -> tuple[tuple[str, str], ...]:
    """The plain settings among the data's, the dataset's and the label rule's, defaults included."""
    defaults = {key: own.default for key, own in inspect.signature(builder).parameters.items()}
    found = {f"data.{key}": "a frame" if key in TABLES else None for key in data.settings}
    given = {f"data.{key}": value for key, value in data.settings.items()}
    given |= {f"dataset.{key}": value for key, value in (defaults | options).items()}
    if isinstance(rule := options.get("label"), Outcome | Lexicon):
        given["label"] = "own" if "labels" in data.readings else type(rule).__name__.lower()
        given |= {
            f"label.{key}": value for key, value in vars(rule).items() if isinstance(value, int | float)
        }
    found |= {key: str(value) for key, value in given.items() if isinstance(value, str | Path | int | float)}
    found["data.symbols"] = ",".join(data.symbols or ())
    return tuple((key, text) for key, text in found.items() if text)


def _label_rule(name: str) -> Any:
    if name not in ("outcome", "lexicon"):
        raise DartboardError(f"There is no label rule named {name}. Choose outcome or lexicon.")
    return Outcome() if name == "outcome" else Lexicon(templates() / "conf" / "lexicon")
