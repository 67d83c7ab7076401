"""A sweep of cheap cells beside a plain Hydra multirun, and what resuming and scale cost.

python benchmarks/sweep.py [--cells 100] [--large 1000] [--no-plain] [data.prices=FILE]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

DARTBOARD = [str(Path(sys.executable).with_name("dartboard"))]
PEER = [sys.executable, str(Path(__file__).with_name("sweep_peer.py").absolute())]
OPEN_THE_STORE = [sys.executable, "-c", "import mlflow; mlflow.MlflowClient().search_experiments()"]


def grid(cells, settings):
    values = ",".join(f"{0.001 * 1.3 ** (n * 2000 / cells / 40):.5g}" for n in range(cells // 2))
    return ["-m", "dataset=direction", "model=logreg_l1,logreg_l2", f"model.C={values}", *settings]


def seconds(command, folder, **environment):
    environment |= {
        "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started


@contextmanager
def empty_store():
    """The peer's parallel workers would race to create it, so it is made for every side, off the clock."""
    with tempfile.TemporaryDirectory() as folder:
        seconds([sys.executable, "-c", "import mlflow; mlflow.set_experiment('peer')"], folder)
        yield folder


def peer_seconds(arguments, **environment):
    with empty_store() as folder:
        return seconds([*PEER, *arguments], folder, **environment)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=100)
    parser.add_argument("--large", type=int, default=1000, help="0 skips the large sweep")
    parser.add_argument("--no-plain", action="store_true", help="skip the slower peer")
    parser.add_argument("settings", nargs="*", help="such as data.prices=FILE")
    options = parser.parse_args()
    cells, large, settings = options.cells, options.large, options.settings

    with empty_store() as folder:
        print(f"dartboard --help: {min(seconds([*DARTBOARD, '--help'], folder) for _ in range(3)):.3f} s")
        ours = seconds([*DARTBOARD, "run", *grid(cells, settings)], folder)
        print(f"dartboard, {cells} cells: {ours:.1f} s, {ours / cells:.3f} s a cell", flush=True)
        again, opening = (
            min(seconds(command, folder) for _ in range(3))
            for command in ([*DARTBOARD, "run", *grid(cells, settings)], OPEN_THE_STORE)
        )
        print(
            f"the same command again: {again:.1f} s, {again / opening:.2f} times opening the store",
            flush=True,
        )
    if not options.no_plain:
        plain = peer_seconds(grid(cells, settings))
        print(f"plain Hydra and the fluent API: {plain:.1f} s, ratio {plain / ours:.1f}", flush=True)
    launcher = ["hydra/launcher=joblib", f"hydra.launcher.n_jobs={os.cpu_count()}"]
    tuned = peer_seconds([*grid(cells, settings), *launcher], PEER_BATCH="1")
    print(f"with the joblib launcher and log_batch: {tuned:.1f} s, ratio {tuned / ours:.1f}", flush=True)
    if large:
        with empty_store() as folder:
            many = seconds([*DARTBOARD, "run", *grid(large, settings)], folder)
        print(f"dartboard, {large} cells: {many:.1f} s, {many / large:.3f} s a cell")


if __name__ == "__main__":
    main()
