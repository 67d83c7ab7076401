"""A sweep on two Ray nodes that cannot see the driver's disk, one of which dies."""

import contextlib
import io
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal
from shipped_runs import FILINGS, PRICES, QUICK, write_files

from dartboard.experiment import run
from dartboard.experiment.shipping.runs import predict
from dartboard.tracking import Tracker

pytestmark = pytest.mark.skipif("DARTBOARD_TEST_CLUSTER" not in os.environ, reason="run make test-cluster")

PROGRAMS = Path(sys.executable).parent
HEAD, SERVER = "127.0.0.2:6379", "http://127.0.0.1:5000"
SWEEP = [
    *("dataset=disclosure_down", FILINGS, PRICES, *QUICK),
    *("model=gated,frozen", "model.vectoriser.checkpoint=checkpoint", "seed=0,1,2,3"),
]
# The second node finishes one cell and hangs in its next. The head waits for that, so the kill is midway.
GATED = """
import os, time
from pathlib import Path
from sklearn.ensemble import RandomForestClassifier

seeds = set()

class Gated(RandomForestClassifier):
    def fit(self, X, y):
        if node := os.environ.get("NODE"):
            assert not os.listdir(os.environ["DRIVERS_FOLDER"])
            hanging = Path(os.environ["HANGING"])
            seeds.add(self.random_state)
            if node == "second" and len(seeds) > 1:
                hanging.write_text(str(self.random_state))
            while not hanging.exists() if node == "head" else len(seeds) > 1:
                time.sleep(0.2)
        return super().fit(X, y)
"""


class Services:
    def __init__(self, folder):
        self.folder, self.processes = folder, {}

    def start(self, name, *command, cwd=None, **variables):
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                command, cwd=cwd or self.folder, env=os.environ | variables, stdout=log, stderr=log
            )
        return self.processes[name]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def wait(self, name, ready):
        deadline = time.monotonic() + 600
        while not ready():
            if self.processes[name].poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{name} did not get there:\n{self.log(name)}")
            time.sleep(0.2)

    def kill(self, name):
        process = self.processes.pop(name)
        if process.poll() is None:
            for member in [process, *psutil.Process(process.pid).children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


@pytest.fixture
def services(monkeypatch):
    assert [name for name, card in psutil.net_if_stats().items() if card.isup] == ["lo"]
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with tempfile.TemporaryDirectory() as folder:  # A short name, since Ray's sockets go in it.
        services = Services(Path(folder))
        try:
            yield services
        finally:
            for name in reversed(list(services.processes)):
                services.kill(name)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_tracking(services):
    debians = [str(folder) for folder in sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)]
    initdb = shutil.which("initdb", path=os.pathsep.join([os.environ["PATH"], *debians]))
    if initdb is None:
        pytest.fail("PostgreSQL's initdb was not found. On Debian or Ubuntu: apt-get install postgresql")
    not_root, data = ("unshare", "--map-user=1", "--map-group=1"), services.folder / "postgres"
    subprocess.run(
        [*not_root, initdb, "-D", data, "-U", "mlflow", "-A", "trust", "-E", "UTF8", "-N"], check=True
    )
    postgres = Path(initdb).with_name("postgres")
    # Shared memory of the default kind would outlast the kill.
    memory = ("-c", "dynamic_shared_memory_type=mmap")
    services.start("postgres", *not_root, postgres, "-D", data, "-h", "127.0.0.1", "-k", "", "-F", *memory)
    services.wait("postgres", lambda: "ready to accept" in services.log("postgres"))
    store = "--backend-store-uri=postgresql+psycopg2://mlflow@127.0.0.1/postgres"
    command = (PROGRAMS / "mlflow", "server", store, "--host=127.0.0.1", "--workers=1")
    services.start("mlflow", *command, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    services.wait("mlflow", lambda: "startup complete" in services.log("mlflow") and listening(5000))


def start_node(services, name, hidden, *options):
    """An empty disk covers the driver's folder, and the node has a cache of its own."""
    blind = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$DRIVERS_FOLDER" && exec "$@"', "sh")
    ray = (PROGRAMS / "ray", "start", "--block", "--num-cpus=1", "--disable-usage-stats")
    services.start(
        name,
        *(*blind, *ray, "--object-store-memory=200000000", *options),
        NODE=name,
        PYTHONUNBUFFERED="1",
        DRIVERS_FOLDER=str(hidden),
        HANGING=str(services.folder / "hanging"),
        XDG_CACHE_HOME=str(services.folder / f"{name}-cache"),
    )
    services.wait(name, lambda: "Ray runtime started" in services.log(name))


def make_workspace(folder):
    from tiny_checkpoints import masked_lm

    write_files(folder)
    for name in ("src", "conf/model", "scratch"):
        (folder / name).mkdir(parents=True)
    (folder / "src/gated.py").write_text(GATED)
    (folder / "conf/model/gated.yaml").write_text("_target_: gated.Gated\nn_estimators: 10\n")
    filings = pl.read_parquet("filings.parquet")
    characters = sorted(set("".join([*filings["title"], *filings["body"].drop_nulls()])) - set(" \n"))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{c}" for c in characters)]
    masked_lm("albert", len(tokens)).save_pretrained(folder / "checkpoint")
    (folder / "checkpoint/vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")


def predictions(record):
    return pl.read_parquet(io.BytesIO(record.read("predictions.parquet")))


def test_a_sweep_that_loses_a_node_matches_a_local_one(services, tmp_path, monkeypatch):
    ray_folder = f"--temp-dir={services.folder / 'ray'}"
    start_node(
        services,
        "head",
        tmp_path,
        "--head",
        "--node-ip-address=127.0.0.2",
        "--include-dashboard=false",
        ray_folder,
    )
    start_node(services, "second", tmp_path, f"--address={HEAD}", "--node-ip-address=127.0.0.3")
    start_tracking(services)
    make_workspace(tmp_path)
    local = run(SWEEP, jobs=1)
    assert len(local.records) == 8, local.failures
    expected = predict(local.records[0].run_id, "filings.parquet", [PRICES]).table

    monkeypatch.setenv("MLFLOW_TRACKING_URI", SERVER)
    command = (PROGRAMS / "dartboard", "run", "-m", *SWEEP, "launcher=ray")
    driver = services.start(
        "driver", *command, cwd=tmp_path, RAY_ADDRESS=HEAD, TMPDIR=str(tmp_path / "scratch")
    )
    services.wait("driver", (services.folder / "hanging").exists)
    services.kill("second")
    assert driver.wait(900) == 0, services.log("driver")

    tracker = Tracker()
    found = {record.tags["fingerprint"]: record for record in tracker.records()}
    assert len(tracker.client.search_runs([tracker.experiment_id()])) == 8
    assert found.keys() == local.finished.keys()
    for fingerprint, record in found.items():
        assert_frame_equal(predictions(record), predictions(local.finished[fingerprint]), check_exact=True)
        assert record.tags.get("checkpoint") == local.finished[fingerprint].tags.get("checkpoint")
    run_id = found[local.records[0].tags["fingerprint"]].run_id
    assert predict(run_id[:10], "filings.parquet", [PRICES]).table.equals(expected)
