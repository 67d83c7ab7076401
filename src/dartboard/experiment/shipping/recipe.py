"""What a stored model must know of its training, to prepare new data in the same way."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from dartboard.errors import DartboardError
from dartboard.tasks import task_class

FORMAT_VERSION = 3
RECIPE, ESTIMATOR, SCALES = "recipe.json", "estimator.pkl", "scales.parquet"


@dataclass(frozen=True)
class Recipe:
    config: dict[str, Any]
    """The sections that build samples and predict, less the training files and dates."""
    tables: list[str]
    """The tables that the model needs. Its samples come from the first."""
    predicted: dict[str, str]
    """The task's own columns of a prediction, with MLflow's names for their types."""
    classes: list[str]
    warm_up: dict[str, int | None]
    """The features in order, each with the fewest earlier bars that gave it a value in training, if any."""
    market: str | None
    symbols: list[str] | None
    """What `data.symbols` chose, if it was set."""
    trained_until: str | None
    """When the last training target became known."""
    bar_seconds: float | None
    """The length of the bars that a model of numbers learnt from."""
    bodies: bool
    """Whether it reads text, and most of its filings had a body."""
    own: dict[str, dict[str, Any]] = field(default_factory=dict)
    """How each of the user's own tables was read, and which columns it had. `prices` is the price file."""
    marks_stale: bool = False
    """Whether its predictions, as its signature declares them, have the column `stale_inputs`."""

    def to_bytes(self) -> bytes:
        return json.dumps({"format": FORMAT_VERSION, **vars(self)}, ensure_ascii=False, default=str).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Recipe:
        values = json.loads(content)
        if (version := values.pop("format")) > FORMAT_VERSION:
            raise DartboardError(f"The model is stored in model format {version}. Upgrade dartboard.")
        if version == 1:
            values["predicted"] = task_class(values.pop("task")).columns
        return cls(**values)

    @property
    def all_tables(self) -> list[str]:
        return list(dict.fromkeys([*self.tables, *self.own]))

    @property
    def columns(self) -> dict[str, str]:
        """Those of the predictions, with MLflow's names for their types."""
        columns = {"sample_id": "string"}
        if self.tables[0] == "texts":
            columns["text"] = "string"
        else:
            columns |= {"symbol": "string", "known_at": "datetime"}
        if self.tables[0] == "filings":
            columns["title"] = "string"
        columns |= self.predicted
        if len(self.classes) > 2:
            columns |= {f"score_{name}": "double" for name in self.classes}
        if self.warm_up:
            columns["short_history"] = "boolean"
        if self.tables[0] != "texts":
            columns["in_training_period"] = "boolean"
        if self.marks_stale:
            columns["stale_inputs"] = "boolean"
        return columns
