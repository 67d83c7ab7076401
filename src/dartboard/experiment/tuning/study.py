"""The stored Optuna study, and the sampling of its next trial."""

from __future__ import annotations

import math
import os
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import FloatDistribution
from optuna.study import StudyDirection
from optuna.trial import TrialState

from dartboard.experiment.tuning.objective import TrialOutcome
from dartboard.experiment.tuning.space import Space
from dartboard.storage import atomic

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


@dataclass(frozen=True)
class Trial:
    number: int
    params: dict[str, Any]
    outcome: TrialOutcome

    @property
    def score(self) -> float:
        """NaN unless it ran every fold."""
        return self.outcome.scores[-1] if self.outcome.state == "complete" else math.nan


class Study:
    """A trial is stored whole once it has ended, so a kill leaves none running.

    A trial's settings follow from the seed, its number and the trials that it may see. A resumed study
    therefore goes on exactly as if it had never stopped.
    """

    def __init__(self, path: Path, space: Space, sign: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.path, self.space, self.sign = path, space, sign
        direction = StudyDirection.MAXIMIZE if sign > 0 else StudyDirection.MINIMIZE
        if not path.exists():
            with atomic(path) as partial:
                storage = _storage(partial)
                created = optuna.create_study(storage=storage, study_name=path.stem, direction=direction)
                created.set_user_attr("id", uuid.uuid4().hex)
                storage.engine.dispose()
        self.stored = optuna.load_study(storage=_storage(path), study_name=path.stem)
        self.id: str = self.stored.user_attrs["id"]
        """Tells it from an earlier study of the same name, whose file was deleted."""
        self._frozen = self.stored.trials
        self.trials = [Trial(t.number, t.params, TrialOutcome(**t.user_attrs)) for t in self._frozen]
        self._seen, self._told = optuna.create_study(direction=direction), 0

    @property
    def complete(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.outcome.state == "complete"]

    @property
    def best(self) -> Trial:
        """The earliest of the best, so a tie keeps the model's own settings."""
        return max(self.complete, key=lambda trial: self.sign * trial.score)

    def propose(self, number: int, visible: int) -> dict[str, Any]:
        """Settings for trial `number`, given the first `visible` trials. Trial 0 has the model's own."""
        if number == 0:
            return self.space.current
        self._seen.add_trials(self._frozen[self._told : visible])
        self._told = visible
        seed = np.random.SeedSequence([self.space.cell.config["seed"], number]).generate_state(1)[0]
        self._seen.sampler = optuna.samplers.TPESampler(seed=int(seed), n_startup_trials=7)
        asked = self._seen.ask(self.space.distributions)
        self._seen.tell(asked, state=TrialState.FAIL)  # The sampler ignores it. The real one is added later.
        return {name: self._rounded(name, asked.params[name]) for name in self.space.distributions}

    def add(self, params: dict[str, Any], outcome: TrialOutcome) -> Trial:
        trial = Trial(len(self.trials), params, outcome)
        frozen = optuna.trial.create_trial(
            state=_STATES[outcome.state],
            value=trial.score if outcome.state == "complete" else None,
            params=params,
            distributions={name: self.space.distributions[name] for name in params},
            intermediate_values=dict(enumerate(outcome.scores)),
            user_attrs=asdict(outcome),
        )
        self.stored.add_trial(frozen)
        self._frozen.append(frozen)
        self.trials.append(trial)
        return trial

    def importances(self) -> dict[str, float]:
        """Each setting's share of the variation in score (fANOVA); empty if the scores do not vary."""
        names = list(self.space.distributions)
        if len({trial.score for trial in self.complete if len(trial.params) == len(names)}) < 2:
            return {}
        evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0)
        return optuna.importance.get_param_importances(self.stored, evaluator=evaluator, params=names)

    def _rounded(self, name: str, value: Any) -> Any:
        """To four digits, as the winner is a file for people to read."""
        span = self.space.distributions[name]
        if not isinstance(span, FloatDistribution) or span.step is not None:
            return value
        return min(max(float(f"{value:.4g}"), span.low), span.high)


def _storage(path: Path) -> optuna.storages.RDBStorage:
    # A relative URL, since the working folder's name may hold characters that URLs reserve.
    return optuna.storages.RDBStorage(f"sqlite:///{Path(os.path.relpath(path)).as_posix()}")
