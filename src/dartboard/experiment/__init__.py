"""One cell, a sweep, tuning and the audit."""

from typing import Any

__all__ = ["run"]


def __getattr__(name: str) -> Any:
    """Composing a config does not load the sweep's machinery."""
    if name == "run":
        from dartboard.experiment.sweep import run

        return run
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
