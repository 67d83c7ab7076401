"""What a run is called in MLflow, whose table shows only the start of a name."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

from dartboard.datasets.source import MARKET_TABLES, TABLES

MAX_VALUE, LONG_NAME = 24, 50
_FILES = {f"data.{name}" for name in (*TABLES, "bodies", "labels")}
_UNNAMED = re.compile(
    r"--.*|(mlflow|hydra|launcher)\b.*|dataset|label|model|validation|experiment|store_model"
)
_OPTIONAL = ("data.", "dataset.", "model.", "validation.")
_COMMON_FOLDERS = ("", "..", "~", "data", "tables", "labels", "downloads", "simulated")


def run_name(
    names: Mapping[str, str], settings: Iterable[tuple[str, Any]] = (), simulated: bool = False
) -> str:
    """The model and the validation, then the label rule and each setting that was given, then the dataset.

    Examples
    --------
    >>> names = {"model": "lightgbm", "validation": "wfv", "dataset": "direction"}
    >>> run_name(names, [("validation.train_size", 250), ("data.prices", "coins/BTC.csv")])
    'lightgbm wfv BTC train_size=250 direction'
    """
    named = [(key, value) for key, value in settings if not _UNNAMED.fullmatch(key)]
    named.sort(key=lambda item: (item[0] != "data.symbols", item[0] not in _FILES))
    words = [names.get(axis, "") for axis in ("model", "validation", "label")]
    words += [_word(key, value) for key, value in named]
    words += [names["dataset"], "(simulated)" * simulated]
    return " ".join(dict.fromkeys(filter(None, words)))


def varied_first(names: Sequence[str]) -> list[str]:
    """The names of one sweep. In a long one, the words that its model's other cells share go to the end.

    Examples
    --------
    >>> varied_first([f"mlp wfv learning_rate=0.001 epochs=100 seed={n} direction" for n in (0, 1)])[1]
    'mlp wfv seed=1 learning_rate=0.001 epochs=100 direction'
    """
    split = [name.split(" ") for name in names]
    counts = Counter((*words[:2], word) for words in split for word in words[2:])
    return [
        " ".join([*words[:2], *sorted(words[2:], key=lambda word: counts[*words[:2], word])])
        if len(name.removesuffix(" (simulated)")) > LONG_NAME
        else name
        for name, words in zip(names, split, strict=True)
    ]


def told_apart(name: str, params: Mapping[str, str], namesake: Mapping[str, str]) -> str:
    """For a run whose name begins as another's does: up to two settings in which they differ come first."""
    differing = [
        f"{key.rpartition('.')[2]}={_short(params[key])}"
        for key in params
        if params[key] != namesake.get(key) and (key in namesake or key.startswith(_OPTIONAL))
    ]
    words = name.split(" ")
    return " ".join(dict.fromkeys([*words[:2], *" ".join(differing[:2]).split(), *words[2:]]))


def without_unused(params: Mapping[str, Any]) -> dict[str, Any]:
    """The params that are set, less the choice of embedded data where files stand in its place."""
    own = any(params.get(f"data.{name}") is not None for name in (*MARKET_TABLES, "texts"))
    return {
        key: value
        for key, value in params.items()
        if value not in (None, "") and not (own and key == "data.embedded")
    }


def _word(key: str, value: Any) -> str:
    section, _, last = key.rpartition(".")
    if section == "data.tables":
        return "" if value is None else f"+{last}"
    if key in _FILES:
        return "" if value is None else file_word(str(value), last)
    if key in ("data.symbols", "data.embedded", "data.interval", "features"):
        if value in (None, "simulated"):
            return ""
        return _short(",".join(map(str, value))) if isinstance(value, list) else file_word(str(value), last)
    return f"{last}={_short('null' if value is None else str(value))}"


def file_word(path: str, table: str) -> str:
    """Its name, or its folder's where the name says only which table it is."""
    file = PureWindowsPath(path)  # It takes either kind of slash.
    name = file.stem if file.suffix.lower() in (".csv", ".parquet", ".xlsx", ".txt") else file.name
    if name != table:
        return _short(name)
    return "" if file.parent.name in _COMMON_FOLDERS else _short(file.parent.name)


def _short(text: str) -> str:
    """Values that differ mostly do so at one of their ends."""
    return text if len(text) <= MAX_VALUE else f"{text[: MAX_VALUE // 2 - 2]}..{text[-MAX_VALUE // 2 :]}"
