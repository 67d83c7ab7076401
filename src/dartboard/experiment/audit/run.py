"""The audit's checks, in order: the dataset, the fitted model, and shuffled targets."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path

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
from dartboard.experiment.config import compose_cell
from dartboard.experiment.inputs import build_samples, load_data
from dartboard.experiment.plan import Job, plan

MAX_CUTS = 10_000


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
    with tempfile.TemporaryDirectory(prefix="dartboard-") as scratch:
        jobs = plan([compose_cell(overrides)], Path(scratch))
    return [_Auditor(job, on_step or (lambda step: None)).run(cuts, fit) for job in jobs]


class _Auditor:
    def __init__(self, job: Job, on_step: Callable[[str], None]) -> None:
        self.config, self.on_step, self.audit = job.cell.config, on_step, Audit(job.name)
        self.altered = AlteredData(load_data(self.config), [source.name for source in job.inputs])
        if not self.altered.tables:
            raise DartboardError(
                f"dataset={job.cell.choices['dataset']} reads no table from `data`, so the audit has nothing "
                "to alter. Build it from data.prices, data.filings, data.fundamentals or data.texts."
            )
        self.samples = build_samples(self.config, self.altered.same())
        self.has_labels = "label" in self.altered.tables.get("texts", ())
        if not (self.samples.dated or self.has_labels):
            raise DartboardError(
                "The samples have no dates, so there is no future to alter. Set their known_at."
            )
        self.evaluation = evaluation_of(job.cell, self.samples.labelled())

    def run(self, spread: int, fit: bool) -> Audit:
        audit, dated = self.audit, self.samples.dated
        audit.checks = _dataset_checks(self.samples)
        again = build_samples(self.config, self.altered.same())
        self._unsteady(moved_samples(self.samples, again, None, False))
        if brought := list(self.samples.brought):
            audit.checks[CHECK] = f"{some(brought, 3)}, against later returns and the target"
            for finding in too_good(self.samples, self.altered.own):
                audit.add(finding)
        if self.has_labels:
            self._relabel()
        if dated:
            fitted = prediction_cuts(self.evaluation)
            audit.cuts = sorted(
                choose_cuts(self.samples, self.altered.tables, spread, self.altered.own.values())
                | fitted.keys()
            )
            self._cut_dataset()
        if not fit:
            audit.skipped |= dict.fromkeys(("predictions", "shuffle"), "no model was fitted")
            return audit
        if not dated:
            audit.skipped["predictions"] = "undated samples have no future to alter"
        elif not audit.passed:
            audit.skipped["predictions"] = "they would only follow the faults above"
        else:
            audit.checks["predictions"] = f"fitted again at {' and '.join(map(moment, sorted(fitted)))}"
            for cut, fold in sorted(fitted.items()):
                self._cut_model(cut, fold)
        self._shuffle()
        return audit

    def _relabel(self) -> None:
        """A file's label is known at the same instant as its text, so no cut comes between the two."""
        moves = moved_samples(
            self.samples, build_samples(self.config, self.altered.relabelled()), None, False
        )
        self._leaks((m for m in moves if m.check not in ("targets", "samples")), "the labels were shuffled")

    def _cut_dataset(self) -> None:
        for cut in self.audit.cuts:
            for how in ("changed", "removed"):
                if (altered := self._build(cut, how)) is not None:
                    self._leaks(moved_samples(self.samples, altered, cut, how == "removed"), _when(cut, how))

    def _cut_model(self, cut: datetime, fold: int) -> None:
        self.on_step(f"Fitting fold {fold}")
        original, decided = refit(self.evaluation, fold, self.samples), self.evaluation.task.decided
        for how in ("changed", "removed"):
            if "predictions" in (finding.check for finding in self.audit.findings):
                return
            if (altered := self._build(cut, how)) is None:
                continue
            self.on_step(f"Fitting fold {fold} with the data after {moment(cut)} {how}")
            moves = list(moved_predictions(original, refit(self.evaluation, fold, altered), decided, cut))
            if moves:
                again = refit(self.evaluation, fold, self.samples)
                if noise := list(moved_predictions(original, again, decided, datetime.max)):
                    self._unsteady(noise)
                    return
                own = self.evaluation.splitter.chronological
                self._leaks(moves, _when(cut, how), "" if own else " This validation trains on the future.")

    def _shuffle(self) -> None:
        folds = sorted({0, len(self.evaluation.splits) - 1})
        self.on_step("Fitting on shuffled targets")
        skill = max(
            (shuffled_skill(self.evaluation, fold) for fold in folds), key=lambda s: s.value - s.chance
        )
        self.audit.checks["shuffle"] = f"with shuffled targets, {skill}"
        if skill.remains:
            detail = "the model predicts shuffled targets, so it has seen them. Do the folds share samples?"
            self.audit.add(Finding("shuffle", "target", detail))

    def _build(self, cut: datetime, how: str) -> Samples | None:
        """None if the data up to the cut is too little for the dataset, as it often is at the first."""
        self.on_step(f"Building the dataset with the data after {moment(cut)} {how}")
        data: Data = getattr(self.altered, how)(cut)
        try:
            return build_samples(self.config, data)
        except Exception as error:
            if how == "changed" or cut == self.audit.cuts[-1]:
                raise DartboardError(
                    f"The dataset cannot be built when {_when(cut, how)}: {error}"
                ) from error
            self.audit.skipped["removal"] = f"too little data to build on at {moment(cut)}: {error}"
            return None

    def _leaks(self, moves: Iterable[Move], when: str, hint: str = "") -> None:
        for move in moves:
            example = f" ({move.example})" if move.example else ""
            self.audit.add(Finding(move.check, move.column, f"{move.what} when {when}{example}.{hint}"))

    def _unsteady(self, moves: Iterable[Move]) -> None:
        for move in moves:
            detail = f"{move.what} with nothing altered, so a leak cannot be told from noise. Seed it."
            self.audit.add(Finding(move.check, move.column, detail, leak=False))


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
