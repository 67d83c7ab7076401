"""What the first release stored must open whole: its own code makes a workspace, and today's code uses it."""

import json
import shlex
import subprocess
from pathlib import Path

import mlflow
import numpy as np
import optuna
import pandas as pd
import polars as pl
import pytest
from released_workspace import CELLS, QUICK, TUNING
from shells import ROOT, shell

import dartboard
from dartboard.cli import main
from dartboard.experiment import run
from dartboard.experiment.shipping.runs import predict
from dartboard.experiment.tracked import load_run
from dartboard.experiment.tuning import tune

RELEASE = "fdaa541"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=ROOT, capture_output=True).returncode:
        pytest.skip("this clone lacks the released commit")
    code, folder = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("workspace")
    shell(f"git archive {RELEASE} | tar -x -C {shlex.quote(str(code))}", ROOT)
    program = (
        f"import runpy; runpy.run_path({str(ROOT / 'tests/released_workspace.py')!r}, run_name='__main__')"
    )
    paths = shlex.quote(f"{code / 'src'}:{code / 'tests'}")
    shell(f"env -u MLFLOW_TRACKING_URI PYTHONPATH={paths} python -c {shlex.quote(program)}", folder)
    return folder


@pytest.fixture(autouse=True)
def runs(own_folder, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    mlflow.set_tracking_uri(f"sqlite:///{workspace / 'mlflow.db'}")
    yield json.loads(Path("runs.json").read_text())
    mlflow.set_tracking_uri(None)


def test_the_report_has_every_run_with_its_score(runs):
    assert main(["report"]) == 0
    reported = dict(pl.read_csv("report/leaderboard.csv").select("run_id", "score").rows())
    for name, stored in runs.items():
        assert reported[stored["id"]] == pytest.approx(stored["score"]), name


def test_the_grid_stages_export_is_reported():
    assert main(["report", "--results", "results/grid", "--out", "exported"]) == 0
    assert {"logreg_l2", "tfidf_lr"} <= set(pl.read_csv("exported/leaderboard.csv")["model"])


@pytest.mark.parametrize("name", CELLS)
def test_a_model_gives_the_same_scores_through_predict_and_mlflow(name, runs):
    _, file, others = CELLS[name]
    expected = pl.read_parquet(f"{name}.predicted")
    table = "texts" if file == "texts.csv" else Path(file).stem
    rows = getattr(dartboard, f"read_{table}")(file).drop("label", strict=False).to_pandas()
    if others:
        prices = dartboard.read_prices("prices.parquet").to_pandas()
        rows = pd.concat([rows.assign(table=table), prices.assign(table="prices")], ignore_index=True)
    served = mlflow.pyfunc.load_model(f"runs:/{runs[name]['id']}/model").predict(rows)
    for found in (predict(runs[name]["id"], file, others).table, pl.from_pandas(served)):
        assert found.columns == expected.columns
        assert found["sample_id"].to_list() == expected["sample_id"].to_list()
        column = "score" if "score" in found.columns else "prediction"
        np.testing.assert_allclose(found[column], expected[column], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", CELLS)
def test_a_run_opens_again_with_its_predictions_and_model(name, runs):
    tracked = load_run(runs[name]["id"])
    stored = pl.read_parquet(tracked.record.read("predictions.parquet"))
    assert tracked.result.model is not None
    assert tracked.result.predictions.height > 0.9 * stored.height
    if not tracked.notes and name != "trader":  # Its orders were filled at any size.
        assert tracked.result.evidence.score == pytest.approx(runs[name]["score"])


def test_its_own_configs_run_on_its_stored_tables_and_labels():
    assert main(["stage", "grid"]) == 0
    stored = ["data.prices=data/tables/prices.parquet", "data.symbols=990002"]
    assert not run([*QUICK, "dataset=direction", "model=gaussian_nb_tuned", *stored], jobs=1).failures
    for name in ("ranking", "text_market", "transformer", "text", "seq2seq", "trader"):
        assert not run([*QUICK, *CELLS[name][0]], jobs=1).failures


def test_its_tuning_study_still_opens_after_another_search():
    [path] = Path(".dartboard/studies").glob("*.db")
    assert len(tune(TUNING, trials=3, jobs=1).study.trials) == 3
    assert len(optuna.load_study(storage=f"sqlite:///{path}", study_name=path.stem).trials) >= 2
