"""Turns a predictions table into trades, beside the same trades made at random."""

from dartboard.backtest.account import Account
from dartboard.backtest.performance import Backtest
from dartboard.backtest.selection import select
from dartboard.backtest.settings import Settings
from dartboard.backtest.timing import trade

__all__ = ["Account", "Backtest", "Settings", "select", "trade"]
