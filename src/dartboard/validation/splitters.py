"""Ways to cut samples into folds. scikit-learn's tools accept each of these as `cv`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from math import comb
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest

from dartboard.errors import DartboardError
from dartboard.validation.timeline import TIMES, Split, Timeline

TEST_SHARE = 0.4
"""The share of the history that walk-forward validation tests on, when nothing else settles it."""
MAX_FOLDS = 10_000


@dataclass
class Splitter(ABC):
    """The base of the splitters. A new one defines `folds`.

    Sizes count distinct instants, or rows in order when no times are given. Below 1 they are fractions.

    Parameters
    ----------
    known_at, label_end
        When each row's inputs were public, and when its target became known. They keep overlapping labels
        out of training. Give them only for scikit-learn's tools: dartboard's samples carry their own.

    Examples
    --------
    >>> class LastTwo(Splitter):
    ...     def folds(self, timeline, y=None):
    ...         return [timeline.tail(2)]
    >>> list(LastTwo().split(np.zeros(5)))
    [(array([0, 1, 2]), array([3, 4]))]
    """

    known_at: Any = field(default=None, kw_only=True, repr=False)
    label_end: Any = field(default=None, kw_only=True, repr=False)
    chronological: ClassVar[bool] = True
    """Whether every fold trains on the past alone."""
    needs_times: ClassVar[bool] = True

    @abstractmethod
    def folds(self, timeline: Timeline, y: Any = None) -> list[Split]:
        """Training and test rows of each fold."""

    def split(
        self, X: Any, y: Any = None, groups: Any = None, known_at: Any = None, label_end: Any = None
    ) -> Iterator[Split]:
        """Each fold's rows. Times given here come before the splitter's own, and those before `groups`."""
        if known_at is None:
            known_at = groups if self.known_at is None else self.known_at
        n_samples = X.shape[0] if hasattr(X, "shape") else len(X)
        timeline = Timeline(n_samples, known_at, self.label_end if label_end is None else label_end)
        return iter(self.folds(timeline, y))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None, **times: Any) -> int:
        """How many folds `split` gives."""
        rows = self.known_at if X is None else X
        if rows is None:
            raise DartboardError("The number of folds depends on the data. Pass X.")
        return len(list(self.split(rows, y, groups, **times)))

    def get_metadata_routing(self) -> MetadataRequest:
        """Where scikit-learn's metadata routing is on, `split` gets the times that a tool was given."""
        request = MetadataRequest(owner=type(self).__name__)
        for name in ("groups", *TIMES):
            request.split.add_request(param=name, alias=True)
        return request


@dataclass
class WalkForward(Splitter):
    """Train on the past, test on the next block, move on.

    Sizes count distinct instants, or rows in order when no times are given. Below 1 they are fractions.

    Parameters
    ----------
    n_splits
        How many blocks. Without `start` they are the last ones. By default there are 4, or as many of
        `test_size` as fit in the test period.
    test_size
        The length of a block. By default the test period is cut into `n_splits`.
    start
        The first time to test. By default the test period is the last 40%.
    train_size
        Makes the training window roll. By default it expands.
    known_at, label_end
        Each row's times, for scikit-learn's tools. See `Splitter`.

    Examples
    --------
    >>> list(WalkForward(n_splits=2, test_size=2).split(np.zeros(6)))
    [(array([0, 1]), array([2, 3])), (array([0, 1, 2, 3]), array([4, 5]))]
    """

    n_splits: int | None = None
    test_size: float | None = None
    start: Any = None
    train_size: float | None = None

    def folds(self, timeline: Timeline, y: Any = None) -> list[Split]:
        size = None if self.train_size is None else timeline.count(self.train_size, "train_size")
        folds = [(timeline.before(a, size), timeline.block(a, b)) for a, b in pairwise(self._edges(timeline))]
        if not all(len(train) for train, _ in folds):
            raise DartboardError(
                "A fold has no sample whose label was known before its test block. "
                "Set a later validation.start or a larger validation.train_size."
            )
        return folds

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None, **times: Any) -> int:
        if X is None and self.known_at is None and self.n_splits:
            return self.n_splits
        return super().get_n_splits(X, y, groups, **times)

    def _edges(self, timeline: Timeline) -> list[int]:
        total = len(timeline)
        if self.n_splits is not None and not (isinstance(self.n_splits, int) and self.n_splits > 0):
            raise DartboardError(f"n_splits={self.n_splits}: give a whole number of folds, 1 or more.")
        size = None if self.test_size is None else timeline.count(self.test_size, "test_size")
        if self.start is not None:
            first = timeline.locate(self.start)
        elif size is None:
            first = total - timeline.count(TEST_SHARE, "test_size")
        else:
            first = total - size * (self.n_splits or max(1, int(TEST_SHARE * total) // size))
        if not 0 < first < total:
            raise DartboardError(
                f"The samples span {timeline.describe()}, which leaves nothing to "
                f"{'train' if first <= 0 else 'test'} on. Change validation.start, test_size or n_splits."
            )
        if size is None:
            edges = np.unique(
                np.linspace(first, total, min(self.n_splits or 4, total) + 1).round().astype(int)
            ).tolist()
        else:
            edges = [*range(first, total, size), total][: self.n_splits and self.n_splits + 1]
        _limit_folds(len(edges) - 1)
        return edges


@dataclass
class Holdout(Splitter):
    """One split by time.

    Parameters
    ----------
    test_size
        How many instants to test on, or below 1 their share. By default the last 20%, or all from `start`.
    start
        The first time to test.
    known_at, label_end
        Each row's times, for scikit-learn's tools. See `Splitter`.

    Examples
    --------
    >>> days = np.datetime64("2022-01-01") + np.arange(5)
    >>> list(Holdout(start="2022-01-04", known_at=days, label_end=days + 2).split(days))
    [(array([0, 1]), array([3, 4]))]
    """

    test_size: float | None = None
    start: Any = None

    def folds(self, timeline: Timeline, y: Any = None) -> list[Split]:
        size = 0.2 if self.test_size is None and self.start is None else self.test_size
        return WalkForward(1, size, self.start).folds(timeline)


@dataclass
class RandomHoldout(Splitter):
    """One random split of rows, stratified if `y` holds classes. On dated samples it trains on the future.

    Parameters
    ----------
    test_size
        How many rows to test on, or below 1 their share.
    random_state
        Seeds the split.

    Examples
    --------
    >>> [(len(train), len(test)) for train, test in RandomHoldout(0.2).split(np.zeros(10))]
    [(8, 2)]
    """

    test_size: float = 0.1
    random_state: int = 0
    chronological = False
    needs_times = False

    def folds(self, timeline: Timeline, y: Any = None) -> list[Split]:
        from sklearn.model_selection import train_test_split

        rows = np.arange(len(timeline.position))
        try:
            train, test = train_test_split(
                rows, test_size=self.test_size, random_state=self.random_state, stratify=_strata(y)
            )
        except ValueError as error:
            raise DartboardError(f"{len(rows)} samples cannot be split at random: {error}") from None
        return [(np.sort(train), np.sort(test))]


@dataclass
class CombinatorialPurged(Splitter):
    """Cut time into `n_groups`, and test on every choice of `n_test_groups` of them.

    Training samples whose labels overlap a test group's are left out. Folds still train on later data than
    they score, so this is not chronological.

    Parameters
    ----------
    n_groups, n_test_groups
        How many stretches of time there are, and how many of them each fold tests on.
    embargo
        How many more instants after a test group are left out, or below 1 their share.
    known_at, label_end
        Each row's times, for scikit-learn's tools. See `Splitter`.

    Examples
    --------
    >>> next(CombinatorialPurged(n_groups=3, n_test_groups=1, embargo=1).split(np.zeros(6)))
    (array([3, 4, 5]), array([0, 1]))
    """

    n_groups: int = 6
    n_test_groups: int = 2
    embargo: float = 0.01
    chronological = False

    def folds(self, timeline: Timeline, y: Any = None) -> list[Split]:
        if not 0 < self.n_test_groups < self.n_groups <= len(timeline):
            raise DartboardError(
                f"cpcv needs 0 < n_test_groups < n_groups <= {len(timeline)}, the number of instants."
            )
        _limit_folds(comb(self.n_groups, self.n_test_groups))
        embargo = timeline.count(self.embargo, "embargo") if self.embargo else 0
        edges = np.linspace(0, len(timeline), self.n_groups + 1).round().astype(int)
        groups = [
            (np.union1d(timeline.before(a), timeline.after(a, b, embargo)), timeline.block(a, b))
            for a, b in pairwise(edges)
        ]
        folds = []
        for chosen in combinations(groups, self.n_test_groups):
            allowed = np.bincount(np.concatenate([train for train, _ in chosen]), minlength=1) == len(chosen)
            if not allowed.any():
                raise DartboardError("Purging leaves a fold nothing to train on. Raise validation.n_groups.")
            folds.append((np.flatnonzero(allowed), np.concatenate([test for _, test in chosen])))
        return folds


def _strata(y: Any) -> np.ndarray | None:
    classes = np.asarray(y)
    if classes.ndim != 1 or classes.dtype.kind == "f":
        return None
    return classes if np.unique(classes, return_counts=True)[1].min() > 1 else None


def _limit_folds(count: int) -> None:
    if count > MAX_FOLDS:
        raise DartboardError(
            f"That makes {count:,} folds, and the limit is {MAX_FOLDS:,}. Use larger test blocks."
        )
