"""Models whose behaviour under tuning is known in advance."""

import os
import signal
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from dartboard.models.protocol import epoch_listener

FITS = []
"""The times that each fit in this process was given."""


class Dial(ClassifierMixin, BaseEstimator):
    """Follows the first feature, through noise that grows as `x` leaves 0.7.

    Its loss falls only if it `learns`. A file named `kill` counts down the fits left to this process.
    """

    def __init__(self, x=0.2, learns=True, fails_above=1.0):
        self.x, self.learns, self.fails_above = x, learns, fails_above

    def fit(self, X, y, known_at=None, label_end=None):
        FITS.append((known_at, label_end))
        if Path("kill").exists() and len(FITS) > int(Path("kill").read_text()):
            os.kill(os.getpid(), signal.SIGKILL)
        if self.x > self.fails_above:
            raise ValueError("x is too large")
        for epoch in range(5 if epoch_listener.get() else 0):
            epoch_listener.get()(epoch, 1 / (1 + epoch) if self.learns else 2.0)
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return X[:, 0] + 5 * abs(self.x - 0.7) * np.random.default_rng(0).normal(size=len(X))

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)
