"""A forward test's folder: entries that only grow, each sealed by the next, and the state to go on from.

An entry is one file, named by its number and its own hash, and holds the hash of the one before. Its arrival
is the commit: whatever a kill leaves beside the last entry is never read, and is cleared away later.
"""

from __future__ import annotations

import hashlib
import io
import json
import os
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from filelock import FileLock

from dartboard.errors import DartboardError, suggestion
from dartboard.storage import atomic, state_folder

FORMAT_VERSION = 1
ROOT = Path("forward")
_ENTRY = re.compile(r"(\d{6,})-([0-9a-f]{32})\.zip")

Parts = dict[str, Any]
"""Tables, arrays and JSON values by name."""


class Altered(DartboardError):
    """The record is not as it was written."""

    status = 4


def names() -> list[str]:
    """The workspace's forward tests."""
    return sorted({entry.parents[1].name for entry in ROOT.glob("*/entries/*.zip")})


def starting() -> FileLock:
    return FileLock(state_folder() / "forward.lock")


class Record:
    """The files of one forward test, in `forward/NAME`. Read and write them inside `opened`."""

    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"\w[\w-]{0,63}", name):
            raise DartboardError(
                f"{name!r} cannot name a forward test. Use up to 64 letters, digits, hyphens and underscores."
            )
        self.name, self.folder = name, ROOT / name
        self.hashes: list[str] = []
        self.entries: list[dict[str, Any]] = []
        """What each says of itself."""

    @contextmanager
    def opened(self, new: bool = False) -> Iterator[Record]:
        """Wait until no other process is at this test, and check every entry against its hash."""
        with FileLock(state_folder() / f"forward-{self.name.casefold()}.lock"):
            self._check()
            if new and self.entries:
                raise DartboardError(
                    f"The forward test {self.name} has begun already, and is frozen. Choose another name."
                )
            if not new and not self.entries:
                pull = (ROOT / f"{self.name}.dvc").exists()
                way_out = (
                    suggestion(self.name, names()) if names() else "`dartboard forward start` makes one."
                )
                raise DartboardError(
                    f"There is no forward test {self.name} here. {'Run `dvc pull`.' if pull else way_out}"
                )
            yield self

    def append(self, entry: Parts, tables: Parts, state: Parts, models: Mapping[str, bytes]) -> None:
        """Add an entry with its `tables`, the `state` after it, and any new files under `models/`."""
        number, packed = len(self.entries), _packed(state)
        files = {f"models/{name}": content for name, content in models.items()}
        for folder in {name.split("/")[1] for name in files}:
            shutil.rmtree(self.folder / "models" / folder, ignore_errors=True)
        for name, content in (files | {self._state_name(number): packed}).items():
            _write(self.folder / name, content)
        entry = entry | {
            "format": FORMAT_VERSION,
            "previous": self.hashes[-1] if self.hashes else None,
            "state": _hash(packed),
            "files": {name: _hash(content) for name, content in files.items()},
            "tables": [name for name, table in tables.items() if table is not None],
        }
        content = _packed(tables | {"entry": entry})
        _write(self._path(number, _hash(content)), content)
        self.hashes.append(_hash(content))
        self.entries.append(_unpacked(content, "entry")["entry"])
        self.tidy()

    def tidy(self) -> None:
        """Remove the states before the last, and what a killed update had begun to write."""
        kept = self._state_name(len(self.entries) - 1)
        for path in [*self.folder.glob("state-*.zip"), *self.folder.glob(".*.partial")]:
            if path.name != kept:
                path.unlink()
        for path in self.folder.glob("entries/.*.partial"):
            path.unlink()
        models = set(map(str, self.models))
        for path in self.folder.glob("models/*/"):
            if path.name not in models:
                shutil.rmtree(path)

    @property
    def models(self) -> set[int]:
        return {int(name.split("/")[1]) for entry in self.entries for name in entry["files"]}

    @property
    def changed(self) -> int:
        """When a file last came or went, in nanoseconds."""
        return max(folder.stat().st_mtime_ns for folder in (self.folder, self.folder / "entries"))

    def peek(self, name: str) -> Any:
        """A part of the first entry, with no wait for the lock."""
        first = min(self.folder.glob("entries/*.zip"))
        if not first.name.startswith("000000-"):
            raise self.altered("entry 0 is missing")
        return _unpacked(self._checked(f"entries/{first.name}", first.stem.partition("-")[2]), name)[name]

    def state(self) -> Parts:
        name = self._state_name(len(self.entries) - 1)
        if not (self.folder / name).exists():
            raise self.altered(f"its last entries are gone, or {name} is")
        return _unpacked(self._checked(name, self.entries[-1]["state"]))

    def model_folder(self, model: int) -> Path:
        """Its files are checked first, since opening a model runs its code."""
        for entry in self.entries:
            for name, expected in entry["files"].items():
                if name.startswith(f"models/{model}/"):
                    self._checked(name, expected)
        return self.folder / "models" / str(model)

    def part(self, number: int, name: str) -> Any:
        return _unpacked(self._path(number, self.hashes[number]).read_bytes(), name)[name]

    def table(self, name: str) -> pl.DataFrame | None:
        """All entries' rows of one table, each with the number of its `entry`."""
        parts = [
            self.part(number, name).with_columns(entry=pl.lit(number, pl.Int64))
            for number, entry in enumerate(self.entries)
            if name in entry["tables"]
        ]
        return pl.concat(parts, how="diagonal_relaxed") if parts else None

    def altered(self, how: str) -> Altered:
        return Altered(
            f"The record in {self.folder} has been changed: {how}. Restore it, as `dvc pull --force` does, "
            "or start a test of another name."
        )

    def _check(self) -> None:
        found = [_ENTRY.fullmatch(path.name) for path in self.folder.glob("entries/*.zip")]
        listed = sorted((int(match[1]), match[2]) for match in found if match)
        if [own for _, own in listed[: len(self.hashes)]] != self.hashes:
            self.hashes, self.entries = [], []
        if not listed and any(path.name != self._state_name(0) for path in self.folder.glob("state-*.zip")):
            raise self.altered("its entries are gone")
        for place, (number, own) in enumerate(listed[len(self.hashes) :], len(self.hashes)):
            if number != place:
                raise self.altered(
                    f"entry {place} is missing" if number > place else f"entry {number} is double"
                )
            content = self._checked(self._path(number, own).relative_to(self.folder).as_posix(), own)
            entry = _unpacked(content, "entry")["entry"]
            if entry["format"] > FORMAT_VERSION:
                raise DartboardError(f"{self.folder} is in format {entry['format']}. Upgrade dartboard.")
            if entry["previous"] != (self.hashes[-1] if self.hashes else None):
                raise self.altered(f"entry {number - 1} is not the one that entry {number} followed")
            self.hashes.append(own)
            self.entries.append(entry)

    def _checked(self, name: str, expected: str) -> bytes:
        if not (self.folder / name).is_file():
            raise self.altered(f"{name} is gone")
        if _hash(content := (self.folder / name).read_bytes()) != expected:
            raise self.altered(f"{name} is not as it was written")
        return content

    def _path(self, number: int, own: str) -> Path:
        return self.folder / "entries" / f"{number:06}-{own}.zip"

    @staticmethod
    def _state_name(number: int) -> str:
        return f"state-{number:06}.zip"


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _write(path: Path, content: bytes) -> None:
    """On the disk before it gets its name, so that a power cut is no worse than a kill."""
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _packed(parts: Parts) -> bytes:
    """A zip file of Parquet, NumPy and JSON files, which depends on nothing but their content."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, part in sorted(parts.items()):
            content = io.BytesIO()
            if isinstance(part, pl.DataFrame):
                part.rechunk().write_parquet(content)
                archive.writestr(zipfile.ZipInfo(f"{name}.parquet"), content.getvalue())
            elif isinstance(part, np.ndarray):
                np.save(content, part)
                archive.writestr(zipfile.ZipInfo(f"{name}.npy"), content.getvalue(), zipfile.ZIP_DEFLATED, 1)
            elif part is not None:
                text = json.dumps(part, default=_tagged, ensure_ascii=False, indent=1)
                archive.writestr(zipfile.ZipInfo(f"{name}.json"), text)
    return packed.getvalue()


def _unpacked(content: bytes, only: str | None = None) -> Parts:
    readers: dict[str, Any] = {
        "parquet": pl.read_parquet,
        "npy": np.load,
        "json": lambda file: json.load(file, object_hook=_untagged),
    }
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {
            name: readers[kind](io.BytesIO(archive.read(f"{name}.{kind}")))
            for name, _, kind in (member.rpartition(".") for member in archive.namelist())
            if only in (None, name)
        }


def _tagged(value: Any) -> Any:
    return {"$time": value.isoformat()} if isinstance(value, datetime) else str(value)


def _untagged(value: dict[str, Any]) -> Any:
    return datetime.fromisoformat(value["$time"]) if "$time" in value else value
