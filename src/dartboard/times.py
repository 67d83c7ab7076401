"""Times as users type them in settings."""

import re

import numpy as np

from dartboard.errors import DartboardError

_YEAR_FIRST = re.compile(r"(\d{4})(?:[-./] ?(\d\d?)[-./] ?(\d\d?)\.?|(\d\d)(\d\d))")


def parse_time(value: object, setting: str) -> np.datetime64:
    """A year, month, day or moment, year first. The result keeps the precision that was typed."""
    text = str(value).strip()
    if match := _YEAR_FIRST.fullmatch(text):
        text = "-".join(part.zfill(2) for part in match.groups() if part)
    try:
        if re.match(r"\d{4}(-|$)", text):
            return np.datetime64(text)
    except ValueError:
        pass
    raise DartboardError(f"{setting}={value} is not a date. Write it as 2022-01-31.")
