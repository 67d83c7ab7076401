"""Where a forward test's files are. That alone may change once it has begun."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dartboard.datasets.source import READING_SETTINGS, TABLES
from dartboard.datasets.tables import table_settings
from dartboard.errors import DartboardError
from dartboard.experiment.pipeline import DATA, Params
from dartboard.experiment.shipping.runs import data_settings

FILES = (*TABLES, "bodies", "labels")
MOVABLE = (*FILES, "date_format", "decimal", "stamps", "tables")


def unfrozen(data: dict[str, Any]) -> dict[str, Any]:
    """A run's `data.*` settings with no last date, and with the pipeline's sources for its stored tables."""
    data = data | {"end": None, "tables": table_settings(data.get("tables"))}
    if data.get("labels") is not None and Path(str(data["labels"])).parent == DATA / "labels":
        data["labels"] = None  # The pipeline applied the rule, and the test goes on doing so.
    if not Path("params.yaml").exists():
        return data
    params = Params.read()
    sources = {DATA / "tables" / f"{name}.parquet": source for name, source in params.sources.items()}
    found = {name: sources[path] for name in FILES if (path := Path(str(data.get(name)))) in sources}
    if found:
        data |= found | {name: params.data[name] for name in READING_SETTINGS if name in params.data}
    for table in data["tables"].values():
        table["file"] = sources.get(Path(str(table["file"])), table["file"])
    return data


def given(
    data: dict[str, Any], kind: str, file: str | Path | None, overrides: Sequence[str]
) -> dict[str, Any]:
    """The settings that FILE, which is of `kind`, and any `data.*` arguments change."""
    sources = data_settings(overrides, list(data))
    for name in sources.keys() - set(MOVABLE):
        raise DartboardError(
            f"data.{name} is frozen in a forward test. To change it, start one on another run."
        )
    for name, table in sources.get("tables", {}).items():
        if name not in data["tables"] or table.keys() != {"file"}:
            raise DartboardError(
                f"data.tables.{name}: only the file of a table that the run read can change."
            )
    if file is not None:
        if kind in sources:
            raise DartboardError(f"This test's FILE is its {kind}. Leave out data.{kind}.")
        if not Path(file).expanduser().exists():
            raise DartboardError(f"{file}: no such file or folder.")
        sources[kind] = Path(file).as_posix()
    return sources


def merged(settings: dict[str, Any], sources: dict[str, Any]) -> dict[str, Any]:
    """`settings` with `sources` in their place. A table keeps its other options."""
    old, new = settings.get("tables", {}), sources.get("tables", {})
    return (
        settings | sources | {"tables": {name: old.get(name, {}) | new.get(name, {}) for name in old | new}}
    )


def of_data(settings: dict[str, Any], sources: dict[str, Any]) -> dict[str, Any]:
    """The `data.*` settings to read with."""
    return {name: value for name, value in merged(settings, sources).items() if name != "signal"}
