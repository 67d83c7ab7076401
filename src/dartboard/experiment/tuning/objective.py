"""What a trial is scored on: folds cut from the samples that were settled before the test period."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

import numpy as np

from dartboard.core import Evaluation
from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.experiment.inputs import build_model
from dartboard.experiment.workers import FIT_ERRORS, Failure
from dartboard.models.protocol import epoch_listener
from dartboard.tasks.predictions import as_baseline
from dartboard.tracking.provenance import without_secrets
from dartboard.validation import RandomHoldout, Timeline, WalkForward
from dartboard.validation.timeline import Split

FOLDS = 3
RANDOM_SHARE = 0.2
MIN_RIVALS = 3
"""Nothing is pruned until this many trials have run every fold."""
GRACE_EPOCHS = 2


@dataclass
class TrialOutcome:
    """How a trial went. Scores are the metric's own values."""

    state: str = "complete"
    """Or `pruned`, or `failed`."""
    scores: list[float] = field(default_factory=list)
    """After each fold, the score of all the folds so far."""
    first_losses: list[float | None] = field(default_factory=list)
    """Each fold's loss in its first epoch, for models that have epochs."""
    baseline: float = math.nan
    note: str = ""
    """Why it was pruned, or failed."""
    seconds: float = 0.0


@dataclass(frozen=True)
class Objective:
    """Holds no sample of the test period, so no trial can depend on one."""

    evaluation: Evaluation

    @classmethod
    def before_test(cls, outer: Evaluation) -> Objective:
        """Time is split by walking forward. A cell that splits at random has its training rows split so."""
        tested = np.concatenate([test for _, test in outer.splits])
        if by_time := outer.splitter.chronological and outer.samples.dated:
            timeline = Timeline(len(outer.samples), *outer.samples.times)
            rows = timeline.before(timeline.position[tested].min())
            size = getattr(outer.splitter, "train_size", None)
            splitters: list[Any] = [
                WalkForward(FOLDS, train_size=size and timeline.count(size, "train_size"))
            ]
        else:
            rows = np.setdiff1d(outer.splits[0][0], tested)
            splitters = [RandomHoldout(RANDOM_SHARE, number) for number in range(FOLDS)]
        if not len(rows):
            raise DartboardError(
                f"validation={outer.names['validation']} tests on every sample, which leaves none to "
                "tune on. Tune with validation=wfv."
            )
        samples = replace(outer.samples, table=outer.samples.table[rows])
        try:
            inner = Timeline(len(samples), *samples.times)
            splits = [split for splitter in splitters for split in splitter.folds(inner, samples.labels)]
        except DartboardError:
            way_out = "Set a later validation.start, or give" if by_time else "Give"
            raise DartboardError(
                f"The {len(rows):,} samples outside the test period are too few to tune on. "
                f"{way_out} more data."
            ) from None
        return cls(outer.on(samples, splits))

    @property
    def samples(self) -> Samples:
        return self.evaluation.samples

    @property
    def splits(self) -> list[Split]:
        return self.evaluation.splits

    @property
    def metric(self) -> str:
        return self.evaluation.task.headline.name

    @property
    def sign(self) -> int:
        return self.evaluation.task.headline.direction

    def __call__(self, model: dict[str, Any], rivals: list[TrialOutcome]) -> TrialOutcome:
        """Score the model that this config makes, unless it falls behind the complete trials in `rivals`."""
        started, outcome = time.perf_counter(), TrialOutcome()
        token = epoch_listener.set(lambda epoch, loss: self._on_epoch(outcome, rivals, epoch, loss))
        try:
            estimator = build_model({"model": model, "seed": self.evaluation.seed})
            self._score(self.evaluation.on(self.samples, self.splits, estimator), outcome, rivals)
        except _PrunedError as reason:
            outcome.state, outcome.note = "pruned", str(reason)
        except FIT_ERRORS as error:
            outcome.state, outcome.note = "failed", without_secrets(Failure.of(error).cause)
        finally:
            epoch_listener.reset(token)
        outcome.seconds = time.perf_counter() - started
        return outcome

    def _score(self, trial: Evaluation, outcome: TrialOutcome, rivals: list[TrialOutcome]) -> None:
        folds, headline = [], trial.task.headline
        for number, (fold, _) in enumerate(trial.folds(searching=True)):
            folds.append(fold)
            score = self.sign * headline(trial.combined(folds))
            outcome.scores.append(self.sign * score)
            outcome.first_losses += [None] * (number + 1 - len(outcome.first_losses))
            last = number == len(self.splits) - 1
            if not last and score < _typical([self.sign * rival.scores[number] for rival in rivals]):
                raise _PrunedError(f"behind after fold {number + 1} of {len(self.splits)}")
        if not math.isfinite(score):
            raise DartboardError(f"{self.metric} is undefined on the validation folds. Give more data.")
        outcome.baseline = headline(as_baseline(trial.table(folds), trial.task.baselines[0]))

    def _on_epoch(self, outcome: TrialOutcome, rivals: list[TrialOutcome], epoch: int, loss: float) -> None:
        """Stop a fit that is not learning.

        A low training loss is no merit, so losses are not ranked: that would prune the models that overfit
        least.
        """
        fold = len(outcome.scores)
        if len(outcome.first_losses) == fold:
            outcome.first_losses.append(loss)
        if epoch < GRACE_EPOCHS or not self.evaluation.task.loss_shows_progress:
            return
        if loss > _typical([rival.first_losses[fold] for rival in rivals]):
            raise _PrunedError(f"not learning by epoch {epoch + 1} of fold {fold + 1}")


class _PrunedError(Exception):
    pass


def _typical(values: list[Any]) -> float:
    """The median, or NaN, which no comparison passes, if there are too few."""
    known = [value for value in values if value is not None and math.isfinite(value)]
    return median(known) if len(known) >= MIN_RIVALS else math.nan
