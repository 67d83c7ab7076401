"""A finished run as plain values, read from the tracker or from the grid stage's export."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from dartboard.errors import DartboardError


@dataclass(frozen=True)
class Record:
    run_id: str
    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    url: str = ""
    """The run's page in MLflow's UI."""
    read: Callable[[str], bytes | None] = field(default=lambda name: None, repr=False, compare=False)
    """An artifact's bytes, or None if the run has no such file."""
    deleted: bool = False


def read_file(folder: Path, name: str) -> bytes | None:
    return (folder / name).read_bytes() if (folder / name).is_file() else None


def export_record(record: Record, artifacts: list[str], folder: Path) -> None:
    """Write what `exported_records` needs, so that a clone with no MLflow database can still report."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in artifacts:
        (folder / name).write_bytes(record.read(name) or b"")
    values = {name: value for name, value in vars(record).items() if name != "read"}
    (folder / "run.json").write_text(
        json.dumps(values, indent=1, sort_keys=True, ensure_ascii=False), "utf-8"
    )


def exported_records(folder: Path | str) -> list[Record]:
    if not Path(folder).is_dir():
        raise DartboardError(f"{folder}: no such folder. `dvc repro` or `dvc pull` makes it.")
    return [_exported(path) for path in sorted(Path(folder).rglob("run.json"))]


def _exported(path: Path) -> Record:
    try:
        return Record(**json.loads(path.read_bytes()), read=partial(read_file, path.parent))
    except (ValueError, TypeError):
        raise DartboardError(
            f"{path} is damaged. `dvc checkout --force` restores it, and `dartboard report` with no "
            "--results reads the tracked runs instead."
        ) from None
