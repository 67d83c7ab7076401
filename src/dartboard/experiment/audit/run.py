"""The audit's checks, in order: the dataset, the fitted model, and shuffled targets."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

import polars as pl
import psutil

from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError, some
from dartboard.experiment.audit.alterations import AlteredData
from dartboard.experiment.audit.compare import Move, moved_samples
from dartboard.experiment.audit.cuts import choose_cuts
from dartboard.experiment.audit.findings import Audit, Finding, moment
from dartboard.experiment.audit.refit import moved_predictions, prediction_cuts, refit
from dartboard.experiment.audit.shuffle import shuffled_skill
from dartboard.experiment.audit.too_good import CHECK, too_good
from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.config import Cell, compose_cell
from dartboard.experiment.inputs import build_samples, samples_config
from dartboard.experiment.plan import builds, name_of

MAX_CUTS = 10_000
T = TypeVar("T")


def audit(
    overrides: Sequence[str], *, cuts: int = 3, fit: bool = True, on_step: Callable[[str], None] | None = None
) -> list[Audit]:
    """Check a cell for leakage: alter the data after several dates, and see whether anything earlier moves.

    Parameters
    ----------
    overrides
        One cell, as for `dartboard run`.
    cuts
        How many evenly spaced dates to try, besides those that the audit seeks out.
    fit
        Whether to check the model too, by fitting it again and on shuffled targets.
    on_step
        Is told what is being done.

    Returns
    -------
    list of Audit
        One, or under `data.symbols=each` one per symbol. Each has `passed` and its `findings`, and prints as
        the command shows it.

    Examples
    --------
    >>> [result] = audit(["dataset=direction", "data.start=2018"], cuts=1, fit=False)
    >>> result.passed
    True
    """
    if not 0 <= cuts <= MAX_CUTS:
        raise DartboardError(f"--cuts {cuts}: give a number from 0 to {MAX_CUTS:,}.")
    step = on_step or (lambda step: None)
    return [
        _Auditor(cell, build.data, build.samples, step).run(cuts, fit)
        for build, cell in list(builds([compose_cell(overrides)]))
    ]


class _Auditor:
    def __init__(self, cell: Cell, data: Data, samples: Samples, on_step: Callable[[str], None]) -> None:
        self.config, self.on_step, self.audit = cell.config, on_step, Audit(name_of(cell, data))
        self.altered = AlteredData(data, data.used)
        if not self.altered.tables:
            raise DartboardError(
                f"dataset={cell.choices['dataset']} reads no table from `data`, so the audit has nothing "
                "to alter. Build it from data.prices, data.filings, data.fundamentals or data.texts."
            )
        self.samples = self._built(self.altered.same()) if "texts" in self.altered.tables else samples
        self.has_labels = "label" in self.altered.tables.get("texts", ())
        if not (self.samples.dated or self.has_labels):
            raise DartboardError(
                "The samples have no dates, so there is no future to alter. Set their known_at."
            )
        self.evaluation = evaluation_of(cell, self.samples.labelled())
        self._steadied = False
        self._originals: dict[int, pl.DataFrame] = {}
        self._of_model: list[Finding] = []
        """They count only if the dataset passes at every cut."""

    def run(self, spread: int, fit: bool) -> Audit:
        audit, dated = self.audit, self.samples.dated
        audit.checks = _dataset_checks(self.samples)
        if not dated:
            self._check_steady()
        if brought := list(self.samples.brought):
            audit.checks[CHECK] = f"{some(brought, 3)}, against later returns and the target"
            audit.add(too_good(self.samples, self.altered.own))
        if self.has_labels:
            self._relabel()
        if dated:
            fitted = prediction_cuts(self.evaluation)
            audit.cuts = sorted(
                choose_cuts(self.samples, self.altered.tables, spread, self.altered.own.values())
                | fitted.keys()
            )
            self._cut(fitted if fit else {})
        if not fit:
            audit.skipped |= dict.fromkeys(("predictions", "shuffle"), "no model was fitted")
            return audit
        if not dated:
            audit.skipped["predictions"] = "undated samples have no future to alter"
        elif not audit.passed:
            audit.skipped["predictions"] = "they would only follow the faults above"
        else:
            audit.checks["predictions"] = f"fitted again at {' and '.join(map(moment, sorted(fitted)))}"
            audit.add(self._of_model)
        self._shuffle()
        return audit

    def _built(self, data: Data) -> Samples:
        return build_samples(self.config, data)

    def _check_steady(self) -> None:
        """Build the dataset with nothing altered, once, to tell noise from a leak."""
        if not self._steadied:
            self._steadied = True
            self.audit.add(_unsteady(moved_samples(self.samples, self._built(self.altered.same()), None)))

    def _add_leaks(self, moves: Iterable[Move], when: str) -> None:
        if leaks := _leaks(moves, when):
            self._check_steady()
            self.audit.add(leaks)

    def _relabel(self) -> None:
        """A file's label is known at the same instant as its text, so no cut comes between the two."""
        moves = moved_samples(self.samples, self._built(self.altered.relabelled()), None)
        self._add_leaks(
            (m for m in moves if m.check not in ("targets", "samples")), "the labels were shuffled"
        )

    def _cut(self, folds: dict[datetime, int]) -> None:
        """The model's cuts come last, so that it is fitted on the same builds, if all else has passed."""
        cuts = sorted(self.audit.cuts, key=lambda cut: cut in folds)
        tries = [(cut, how) for cut in cuts for how in ("changed", "removed")]
        # A user's code may not bear being run twice at once. Then only the data is made ahead of its turn.
        if (
            self.altered.tables.keys() <= {"prices", "index", "fundamentals"}
            and _all_ours(self.config)
            and _fits_thrice(self.samples)
        ):
            made = _ahead(lambda cut, how: self._rebuilt(cut, how, *self._alter(cut, how)), tries, threads=2)
        else:
            ready = _ahead(self._alter, tries, threads=1)
            made = (self._rebuilt(cut, how, *next(ready)) for cut, how in tries)
        for cut, how in tries:
            self.on_step(f"Building the dataset with the data after {moment(cut)} {how}")
            altered, end = next(made)
            if isinstance(altered, Exception):
                self._failed(altered, cut, how)
                continue
            self._add_leaks(moved_samples(self.samples, altered, cut, end), _when(cut, how))
            if cut in folds and self.audit.passed and not self._of_model:
                self._of_model = self._cut_model(altered, folds[cut], cut, how)
            del altered

    def _rebuilt(
        self, cut: datetime, how: str, data: Data, end: datetime
    ) -> tuple[Samples | Exception, datetime]:
        try:
            return self._built(data), end
        except Exception as error:
            if how == "removed" or end == datetime.max:
                return error, end
        return self._rebuilt(
            cut, how, self.altered.changed(cut), datetime.max
        )  # It needs more of the future.

    def _failed(self, error: Exception, cut: datetime, how: str) -> None:
        """The data up to a cut may be too little for the dataset, as it often is at the first."""
        if how == "changed" or cut == self.audit.cuts[-1]:
            raise DartboardError(f"The dataset cannot be built when {_when(cut, how)}: {error}") from error
        self.audit.skipped["removal"] = f"too little data to build on at {moment(cut)}: {error}"

    def _alter(self, cut: datetime, how: str) -> tuple[Data, datetime]:
        """The data, and where it ends. A changed future lasts at least until the open labels are settled."""
        if how == "removed":
            data, end = self.altered.removed(cut), cut
        else:
            known_at = pl.col("known_at")
            latest = pl.col("label_end").filter(known_at == known_at.filter(known_at <= cut).max())
            end = max(self.altered.far_from(cut), self.samples.table.select(latest.median()).item() or cut)
            data = self.altered.changed(cut, end)
        if self.samples.bars is not None and "prices" in self.altered.tables:
            with suppress(Exception):  # The build will meet it again.
                _ = data.bars
        return data, end

    def _cut_model(self, altered: Samples, fold: int, cut: datetime, how: str) -> list[Finding]:
        self.on_step(f"Fitting fold {fold} with the data after {moment(cut)} {how}")
        if fold not in self._originals:
            self._originals[fold] = refit(self.evaluation, fold, self.samples)
        original, decided = self._originals[fold], self.evaluation.task.decided
        if not (
            moves := list(moved_predictions(original, refit(self.evaluation, fold, altered), decided, cut))
        ):
            return []
        noise = moved_predictions(original, refit(self.evaluation, fold, self.samples), decided, datetime.max)
        hint = "" if self.evaluation.splitter.chronological else " This validation trains on the future."
        return _unsteady(noise) or _leaks(moves, _when(cut, how), hint)

    def _shuffle(self) -> None:
        folds = sorted({0, len(self.evaluation.splits) - 1})
        self.on_step("Fitting on shuffled targets")
        skill = max(
            (shuffled_skill(self.evaluation, fold) for fold in folds), key=lambda s: s.value - s.chance
        )
        self.audit.checks["shuffle"] = f"with shuffled targets, {skill}"
        if skill.remains:
            detail = "the model predicts shuffled targets, so it has seen them. Do the folds share samples?"
            self.audit.add([Finding("shuffle", "target", detail)])


def _fits_thrice(samples: Samples) -> bool:
    """Whether there is room for two builds under way, at twice their final size, and one being compared."""
    size = sum(t.estimated_size() for t in (samples.table, samples.features, samples.bars) if t is not None)
    return 5 * size < psutil.virtual_memory().available


def _all_ours(config: dict[str, Any]) -> bool:
    """Whether dartboard's own code builds the samples."""
    settings = json.dumps(samples_config(config), default=str)
    return settings.count('"_target_": ') == settings.count('"_target_": "dartboard.')


def _ahead(make: Callable[..., T], arguments: Sequence[tuple[Any, ...]], threads: int) -> Iterator[T]:
    """Each result in turn, while so many threads make the next ones."""
    with ThreadPoolExecutor(threads) as pool:
        coming = deque(pool.submit(make, *given) for given in arguments[:threads])
        for following in arguments[threads:]:
            coming.append(pool.submit(make, *following))
            yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


def _leaks(moves: Iterable[Move], when: str, hint: str = "") -> list[Finding]:
    return [
        Finding(m.check, m.column, f"{m.what} when {when}{f' ({m.example})' if m.example else ''}.{hint}")
        for m in moves
    ]


def _unsteady(moves: Iterable[Move]) -> list[Finding]:
    cause = "with nothing altered, so a leak cannot be told from noise. Seed it."
    return [Finding(move.check, move.column, f"{move.what} {cause}", leak=False) for move in moves]


def _when(cut: datetime, how: str) -> str:
    return f"the data after {moment(cut)} was {how}"


def _dataset_checks(samples: Samples) -> dict[str, str]:
    rules = [name for name in samples.table.columns if name.startswith(("baseline_", "clue_"))]
    checks = {
        "features": samples.feature_names and f"all {len(samples.feature_names):,}",
        "texts": "text" in samples.table.columns and "each sample's text",
        "baselines": some(rules, 3),
        "samples": f"which of the {len(samples):,} are in",
        "targets": "each from its label_end on" if samples.dated else "the same from build to build",
    }
    return {check: scope for check, scope in checks.items() if scope}
