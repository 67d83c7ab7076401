"""What `dartboard explain` does: for a tracked run, or for a dataset's factors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from dartboard.core.explaining import Options, explain, factor_table
from dartboard.errors import DartboardError
from dartboard.experiment.config import compose_cell
from dartboard.experiment.inputs import build_samples, load_data
from dartboard.experiment.shared_fits import SharedFits
from dartboard.experiment.tracked import load_run
from dartboard.explanation import Explanation
from dartboard.validation.fits import sharing


def explain_run(run: str, options: Options, on_step: Callable[[str], None]) -> tuple[str, Explanation]:
    """The run's whole id, and its explanation, which is logged to it."""
    tracked = load_run(run, model=not {"importance", "words"}.isdisjoint(options.parts))
    result, evaluation = tracked.result, cache(tracked.evaluation)
    if (samples := result.task.samples).bars is not None:
        samples = replace(samples, fundamentals=load_data(tracked.cell.config).fundamentals)
        result = replace(result, task=result.task.on(samples))

    def refit(number: int) -> Any:
        on_step(f"Fitting fold {number + 1} of {len(evaluation().splits)} again")
        with sharing(SharedFits(tracked.cell, evaluation())):
            fitted, _ = evaluation().fit(evaluation().splits[number][0])
        on_step("Explaining")
        return fitted.model_

    can_refit, notes = tracked.trained, list(tracked.notes)
    if can_refit and result.model is not None:
        try:
            evaluation()
        except DartboardError as error:  # The stored model still serves for the last fold.
            can_refit = False
            notes.append(str(error))
    on_step("Explaining")
    found = explain(result, options, refit if can_refit else None)
    found = replace(found, notes=notes + found.notes)
    found.log(tracked.record.run_id)
    return tracked.record.run_id, found


def explain_factors(overrides: Sequence[str], options: Options) -> Explanation:
    cell = compose_cell(overrides)
    samples = build_samples(cell.config, load_data(cell.config), cell.choices["dataset"])
    return factor_table(samples, options.horizons)
