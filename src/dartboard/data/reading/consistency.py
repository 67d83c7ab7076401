"""Checks of one column against another: signs, and the order of a bar's prices."""

import numpy as np
import polars as pl

from dartboard.data.reading.sheet import Sheet
from dartboard.data.reading.symbols import are_codes, is_korean
from dartboard.data.reading.table import Fields, korean_sign
from dartboard.data.reading.wide import ASSUMED
from dartboard.errors import DartboardError

Numbers = dict[str, pl.Series]
SAMPLE = 2000
_PRICES = ("open", "high", "low", "close", "base_price")


def sample_of(height: int) -> np.ndarray:
    """Rows spread over a table. NumPy checks them fastest, and a folder may hold thousands of files."""
    return np.arange(0, height, 1 + height // SAMPLE)


def without_signs(sheet: Sheet, fields: Fields, numbers: Numbers, symbols: pl.Series) -> Numbers:
    """Korean brokers put a minus before a price that is below the last close. Any other is refused."""
    names = [name for name, values in numbers.items() if (values.min() or 0) < 0 or values.max() == np.inf]  # type: ignore[operator]
    for name in names:
        sheet.column(fields[name]).refuse(
            numbers[name].is_infinite(), "is not a finite number. Correct the cell."
        )
    signed = [name for name in names if name in _PRICES]
    if signed and not _are_marks(sheet, fields, numbers, symbols):
        name = "close" if "close" in signed else signed[0]
        sheet.column(fields[name]).refuse(
            numbers[name] < 0,
            "is a price below 0, which has no return. Remove such rows, or export unadjusted prices.",
        )
    mended = {name: numbers[name].abs() for name in names if name in (*_PRICES, "volume")}
    for name in {"value", "market_cap", "shares"}.intersection(names):  # -1 for none, or an overflow
        mended[name] = numbers[name].set((numbers[name] < 0).fill_null(False), None)
    return numbers | mended


def _are_marks(sheet: Sheet, fields: Fields, numbers: Numbers, symbols: pl.Series) -> bool:
    """Marks are on whole won or beside marks of a rise, and without them the bars are in order."""
    ranged = {"high", "low"} <= numbers.keys()
    if (
        ranged
        and (
            (numbers["low"] < 0) & (numbers["low"].abs() > numbers["high"].abs()) & (numbers["high"] != 0)
        ).any()
    ):
        return False
    written = [sheet.column(fields[name]).values for name in _PRICES if name in fields]
    if any(cells.dtype == pl.String and cells.str.contains("[+▲▼↑↓]\\s*\\d{2}").any() for cells in written):
        return not sheet.was_wide
    whole = (numbers["close"] == numbers["close"].round()).all()
    is_index = is_korean(symbols) and not are_codes(symbols)
    korean = is_korean(symbols) or korean_sign(sheet, fields) is not None
    return not sheet.was_wide and (is_index or (whole and (ranged or korean)))


def check_order(sheet: Sheet, fields: Fields, numbers: Numbers) -> None:
    """Refuse columns that are not what their headers say. A few odd bars are the cleaning's business."""
    if sheet.stored or not {"high", "low"} <= numbers.keys():
        return
    rows = sample_of(len(numbers["close"]))
    some = {name: numbers[name].to_numpy()[rows] for name in _PRICES[:4] if name in numbers}
    prices = np.array(list(some.values()))
    ranged = (prices > 0).all(axis=0) & (prices.max(axis=0) > prices.min(axis=0))
    pairs = [("high", "low")]
    if not sheet.is_standard:
        pairs += [
            pair for name in ("close", "open") if name in some for pair in (("high", name), (name, "low"))
        ]
    for upper, lower in pairs:
        rounding = (some[upper] % 1 == 0) & (some[upper] > 100)
        wrong = ranged & (some[lower] > some[upper] * 1.0001 + rounding)
        if wrong.sum() > max(ranged.sum() / 3, 1):
            above, below = (f"{name} ({sheet.header[fields[name]]})" for name in (lower, upper))
            raise DartboardError(
                f"{sheet.at(int(rows[wrong][0]))}: the {above} is above the {below}, as in "
                f"{wrong.sum() / ranged.sum():.0%} of the bars. The columns are in another order than the "
                "header's, or only some are adjusted. Correct the header, or remove those columns."
            )


def check_assumed(sheet: Sheet, fields: Fields, closes: pl.Series, symbols: pl.Series) -> None:
    """Figures that a wide table does not name must at least move as prices do."""
    if sheet.header[fields["close"]].endswith(ASSUMED):
        some = pl.DataFrame({"symbol": symbols, "close": closes}).head(100_000).filter(pl.col("close") > 0)
        moves = some.select(pl.col("close").log().diff().over("symbol").abs()).to_series()
        if moves.count() >= 8 and moves.median() > 0.25:  # type: ignore[operator]
            raise DartboardError(
                f"{sheet.place}: has a figure for each stock and date, but they jump about as no closes do. "
                "Say what they are in the file's name, as in volume.csv or close.csv."
            )
