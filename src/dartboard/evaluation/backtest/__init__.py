"""Turns a predictions table into trades, beside the same trades made at random."""

from dartboard.evaluation.backtest.selection import selection_outputs
from dartboard.evaluation.backtest.settings import Settings
from dartboard.evaluation.backtest.timing import strategy_outputs

__all__ = ["Settings", "selection_outputs", "strategy_outputs"]
