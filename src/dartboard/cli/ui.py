"""`dartboard ui`: MLflow's UI on the tracked runs, on loopback."""

import argparse
import os
import sys

from dartboard.tracking.store import UI_PORT


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="dartboard ui", description="Serve MLflow's UI on 127.0.0.1.")
    parser.add_argument("--port", type=int, default=UI_PORT)
    port = parser.parse_args(argv).port

    from dartboard.tracking import Tracker

    tracker = Tracker()
    runs = f"/#/experiments/{tracker.experiment_id()}/runs"
    if tracker.uri.startswith("http"):
        print(f"The runs are on your MLflow server: {tracker.ui_address}{runs}")
        return 0
    print(f"Open http://127.0.0.1:{port}{runs} (Ctrl-C stops the server)", flush=True)
    # The address goes by the environment, as a password in it would show in the list of processes.
    settings = {"MLFLOW_BACKEND_STORE_URI": tracker.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    return os.execve(sys.executable, command, os.environ | settings)
