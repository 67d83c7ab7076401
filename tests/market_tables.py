"""Small price and filing tables, spelled out."""

from datetime import datetime

import numpy as np
import polars as pl

from dartboard.market.faults import clean_prices
from dartboard.market.rules import MARKETS

HALT, ABSENT = "halt", "absent"


def day(number, start="2021-01-04"):
    """The trading day that many weekdays after a Monday."""
    return np.busday_offset(start, number).astype("datetime64[us]").item()


def prices(closes, symbol="005930", start="2021-01-04", **columns):
    """Bars that open at their close. HALT is the exchange's row of zeros, and ABSENT is no row."""
    rows, last = [], None
    for number, close in enumerate(closes):
        if close == HALT:
            rows.append((symbol, day(number, start), 0, 0, 0, last, 0))
        elif close != ABSENT:
            rows.append((symbol, day(number, start), close, close, close, close, 1000))
            last = close
    numbers = dict.fromkeys(("open", "high", "low", "close", "volume"), pl.Float64)
    table = pl.DataFrame(rows, {"symbol": pl.String, "time": pl.Datetime("us"), **numbers}, orient="row")
    return table.with_columns(pl.Series(name, values, pl.Float64) for name, values in columns.items())


def bars(*tables, market="krx"):
    return clean_prices(pl.concat(tables).sort("symbol", "time"), MARKETS[market])


def filings(*rows):
    """Each row is a title, or a dict of the columns that matter."""
    usual = {
        "symbol": "005930",
        "time": datetime(2021, 1, 4),
        "company": "가상",
        "title": "기타",
        "category": "I",
    }
    table = [
        {"filing_id": f"{number:04}", **usual, "body": None}
        | (row if isinstance(row, dict) else {"title": row})
        for number, row in enumerate(rows)
    ]
    return pl.DataFrame(table, schema_overrides=dict.fromkeys(("symbol", "category", "body"), pl.String))
