"""The `mlflow.*` settings: where a run is filed, and what its maker says of it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from dartboard.errors import DartboardError
from dartboard.experiment.inputs import flattened
from dartboard.tracking.provenance import without_secrets

MAX_NAME, MAX_TEXT = 250, 5000
OWN_TAG = re.compile(
    r"""(mlflow\.|caveat_|input_|git_|checkpoint|winner_).* | refit(_of)? | fitted_by | blend_of | study(_id)?
    | fingerprint | configuration | command | overrides | error | model_not_stored | trial | state | note
    | task | headline | baselines | classes | test_set | test_symbols | chronological | leaky | simulated
    | market | verdict | beats_baseline | adds_to_baseline | pays_after_costs
    | capital | delisting_value | never_traded | survivors_only | pretraining_end | too_good_to_be_true""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Annotation:
    experiment: str | None
    tags: dict[str, str]
    """The description among them, under MLflow's name for it."""

    @classmethod
    def of(cls, config: dict[str, Any]) -> Annotation:
        settings = config.get("mlflow") or {}
        if not (isinstance(settings, dict) and isinstance(given := settings.get("tags") or {}, dict)):
            raise DartboardError(
                "Give mlflow.experiment, mlflow.description, or tags as mlflow.tags.NAME=TEXT."
            )
        tags = {}
        for name, value in flattened(given):
            if OWN_TAG.fullmatch(name):
                raise DartboardError(f"mlflow.tags.{name}: dartboard sets this tag itself. Use another name.")
            if len(name) > MAX_NAME or not re.fullmatch(r"[\w -]+([./][\w -]+)*", name):
                raise DartboardError(f"mlflow.tags.{name}: use up to {MAX_NAME} letters, digits, _ and -.")
            tags[name] = _text(value, f"tags.{name}", MAX_TEXT)
        tags["mlflow.note.content"] = _text(settings.get("description"), "description", MAX_TEXT)
        experiment = _text(settings.get("experiment"), "experiment", MAX_NAME).strip()
        return cls(experiment or None, {name: text for name, text in tags.items() if text})


def _text(value: Any, setting: str, limit: int) -> str:
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    if len(text) > limit:
        raise DartboardError(f"mlflow.{setting} is over {limit:,} characters. Shorten it.")
    return without_secrets(text)
