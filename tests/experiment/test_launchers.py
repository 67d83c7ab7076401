"""Ray itself starts only under `make test-cluster`."""

import os
import socket
from pathlib import Path

import pytest
from shipped_runs import QUICK, last_fold

from dartboard.errors import DartboardError
from dartboard.experiment import run
from dartboard.experiment.config import compose
from dartboard.experiment.launchers.ray import Ray
from dartboard.experiment.launchers.remote import installation, prepare_node
from dartboard.experiment.launchers.slurm import Submitit

CELL = ["dataset=direction", "data.start=2016-01-01", *QUICK]
OWN_MODEL = """
import os
from sklearn.naive_bayes import GaussianNB

class Queued(GaussianNB):
    def fit(self, X, y):
        if self.var_smoothing == 0 and "SUBMITIT_LOCAL_JOB_ID" in os.environ:
            os._exit(9)
        return super().fit(X, y)
"""


@pytest.fixture
def sbatch(tmp_path, monkeypatch):
    """A stand-in that keeps the script that it is given, and refuses it."""
    (tmp_path / "bin").mkdir()
    script = f'#!/bin/sh\ncp "$1" "{tmp_path}/submitted"\necho "invalid partition" >&2\nexit 1\n'
    for name in ("sbatch", "srun"):
        (tmp_path / "bin" / name).write_text(script)
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return tmp_path / "submitted"


def test_submitit_jobs_match_a_local_run_and_resume():
    Path("queued.py").write_text(OWN_MODEL)
    cells = [*CELL, "model=gaussian_nb", "model._target_=queued.Queued"]
    launcher = ["hydra/launcher=submitit_local", "hydra.launcher.timeout_min=20"]
    sweep = run([*cells, "model.var_smoothing=0.1,0", *launcher])
    (record,), (failure,) = sweep.records, sweep.failures.values()
    assert "ended with no result" in failure.cause
    assert record.read("model/code/queued.py") == OWN_MODEL.encode()
    assert len(list(Path(".dartboard/submitit").glob("*/*_log.out"))) == 2
    assert not [*Path(".dartboard").glob("samples-*"), *Path(".dartboard").rglob("*_result.pkl")]

    resumed = run([*cells, "model.var_smoothing=0.1,0"], jobs=1)
    assert [found.run_id == record.run_id for found in resumed.records] == [True, False]
    (local,) = run([*cells, "model.var_smoothing=0.1"], force=True).records
    assert last_fold(local).equals(last_fold(record))


def test_slurm_gets_hydras_settings_and_its_refusal_is_told(sbatch):
    settings = ["partition=gpu", "timeout_min=90", "mem_gb=16", "gpus_per_node=2", "setup=[module load cuda]"]
    with pytest.raises(DartboardError, match=r"(?s)refused.*invalid partition"):
        run([*CELL, "hydra/launcher=submitit_slurm", *(f"hydra.launcher.{text}" for text in settings)])
    lines = sbatch.read_text().splitlines()
    for option in ("partition=gpu", "time=90", "mem=16GB", "gpus-per-node=2", "job-name=dartboard"):
        assert f"#SBATCH --{option}" in lines
    assert "module load cuda" in lines


def test_a_cell_is_one_task():
    with pytest.raises(DartboardError, match="one task on one node"):
        Submitit(compose(["launcher=submitit_local", "launcher.tasks_per_node=2"])["launcher"])


def test_ray_needs_a_cluster_that_answers(monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    with pytest.raises(DartboardError, match=r"Set launcher\.address"), Ray().workers([], None, {}):
        pass
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(DartboardError, match="No Ray cluster answers"), Ray().workers([], None, {}):
            pass
    with pytest.raises(DartboardError, match=r"launcher\.cpus=0"):
        Ray(cpus=0)


def test_a_node_with_other_libraries_is_refused(tmp_path):
    with pytest.raises(DartboardError, match=r"scikit-learn is .* on the node .* 0\.1 on the driver"):
        prepare_node(installation() | {"scikit-learn": "0.1"}, tmp_path)
