"""The one exception that users are meant to see."""


class DartboardError(ValueError):
    """Bad input or config. The message names the place, the cause and the way out."""
