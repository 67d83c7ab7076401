"""The winning settings, as a model config of their own."""

from itertools import count
from pathlib import Path
from typing import Any

import yaml

from dartboard.experiment.config import Cell, compose_cell
from dartboard.experiment.overrides import typed
from dartboard.experiment.tuning.space import leaves
from dartboard.storage import atomic
from dartboard.workspace import conf_path


def write_winner(best: Cell, comment: str) -> Path:
    """`conf/model/<model>_tuned.yaml`. If that holds anything else, `_tuned_2` and so on."""
    stem = best.choices["model"].partition("_tuned")[0] + "_tuned"
    # The model's own file is kept beneath, since it may set more than the model.
    settings = {"defaults": [best.choices["model"], "_self_"]} | best.config["model"]
    text = "".join(f"# {line}\n" for line in comment.splitlines())
    text += yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    for number in count(1):
        path = Path("conf/model", f"{stem}.yaml" if number == 1 else f"{stem}_{number}.yaml")
        if _settings(path) == settings:
            break
        if not conf_path(f"model/{path.name}").exists():
            with atomic(path) as partial:
                partial.write_text(text, "utf-8")
            break
    return path


def winner_cell(best: Cell, name: str) -> Cell:
    """The cell under its new model name, with overrides only where an experiment would undo the tuning."""
    arguments = [o.text for o in best.overrides if o.key.split(".")[0] != "model" or o.prefix == "~"]
    arguments.append(f"model={name}")
    composed = dict(leaves(compose_cell(arguments).config["model"]))
    undone = {key: value for key, value in leaves(best.config["model"]) if composed.get(key) != value}
    return compose_cell(
        [*arguments, *(typed(f"model.{key}", value) for key, value in undone.items())], best.cache
    )


def _settings(path: Path) -> Any:
    try:
        return yaml.safe_load(path.read_bytes())
    except (FileNotFoundError, yaml.YAMLError):
        return None
