"""One tuning: search, track the trials, write the winner, and score it once."""

from __future__ import annotations

import json
import math
import re
import tempfile
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import psutil
from filelock import FileLock, Timeout

from dartboard.errors import DartboardError
from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.config import Cell
from dartboard.experiment.fingerprint import digest
from dartboard.experiment.inputs import TUNED_UNTIL
from dartboard.experiment.plan import AXES, Job, keeping_builds, load_samples, plan
from dartboard.experiment.sweep import Sweep, run_cells
from dartboard.experiment.tuning.objective import Objective
from dartboard.experiment.tuning.plots import history_plot, importance_plot
from dartboard.experiment.tuning.search import AHEAD, search
from dartboard.experiment.tuning.space import Space, load_space
from dartboard.experiment.tuning.study import Study, Trial
from dartboard.experiment.tuning.winner import winner_cell, write_winner
from dartboard.outputs import Outputs
from dartboard.shell import quoted
from dartboard.spreadsheets import csv_bytes
from dartboard.storage import state_folder
from dartboard.tracking import Record, Tracker
from dartboard.tracking.provenance import git_state
from dartboard.tracking.trials import TuningRun

MAX_TRIALS = 10_000
WORTH_WORKERS = 8
"""Seconds of trials to come. A worker takes about half of that to start."""


@dataclass
class Tuning:
    study: Study
    metric: str
    config_file: Path
    winner: Cell
    record: Record
    """The tuning run, which holds the plots, and whose children are the trials."""
    sweep: Sweep
    """The winner's one run on the test period."""


def tune(
    overrides: Sequence[str],
    *,
    trials: int = 30,
    jobs: int | None = None,
    timeout: float = math.inf,
    tell: Callable[[str], None] = lambda line: None,
) -> Tuning:
    """Search a model's settings on the samples before the test period, then score the best of them once.

    The best are written to `conf/model/<model>_tuned.yaml`. The same call resumes a search that was stopped.

    Parameters
    ----------
    overrides
        One cell, as for `dartboard run`. `search=` picks another space than the model's own, and a setting
        that is given here is not searched.
    trials
        How many to have in all, counting those of earlier calls.
    jobs
        How many trials run at once. By default up to four, unless they are too quick to need that.
    timeout
        No trial starts after this many seconds.
    tell
        Is given each line of progress.

    Returns
    -------
    Tuning
        The `study` with its trials, the `config_file` of the best, and in `sweep` its run on the test period.

    Examples
    --------
    >>> tuning = tune(["dataset=direction", "data.start=2017", "model=gaussian_nb"], trials=2, jobs=1)
    >>> tuning.config_file.name, len(tuning.study.trials)
    ('gaussian_nb_tuned.yaml', 2)
    """
    if not 1 <= trials <= MAX_TRIALS:
        raise DartboardError(f"--trials {trials}: give a number from 1 to {MAX_TRIALS:,}.")
    if (jobs is not None and jobs < 1) or not timeout > 0:
        raise DartboardError("--jobs and --timeout must be above 0.")
    space = load_space(overrides)
    if space.cell.config["data"]["symbols"] == "each":
        raise DartboardError("data.symbols=each makes many cells, and tuning takes one. Name the symbols.")
    with tempfile.TemporaryDirectory(prefix="dartboard-") as scratch, keeping_builds():
        [job] = plan([space.cell], Path(scratch))
        space = replace(space, cell=job.cell)
        objective = Objective.before_test(evaluation_of(job.cell, load_samples(job.samples_file)))
        with _study(job, space, objective) as study, _tuning_run(job, objective, study, overrides) as run:
            tell(f"Tuning {job.name} on {_span(objective)}. Trials done: {len(study.trials)} of {trials}.")
            for trial in study.trials:
                _track(run, trial, objective.metric)
            with closing(_search(job, study, objective, trials, jobs, timeout, Path(scratch))) as new:
                for trial in new:
                    _track(run, trial, objective.metric)
                    tell(f"Trial {trial.number}: {describe(trial, objective.metric)}")
            if not study.complete:
                study.path.unlink()  # The cause may be mended without changing the study's name.
                raise DartboardError(
                    f"No trial succeeded. The first failed with: {study.trials[0].outcome.note}"
                )
            best = _dated(space.cell_for(study.best.params), objective)
            file = write_winner(best, _comment(job, objective, study))
            winner = winner_cell(best, file.stem)
            sweep = run_cells([winner])
            record = run.finish(_summary(job, objective, study, file, sweep))
    return Tuning(study, objective.metric, file, winner, record, sweep)


def describe(trial: Trial, metric: str) -> str:
    outcome, settings = trial.outcome, " ".join(f"{name}={value}" for name, value in trial.params.items())
    result = (
        f"{metric} {trial.score:.4g}" if outcome.state == "complete" else f"{outcome.state}, {outcome.note}"
    )
    return f"{settings or 'its own settings'}: {result}"


@contextmanager
def _study(job: Job, space: Space, objective: Objective) -> Iterator[Study]:
    """Named by the cell's fingerprint and the space, so that changed data, code or ranges start afresh."""
    model = re.sub(r"[^\w.-]", "_", job.cell.choices["model"])
    name = f"{model}-{digest([job.fingerprint, space.distributions])[:12]}"
    path = state_folder() / "studies" / f"{name}.db"
    try:
        claim = FileLock(path.with_suffix(".lock")).acquire(timeout=0)
    except Timeout:
        raise DartboardError("Another process is running this study. Wait for it, or stop it.") from None
    with claim:
        yield Study(path, space, objective.sign)


def _search(
    job: Job, study: Study, objective: Objective, trials: int, jobs: int | None, timeout: float, scratch: Path
) -> Generator[Trial, None, None]:
    """Trials run in this process for as long as the rest would be done before workers had paid their way."""
    deadline = time.monotonic() + timeout
    if jobs is None and not getattr(objective.evaluation.model, "costly", False):
        with closing(search(study, objective, trials, 1, timeout, scratch)) as here:
            for trial in here:
                yield trial
                if trial.outcome.seconds * (trials - len(study.trials)) > WORTH_WORKERS:
                    break
            else:
                return
    workers = _workers(job, jobs, trials - len(study.trials))
    yield from search(study, objective, trials, workers, deadline - time.monotonic(), scratch)


def _workers(job: Job, jobs: int | None, left: int) -> int:
    fitting = psutil.virtual_memory().available // job.memory
    return max(1, min(left, joblib.cpu_count(), jobs or min(AHEAD, fitting)))


def _span(objective: Objective) -> str:
    samples, label_end = objective.samples, objective.samples.times[1]
    if label_end is None or not objective.evaluation.chronological:
        return f"{len(samples):,} training samples"
    return f"{len(samples):,} samples settled by {np.datetime_as_string(label_end.max(), unit='auto')}"


def _dated(best: Cell, objective: Objective) -> Cell:
    """With the last time that tuning saw, before which no test period may then begin."""
    if (label_end := objective.samples.times[1]) is None:
        return best
    until = {TUNED_UNTIL: str(np.datetime_as_string(label_end.max(), unit="auto"))}
    return replace(best, config=best.config | {"model": best.config["model"] | until})


def _comment(job: Job, objective: Objective, study: Study) -> str:
    return f"The best of {len(study.trials)} trials of {job.name}, on {_span(objective)}."


def _tuning_run(job: Job, objective: Objective, study: Study, overrides: Sequence[str]) -> TuningRun:
    tags = {name: job.outputs.tags[name] for name in ("task", "headline", "simulated", "market")}
    tags |= {"study": study.path.stem, "command": quoted(["dartboard", "tune", *overrides])}
    params = {name: value for name, value in job.params.items() if name in (*AXES, "seed")}
    known = Outputs({"n_samples": len(objective.samples)}, tags=job.annotation.tags | tags) | git_state()
    return TuningRun(
        Tracker(), study.id, f"tune {job.name}", params, known, job.inputs, job.annotation.experiment
    )


def _track(run: TuningRun, trial: Trial, metric: str) -> None:
    outcome = trial.outcome
    outputs = Outputs(
        {
            f"valid_{metric}": trial.score,
            f"valid_baseline_{metric}": outcome.baseline,
            "seconds": outcome.seconds,
        },
        {f"running_valid_{metric}": outcome.scores},
        {"state": outcome.state} | ({"note": outcome.note} if outcome.note else {}),
    )
    params = {f"model.{name}": value for name, value in trial.params.items()}
    run.log_trial(trial.number, params, outputs, failed=outcome.state == "failed")


def _summary(job: Job, objective: Objective, study: Study, file: Path, sweep: Sweep) -> Outputs:
    best, importances, score = study.best, study.importances(), f"valid_{objective.metric}"
    table = pl.DataFrame(
        [{"trial": t.number, "state": t.outcome.state, score: t.score} | t.params for t in study.trials],
        infer_schema_length=None,
    )
    return Outputs(
        metrics={
            score: best.score,
            f"valid_baseline_{objective.metric}": best.outcome.baseline,
            "best_trial": best.number,
            "trials": table.height,
            **{f"trials_{state}": table.filter(state=state).height for state in ("pruned", "failed")},
        },
        tags={"winner_config": file.as_posix()}
        | ({"winner_run": sweep.records[0].run_id} if sweep.records else {}),
        files={
            "history.png": history_plot(study, objective.metric, job.name),
            "importance.png": importance_plot(importances, len(study.complete), job.name),
            "importance.json": json.dumps(importances, indent=1).encode(),
            "trials.csv": csv_bytes(table.fill_nan(None)),
            "winner.yaml": file.read_bytes(),
        },
    )
