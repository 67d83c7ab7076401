"""The one exception that users are meant to see."""


class DartboardError(ValueError):
    """Bad input or config. The message names the place, the cause and the way out."""


def some(names: list[str], shown: int = 8) -> str:
    """A list for a message, cut short."""
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")
