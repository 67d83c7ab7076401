"""The store stays inside its workspace, whatever that is called and wherever it goes."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow
import pytest
from shells import server
from shipped_runs import PRICES, trained, write_files

from dartboard import read_prices
from dartboard.outputs import Outputs
from dartboard.tracking import Tracker
from dartboard.tracking.moves import PATH_COLUMNS


@pytest.fixture(autouse=True)
def no_store_is_left_set():
    yield
    mlflow.set_tracking_uri(None)


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize("name", ["what?", "a%20b #1 삼성"])
def test_the_store_is_written_inside_an_oddly_named_folder(name, tmp_path, monkeypatch):
    Path(name).mkdir()
    monkeypatch.chdir(name)
    tracker = Tracker()
    run_id = tracker.log("a run", {}, Outputs(files={"a.txt": b"text"}))
    assert Path(tracker.client.download_artifacts(run_id, "a.txt", ".")).read_bytes() == b"text"
    assert tracker.record(run_id).read("a.txt") == b"text"
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_copy_uses_only_its_own_files_even_through_mlflow(tmp_path, monkeypatch):
    original, copy = tmp_path / "original", tmp_path / "my copy?"
    original.mkdir()
    monkeypatch.chdir(original)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    write_files(original)
    record, client = trained("dataset=direction", PRICES), Tracker().client
    client.create_registered_model("best")
    client.create_model_version("best", f"{client.get_run(record.run_id).info.artifact_uri}/model")

    monkeypatch.chdir(shutil.copytree(original, copy))
    before = files(original)
    assert trained("dataset=direction", PRICES).run_id == record.run_id
    trained("dataset=direction", PRICES, "seed=1")
    assert files(original) == before

    shutil.rmtree(original)
    mlflow.set_tracking_uri(Tracker().uri)
    for uri in (f"runs:/{record.run_id}/model", "models:/best/1"):
        assert len(mlflow.pyfunc.load_model(uri).predict(read_prices("prices.parquet").to_pandas())) > 0
    with server("dartboard ui --port") as ui:
        served = ui.get("/get-artifact", params={"run_id": record.run_id, "path": "config.yaml"})
    assert served.content == Tracker().record(record.run_id).read("config.yaml")


def test_mlflows_tables_have_the_columns_that_a_move_changes():
    Tracker()
    with closing(sqlite3.connect("mlflow.db")) as store:
        for table, column in (*PATH_COLUMNS, ("experiments", "artifact_location")):
            assert column in [row[1] for row in store.execute(f"PRAGMA table_info({table})")]
