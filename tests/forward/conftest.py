import shutil

import pytest

from dartboard.forward import clock


@pytest.fixture(scope="session")
def forward_workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("a%20b")


@pytest.fixture(autouse=True)
def in_workspace(own_folder, forward_workspace, monkeypatch):
    """The tests share one MLflow store, which takes seconds to make."""
    monkeypatch.chdir(forward_workspace)
    shutil.rmtree("forward", ignore_errors=True)


@pytest.fixture
def set_clock(monkeypatch):
    return lambda time: monkeypatch.setattr(clock, "now", lambda: time)
