"""Splitters and the reverse walk-forward search. They need only NumPy and scikit-learn."""

from dartboard.validation.search import ReverseWalkForward, ReverseWalkForwardSearch
from dartboard.validation.splitters import CombinatorialPurged, Holdout, RandomHoldout, WalkForward
from dartboard.validation.timeline import Timeline

__all__ = [
    "CombinatorialPurged",
    "Holdout",
    "RandomHoldout",
    "ReverseWalkForward",
    "ReverseWalkForwardSearch",
    "Timeline",
    "WalkForward",
]
