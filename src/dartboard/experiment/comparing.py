"""Tracked runs side by side, on the samples that they share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dartboard.core import Comparison
from dartboard.core.blending import on_samples, shared_samples
from dartboard.errors import DartboardError
from dartboard.experiment.tracked import Built, find_test, load_run
from dartboard.tracking import Tracker
from dartboard.tracking.results import Tries
from dartboard.verdicts import Board, Run, build_boards


def compare_runs(runs: Sequence[str]) -> Comparison:
    """Compare tracked runs pair by pair, as `dartboard compare` does. Nothing is written.

    Runs whose test sets differ are judged again on the samples that all have scored, by the first one's
    headline. Every verdict is corrected for all the tracked tries, and not only for these.

    Parameters
    ----------
    runs
        Each one's id, its start, or a model's URI.

    Returns
    -------
    Comparison
        Its `table` has the verdicts, and its `pairs` each run's difference from the best.

    Examples
    --------
    >>> from dartboard.experiment import run
    >>> sweep = run(["dataset=direction", "model=gaussian_nb,logreg_l2", "validation=holdout"], jobs=1)
    >>> compare_runs([record.run_id for record in sweep.records]).pairs.height
    1
    """
    tracker = Tracker()
    records = {record.run_id: record for record in (find_test(tracker, run) for run in runs)}
    if len(records) < 2:
        raise DartboardError("compare takes two or more different runs. `dartboard report` lists them.")
    tried = Tries(tracker, (record.params["dataset"] for record in records.values())).runs
    board = _board(tried, list(records))
    if board is None:
        board = _board(_on_shared(tried, list(records)), list(records))
    if board is None:
        raise DartboardError(
            "These runs cannot be paired: only some were trained on the future. Leave those out."
        )
    board.compare()
    return Comparison([board])


def _board(tried: list[Run], ids: list[str]) -> Board | None:
    """The rows of these runs, if they are all on one board."""
    for board in build_boards(tried, ids):
        rows = [row for row in board.rows if not {*row.run_ids}.isdisjoint(ids)]
        if {*ids} <= {run_id for row in rows for run_id in row.run_ids}:
            if len(rows) < 2:
                raise DartboardError("These runs are seeds or repeats of one configuration, and so one row.")
            return replace(board, rows=rows)
    return None


def _on_shared(tried: list[Run], ids: list[str]) -> list[Run]:
    """The runs on their shared samples, before all that was tried. There, each whole run still counts."""
    built: Built = {}
    opened = [load_run(run_id, model=False, built=built) for run_id in ids]
    results, notes = (
        [run.result for run in opened],
        dict.fromkeys(note for run in opened for note in run.notes),
    )
    if (shared := shared_samples(results)).is_empty():
        raise DartboardError(
            "These runs share no test sample with the same outcome, so they cannot be paired. Give runs of "
            "one dataset and label whose test periods overlap. `dartboard report` shows any runs apart."
        )
    whole, cut = {run.run_id: run for run in tried}, []
    for run_id, result in zip(ids, results, strict=True):
        task = result.task.on(result.task.samples)
        task.headline = results[0].task.headline
        run = on_samples(replace(result, task=task), shared).as_run()
        tags = {name: text for name, text in whole[run_id].tags.items() if name.startswith("input_")}
        tags |= run.tags | {f"caveat_changed_{number}": note for number, note in enumerate(notes)}
        cut.append(
            replace(
                whole[run_id],
                configuration=f"{run_id} shared",
                evidence=run.evidence,
                metrics=run.metrics,
                tags=tags,
            )
        )
    return [
        *cut,
        *(
            replace(run, run_id=f"{run.run_id} whole", deleted=True) if run.run_id in ids else run
            for run in tried
        ),
    ]
