"""The cache's stored values: checked as they are read, and dropped, oldest first, past its limit."""

from __future__ import annotations

import hashlib
import math
import os
import pickle
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
from filelock import FileLock

from dartboard.errors import DartboardError
from dartboard.storage import atomic, cache_folder

LIMIT = "DARTBOARD_CACHE_GB"
_CHECK = 32  # The bytes of a SHA-256.
_room: dict[Path, float] = {}
"""For each cache, how much more this process may write before it looks at the whole again."""


def cache_limit() -> float:
    """The most bytes that the stored values may take: `DARTBOARD_CACHE_GB`, or 20 GB."""
    with suppress(ValueError):
        if 0 <= (gigabytes := float(os.environ.get(LIMIT) or 20)) < math.inf:
            return gigabytes * 1e9
    raise DartboardError(f"{LIMIT}={os.environ[LIMIT]}: give a number of gigabytes, or 0 to store nothing.")


@dataclass(frozen=True)
class Entry:
    """The place of one value in the cache. One that cannot be read or written is as good as missing."""

    path: Path

    @classmethod
    def of(cls, kind: str, digest: str) -> Entry:
        return cls(cache_folder() / kind / f"{digest}.pickle")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Processes that want the value together wait for the first. A kill releases the lock."""
        lock = self.path.with_suffix(".lock")
        with ExitStack() as held:
            held.callback(_remove, lock)
            with suppress(OSError):
                held.enter_context(FileLock(lock))
            yield

    def read(self) -> Any:
        """None if it is missing or damaged."""
        with suppress(Exception):  # Unpickling runs the value's own code.
            content = memoryview(self.path.read_bytes())
            if content[:_CHECK] == self._check(content[_CHECK:]):
                with suppress(OSError):
                    os.utime(self.path)
                return pickle.loads(content[_CHECK:])
        return None

    def write(self, value: Any) -> None:
        """Store it in place of what was there, if it can be pickled and there is room."""
        limit = cache_limit()
        _remove(self.path)
        with suppress(Exception):  # So does pickling.
            content = cloudpickle.dumps(value, protocol=5)
            if _make_room(self.path.parents[1], _CHECK + len(content), limit):
                with atomic(self.path) as partial, partial.open("wb") as file:
                    file.writelines([self._check(content), content])

    def _check(self, content: bytes | memoryview) -> bytes:
        check = hashlib.sha256(self.path.name.encode())
        check.update(content)
        return check.digest()


def _make_room(folder: Path, size: int, limit: float) -> bool:
    """Drop the values used longest ago until `size` more fits, within half of what the disk could give."""
    if size > _room.get(folder, 0) or size > limit / 100:
        stats = {}
        for file in [*folder.glob(f"*/{'[0-9a-f]' * 32}.pickle"), *folder.glob("*/.*.partial")]:
            with suppress(FileNotFoundError):
                stats[file] = file.stat()
        used = sum(stat.st_size for stat in stats.values())
        limit = min(limit, (used + shutil.disk_usage(folder).free) / 2)
        if size > limit:
            return False
        for file in sorted(stats, key=lambda file: stats[file].st_mtime_ns):
            if used + size <= 0.99 * limit:
                break
            used -= stats[file].st_size
            _remove(file)
        _room[folder] = size + min(limit / 100, limit - used - size)
    _room[folder] -= size
    return True


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
