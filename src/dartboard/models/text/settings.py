"""Checks of the text models' settings."""

from typing import Any

import numpy as np

from dartboard.errors import DartboardError

TRUNCATIONS = ("head_tail", "head", "tail")


def check_reading(max_length: int, truncation: str, pooling: str) -> None:
    if truncation not in TRUNCATIONS:
        raise DartboardError(f"truncation={truncation}: choose {', '.join(TRUNCATIONS)}.")
    if pooling not in ("cls", "mean"):
        raise DartboardError(f"pooling={pooling}: choose cls or mean.")
    check_count("max_length", max_length, least=4)


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise DartboardError(f"{name}={value}: give a whole number of at least {least}.")


def check_optimiser(learning_rate: Any, warmup: Any, weight_decay: Any) -> None:
    for name, value in {
        "learning_rate": learning_rate,
        "warmup": warmup,
        "weight_decay": weight_decay,
    }.items():
        if not isinstance(value, int | float) or not 0 <= value < 1:
            raise DartboardError(f"{name}={value}: give a number from 0 to below 1.")
