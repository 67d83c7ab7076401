"""The one exception that users are meant to see."""

import errno
from collections.abc import Iterator
from difflib import get_close_matches


class DartboardError(ValueError):
    """Bad input or config. The message names the place, the cause and the way out."""


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, then what led to it, and so on to the first."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def is_full_disk(error: BaseException) -> bool:
    """Whether a write found no room. SQLite, Polars and others say so in errors of their own."""
    signs = ("disk is full", "disk I/O error", "No space left on device", "not enough space on the disk")
    return any(
        getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        or any(sign in str(cause) for sign in signs)
        for cause in causes(error)
    )


def some(names: list[str], shown: int = 8) -> str:
    """A list for a message, cut short."""
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def suggestion(name: str, known: list[str]) -> str:
    """The way out of a misspelt name, for a message."""
    close = get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."
