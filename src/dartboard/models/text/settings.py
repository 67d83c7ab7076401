"""Checks of the text models' settings."""

from typing import Any

from dartboard.models import checks


def check_reading(max_length: int, truncation: str, pooling: str) -> None:
    checks.one_of("truncation", truncation, "head_tail", "head", "tail")
    checks.one_of("pooling", pooling, "cls", "mean")
    checks.whole("max_length", max_length, least=4)


def check_optimiser(learning_rate: Any, warmup: Any, weight_decay: Any) -> None:
    for name, value in (("learning_rate", learning_rate), ("warmup", warmup), ("weight_decay", weight_decay)):
        checks.within(name, value, 0, 0.99)
