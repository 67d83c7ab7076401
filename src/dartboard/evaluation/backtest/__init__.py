"""Turns a predictions table into trades, beside the same trades made at random."""

from dartboard.evaluation.backtest.selection import selection_outputs
from dartboard.evaluation.backtest.settings import Settings, market_with_costs
from dartboard.evaluation.backtest.timing import strategy_outputs

__all__ = ["Settings", "market_with_costs", "selection_outputs", "strategy_outputs"]
