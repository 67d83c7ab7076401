"""Settings that nothing reads. One that was accepted and then ignored would give its run a false name."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import yaml

from dartboard.errors import suggestion
from dartboard.experiment.overrides import Override
from dartboard.experiment.targets import accepts, parameters, takes_any
from dartboard.workspace import templates

if TYPE_CHECKING:
    from dartboard.experiment.config import Cell

OPEN = ("features.extra", "features.optional", "data.tables", "mlflow.tags")
"""Sections whose keys are the user's own names."""
TABLE_OF = {
    **{f"data.{name}": name for name in ("prices", "filings", "fundamentals", "texts", "index", "labels")},
    **dict.fromkeys(("data.text_column", "data.label_column", "data.time_column"), "texts"),
    "data.interval": "prices",
    "data.bodies": "filings",
    "data.label_days": "labels",
    "data.reporting_lag": "fundamentals",
}
"""Settings that matter only if a table is read."""


@cache
def packaged() -> tuple[dict[str, Any], dict[str, Any]]:
    """The packaged defaults, and the same with every other section that is read. Change neither."""
    conf = templates() / "conf"
    defaults = yaml.safe_load((conf / "config.yaml").read_bytes())
    groups = [group for entry in defaults.pop("defaults") if isinstance(entry, dict) for group in entry]
    defaults |= {path.parent.name: yaml.safe_load(path.read_bytes()) for path in conf.glob("*/default.yaml")}
    return defaults, dict.fromkeys((*groups, "reference", "sweep", "hydra")) | defaults


def strays(node: Any, schema: Any = None, prefix: str = "") -> Iterator[tuple[str, list[str]]]:
    """Each key outside the packaged sections and settings, with the names that could stand there."""
    schema = schema or packaged()[1]
    for name, value in node.items() if isinstance(node, dict) else ():
        if name not in schema:
            yield f"{prefix}{name}", sorted(schema)
        elif isinstance(schema[name], dict) and schema[name] and f"{prefix}{name}" not in OPEN:
            yield from strays(value, schema[name], f"{prefix}{name}.")


def no_setting(key: str, part: str, known: list[str]) -> str:
    return f"There is no setting {key}. {suggestion(part, known)}"


def interpolated(name: str, text: str) -> bool:
    """Whether an interpolation in the text names this key."""
    return re.search(rf"\$\{{[^\n]*?(?<!\w){re.escape(name)}(?!\w)[^\n]*?\}}", text) is not None


def interpolations(node: Any) -> str:
    """The values that hold any, one a line."""
    if isinstance(node, dict | list):
        return "".join(map(interpolations, node.values() if isinstance(node, dict) else node))
    return f"{node}\n" if isinstance(node, str) and "${" in node else ""


def why_unread(override: Override, config: dict[str, Any], training: bool) -> str:
    """What to say of an override that the cell would ignore; empty if it would not."""
    key = override.key
    if reason := _no_effect(key, config, training):
        return f"{key} would have no effect: {reason}."
    node: Any = config
    for part in key.split(".") if override.prefix.startswith("+") else ():
        if not isinstance(node, dict):
            break
        passed = "_target_" in node and not part.startswith("_") and part != "tuned_until"
        if passed and part not in parameters(node) and not takes_any(node):
            return no_setting(key, part, sorted(parameters(node)))
        node = node.get(part)
    return ""


def table_of(key: str) -> str | None:
    """The table that must be read for this setting to matter, if there is one."""
    return ".".join(key.split(".")[1:3]) if key.startswith("data.tables.") else TABLE_OF.get(key)


def unused_inputs(cell: Cell, tables: Collection[str]) -> dict[str, str]:
    """As `why_unread` and by key, for what shows only once the `tables` have been read."""
    given = {o.key: table_of(o.key) for o in cell.overrides if o.value is not None}
    return {
        key: f"{key} would have no effect: no table of {table} is read here, only "
        f"{', '.join(tables) or 'none'}. Leave it out, or choose a dataset or features that use it."
        for key, table in given.items()
        if table and table not in tables and not interpolated(key, cell.interpolations)
        if not (key == "data.label_days" and "texts" in tables)
    }


def _no_effect(key: str, config: dict[str, Any], training: bool) -> str:
    section, dot, _ = key.partition(".")
    axis = section in ("label", "features") and (dot or training)
    if axis and not accepts(config["dataset"]["_target_"], section):
        return f"this dataset takes no {section}. Its own settings are dataset.*"
    if dot and training and section in ("pretrain", "search"):
        return f"it is for `dartboard {'tune' if section == 'search' else section}`"
    if re.match(r"hydra[./]", key) and not re.match(r"hydra\.(searchpath|mode|sweeper\.params)", key):
        return "dartboard runs the cells itself, and keeps what they make in MLflow"
    if key.startswith("data.simulation."):
        if any(config["data"][name] for name in ("prices", "filings", "fundamentals", "texts")):
            return "the data comes from files"
        if config["data"]["embedded"] != "simulated":
            return "this dataset defaults to real bars. Add data.embedded=simulated"
    return ""
