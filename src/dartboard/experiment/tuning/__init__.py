"""Searching a model's settings on the samples before the test period."""

from dartboard.experiment.tuning.run import Tuning, tune

__all__ = ["Tuning", "tune"]
