"""The one exception that users are meant to see."""

from difflib import get_close_matches


class DartboardError(ValueError):
    """Bad input or config. The message names the place, the cause and the way out."""


def some(names: list[str], shown: int = 8) -> str:
    """A list for a message, cut short."""
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def suggestion(name: str, known: list[str]) -> str:
    """The way out of a misspelt name, for a message."""
    close = get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."
