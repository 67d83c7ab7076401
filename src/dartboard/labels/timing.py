"""A filing's time of day against daily bars, which are stamped at midnight but known at their close.

A filing dated at midnight has no time of day: it came out at some time that day, perhaps after the close.
Only the Korean session is known. In other markets, a filing with a time is taken to fall within the session.
"""

from datetime import time, timedelta

import polars as pl

OPEN, CLOSE = time(9), time(15, 30)

_DAY, _CLOCK = pl.col("time").dt.truncate("1d"), pl.col("time").dt.time()
_EVE = _DAY - timedelta(days=1)
_KOREAN = pl.col("symbol").str.contains(r"^\d{4}[0-9A-Z]{2}$")

TIMED = pl.col("time") != _DAY
BEFORE_ENTRY = pl.when(TIMED & _KOREAN & (_CLOCK < OPEN)).then(_EVE).otherwise(_DAY)
"""The last day whose open came too early to act on the filing. The entry is at the next bar's open."""
LAST_CLOSED = pl.when(~TIMED | (_KOREAN & (_CLOCK >= CLOSE))).then(_DAY).otherwise(_EVE)
"""The last day whose bar is known along with the filing. With a date alone, both wait for the day's end."""
FIRST_REACTION = pl.when(TIMED & _KOREAN & (_CLOCK >= CLOSE)).then(_DAY + timedelta(days=1)).otherwise(_DAY)
"""The first day whose close may have felt the filing."""


def end_of_day(times: pl.Expr) -> pl.Expr:
    """Midnights, which stand for a whole day, as that day's last second. Other times stay as they are."""
    return (
        pl.when(times == times.dt.truncate("1d")).then(times + timedelta(days=1, seconds=-1)).otherwise(times)
    )
