"""One side of factors.py, in a process and an environment of its own."""

import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np


def report(path, started, **more):
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    path.write_text(json.dumps({"seconds": time.perf_counter() - started, "peak_bytes": peak, **more}))


def run_dartboard(folder):
    import polars as pl

    from dartboard.features import FeatureSet

    started = time.perf_counter()
    FeatureSet(["alpha158"])(pl.read_parquet(folder / "bars.parquet"))
    report(folder / "dartboard.json", started)


def run_qlib(folder):
    import qlib
    from qlib.contrib.data.loader import Alpha158DL
    from qlib.data import D

    # Left alone, qlib keeps two cores free, so a small machine would give it only one.
    qlib.init(provider_uri=str(folder), kernels=len(os.sched_getaffinity(0)), logging_level="ERROR")
    formulas, names = Alpha158DL.get_feature_config()
    started = time.perf_counter()
    table = D.features(D.instruments("all"), formulas)
    report(folder / "qlib.json", started, names=names)
    time.sleep(1)  # Saving the values is not part of what is measured.
    np.save(folder / "qlib.npy", np.ascontiguousarray(table.to_numpy(np.float32).T))


if __name__ == "__main__":
    {"dartboard": run_dartboard, "qlib": run_qlib}[sys.argv[1]](Path(sys.argv[2]))
