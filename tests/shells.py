"""Commands as a user's shell would run them."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[1]
_IDENTITY = {
    f"GIT_{who}_{what}": "t@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


def _environment(first=()):
    path = os.pathsep.join(map(str, [*first, Path(sys.executable).parent, os.environ["PATH"]]))
    return os.environ | _IDENTITY | {"PATH": path}


def shell(command, folder=".", first=()):
    """What it prints. Programs are looked for in the folders `first`, then in this environment."""
    done = subprocess.run(
        ["bash", "-c", command], cwd=folder, env=_environment(first), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def server(command, folder="."):
    """A client of the MLflow server that `command` starts on loopback, once a free port is added to it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen(
        [*command.split(), str(port)], cwd=folder, env=_environment(), start_new_session=True
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client:
            deadline = time.monotonic() + 300
            while not _answers(client):
                assert process.poll() is None and time.monotonic() < deadline, "The server did not start."
                time.sleep(0.2)
            yield client
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _answers(client):
    try:
        return client.get("/health").is_success
    except httpx.ConnectError:
        return False
