"""A forward test's list for today in the terminal: the newest predictions, and the orders."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

import polars as pl
from rich.console import Console
from rich.table import Table

from dartboard.report.wording import counted

MAX_ORDERS = 20


def print_list(listing: pl.DataFrame | None, orders: pl.DataFrame | None, money: float | None) -> None:
    """Print what there is of each.

    Parameters
    ----------
    listing, orders, money
        As `dartboard.forward.Shown` has them.
    """
    console = Console(markup=False, highlight=False, emoji=False, force_jupyter=False)
    console.width = console.width if console.is_terminal else 160
    if listing is not None:
        console.print("\nThe newest predictions", style="bold")
        console.print(_table(listing))
    due = None if orders is None else orders.filter(~pl.col("standby")).drop("standby")
    if due is not None and due["side"].count():
        buys, sells = (int((due["side"] == side).sum()) for side in ("buy", "sell"))
        console.print(f"\nOrders for the next open: {buys:,} to buy and {sells:,} to sell", style="bold")
        console.print(_table(due.drop_nulls("side").sort("value", descending=True).head(MAX_ORDERS)))
        if buys + sells > MAX_ORDERS:
            console.print(f"The {MAX_ORDERS} largest. `dartboard forward show NAME --orders` prints all.")
    elif money is not None or orders is not None:
        console.print("\nNo order for the next open.", style="bold")
    if orders is not None and (waiting := orders.filter("standby")["side"].count()):
        console.print(
            f"No rebalance is due, unless holidays make this the period's last close. For that, --orders has "
            f"{counted(waiting, 'order')} on standby."
        )
    if money is not None:
        console.print(f"The account is worth {_cell('money', money)}.")


def _table(rows: pl.DataFrame) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for name, kind in rows.schema.items():
        table.add_column(name, justify="right" if kind.is_numeric() else "left")
    for row in rows.iter_rows(named=True):
        table.add_row(*(_cell(name, value) for name, value in row.items()))
    return table


def _cell(name: str, value: Any) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if isinstance(value, float):
        return (
            f"{value:.2%}" if name == "weight" else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        )
    return "" if value is None else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))
