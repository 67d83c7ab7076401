"""Refusing bad settings by name, before any training."""

from numbers import Integral, Real
from typing import Any

from dartboard.errors import DartboardError


def whole(name: str, value: Any, most: int = 1_000_000, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise DartboardError(f"{name}={value}: give a whole number from {least} to {most:,}.")


def within(name: str, value: Any, least: float, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise DartboardError(f"{name}={value}: give a number from {least:g} to {most:g}.")


def one_of(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        listed = ", ".join(str(choice).lower() for choice in choices)
        raise DartboardError(f"{name}={value} is not known. Choose from {listed}.")
