"""Traded value and market cap in the prices' currency, and quantities in shares, whatever a file's units."""

import math

import numpy as np
import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.consistency import Numbers, sample_of
from dartboard.data.reading.sheet import Sheet
from dartboard.data.reading.symbols import are_codes, is_korean
from dartboard.data.reading.table import Fields, Reading

FAR = 300
"""Adjusted prices beside raw quantities are off by the splits since. Further off than this, a unit is."""
# By how many powers of ten an amount is off price x quantity: the powers that the two are written in.
_UNITS = {
    ("value", "volume"): {-3: (3, 0), -4: (4, 0), -6: (6, 0), -8: (8, 0), -9: (9, 0), 3: (0, 3), 6: (0, 6)},
    ("market_cap", "shares"): {-5: (8, 3), -6: (6, 0), -8: (8, 0), -9: (9, 0), 3: (0, 3), 6: (0, 6)},
}
_STATE_IT = "State its unit in the header, as in 시가총액(억원) or Value (millions)."
Rows = dict[str, np.ndarray]


def in_plain_units(
    sheet: Sheet, fields: Fields, numbers: Numbers, keys: pl.DataFrame, reading: Reading
) -> Numbers:
    """Each amount is checked against price x quantity. One whose unit cannot be told is left out."""
    if sheet.stored or not {"value", "market_cap", "shares"} & numbers.keys():
        return numbers
    rows = sample_of(keys.height)
    rows = rows[numbers["close"].to_numpy()[rows] > 0]
    # Adjusted prices end as the raw ones.
    rows = rows[np.argsort(keys["time"].to_numpy()[rows], kind="stable")][-max(20, len(rows) // 10) :]
    symbols = keys["symbol"].gather(rows)
    if not len(rows) or (not are_codes(symbols) and is_korean(symbols)):
        return numbers  # An index's level is no price of what is traded.
    late = {name: values.to_numpy()[rows] for name, values in numbers.items()}
    numbers, unclear = dict(numbers), {}
    if {"value", "volume"} <= numbers.keys() and _are_swapped(late):
        fields["value"], fields["volume"] = fields["volume"], fields["value"]
        numbers["value"], numbers["volume"] = numbers["volume"], numbers["value"]
        late["value"], late["volume"] = late["volume"], late["value"]
    for (amount, quantity), units in _UNITS.items():
        off = _size(late[amount], late["close"] * late[quantity]) if {amount, quantity} <= {*late} else 0
        if not abs(off) > math.log10(FAR):
            continue
        priced = late["close"] * late[quantity] * 10.0 ** round(off)
        close_to = (np.abs(late[amount] - priced) < 0.2 * priced).sum() >= 0.6 * (priced > 0).sum()
        if not close_to or round(off) not in units:
            unclear[amount] = f"which is {10**off:.2g} times the price x {quantity}. {_STATE_IT}"
            continue
        for name, power in filter(all, zip((amount, quantity), units[round(off)], strict=True)):
            numbers[name] = numbers[name] * 10.0**power
            reading.note(name, f"in units of {10**power:,}, going by price x {quantity}")
    for name, why in (
        () if sheet.is_standard else (unclear | _implausible(sheet, fields, late, symbols)).items()
    ):
        reading.warn(f"{sheet.place}: left out {sheet.header[fields.pop(name)]}, {why}")
        del numbers[name]
    return numbers


def _size(top: np.ndarray, bottom: np.ndarray) -> float:
    """The usual ratio, in powers of ten; NaN if no row has one."""
    both = (top > 0) & (bottom > 0)
    return float(np.median(np.log10(top[both]) - np.log10(bottom[both]))) if both.any() else math.nan


def _are_swapped(rows: Rows) -> bool:
    """Some exchanges call the quantity "amount", and the money "vol"."""
    close, value, volume = rows["close"], rows["value"], rows["volume"]
    return abs(_size(value, close * volume)) > 0.2 and abs(_size(volume, close * value)) < 0.02


def _implausible(sheet: Sheet, fields: Fields, rows: Rows, symbols: pl.Series) -> dict[str, str]:
    """Columns with nothing to be checked against, which cannot be what their headers say."""
    if "shares" in rows:
        daily = len(symbols) > 4 * symbols.n_unique() and len(set(rows["shares"])) > 0.8 * len(symbols)
        if "volume" not in rows and daily:
            return {
                "shares": "which changes daily, as listed shares do not. If it is the volume, call it so."
            }
    elif "market_cap" in rows and not columns.power_of_ten(sheet.header[fields["market_cap"]]):
        fewest = np.fmax(rows["volume"] / 5, 1) if "volume" in rows and are_codes(symbols) else 1
        if _size(rows["market_cap"], rows["close"] * fewest) < 0:
            return {
                "market_cap": f"as a market cap so small beside the price is in another unit. {_STATE_IT}"
            }
    return {}
