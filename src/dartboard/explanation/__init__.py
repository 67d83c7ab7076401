"""What a signal is made of, and where it works."""

from dartboard.explanation.record import Explanation, MarkedText

__all__ = ["Explanation", "MarkedText"]
