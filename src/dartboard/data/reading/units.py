"""Traded value and market cap in the prices' currency, and quantities in shares, whatever a file's units."""

import math

import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.consistency import SAMPLE, Numbers, is_standard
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
_CLOSE, _VALUE, _VOLUME = map(pl.col, ("close", "value", "volume"))


def in_plain_units(
    sheet: Sheet, fields: Fields, numbers: Numbers, keys: pl.DataFrame, reading: Reading
) -> Numbers:
    """Each amount is checked against price x quantity. One whose unit cannot be told is left out."""
    if not {"value", "market_cap", "shares"} & numbers.keys():
        return numbers
    some = pl.DataFrame(numbers).hstack(keys).gather_every(1 + keys.height // SAMPLE).filter(_CLOSE > 0)
    if some.is_empty() or (is_korean(some["symbol"]) and not are_codes(some["symbol"])):
        return numbers  # An index's level is no price of what is traded.
    late = some.sort("time").tail(max(20, some.height // 10))  # Adjusted prices end as the raw ones.
    numbers, unclear = dict(numbers), {}
    if {"value", "volume"} <= numbers.keys() and _are_swapped(late):
        fields["value"], fields["volume"] = fields["volume"], fields["value"]
        numbers["value"], numbers["volume"] = numbers["volume"], numbers["value"]
        late = late.rename({"value": "volume", "volume": "value"})
    for (amount, quantity), units in _UNITS.items():
        off = (
            _size(late, pl.col(amount), _CLOSE * pl.col(quantity)) if {amount, quantity} <= {*numbers} else 0
        )
        if not abs(off) > math.log10(FAR):
            continue
        if abs(off - round(off)) > 0.1 or round(off) not in units:
            unclear[amount] = f"which is {10**off:.2g} times the price x {quantity}. {_STATE_IT}"
            continue
        for name, power in filter(all, zip((amount, quantity), units[round(off)], strict=True)):
            numbers[name] = numbers[name] * 10.0**power
            reading.note(name, f"in units of {10**power:,}, going by price x {quantity}")
    for name, why in () if is_standard(sheet) else (unclear | _implausible(sheet, fields, late)).items():
        reading.warn(f"{sheet.place}: left out {sheet.header[fields.pop(name)]}, {why}")
        del numbers[name]
    return numbers


def _size(rows: pl.DataFrame, top: pl.Expr, bottom: pl.Expr) -> float:
    """The usual ratio, in powers of ten; NaN if no row has one."""
    ratio = rows.select((top / bottom).filter((top > 0) & (bottom > 0)).log10().median()).item()
    return math.nan if ratio is None else ratio


def _are_swapped(rows: pl.DataFrame) -> bool:
    """Some exchanges call the quantity "amount", and the money "vol"."""
    return (
        abs(_size(rows, _VOLUME, _CLOSE * _VALUE)) < 0.02 and abs(_size(rows, _VALUE, _CLOSE * _VOLUME)) > 0.2
    )


def _implausible(sheet: Sheet, fields: Fields, rows: pl.DataFrame) -> dict[str, str]:
    """Columns with nothing to be checked against, which cannot be what their headers say."""
    if "shares" in fields:
        rows_each = rows.height / rows["symbol"].n_unique()
        if "volume" not in fields and rows_each > 4 and rows["shares"].n_unique() > 0.8 * rows.height:
            return {
                "shares": "which changes daily, as listed shares do not. If it is the volume, call it so."
            }
    elif "market_cap" in fields and not columns.power_of_ten(sheet.header[fields["market_cap"]]):
        fewest = _VOLUME / 5 if "volume" in fields and are_codes(rows["symbol"]) else pl.lit(1)
        if _size(rows, pl.col("market_cap"), _CLOSE * pl.max_horizontal(fewest, 1)) < 0:
            return {
                "market_cap": f"as a market cap so small beside the price is in another unit. {_STATE_IT}"
            }
    return {}
