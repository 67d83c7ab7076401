"""What can be checked on any system of the ways in which Windows and macOS differ."""

import ast
import errno
import io
import os
import re
import sqlite3
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import psutil
import pytest
from shells import ROOT
from sqlalchemy import make_url

from dartboard.cli import main
from dartboard.experiment import workers
from dartboard.experiment.overrides import parse, typed
from dartboard.models.text.distinct import cached_each
from dartboard.shell import quoted, words_of
from dartboard.storage import cached, cached_files
from dartboard.tracking.moves import local_path, location
from dartboard.tracking.store import _uri


def test_the_source_names_its_encodings_and_needs_no_unix():
    faults = []
    for file in (ROOT / "src").rglob("*.py"):
        text = file.read_text("utf-8")
        unix = r"%-[dmHI]\b|os\.(fork|getppid|killpg|symlink)|import (fcntl|resource)|shlex\.\w+\(|SIGKILL"
        faults += [(file.name, found[0]) for found in re.finditer(unix, text) if file.name != "shell.py"]
        calls = ast.walk(ast.parse(text)) if re.search(r"_text\(|\.open\(", text) else ()
        for call in (node for node in calls if isinstance(node, ast.Call)):
            code = ast.unparse(call)
            named = "utf-8" in code or "encoding=" in code or "json.dumps" in code or "direct_url" in code
            method = getattr(call.func, "attr", "")
            if not named and (
                method in ("read_text", "write_text") or re.search(r"\.open\(('[rwa]')?\)$", code)
            ):
                faults.append((file.name, code))
    assert not faults


@pytest.mark.parametrize(("encoding", "shown"), [("cp949", "삼성 - 5"), ("cp1252", "\\uc0bc\\uc131 – 5")])
def test_a_console_that_lacks_a_character_shows_the_rest(encoding, shown, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    monkeypatch.setattr("dartboard.cli.cache.main", lambda _: print("삼성 – 5"))
    main(["cache"])
    assert console.buffer.getvalue().decode(encoding).strip() == shown


def test_commands_are_quoted_for_the_users_shell(monkeypatch):
    words = [r"a=C:\data\삼성.csv", "a=C:\\my data\\", "a=[1,2]", "a=x&y", 'a="b"', ""]
    monkeypatch.setattr(sys, "platform", "win32")
    assert quoted(words) == r'a=C:\data\삼성.csv "a=C:\my data\\" "a=[1,2]" "a=x&y" "a=\"b\"" ""'
    monkeypatch.setattr(sys, "platform", "linux")
    assert quoted(["a=1", "a=[1,2]"]) == "a=1 'a=[1,2]'"


@pytest.mark.parametrize(
    "path", [r"C:\new\table.csv", r"C:\내 자료\a (1).csv", r"..\x\y", r"\\nas\share\p.csv"]
)
def test_backslashes_survive_in_downloads_and_overrides(path):
    assert words_of(f'krx "{path}" a\\b #1') == ["krx", path, "a\\b", "#1"]
    assert parse(typed("data.prices", path))[0].value == path
    if os.name != "nt":  # Elsewhere it is a plain name, so such a file can be made.
        Path(path).touch()
        assert parse(f"data.prices={path}")[0].value == path


@pytest.mark.parametrize("folder", [r"C:\Users\홍 길동\a%20b #1\mlruns\1", r"D:\mlruns\1"])
def test_a_drive_letter_reaches_the_store_and_its_files(folder):
    path = PureWindowsPath(folder)
    assert location(path).startswith("file:///") and PureWindowsPath(local_path(location(path))) == path
    assert make_url(_uri(path)).database == folder


def test_local_locations_are_told_from_a_servers():
    for written in ("file:///C:/w/mlruns", "file:C:/w/mlruns", "file://C:/w/mlruns", "C:/w/mlruns"):
        assert local_path(written) == "C:/w/mlruns"
    assert local_path("file:///w/a%3F") == local_path("/w/a%3F") == "/w/a?"
    assert local_path("file://nas/share/w") == "//nas/share/w"
    assert {local_path(uri) for uri in ("mlflow-artifacts:/1", "s3://bucket/1", "dbfs:/1")} == {None}


@pytest.mark.parametrize(
    ("error", "line"),
    [
        (
            PermissionError(errno.EACCES, "Access is denied", ".partial", None, "a.csv"),
            "a.csv: Access is denied. Close",
        ),
        (sqlite3.OperationalError("database or disk is full"), "There is no room"),
        (OSError(errno.ENOSPC, "full", "a.csv"), "There is no room to write a.csv"),
    ],
)
def test_an_open_file_or_a_full_disk_gives_one_line(error, line, monkeypatch, capsys):
    def fail(_):
        raise error

    monkeypatch.setattr("dartboard.cli.cache.main", fail)
    assert main(["cache"]) == 2
    assert capsys.readouterr().err.startswith(f"error: {line}")


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b.replace(b"whole", b"wrong"), bytes.lower]
)
def test_a_damaged_cache_entry_is_computed_again(damage):
    def values():
        return cached("one", 1, lambda: "whole"), cached_each("each", 1, ["a"], lambda texts: ["whole"])

    values()
    for file in cached_files():
        file.write_bytes(damage(file.read_bytes()))
    assert values() == ("whole", ["whole"])
    assert (cached("one", 1, list), cached_each("each", 1, ["a"], list)) == ("whole", ["whole"])


def test_a_worker_and_its_children_end_with_a_driver_that_is_not_their_parent():
    sleeper = [sys.executable, "-c", "import time; time.sleep(200)"]
    program = (
        "import subprocess, sys; from dartboard.experiment.workers import _end_with; "
        f"print(subprocess.Popen({sleeper}).pid, flush=True); _end_with(int(sys.argv[1]))"
    )
    with subprocess.Popen(sleeper) as driver:
        worker = subprocess.Popen([sys.executable, "-c", program, str(driver.pid)], stdout=subprocess.PIPE)
        child = psutil.Process(int(worker.stdout.readline()))
        assert worker.poll() is None and child.is_running()
        driver.kill()
        worker.communicate(timeout=30)  # It ends only once the child has let go of the pipe too.


def test_on_macos_torch_beside_lightgbm_gets_one_openmp_thread_in_a_process_of_its_own(monkeypatch):
    from types import SimpleNamespace

    job = SimpleNamespace(memory=1, cell=SimpleNamespace(config={"model": {}}))
    monkeypatch.setattr(workers, "Subprocess", lambda environment, on_step: environment)
    for modules, isolated in (({"torch": 1}, False), ({"torch": 1, "lightgbm": 1}, True)):
        monkeypatch.setattr(workers, "sys", SimpleNamespace(platform="darwin", modules=modules))
        [worker] = workers.local_workers([job], None, print)
        assert worker["OMP_NUM_THREADS"] == "1" if isolated else isinstance(worker, workers.InProcess)
