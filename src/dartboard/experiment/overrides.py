"""Hydra's override grammar, made to accept file names as people have them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Quote, QuotedString, Transformer
from hydra.errors import HydraException

from dartboard.errors import DartboardError

MAX_CELLS = 100_000
FLAGS = ("--config-path", "--config-dir", "--config-name")
"""Hydra's flags that change what is composed. As `--config-dir=DIR`, each goes wherever an override does."""
_OVERRIDE = re.compile(r"(?P<prefix>\+\+|\+|~)?(?P<key>[\w./@-]+)(?:=(?P<value>.*))?", re.DOTALL)


@dataclass(frozen=True)
class Override:
    """One setting and one value. `prefix` is Hydra's: `+` adds a key, and `~` deletes one."""

    key: str
    value: Any
    text: str
    """As it would be typed to get this value alone."""
    prefix: str = ""
    optional: bool = False
    """Whether it is given to every cell, for those that can use it."""


def parse(argument: str, options: Callable[[str], list[str]] = lambda group: []) -> list[Override]:
    """The values that one argument gives its key: several if it is a sweep. `options` lists a config group.

    What Hydra's grammar rejects is taken as text, so `data.prices=삼성전자 (1).csv` needs no quotes.
    """
    argument = re.sub(r"^([+~]*)hydra[./]launcher\b", r"\1launcher", argument)  # As Hydra's users know it.
    match = _OVERRIDE.fullmatch(argument)
    if match is None or (match["value"] is None and match["prefix"] != "~"):
        raise DartboardError(f"{argument!r} is not an override. Write key=value, as in model=lightgbm.")
    prefix, key, value = match["prefix"] or "", match["key"], match["value"]
    if value is None or _is_text(key, value):
        return [Override(key, value, argument, prefix)]
    if not value.strip():
        raise DartboardError(f"{key}= has no value. Give one, or write {key}=null.")
    if re.fullmatch(r"0|[1-9][0-9]{0,17}", value):  # A long range would spend minutes in the parser.
        return [Override(key, int(value), argument, prefix)]
    try:
        parsed = _parser().parse_override(f"key={value}")
        if not parsed.is_sweep_override():
            return [Override(key, parsed.value(), argument, prefix)]
        if isinstance(glob := parsed.value(), Glob):
            choices: list[Any] = list(map(_literal, glob.filter(options(key.partition("@")[0]))))
        else:
            choices = list(islice(parsed.sweep_iterator(Transformer.str), MAX_CELLS + 1))
    except HydraException:
        if re.match(r"(range|choice|interval|glob|sort|shuffle)\(", value):
            raise DartboardError(f"{argument}: give a finite sweep, such as a,b or range(0,5).") from None
        if value.startswith("[") and value.endswith("]"):
            return [Override(key, [item.strip() for item in value[1:-1].split(",")], argument, prefix)]
        if len(choices := _split(value)) == 1:
            return [Override(key, value, argument, prefix)]
    if not choices:
        raise DartboardError(f"{argument} gives no value. A glob matches the names in a config group.")
    check_size(len(choices))
    return [override for choice in choices for override in parse(f"{prefix}{key}={choice}")]


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise DartboardError(f"The sweep has more than {MAX_CELLS:,} cells. Split it.")


def _split(value: str) -> list[str]:
    """At the commas outside brackets, so that the formula `mean(close, 5)` is one value."""
    parts, depth = [""], 0
    for character in value:
        depth += (character in "([") - (character in ")]")
        if character == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts


def typed(key: str, value: Any) -> str:
    """The argument that gives `key` exactly this value, such as one read from YAML."""
    return f"{key}={_literal(value)}"


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_literal, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}:{_literal(item)}" for name, item in value.items()) + "}"
    if value is None or isinstance(value, bool | int | float):
        return "null" if value is None else str(value).lower()
    text = str(value)
    if re.fullmatch(r"[A-Za-z][\w./-]*|\d{4}-\d\d-\d\d", text, re.ASCII) and text.lower() not in _WORDS:
        return text
    return QuotedString(text, Quote.single).with_quotes()


_WORDS = ("null", "true", "false", "inf", "nan")


def _is_text(key: str, value: str) -> bool:
    """Whether the whole value is a file's name or words for MLflow, whatever commas or brackets it has."""
    if re.fullmatch(r"mlflow\.(experiment|description|tags\..+)", key):
        return not re.fullmatch(r"""null|'([^'\\]|\\.)*'|"([^"\\]|\\.)*\"|""", value, re.DOTALL)
    if key.startswith("data."):
        return 0 < len(value.encode()) < 256 and not value.isalnum() and Path(value).exists()
    return key in FLAGS and bool(value)


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()
