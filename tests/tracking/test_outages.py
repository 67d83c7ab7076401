"""A store that fails gives one line, soon, and costs no finished fit."""

import errno
import os
import socket
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path
from wsgiref.simple_server import WSGIRequestHandler, make_server

import polars as pl
import pytest

from dartboard.cli import main
from dartboard.experiment import run, sweep, workers
from dartboard.outputs import Outputs
from dartboard.tracking import Tracker, kept, tracker
from dartboard.tracking.outages import StoreDown

CELL = [
    "dataset=direction",
    "data.start=2017",
    "model=gaussian_nb",
    "validation=holdout",
    "backtest.darts=20",
]
CELL += ["store_model=false"]


@pytest.fixture(autouse=True)
def fits(own_folder, monkeypatch, tmp_path):
    """The `seeds` that were fitted. Each callable that is put in `after` runs when the next fit ends."""
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")
    execute, seen = workers.execute, {"seeds": [], "after": []}

    def counted(job, *arguments):
        result = execute(job, *arguments)
        seen["seeds"].append(job.cell.config["seed"])
        while seen["after"]:
            seen["after"].pop()()
        return result

    monkeypatch.setattr(workers, "execute", counted)
    return seen


class Server:
    """MLflow's own application on loopback, which can go away and come back."""

    def __init__(self):
        self.port = 0
        self.start()

    def start(self):
        from mlflow.server import app

        quiet = type("Quiet", (WSGIRequestHandler,), {"log_message": lambda *_: None})
        self.http = make_server("127.0.0.1", self.port, app, handler_class=quiet)
        self.port = self.http.server_port
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.http.shutdown()
        self.http.server_close()


def error_line(capfd):
    text = capfd.readouterr().err
    assert "Traceback" not in text and text.count("error: ") == 1, text
    assert text.splitlines()[-1].startswith("error: ")
    return text.splitlines()[-1]


def no_room(*arguments):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_fit_outlives_the_server_and_then_counts_as_a_try(fits, monkeypatch, capfd, tmp_path):
    monkeypatch.setenv("_MLFLOW_SERVER_FILE_STORE", Tracker().uri)
    monkeypatch.setenv("_MLFLOW_SERVER_ARTIFACT_ROOT", str(tmp_path / "served"))
    server, stopped = Server(), []
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{server.port}")
    fits["after"] += [server.stop, lambda: stopped.append(time.monotonic())]
    assert main(["run", "-m", "-j", "1", *CELL, "seed=0,1"]) == 2
    assert time.monotonic() - stopped[0] < 20
    line = error_line(capfd)
    assert f"127.0.0.1:{server.port}" in line and "fit is kept" in line and "hunter2" not in line
    assert "MLFLOW_HTTP_REQUEST_MAX_RETRIES" not in os.environ

    server.start()
    try:
        assert main(["run", *CELL, "model=logreg_l2", "seed=5"]) == 0
        assert "corrected for 2 tries" in " ".join(capfd.readouterr().out.split())
        assert main(["run", *CELL]) == 0
        assert fits["seeds"] == [0, 5] and len(Tracker().records()) == 2
    finally:
        server.stop()


def test_a_server_that_never_answers_is_given_up(monkeypatch, capfd):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert main(["report"]) == 2
    assert "raise MLFLOW_HTTP_REQUEST_TIMEOUT" in error_line(capfd)


def test_a_fit_outlives_a_full_disk_in_the_home_folder(fits, monkeypatch, capfd):
    atomic = kept.atomic
    with monkeypatch.context() as full:
        full.setattr(tracker, "_write_all", no_room)
        full.setattr(kept, "atomic", lambda path: atomic(path) if Path.home() in path.parents else no_room())
        assert main(["run", *CELL]) == 2
    line = error_line(capfd)
    assert "Free some disk space" in line and f"kept in {Path.home()}" in line

    assert main(["report"]) == 0
    assert pl.read_csv("report/leaderboard.csv")["model"].to_list() == ["gaussian_nb"]
    assert [found.info.status for found in Tracker().search("")] == ["FINISHED"]
    assert fits["seeds"] == [0] and not list(Path.home().rglob("*.pickle"))


def test_cells_under_way_are_kept_and_one_that_arrived_is_not_tracked_twice(fits, monkeypatch):
    log, together = Tracker.log, threading.Barrier(2, timeout=60)

    class Late(workers.InProcess):
        def run(self, job):
            if (seed := job.cell.config["seed"]) < 2:
                together.wait()
                time.sleep(seed)
            return super().run(job)

    def unanswered(self, name, params, *others):
        if params["seed"] == 0:
            log(self, name, params, *others)
        raise StoreDown("Gone.")

    with monkeypatch.context() as down:
        down.setattr("dartboard.experiment.launchers.local_workers", lambda *_: [Late(), Late()])
        down.setattr(Tracker, "log", unanswered)
        with pytest.raises(StoreDown, match="is kept"):
            sweep.run([*CELL, "seed=range(6)"])
    assert not run([*CELL, "seed=0,1"], jobs=1).pending
    assert sorted(fits["seeds"]) == sorted(int(r.params["seed"]) for r in Tracker().records())
    assert max(fits["seeds"]) < 4  # A worker is at most one cell ahead of the store.


def test_a_database_that_cannot_grow_gives_one_line():
    resource = pytest.importorskip("resource")
    store, limits = Tracker(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (Path("mlflow.db").stat().st_size, limits[1]))
    try:
        with pytest.raises(StoreDown, match=r"^[^\n]*mlflow.db[^\n]*Free some disk space[^\n]*$"):
            store.log("long", {}, Outputs(curves={"loss": list(range(900))}))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with closing(sqlite3.connect("mlflow.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_a_damaged_database_gives_one_line(capfd):
    Path("mlflow.db").write_bytes(b"no database" * 100)
    assert main(["report"]) == 2
    assert "Restore the file" in error_line(capfd)
