"""The exchange's base price, from a column that gives each day's change.

A day's change is counted from the last close, restated for any split or issue. Headers do not say whether
"change" is an amount, a percentage or a fraction, so each reading is tried against the closes themselves.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.numbers import read_numbers
from dartboard.data.reading.sheet import Sheet
from dartboard.data.reading.table import Fields, Reading
from dartboard.errors import DartboardError

PREFIX = "change: "
"""Starts the name of each such column until `with_base_price` has used it."""
MOST = 0.8
"""The share of days on which a column must count from the last close, to be believed on the others."""
RUN = 20
"""Three restatements within this many days are a change column on another scale than the prices."""
_PREVIOUS = pl.when(pl.col("symbol") == pl.col("symbol").shift()).then(pl.col("close").shift())


def change_columns(sheet: Sheet, fields: Fields, decimal: str | None) -> dict[str, pl.Series]:
    """A sheet's columns of changes and of their signs. One that cannot be read is only ignored."""
    found = {}
    for position, name in enumerate(sheet.header):
        if (role := _role(name)) is None or position in fields.values() or "base_price" in fields:
            continue
        column = sheet.column(position)
        with suppress(DartboardError):
            if role == "sign":
                found[PREFIX + name] = column.text()
                continue
            if column.values.dtype == pl.String and column.values.head(100).str.contains("[상하보△]").any():
                signed = column.values.str.replace("하락|하한가?", "-").str.replace("상승|상한가?|보합|△", "")
                column = replace(column, values=signed)
            found[PREFIX + name] = read_numbers({name: column}, decimal)[name]
    return found


def with_base_price(table: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Sorted bars, with `base_price` in place of their change columns if one of those fits the closes."""
    names = [name for name in table.columns if name.startswith(PREFIX)]
    if not names:
        return table
    bars = table.select("symbol", "close", *names, previous=_PREVIOUS)
    fitting = [
        (name, exact, believed)
        for name, exact, base, slack in _readings(bars, names)
        if (believed := _believed(bars, base, slack, exact)) is not None
    ]
    table = table.drop(names)
    if not fitting:
        return table
    name, exact, base = max(fitting, key=lambda found: found[1])
    if not exact and not (base != bars["previous"]).any():
        return table  # A percentage that was worked out from these closes adds nothing to them.
    for _, _, witness in fitting:
        base = base.set(((base / witness - 1).abs() > 0.002).fill_null(False), None)
    reading.note("base_price", f"the close and {name.removeprefix(PREFIX)}")
    reading.ignored.pop(name.removeprefix(PREFIX), None)
    given = table["base_price"].fill_null(base) if "base_price" in table.columns else base
    return table.with_columns(base_price=given)


def _role(name: str) -> str | None:
    role = next((role for role, names in columns.CHANGES.items() if columns.candidates([name], names)), None)
    return "ratio" if role in ("amount", "either") and re.search("[%％]", name) else role


def _readings(bars: pl.DataFrame, names: list[str]) -> Iterator[tuple[str, bool, pl.Series, pl.Series]]:
    """Each way to take each column: whether it is exact, the base prices, and how far off they may be."""
    close, previous = bars["close"], bars["previous"]
    roles = {name: _role(name.removeprefix(PREFIX)) for name in names}
    whole = _decimals(close) == 0
    for name, role in roles.items():
        slack = previous * 1e-5 + (1 if whole else 10.0 ** -_decimals(close))
        if role == "base":
            yield name, True, bars[name], slack
        if role == "amount" or (role == "either" and previous.count()):
            yield name, True, (close - _signed(bars, name, roles)).round(10), slack
        if role in ("ratio", "either") and previous.count():
            for unit in (0.01, 1):
                if (step := max(unit * 10.0 ** -_decimals(bars[name]), 1e-6)) <= 1.001e-4:
                    base = close / (1 + unit * bars[name])
                    slack = base * step * base / close + whole
                    near = ((base - previous).abs() <= slack).fill_null(False)
                    yield name, False, previous.zip_with(near, base.round(0) if whole else base), slack


def _decimals(values: pl.Series) -> int:
    some = values.gather_every(1 + len(values) // 5000).drop_nulls()
    return next((n for n in range(8) if ((some - some.round(n)).abs() < 1e-9).all()), 8)


def _signed(bars: pl.DataFrame, name: str, roles: dict[str, str | None]) -> pl.Series:
    """Amounts that are written with no sign take it from a percentage, a column of marks, or the closes."""
    move = pl.col("close") - pl.col("previous")
    if (bars[name] < 0).any() or (bars["previous"].count() and not bars.select((move < 0).any()).item()):
        return bars[name]
    seen = pl.when((move.abs() - pl.col(name)).abs() <= 1e-6 * pl.col("close")).then(move.sign())
    # Services number their marks differently, so each mark means what it does on the ordinary days.
    marks = [seen.mean().over(other).sign() for other, role in roles.items() if role == "sign"]
    ratios = [pl.col(other).sign() for other, role in roles.items() if role == "ratio"]
    still = pl.when(pl.col(name) == 0).then(0)
    return bars.select(pl.col(name) * pl.coalesce(still, seen, *marks, *ratios)).to_series()


def _believed(bars: pl.DataFrame, base: pl.Series, slack: pl.Series, exact: bool) -> pl.Series | None:
    """None if the base is seldom the last close. Restatements come alone: a run of them is a fault."""
    previous = bars["previous"]
    differs = ((base - previous).abs() > slack).fill_null(False)
    agrees = int((~differs & base.is_not_null() & (bars["close"] != previous)).sum())
    if int(differs.sum()) > max(agrees * (1 - MOST) / MOST, min(agrees, 1)) or not (agrees or exact):
        return None
    rows = differs.arg_true()
    if len(rows) > 2:
        at = pl.DataFrame({"row": rows.cast(pl.Int64), "symbol": bars["symbol"].gather(rows)})
        third = (pl.col("row").diff(2) <= RUN) & (pl.col("symbol") == pl.col("symbol").shift(2))
        runs = at.filter(pl.any_horizontal(third, third.shift(-1), third.shift(-2)))
        base = base.clone().scatter(runs["row"], None)
    base = base.set(~(base.is_finite() & (base > 0)).fill_null(False), None)
    return base if base.count() else None
