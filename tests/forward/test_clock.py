from datetime import datetime

import polars as pl
import pytest

from dartboard.forward.clock import Clock

DAYS = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 3, 1), "1d", eager=True)
MINUTES = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 12), "15m", eager=True)
WEEKDAYS = DAYS.filter(DAYS.dt.weekday() < 6)
SESSIONS = MINUTES.filter(
    (MINUTES.dt.weekday() < 6) & (MINUTES.dt.hour() * 60.0 + MINUTES.dt.minute()).is_between(540, 915)
)


@pytest.mark.parametrize(
    ("calendar", "market", "zone", "bar", "closed", "deadline"),
    [
        (WEEKDAYS, "krx", None, "03-08", "03-08 06:30", "03-11 00:00"),
        (WEEKDAYS, "other", "America/New_York", "03-08", "03-08 21:00", "03-11 13:30"),  # Summer time begins.
        (DAYS, "crypto", None, "03-08", "03-09 00:00", "03-09 01:00"),
        (MINUTES, "crypto", "Asia/Seoul", "03-08 10:00", "03-08 01:15", "03-08 01:17"),
        (SESSIONS, "krx", None, "03-08 10:00", "03-08 01:15", "03-08 01:17"),
        (SESSIONS, "krx", None, "03-08 15:15", "03-08 06:30", "03-11 00:00"),
    ],
)
def test_closes_and_deadlines_in_utc(calendar, market, zone, bar, closed, deadline):
    clock = Clock.of(calendar, market, zone)
    bar, closed, deadline = (datetime.fromisoformat(f"2024-{time}") for time in (bar, closed, deadline))
    assert (clock.closed(bar), clock.deadline(bar)) == (closed, deadline)


def test_holidays_can_end_a_month_only_near_its_end():
    clock = Clock.of(WEEKDAYS, "krx", None)
    assert clock.ends(datetime(2024, 3, 29), "1mo") and not clock.ends(datetime(2024, 3, 28), "1mo")
    assert clock.after_holidays(datetime(2024, 3, 21), "1mo") == datetime(2024, 4, 1)
    assert clock.after_holidays(datetime(2024, 3, 20), "1mo") is None
