"""Alpha158 beside KunQuant's, which is compiled from C++ and so needs g++.

    python benchmarks/factors_kunquant.py [--data ../shared/data] [--builds FOLDER]

Each side runs on every core, in fresh processes that hold the bars in that side's own layout. `first` is a
process's first call, in which dartboard parses and compiles the formulas, and `later` the best of the next
two. Each is the best of three processes. KunQuant is compiled beforehand, off the clock, with each of
`SETTINGS`, and is then run with the fastest.
"""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from KunQuant.Driver import KunCompilerConfig
from KunQuant.jit import cfake
from KunQuant.Op import Builder, Input, Output
from KunQuant.predefined.Alpha158 import AllData
from KunQuant.runner import KunRunner
from KunQuant.Stage import Function

from dartboard.datasets.source import Data
from dartboard.features import FeatureSet

INPUTS = ("open", "high", "low", "close", "volume", "amount")
FAST = {"no_fast_stat": "no_warn"}
SETTINGS = {
    "float32_by_date": {"input_layout": "TS", "output_layout": "TS"},
    "float32_8_running_sums": {"blocking_len": 8, "options": FAST},
    "float32_16_running_sums": {"blocking_len": 16, "options": FAST},
    "float32_16_running_sums_large_parts": {"blocking_len": 16, "options": FAST, "partition_factor": 12},
    "float64_8_running_sums": {"dtype": "double", "blocking_len": 8, "options": FAST},
}


def build(name, folder):
    library = folder / name / f"{name}.so"
    if not library.exists():
        builder = Builder()
        with builder:
            data = AllData(**{name: Input(name) for name in INPUTS})
            prices = [(price.upper(), getattr(data, price)) for price in ("open", "high", "low", "vwap")]
            config = {"kbar": {}, "price": {"windows": [0], "feature": prices}, "rolling": {}}
            for factor, label in zip(*data.build(config), strict=True):
                Output(factor, label)
        started, module = (
            time.perf_counter(),
            ("alpha158", Function(builder.ops), KunCompilerConfig(**SETTINGS[name])),
        )
        cfake.compileit([module], name, cfake.CppCompilerConfig(), str(folder), keep_files=True, load=False)
        print(f"KunQuant compiled {name} in {time.perf_counter() - started:.0f} s")
    return library


def kunquant(bars, library):
    """A function that computes the factors, and one that lines one of them up with the bars."""
    settings = SETTINGS[library.stem]
    stock, day = (bars[key].rank("dense").to_numpy() - 1 for key in ("symbol", "time"))
    lanes = settings.get("blocking_len")
    stocks, days = 16 * (int(stock.max()) // 16 + 1), int(day.max()) + 1
    shape, at = (
        ((stocks // lanes, days, lanes), (stock // lanes, day, stock % lanes))
        if lanes
        else ((days, stocks), (day, stock))
    )
    bars = bars.with_columns(amount=pl.mean_horizontal("high", "low", "close") * pl.col("volume"))
    inputs = {name: np.full(shape, np.nan, "f8" if "dtype" in settings else "f4") for name in INPUTS}
    for name, grid in inputs.items():
        grid[at] = np.where(bars["traded"], bars[name], np.nan)
    loaded = KunRunner.Library.load(str(library))
    executor = KunRunner.createMultiThreadExecutor(len(os.sched_getaffinity(0)))
    return lambda: KunRunner.runGraph(
        executor, loaded.getModule("alpha158"), inputs, 0, days
    ), lambda grid: grid[at]


def calls(bars, library, count):
    compute = kunquant(bars, library)[0] if library else lambda: FeatureSet("alpha158")(bars)
    seconds = []
    for _ in range(count):
        started = time.perf_counter()
        factors = compute()
        seconds.append(time.perf_counter() - started)
        del factors
    return seconds


def agreement(bars, library):
    """Of the values that both sides have, the share that is equal to three digits."""
    compute, lined_up = kunquant(bars, library)
    ours, equal, both = FeatureSet("alpha158")(bars), 0, 0
    for name, grid in compute().items():
        mine, theirs = ours[name].to_numpy(), lined_up(grid)
        both += np.count_nonzero(np.isfinite(mine) & np.isfinite(theirs))
        equal += np.count_nonzero(np.isclose(mine, theirs, rtol=1e-3, atol=1e-4))
    return equal / both


def apart(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--builds", type=Path, default=Path.home() / ".cache" / "dartboard-kunquant")
    options = parser.parse_args()
    options.builds.mkdir(parents=True, exist_ok=True)
    libraries, krx = [build(name, options.builds.absolute()) for name in SETTINGS], options.data / "krx"
    for data in (
        Data(prices=krx / "daily", symbols=krx / "benchmark-300.txt"),
        Data(prices=krx / "whole-market", start="2023"),
    ):
        bars = data.bars.select("symbol", "time", *INPUTS[:-1], "traded", "segment")
        tried = {library: min(apart(calls, bars, library, 2)) for library in libraries}
        best = min(tried, key=tried.get)
        print(f"{bars['symbol'].n_unique():,} stocks, {bars.height:,} bars")
        print("  KunQuant:", ", ".join(f"{library.stem} {s:.2f} s" for library, s in tried.items()))
        seconds = np.array([[apart(calls, bars, side, 3) for side in (None, best)] for _ in range(3)])
        for call, (ours, theirs) in (
            ("first", seconds[..., 0].min(0)),
            ("later", seconds[..., 1:].min((0, 2))),
        ):
            print(f"  {call}: dartboard {ours:.2f} s, KunQuant {theirs:.2f} s, {theirs / ours:.1f}×")
        print(f"  {apart(agreement, bars, libraries[-1]):.1%} of the values equal KunQuant's in float64")


if __name__ == "__main__":
    main()
