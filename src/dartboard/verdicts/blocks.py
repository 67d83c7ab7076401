"""Cuts the scored rows into blocks that are close to independent. No model has a say in the cuts."""

from dataclasses import dataclass

import numpy as np
import polars as pl

MIN_BLOCKS = 8
"""With fewer, there is no interval and no verdict."""
MAX_BLOCKS = 32
"""Few, long blocks also absorb dependence that the labels' times do not show, such as a slow regime."""
MAX_UNDATED_BLOCKS = 128
MAX_INFLATION = 1.25


@dataclass(frozen=True)
class Blocks:
    of_row: np.ndarray
    count: int
    inflation: float
    """How much of a sum's variance the blocks can miss, as a factor, because labels cross their edges."""
    shortfall: float
    """About how many times this much data a test needs; 1 if there is enough."""
    edges: list[str]
    """When each block starts, and then the last `known_at`. Empty for undated samples."""


def cut_blocks(predictions: pl.DataFrame, at_most: int) -> Blocks:
    """As many blocks as the labels' overlap allows, each of equally many instants.

    Equal rows would put most cuts in the busiest weeks, such as the dividend season, where most labels cross.
    Undated samples are dealt into blocks at random.
    """
    if predictions["known_at"].null_count():
        return _deal(predictions["sample_id"], at_most)
    windows = (
        predictions.select(start=pl.col("known_at").dt.epoch("us"), end=pl.col("label_end").dt.epoch("us"))
        .group_by("start", "end")
        .len()
        .sort("start", "end")
    )
    start, end, rows = (column.to_numpy().astype(np.int64) for column in windows)
    instants, instant = np.unique(start, return_inverse=True)
    whole = _variance(start, end, rows, np.zeros_like(instant))
    for wanted in range(max(min(MAX_BLOCKS, at_most), MIN_BLOCKS), MIN_BLOCKS - 1, -1):
        used, block = np.unique(np.arange(len(instants)) * wanted // len(instants), return_inverse=True)
        inflation = whole / _variance(start, end, rows, block[instant]) if whole else 1.0
        if inflation <= MAX_INFLATION:
            break
    of_row = block[np.searchsorted(instants, predictions["known_at"].dt.epoch("us").to_numpy())]
    shortfall = max(1, MIN_BLOCKS / max(min(len(used), at_most), 1))
    if inflation > MAX_INFLATION:  # Labels hide a third of their length from each block.
        needed = MIN_BLOCKS * np.average(end - start, weights=rows) / (3 * (1 - 1 / MAX_INFLATION))
        shortfall = max(shortfall, MAX_INFLATION, needed / (end.max() - start[0]))
    edges = np.append(instants[np.searchsorted(block, range(len(used)))], instants[-1])
    return Blocks(
        of_row, len(used), inflation, shortfall, edges.astype("datetime64[us]").astype(str).tolist()
    )


def _variance(start: np.ndarray, end: np.ndarray, rows: np.ndarray, block: np.ndarray) -> float:
    """The summed variance of each block's total in the worst case: all rows ride one random walk.

    A stretch of time then counts with the square of the number of labels that span it.
    """
    times = np.concatenate([start, end])
    order = np.lexsort((times, np.tile(block, 2)))
    spanning = np.concatenate([rows, -rows])[order].cumsum()[:-1].astype(float)
    return float((spanning**2 * np.diff(times[order])).sum())


def _deal(sample_ids: pl.Series, at_most: int) -> Blocks:
    sample = sample_ids.rank("dense").to_numpy().astype(np.int64) - 1
    samples = int(sample.max()) + 1
    count = max(1, min(MAX_UNDATED_BLOCKS, at_most, samples))
    return Blocks(
        np.random.default_rng(0).permutation(samples)[sample] % count,
        count,
        1.0,
        max(1, MIN_BLOCKS / count),
        [],
    )
