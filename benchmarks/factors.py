"""Alpha158 beside qlib's: values, time and peak memory.

    python benchmarks/factors.py [--data ../shared/data] [--qlib-env FOLDER] [--stocks 300 10]

qlib gets a virtual environment of its own, made on first use. Each side runs in a fresh process, on every
core, from the same clean bars in its own format (Parquet; qlib's binary files). The clock covers reading and
computing. Memory is the peak of the process and its workers together, with shared pages counted once. Needs
Linux.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from dartboard.data import read_prices, read_symbols
from dartboard.features import FeatureSet
from dartboard.market.faults import clean_prices
from dartboard.market.rules import MARKETS

WORKER = Path(__file__).with_name("factors_worker.py")
QLIB = "pyqlib==0.9.7"


def qlib_python(folder):
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", QLIB], check=True)
    return python


def write_qlib_files(bars, folder):
    """A calendar, a list of instruments, and a float32 file per field, led by its first day's index."""
    days = bars["time"].unique().sort().dt.to_string("%F")
    spans = []
    for (symbol,), own in bars.partition_by("symbol", as_dict=True).items():
        assert own.height == len(days), f"{symbol} lacks a full history"
        own = own.with_columns(vwap=(pl.col("high") + pl.col("low") + pl.col("close")) / 3)
        (folder / "features" / symbol.lower()).mkdir(parents=True)
        for field in ("open", "high", "low", "close", "volume", "vwap"):
            values = np.append(0, np.where(own["traded"], own[field], np.nan))
            values.astype("<f4").tofile(folder / "features" / symbol.lower() / f"{field}.day.bin")
        spans.append(f"{symbol}\t{days[0]}\t{days[-1]}")
    for name, lines in (("calendars/day.txt", days), ("instruments/all.txt", spans)):
        (folder / name).parent.mkdir()
        (folder / name).write_text("\n".join(lines) + "\n")


def measure(python, side, folder):
    """Seconds and peak megabytes, up to the moment when the worker reports its time."""
    report = folder / f"{side}.json"
    worker = psutil.Popen([python, WORKER, side, folder], cwd=folder)
    peak = 0
    while not report.exists() and worker.poll() is None:
        try:
            family = [worker, *worker.children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in family))
        except psutil.Error:
            pass
        time.sleep(0.25)
    if worker.wait():
        raise SystemExit(f"The {side} worker failed.")
    result = json.loads(report.read_text())
    return result["seconds"], max(peak, result["peak_bytes"]) / 2**20


def recent(running_count, window):
    return running_count - np.append(np.zeros(window + 1), running_count)[: len(running_count)]


def compare(bars, theirs, names):
    """Count the values that agree, and put each of the others down to its cause."""
    ours = FeatureSet(["alpha158"])(bars)
    assert ours.columns[2:] == names
    age = bars.select(pl.int_range(pl.len()).over("symbol", "segment")).to_series().to_numpy()
    halted = ~bars["traded"].to_numpy()
    halts, after_break = np.cumsum(halted), bars["segment"].to_numpy() > 0
    no_volume = np.cumsum(~halted & (bars["volume"] == 0).to_numpy())
    counts, worst = {}, {}
    for name, reference in zip(names, theirs, strict=True):
        values, family = ours[name].to_numpy(), name.rstrip("0123456789")
        window = 0 if name.startswith("K") else int(name[len(family) :])
        recent_halts = recent(halts, window)
        missing = np.isnan(values)
        close = np.isclose(values, reference, rtol=1e-4, atol=1e-5)
        causes = {
            "equal (to 1e-4, or missing in both)": close | (missing & ~np.isfinite(reference)),
            "ours is missing: the window is not yet full": missing & (age <= window),
            "ours is missing: the bar is a halt": missing & halted,
            "ours is missing: halts blank over half the window": missing & (recent_halts > 0),
            "the first full window of changes after a price break": (age <= window) & after_break,
            "qlib takes a halt for the high or low": (recent_halts > 0)
            & (family in ("IMAX", "IMIN", "IMXD")),
            "qlib is missing: its test for a flat window": np.isnan(reference),
            "ours is missing: a traded bar has volume 0": missing & (recent(no_volume, window) > 0),
            "ours is 0 on a flat window, and qlib divides rounding by 1e-12": (values == 0)
            & (family == "WVMA"),
            "other": np.ones(len(values), bool),
        }
        left = np.ones(len(values), bool)
        for cause, rows in causes.items():
            rows = left & rows
            counts[cause] = counts.get(cause, 0) + int(rows.sum())
            left &= ~rows
        if rows.any():
            worst[name] = (int(rows.sum()), float(np.abs(values - reference)[rows].max()))
    for cause, count in counts.items():
        print(f"  {count:>12,}  {count / theirs.size:9.4%}  {cause}")
    for name, (count, gap) in worst.items():
        print(f"    other: {name}, {count:,} values, by at most {gap:.2g}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--qlib-env", type=Path, default=Path.home() / ".cache" / "dartboard-qlib")
    parser.add_argument("--stocks", type=int, nargs="+", default=[300, 10])
    options = parser.parse_args()
    peer = qlib_python(options.qlib_env.absolute())
    symbols = read_symbols(options.data / "krx" / "benchmark-300.txt")
    for n_stocks in options.stocks:
        prices = read_prices(options.data / "krx" / "daily", symbols=symbols[:n_stocks])
        bars = clean_prices(prices, MARKETS["krx"])
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            bars.write_parquet(folder / "bars.parquet")
            write_qlib_files(bars, folder)
            ours, theirs = measure(sys.executable, "dartboard", folder), measure(peer, "qlib", folder)
            print(f"{n_stocks} stocks, {bars.height:,} bars")
            for side, (seconds, megabytes) in (("dartboard", ours), ("qlib", theirs)):
                print(f"  {side:10} {seconds:6.2f} s {megabytes:6,.0f} MB")
            print(f"  {theirs[0] / ours[0]:.1f}× as fast, in {ours[1] / theirs[1]:.2f} of the memory")
            names = json.loads((folder / "qlib.json").read_text())["names"]
            compare(bars, np.load(folder / "qlib.npy", mmap_mode="r"), names)


if __name__ == "__main__":
    main()
