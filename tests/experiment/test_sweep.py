import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import polars as pl
import psutil
import pytest

from dartboard.cli import main
from dartboard.data.embedded import sp500
from dartboard.experiment import run
from dartboard.tracking import Tracker
from dartboard.tracking.provenance import dvc_hash

CELL = ["dataset=direction", "data.start=2016-01-01", "model=gaussian_nb"]
FRAGILE = """
import os
from pathlib import Path
from sklearn.naive_bayes import GaussianNB

class Fragile(GaussianNB):
    def __init__(self, fault="none"):
        super().__init__()
        self.fault = fault

    def fit(self, X, y):
        if self.fault == "raise":
            raise RuntimeError("no good, with " + os.environ.get("DART_API_KEY", ""))
        if self.fault == "crash":
            Path("gpu of crash").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
            os._exit(9)
        return super().fit(X, y)
"""


def all_runs():
    tracker = Tracker()
    return tracker.client.search_runs([tracker.experiment_id()])


def start(*arguments):
    command = [sys.executable, "-m", "dartboard", "run", "-m", "-j", "2", *arguments]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs ignore Ctrl-C.
    return subprocess.Popen(
        command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, preexec_fn=heed
    )


@pytest.fixture
def fragile(monkeypatch):
    monkeypatch.delitem(sys.modules, "fragile", raising=False)
    monkeypatch.setattr(sys, "path", [str(Path("src").absolute()), *sys.path])
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/fragile.yaml").write_text("_target_: fragile.Fragile\n")
    Path("src").mkdir()
    Path("src/fragile.py").write_text(FRAGILE)
    return [*CELL, "model=fragile"]


def test_a_run_holds_its_config_scores_artifacts_and_provenance(monkeypatch):
    monkeypatch.setenv("DART_API_KEY", "0123456789abcdef")
    sp500().tail(700).write_csv("지수 (1).csv")
    Path("notes.txt").write_text("old\n")
    for command in (
        "init -q",
        "add notes.txt",
        "-c user.name=t -c user.email=t@example.com commit -qm start",
    ):
        subprocess.run(["git", *command.split()], check=True)
    Path("notes.txt").write_text("key 0123456789abcdef\n")

    assert main(["run", "dataset=direction", "data.prices=지수 (1).csv", "validation=rwfv"]) == 0
    [stored] = all_runs()
    tracker = Tracker()
    record = tracker.record(stored.info.run_id)
    assert record.name == "logreg_l2 rwfv 지수 (1) direction" and "data.embedded" not in record.params
    assert {
        "dataset": "direction",
        "model": "logreg_l2",
        "validation": "rwfv",
        "seed": "0",
    }.items() <= record.params.items()
    predictions = pl.read_parquet(io.BytesIO(record.read("predictions.parquet")))
    assert sum(record.metrics[name] for name in ("tp", "fp", "tn", "fn")) == predictions.height
    by_fold = predictions.group_by("fold").agg((pl.col("target") == pl.col("prediction")).mean())
    assert tracker.history(record.run_id, "fold_accuracy") == pytest.approx(dict(by_fold.rows()))
    chosen = [fold["chosen"] for fold in json.loads(record.read("rwfv_scores.json"))]
    assert list(tracker.history(record.run_id, "fold_train_size").values()) == chosen
    assert [item.dataset.digest for item in stored.inputs.dataset_inputs] == [dvc_hash(Path("지수 (1).csv"))]
    assert record.tags["beats_baseline"] == "false"
    assert record.tags["git_dirty"] == "true"
    assert b"+key <DART_API_KEY>" in record.read("git.diff")


def test_only_the_cells_that_a_change_affects_run_again(fragile):
    def ids(*extra, **options):
        sweep = run([*fragile, "model=gaussian_nb,fragile", *extra], jobs=1, **options)
        return [record.run_id for record in sweep.records]

    sp500().tail(600).write_parquet("a.parquet")
    first = ids("data.prices=a.parquet")
    shutil.move("a.parquet", "b.parquet")
    assert ids("data.prices=b.parquet") == first

    Path("src/fragile.py").write_text(FRAGILE + "# A comment changes nothing.\n")
    assert ids("data.prices=b.parquet") == first
    Path("src/fragile.py").write_text(FRAGILE.replace("os._exit(9)", "os._exit(10)"))
    edited = ids("data.prices=b.parquet")
    assert (edited[0] == first[0], edited[1] == first[1]) == (True, False)

    sp500().tail(601).write_parquet("b.parquet")
    longer = ids("data.prices=b.parquet")
    assert not set(longer) & set(edited)
    assert not set(ids("data.prices=b.parquet", force=True)) & set(longer)


def test_a_failing_or_crashing_cell_does_not_stop_the_others(fragile, capsys, monkeypatch):
    monkeypatch.setenv("DART_API_KEY", "0123456789abcdef")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    assert main(["run", "-m", "-j", "2", *fragile, "model.fault=crash,raise,none"]) == 1
    errors = capsys.readouterr().err
    assert "fault=raise direction: RuntimeError: no good, with <DART_API_KEY>" in errors
    assert "fault=crash direction: Its process died" in errors
    assert Path("gpu of crash").read_text() in ("4", "6")
    assert main(["run", "-m", *fragile, "model.fault=raise,none"]) == 1
    assert sorted(stored.info.status for stored in all_runs()) == ["FAILED", "FAILED", "FINISHED"]


def test_one_senseless_cell_stops_the_sweep_before_any_work(capsys):
    assert main(["run", "-m", *CELL, "model=gaussian_nb,tfidf_lr"]) == 2
    assert "model=tfidf_lr takes text" in capsys.readouterr().err
    assert not Path("mlflow.db").exists()


def test_a_dry_run_lists_what_is_left(capsys):
    run(CELL)
    assert main(["run", "-m", "--dry-run", *CELL, "seed=0,1"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "skip  gaussian_nb wfv start=2016-01-01 seed=0 direction",
        "run   gaussian_nb wfv start=2016-01-01 seed=1 direction",
        "1 to run, 1 already finished.",
        "Fits to make: at most 4.",
    ]
    assert len(all_runs()) == 1


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_after_a_kill_two_sweeps_at_once_finish_the_rest_with_no_duplicate(stop):
    arguments = [*CELL, "seed=range(8)"]
    with start(*arguments) as first:
        next(line for line in first.stderr if line.startswith("[2/8]"))
        workers = psutil.Process(first.pid).children(recursive=True)
        os.kill(first.pid, stop)
        first.stderr.read()
    assert first.returncode in (-9, 130)
    sweeps = [start(*arguments) for _ in range(2 if stop == signal.SIGKILL else 1)]
    for sweep in sweeps:
        sweep.communicate()
        assert sweep.returncode == 0
    assert sorted((r.data.params["seed"], r.info.status) for r in all_runs()) == [
        (str(s), "FINISHED") for s in range(8)
    ]
    time.sleep(0.6)
    assert not [
        worker for worker in workers if worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE
    ]


def test_a_run_cut_off_while_it_was_written_is_replaced():
    [record] = run(CELL).records
    Tracker().client.update_run(record.run_id, status="RUNNING")
    [again] = run(CELL).records
    assert [(stored.info.run_id, stored.info.status) for stored in all_runs()] == [(again.run_id, "FINISHED")]
    assert again.run_id != record.run_id


def test_an_undated_text_file_is_split_at_random_unless_told_otherwise(capsys):
    rows = [(f"{word} 소식 {n}", word) for n in range(30) for word in ("상승", "하락", "보합")]
    pl.DataFrame(rows, schema=["text", "label"], orient="row").write_csv("news.csv")
    [record] = run(["dataset=text", "data.texts=news.csv"]).records
    assert (record.params["validation"], record.tags["chronological"]) == ("random_holdout", "undated")
    assert (record.metrics["macro_f1"], record.metrics["baseline_macro_f1"]) == (1, pytest.approx(1 / 6))
    assert main(["run", "dataset=text", "data.texts=news.csv", "validation=wfv"]) == 2
    assert "have no dates" in capsys.readouterr().err


def test_each_symbol_can_have_a_run_of_its_own():
    bars = sp500().tail(400)
    pl.concat([bars.with_columns(symbol=pl.lit(name)) for name in ("AAA", "BBB")]).write_csv("two.csv")
    sweep = run([*CELL, "data.prices=two.csv", "data.symbols=each"], jobs=1)
    assert [record.params["data.symbols"] for record in sweep.records] == ["AAA", "BBB"]
