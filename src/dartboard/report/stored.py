"""Reading the files of runs for show. One that is damaged costs its own picture, and nothing more."""

from collections.abc import Callable
from typing import TypeVar

from polars.exceptions import PolarsError

from dartboard.verdicts import Run

T = TypeVar("T")


class Stored:
    def __init__(self) -> None:
        self.faults: list[str] = []

    def read(self, run: Run, name: str, parse: Callable[[bytes], T]) -> T | None:
        """None if the run has no such file, or a damaged one."""
        try:
            return None if (content := run.read(name)) is None else parse(content)
        except (ValueError, LookupError, TypeError, OSError, PolarsError):
            self.faults.append(f"{name} of run {run.run_id} cannot be read, so it is left out here.")
            return None
