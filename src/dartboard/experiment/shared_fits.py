"""Fits kept in the cache, so that cells, workers and later runs make each of them once."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import joblib
import numpy as np

from dartboard.caching import Entry, cache_limit
from dartboard.core import Evaluation
from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.config import Cell
from dartboard.experiment.fingerprint import digest, fit_setting
from dartboard.experiment.plan import Job, load_samples
from dartboard.models.protocol import input_kind
from dartboard.validation.fits import Fit, shared_part

KIND = "fits"
QUICK = 0.05
"""Seconds. A fit that takes less is made again sooner than it is kept."""
BYTES_A_SECOND = 200e6
"""Nor is one kept that gets through its data faster than this, since finding it means hashing the data."""
_SHAPE_THE_FITS = ("validation", "metric", "scaling")


class SharedFits:
    """One cell's way to the stored fits. Give it to `dartboard.validation.fits.sharing`.

    A fit is found by the content of its estimator and its data, and by the cell's `fit_setting`. With a
    `renewal`, only fits that were stored with the same one count, and others are replaced.
    """

    def __init__(self, cell: Cell, evaluation: Evaluation, renewal: str | None = None) -> None:
        self.cell, self.task, self.renewal = cell, evaluation.task, renewal
        self.costly = getattr(evaluation.model, "costly", False)
        self._quick_up_to = 0

    def __call__(self, fit: Fit) -> Any:
        quick = len(fit.y) <= self._quick_up_to
        if quick or (entry := self.entry(_hashed(fit.estimator), _data_digest(fit))) is None:
            return self._timed(fit)[0]
        with entry.locked():
            if (stored := entry.read()) is not None and self.renewal in (None, stored[0]):
                return stored[1]
            model, slow = self._timed(fit)
            if slow or stored is not None:
                entry.write((self.renewal, model))
            return model

    def entry(self, settings: str | None, data: str | None) -> Entry | None:
        """None where nothing could tell that two fits are the same."""
        if self.setting is None or settings is None or data is None:
            return None
        return Entry.of(KIND, hashlib.sha256(f"{self.setting} {settings} {data}".encode()).hexdigest()[:32])

    @cached_property
    def setting(self) -> str | None:
        return fit_setting(self.cell, self.task) if cache_limit() else None

    def _timed(self, fit: Fit) -> tuple[Any, bool]:
        """The model, and whether it is worth keeping. After a quick fit, none of like size is looked for."""
        started = time.perf_counter()
        model = fit.make()
        least = max(QUICK, getattr(fit.X, "nbytes", 0) / BYTES_A_SECOND)
        slow = self.costly or time.perf_counter() - started >= least
        self._quick_up_to = 0 if slow else max(self._quick_up_to, 2 * len(fit.y))
        return model, slow


class FitCount(NamedTuple):
    """How many fits some cells ask for, and the most that are left once they share and use the cache."""

    asked: int
    needed: int


def count_fits(jobs: Sequence[Job]) -> FitCount:
    """Without fitting. RWFV's last fit in each fold depends on its scores, so it always counts as needed."""
    asked, needed = 0, set[object]()
    digests: dict[tuple[str, int], list[str | None]] = {}
    for job in jobs:
        evaluation = evaluation_of(job.cell, load_samples(job.samples_file))
        store, model = SharedFits(job.cell, evaluation), evaluation.model
        # Cells that differ only in a model's settings give it the same data, which is gone through once.
        traits = [type(model), input_kind(model), evaluation.task.window(model), store.costly]
        alike = digest([job.samples_file.name, traits, [job.cell.config[name] for name in _SHAPE_THE_FITS]])
        settings_of = cache(lambda rowwise: _hashed(shared_part(rowwise.model)))
        for number, (rowwise, rows, sure) in enumerate(evaluation.planned_fits()):
            if (alike, number) not in digests:
                digests[alike, number] = [_data_digest(part) for part in rowwise.planned(rows).parts()]
            for data in digests[alike, number]:
                asked += 1
                if (entry := store.entry(settings_of(rowwise), data)) is None:
                    needed.add(asked)
                elif not sure:
                    needed.add((entry, alike))
                elif job.renewal or not entry.path.exists():
                    needed.add(entry)
    load_samples.cache_clear()
    return FitCount(asked, len(needed))


def _data_digest(fit: Fit) -> str | None:
    found = hashlib.sha256()
    for values in fit[1:]:
        if type(values) is np.ndarray and not values.dtype.hasobject:
            found.update(repr((values.dtype, values.shape, values.flags.f_contiguous)).encode())
            found.update(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
        elif (hashed := _hashed(values)) is None:
            return None
        else:
            found.update(hashed.encode())
    return found.hexdigest()


def _hashed(value: Any) -> str | None:
    try:
        return joblib.hash(value)
    except Exception:  # Pickling runs the value's own code.
        return None
