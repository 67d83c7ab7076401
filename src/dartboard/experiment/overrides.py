"""Hydra's override grammar, made to accept file names as people have them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString, Transformer
from hydra.errors import HydraException

from dartboard.errors import DartboardError

_OVERRIDE = re.compile(r"(?P<prefix>\+\+|\+|~)?(?P<key>[\w./]+)(?:=(?P<value>.*))?", re.DOTALL)


@dataclass(frozen=True)
class Override:
    """One setting and one value. `prefix` is Hydra's: `+` adds a key, and `~` deletes one."""

    key: str
    value: Any
    text: str
    """As it would be typed to get this value alone."""
    prefix: str = ""


def parse(argument: str) -> list[Override]:
    """The values that one argument gives its key: several if it is a sweep.

    What Hydra's grammar rejects is taken as text, so `data.prices=삼성전자 (1).csv` needs no quotes.
    """
    argument = re.sub(r"^([+~]*)hydra[./]launcher\b", r"\1launcher", argument)  # As Hydra's users know it.
    match = _OVERRIDE.fullmatch(argument)
    if match is None or (match["value"] is None and match["prefix"] != "~"):
        raise DartboardError(f"{argument!r} is not an override. Write key=value, as in model=lightgbm.")
    prefix, key, value = match["prefix"] or "", match["key"], match["value"]
    if value is None:
        return [Override(key, None, argument, prefix)]
    if _is_path(key, value):
        return [Override(key, value, argument, prefix)]
    try:
        parsed = _parser().parse_override(f"{key}={value}")
        if not parsed.is_sweep_override():
            return [Override(key, parsed.value(), argument, prefix)]
        choices: list[Any] = list(parsed.sweep_iterator(Transformer.str))
    except HydraException:
        if re.match(r"(range|choice|interval|glob|sort|shuffle)\(", value):
            raise DartboardError(f"{argument}: give a finite sweep, such as a,b or range(0,5).") from None
        if value.startswith("[") and value.endswith("]"):
            return [Override(key, [item.strip() for item in value[1:-1].split(",")], argument, prefix)]
        if len(choices := _split(value)) == 1:
            return [Override(key, value, argument, prefix)]
    return [override for choice in choices for override in parse(f"{prefix}{key}={choice}")]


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


def suggestion(name: str, known: list[str]) -> str:
    close = get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."


def _is_path(key: str, value: str) -> bool:
    """Whether the whole value names a file, whatever commas or brackets it has."""
    return (
        key.startswith("data.")
        and 0 < len(value.encode()) < 256
        and not value.isalnum()
        and Path(value).exists()
    )


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()
