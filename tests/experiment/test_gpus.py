from pathlib import Path

import pytest

from dartboard.experiment.gpus import VISIBLE, gpu_shares


@pytest.fixture
def driver(monkeypatch):
    """Writes a stand-in for nvidia-smi."""
    monkeypatch.delenv(VISIBLE, raising=False)
    monkeypatch.setenv("PATH", str(Path.cwd()))

    def write(script):
        Path("nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        Path("nvidia-smi").chmod(0o755)

    return write


def seen(count, *devices):
    models = [{"trainer": {"devices": each}} for each in devices]
    return [share.get(VISIBLE) for share in gpu_shares(count, [{"C": 1}, {"trainer": None}, *models])]


def test_the_drivers_gpus_are_dealt_out_in_turn(driver):
    assert seen(2) == [None, None]
    driver("echo NVIDIA-SMI has failed; exit 9")
    assert seen(2) == [None, None]
    driver("echo GPU-a")
    assert seen(2) == [None, None]
    driver("echo GPU-a; echo GPU-b")
    assert seen(3) == ["GPU-a", "GPU-b", "GPU-a"]


def test_only_the_users_gpus_are_dealt_and_as_many_at_a_time_as_a_model_asks_for(driver, monkeypatch):
    driver("echo GPU-a; echo GPU-b")
    monkeypatch.setenv(VISIBLE, "7, 5,3,2,1")
    assert seen(3) == ["7", "5", "3"]
    assert seen(3, 1, 2) == ["7,5", "3,2", "7,5"]
    for devices in (3, 8, -1, "auto", [0, 1]):
        assert seen(2, devices) == [None, None]
    monkeypatch.setenv(VISIBLE, "")
    assert seen(2) == [None, None]
