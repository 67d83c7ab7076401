"""What the report takes from the returns of backtested rows."""

import numpy as np
import polars as pl

from dartboard.evaluation.significance.strategies import (
    MIN_BARS,
    deflated_sharpe,
    overfitting_probability,
    slice_sums,
)
from dartboard.report.leaderboard import Board
from dartboard.report.rows import Row

MAX_POINTS = 400


def judge_strategies(board: Board) -> None:
    """Fill in each row's deflated Sharpe ratio, and the board's probability of backtest overfitting."""
    rows, sums = [], []
    for row in board.rows:
        seeds = _returns(row)
        if seeds and len(seeds[0]) >= MIN_BARS:
            rows.append(row)
            sums.append(np.mean([slice_sums(seed["strategy"].to_numpy()) for seed in seeds], axis=0))
    if not rows:
        return
    for row, probability in zip(rows, deflated_sharpe(np.array(sums)), strict=True):
        row.deflated_sharpe = float(probability)
    if len(rows) > 1:
        board.overfitting = overfitting_probability(np.array(sums))


def equity(row: Row) -> pl.DataFrame | None:
    """What one unit grew to, averaged over seeds: `time`, `strategy` and a column per benchmark."""
    if not (seeds := _returns(row)):
        return None
    grown = pl.concat(seed.with_columns((pl.exclude("time") + 1).cum_prod()) for seed in seeds)
    mean = grown.group_by("time").mean().sort("time")
    return mean[np.unique(np.linspace(0, len(mean) - 1, MAX_POINTS).round().astype(int))]


def _returns(row: Row) -> list[pl.DataFrame]:
    return [
        pl.read_parquet(stored).drop("market", strict=False)
        for run in row.runs
        if (stored := run.read("returns.parquet"))
    ]
