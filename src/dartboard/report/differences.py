"""What `dartboard compare` and `dartboard backtest` say beside the verdicts."""

from __future__ import annotations

from collections.abc import Mapping
from math import isnan, nan

import polars as pl

from dartboard.backtest import Backtest
from dartboard.errors import some
from dartboard.metrics import METRICS
from dartboard.report import wording
from dartboard.verdicts import Board
from dartboard.verdicts.bootstrap import LEVEL

_FIGURES = {
    "total_return": ("return", "+z,.1%"),
    "annual_return": ("a year", "+z,.1%"),
    "sharpe": ("Sharpe", "z.2f"),
    "max_drawdown": ("drawdown", "z.1%"),
    "annual_turnover": ("turnover a year", ",.1f"),
    "annual_costs": ("costs a year", ",.1%"),
    "filled_share": ("orders filled", ".0%"),
    "darts_total_return_median": ("median dart", "+z,.1%"),
    "market_total_return": ("market", "+z,.1%"),
}


def paired(boards: list[Board], pairs: pl.DataFrame) -> list[str]:
    """A sentence for each row of `Comparison.pairs`."""
    metrics = METRICS | {board.leader.headline.name: board.leader.headline for board in boards}
    sentences = []
    for leader, other, name, lead, margin, p_value in pairs.fill_null(nan).rows():
        headline = metrics[name]
        size = headline.text(lead) + ("" if isnan(margin) else f" ± {headline.text(margin)}")
        judgement = "more than luck explains" if p_value <= LEVEL else "within luck"
        test = (
            "with too little data to test that"
            if isnan(p_value)
            else f"{judgement} (paired p {_is(p_value)})"
        )
        sentences.append(f"{leader} leads {other} by {size} in {headline.title}, {test}.")
    return sentences


def traded(figures: Mapping[str, float]) -> str:
    """A backtest's main figures in one line."""
    return ", ".join(
        f"{label} {figures[name]:{style}}"
        for name, (label, style) in _FIGURES.items()
        if not isnan(figures.get(name, nan))
    )


def portfolio(backtest: Backtest, curve: pl.DataFrame) -> list[str]:
    """Lines on the trades, the last holdings, and the return at each capital of `Backtest.by_capital`."""
    holdings = backtest.holdings.filter(pl.col("time") == backtest.returns["time"][-1])
    largest = holdings.sort(-pl.col("weight").abs(), "symbol").select("symbol", "weight").rows()
    held = some([f"{symbol} {weight:.1%}" for symbol, weight in largest], 5)
    lines = [
        f"{wording.counted(backtest.trades.height, 'trade')}. At the end it holds {held or 'only cash'}.",
        "",
    ]
    names = [name for name in curve.columns if name in _FIGURES]
    rows = [["capital", *(_FIGURES[name][0] for name in names)]]
    for row in curve.fill_null(nan).iter_rows(named=True):
        cells = ("-" if isnan(row[name]) else f"{row[name]:{_FIGURES[name][1]}}" for name in names)
        rows.append([f"{row['capital']:,.15g}", *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return lines + ["  ".join(map(str.rjust, row, widths)) for row in rows]


def _is(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"= {wording.p_text(p_value)}"
