"""Atomic writes, and a cache keyed by content."""

import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

import joblib

T = TypeVar("T")

_in_workspace = ContextVar("in_workspace", default=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to; it replaces `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def workspace_folder() -> Path:
    """The working folder, or, in a copy that `dvc exp run` will throw away, the folder that it copied."""
    here = Path.cwd()
    for copies in here.parents:
        if copies.parts[-3:] == (".dvc", "tmp", "exps"):
            copy = next(folder for folder in (here, *here.parents) if (folder / ".dvc").is_dir())
            return copies.parents[2] / here.relative_to(copy)
    return here


def state_folder() -> Path:
    """`.dartboard` in the workspace, which holds locks and the cache, and which git ignores."""
    folder = workspace_folder() / ".dartboard"
    if not (folder / ".gitignore").exists():
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_bytes(b"*\n")
    return folder


def cache_folder() -> Path:
    """`DARTBOARD_CACHE`, or `.dartboard/cache` in the workspace. Safe to delete at any time."""
    return Path(os.environ.get("DARTBOARD_CACHE") or state_folder() / "cache").absolute()


def cached_files() -> list[Path]:
    """Only files named by a hash, so that clearing a folder that holds anything else loses nothing."""
    named_by_hash = re.compile(r"[0-9a-f]{32}")
    return [file for file in cache_folder().glob("*/*") if file.is_file() and named_by_hash.search(file.name)]


@contextmanager
def no_workspace_cache() -> Iterator[None]:
    """Inside this, `cached` leaves the working folder alone, and stores only if `DARTBOARD_CACHE` is set."""
    token = _in_workspace.set(False)
    try:
        yield
    finally:
        _in_workspace.reset(token)


def cached(kind: str, key: object, compute: Callable[[], T]) -> T:
    """Return `compute()`, stored under the content of `key`. Processes that ask together compute it once.

    `key` must hold everything that the value depends on: data, settings and library versions. A damaged
    entry is computed again.
    """
    if not (_in_workspace.get() or os.environ.get("DARTBOARD_CACHE")):
        return compute()
    from dartboard.caching import Entry  # That module builds on this one.

    with (entry := Entry.of(kind, joblib.hash(key))).locked():
        if (stored := entry.read()) is None:
            entry.write(stored := (compute(),))
        return stored[0]
