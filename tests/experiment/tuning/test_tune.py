import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import optuna
import polars as pl
import pytest
import tuned_models

from dartboard.cli import main
from dartboard.errors import DartboardError
from dartboard.experiment import run
from dartboard.experiment.tuning import run as tuning_run
from dartboard.experiment.tuning import tune
from dartboard.experiment.tuning.search import search
from dartboard.tracking import Tracker
from dartboard.tracking.store import prepare_store

START = "2021-01-01"
CELL = ["dataset=direction", "data.prices=prices.csv", "features=move", f"validation.start={START}"]


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def write_prices(other_future=False):
    """A series whose moves tend to repeat."""
    time = np.datetime64("2019-01-01", "us") + np.arange(900) * np.timedelta64(1, "D")
    moves = np.convolve(np.random.default_rng(0).normal(0, 0.004, 904), np.ones(5), "valid")
    if other_future:
        moves = np.where(time > np.datetime64(START), np.random.default_rng(1).normal(0, 0.01, 900), moves)
    columns = dict.fromkeys(("open", "high", "low", "close"), 100 * np.exp(moves.cumsum()))
    pl.DataFrame({"symbol": "A", "time": time, **columns, "volume": 1.0}).write_csv("prices.csv")


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    """Making MLflow's tables takes longer than a small search."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("store"))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        prepare_store()
        return Path("mlflow.db").read_bytes()


@pytest.fixture(autouse=True)
def workspace(own_folder, empty_store):
    Path("mlflow.db").write_bytes(empty_store)
    write_prices()
    write("conf/features/move.yaml", "_target_: dartboard.features.FeatureSet\nextra: {move: change}")
    write("conf/model/dial.yaml", "_target_: tuned_models.Dial\nx: 0.2\nlearns: true")
    write("conf/search/dial.yaml", "space:\n  x: {low: 0.0, high: 1.0}")


def trials_of(tuning):
    return [(trial.params, repr(replace(trial.outcome, seconds=0))) for trial in tuning.study.trials]


def runs():
    tracker = Tracker()
    return tracker.client.search_runs([tracker.experiment_id()])


def test_changing_the_test_periods_targets_changes_no_trial():
    first = tune([*CELL, "model=logreg_l2", "metric=roc_auc"], trials=12, jobs=1)
    write_prices(other_future=True)
    second = tune([*CELL, "model=logreg_l2", "metric=roc_auc"], trials=12, jobs=1)
    assert second.study.path != first.study.path  # Every trial was run anew.
    assert trials_of(second) == trials_of(first)
    [before], [after] = first.sweep.records, second.sweep.records
    assert before.tags["test_set"] != after.tags["test_set"]
    assert before.metrics["roc_auc"] > 0.8 > after.metrics["roc_auc"]


def test_a_search_from_start_to_reuse(capsys):
    write("conf/model/dial_tuned.yaml", "# My own.\n_target_: tuned_models.Dial\n")
    tuned_models.FITS.clear()
    tuning = tune([*CELL, "model=dial"], trials=20, jobs=1)
    study, [winner] = tuning.study, tuning.sweep.records

    assert study.trials[0].params == {"x": 0.2}
    assert study.best.params["x"] == pytest.approx(0.7, abs=0.1)
    assert study.best.score > study.trials[0].score + 0.1
    pruned = [trial.outcome for trial in study.trials if trial.outcome.state == "pruned"]
    assert pruned and all(len(outcome.scores) < 3 for outcome in pruned)
    # The winner's four folds are the only fits besides the trials', which all end before the test period.
    assert len(tuned_models.FITS) == 4 + sum(len(trial.outcome.scores) for trial in study.trials)
    assert max(label_end.max() for _, label_end in tuned_models.FITS[:-4]) < np.datetime64(START)

    children = [r for r in runs() if r.data.tags.get("mlflow.parentRunId") == tuning.record.run_id]
    assert sorted(int(child.data.tags["trial"]) for child in children) == list(range(20))
    assert [record.run_id for record in Tracker().records()] == [winner.run_id]
    assert tuning.record.tags["winner_run"] == winner.run_id
    assert tuning.record.metrics["valid_accuracy"] == study.best.score
    assert all(tuning.record.read(name).startswith(b"\x89PNG") for name in ("history.png", "importance.png"))

    assert Path("conf/model/dial_tuned.yaml").read_text().startswith("# My own.")
    assert tuning.config_file == Path("conf/model/dial_tuned_2.yaml")
    assert float(winner.params["model.x"]) == study.best.params["x"]
    assert run([*CELL, "model=dial_tuned_2"]).records == [winner]

    assert main(["tune", *CELL, "model=dial", "--trials", "20"]) == 0
    assert "model=dial_tuned_2" in capsys.readouterr().out
    assert len(runs()) == 22


def test_a_killed_study_resumes_in_parallel_as_if_it_had_never_stopped(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(tuned_models.__file__).parent), prepend=os.pathsep)
    write("kill", "10")
    command = [sys.executable, "-m", "dartboard", "tune", *CELL, "model=dial", "--trials=14", "--jobs=1"]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    Path("kill").unlink()
    [file] = Path(".dartboard/studies").glob("*.db")
    stored = optuna.load_study(study_name=file.stem, storage=f"sqlite:///{file}")
    assert [trial.state.name for trial in stored.trials] == ["COMPLETE"] * 3

    resumed = tune([*CELL, "model=dial"], trials=14, jobs=2)
    assert resumed.study.path == file.absolute() and len(stored.trials) == 14
    assert [r.info.status for r in runs()] == ["FINISHED"] * 16
    file.unlink()
    assert trials_of(tune([*CELL, "model=dial"], trials=14, jobs=1)) == trials_of(resumed)


def test_a_failed_trial_does_not_end_the_search_but_a_hopeless_one_stops():
    tuning = tune([*CELL, "model=dial", "model.fails_above=0.5"], trials=6, jobs=1)
    failed = [trial for trial in tuning.study.trials if trial.outcome.state == "failed"]
    assert failed and failed == [trial for trial in tuning.study.trials if trial.params["x"] > 0.5]
    lines = []
    with pytest.raises(DartboardError, match=r"No trial succeeded.*x is too large"):
        tune([*CELL, "model=dial", "model.fails_above=-1"], trials=100, jobs=1, tell=lines.append)
    assert len(lines) == 6


def test_a_timeout_still_tries_the_models_own_settings_even_outside_the_space():
    tuning = tune([*CELL, "model=dial", "search.space.x.low=0.5"], trials=100, jobs=1, timeout=1e-6)
    assert len(tuning.study.trials) == 1
    assert [record.params["model.x"] for record in tuning.sweep.records] == ["0.2"]


@pytest.mark.parametrize(
    ("overrides", "options", "message"),
    [
        ([], {"trials": 0}, "--trials 0"),
        ([], {"jobs": 0}, "--jobs"),
        (["data.symbols=each"], {}, "Name the symbols"),
        (["validation.start=2019-01-03"], {}, "one class|too few"),
    ],
)
def test_refusals(overrides, options, message):
    with pytest.raises(DartboardError, match=message):
        tune([*CELL, "model=dial", *overrides], **options)


def test_a_winner_refuses_a_test_period_that_its_tuning_saw():
    tune([*CELL, "model=dial"], trials=2, jobs=1)
    with pytest.raises(DartboardError, match=f"tuned on targets up to {START}, but the test period begins"):
        run([*CELL, "model=dial_tuned", "validation.start=2020-12-31"])
    assert run([*CELL, "model=dial_tuned", "validation.start=2021-01-02"]).records


@pytest.mark.parametrize(("worth", "expected"), [(1e9, [1]), (0, [1, 3])])
def test_workers_start_only_when_enough_work_is_left(worth, expected, monkeypatch):
    asked = []

    def search_here(study, objective, trials, workers, *more):
        asked.append(workers)
        return search(study, objective, trials, 1, *more)

    monkeypatch.setattr(tuning_run, "search", search_here)
    monkeypatch.setattr(tuning_run, "WORTH_WORKERS", worth)
    monkeypatch.setattr(tuning_run, "_workers", lambda job, jobs, left: left)
    assert len(tune([*CELL, "model=dial"], trials=4).study.trials) == 4
    assert asked == expected
