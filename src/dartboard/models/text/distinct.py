"""Do the work once per distinct text. Filing titles repeat heavily, and a grid meets each many times."""

import pickle
import sqlite3
import unicodedata
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
from filelock import FileLock

from dartboard.errors import DartboardError
from dartboard.storage import cache_folder

T = TypeVar("T")
_TABLE = "CREATE TABLE IF NOT EXISTS known (text TEXT PRIMARY KEY, value BLOB)"


def distinct(texts: Any) -> tuple[list[str], np.ndarray]:
    """The distinct texts in order of appearance, and each row's place among them.

    Texts that differ only in white space, or in whether their Hangul is composed, are one text.
    """
    if isinstance(texts, str) or getattr(texts, "ndim", 1) != 1:
        raise DartboardError("A text model takes one string per sample. Pass a list or a 1-D array.")
    places: dict[str, int] = {}
    known: dict[str, int] = {}
    rows = np.empty(len(texts), dtype=np.int64)
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise DartboardError(f"Sample {row} is {text!r}, not text. Drop it or fill it in.")
        if text not in known:
            tidy = " ".join(unicodedata.normalize("NFC", text).split())
            known[text] = places.setdefault(tidy, len(places))
        rows[row] = known[text]
    return list(places), rows


def class_counts(rows: np.ndarray, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and how often each distinct text (a row) has each of them (a column)."""
    classes, codes = np.unique(np.asarray(y), return_inverse=True)
    if len(codes) != len(rows):
        raise DartboardError(f"There are {len(rows)} texts but {len(codes)} targets.")
    if len(classes) < 2:
        raise DartboardError("The training texts all have one class. Train on a longer period.")
    counts = np.zeros((rows.max() + 1, len(classes)))
    np.add.at(counts, (rows, codes), 1)
    return classes, counts


def class_weights(counts: np.ndarray, class_weight: str | None) -> np.ndarray:
    """A weight per class. `balanced` gives each class the same total, so that a rare one is not ignored."""
    if class_weight not in ("balanced", None):
        raise DartboardError(f"model.class_weight={class_weight}: choose balanced or null.")
    totals = counts.sum(axis=0)
    return totals.mean() / totals if class_weight else np.ones_like(totals)


def cached_each(
    kind: str, key: object, texts: Sequence[str], compute: Callable[[list[str]], Sequence[T]]
) -> list[T]:
    """`compute(texts)`, stored text by text, so that overlapping folds share their values.

    `key` must hold everything else that a value depends on.
    """
    path = cache_folder() / kind / f"{joblib.hash(key)}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        try:
            values = _stored(path, texts)
        except sqlite3.DatabaseError:  # It is damaged.
            path.unlink(missing_ok=True)
            values = {}
        missing = sorted(set(texts) - values.keys(), key=lambda text: (len(text), text))
        for start in range(0, len(missing), 4096):  # An interruption loses one part, not all.
            part = missing[start : start + 4096]
            values.update(zip(part, compute(part), strict=True))
            rows = ((text, _check(content := pickle.dumps(values[text])) + content) for text in part)
            with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as store, store:
                store.execute(_TABLE)
                store.executemany("INSERT OR REPLACE INTO known VALUES (?, ?)", rows)
    return [values[text] for text in texts]


def _stored(path: Path, texts: Sequence[str]) -> dict[str, Any]:
    """Those that are there, and whole."""
    with closing(sqlite3.connect(path)) as store:
        store.execute(_TABLE)
        query = "SELECT CAST(value AS BLOB) FROM known WHERE text = ? AND value IS NOT NULL"
        found = ((text, row[0]) for text in texts if (row := store.execute(query, (text,)).fetchone()))
        return {text: pickle.loads(value[4:]) for text, value in found if value[:4] == _check(value[4:])}


def _check(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
