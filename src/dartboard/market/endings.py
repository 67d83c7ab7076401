"""How each stock's prices end: still trading, halted, merged away or liquidated."""

from __future__ import annotations

import numpy as np
import polars as pl

from dartboard.market.faults import CLEARANCE_DAYS, RELISTED
from dartboard.market.layout import calendar_of, edges

PATIENCE = np.timedelta64(3 * 365, "D")
"""Where halts have no rows, a stock that has been absent for this long is taken to be gone."""


def endings(bars: pl.DataFrame) -> pl.DataFrame:
    """Tell a merger from a liquidation, and both from a halt that outlasts the data.

    A stock is `liquidated` if its last days are pre-delisting trading: they follow a halt, or hold a jump
    past the limit. One that stops without that is `merged`, and its holders got about its last price. Where
    halts have no rows, a stock that stops may only be `halted`. It counts as merged once it has been absent
    for longer than any stock before it that came back, or for three years.

    Parameters
    ----------
    bars
        A table from `clean_prices`.

    Returns
    -------
    polars.DataFrame
        A row per symbol, in order: `symbol`, its `last_trade`, its `ending` (`trading`, `halted`, `merged`
        or `liquidated`) and, for the last two, `gone`: the first bar's time at which the prices show it.

    Examples
    --------
    >>> from dartboard.datasets.source import Data
    >>> endings(Data(simulation={"n_stocks": 15, "n_days": 200}).bars)["ending"].unique().sort().to_list()
    ['liquidated', 'trading']
    """
    timing, starts = calendar_of(bars), edges(bars)
    calendar, days, time = timing.instants.to_numpy(), timing.days, timing.times
    day = np.searchsorted(days, calendar.astype("M8[D]")).astype(np.int32)[timing.positions]
    first_row, last_row = starts[:-1], starts[1:] - 1
    traded, segment = bars["traded"].to_numpy(), bars["segment"].to_numpy()

    def following(marked: np.ndarray) -> np.ndarray:
        """The rows after the marked ones, of the same stock."""
        return np.setdiff1d(np.flatnonzero(marked) + 1, first_row, assume_unique=True)

    returned = following(np.diff(day) > 1)
    shocks = np.union1d(returned, following((traded[1:] & ~traded[:-1]) | (segment[1:] > segment[:-1])))
    stops = np.union1d(np.flatnonzero(traded[:-1] & ~traded[1:]), last_row[traded[last_row]])
    shock, last_trade = (
        np.append(-1, rows)[np.searchsorted(rows, last_row, "right")] for rows in (shocks, stops)
    )
    ever_traded = last_trade >= first_row
    liquidated = (shock >= first_row) & (day[last_trade] - day[shock] < CLEARANCE_DAYS)
    liquidated &= day[last_row] - day[last_trade] <= 1

    back, last_day = days[day[returned]], days[day[last_row]]
    absence = back - days[day[returned - 1]]
    absence[absence >= RELISTED] = 0
    order = np.argsort(back)
    longest = np.append(np.timedelta64(0, "D"), np.maximum.accumulate(absence[order]))
    wait = np.minimum(longest[np.searchsorted(back[order], last_day, "right")], PATIENCE)
    # One that was halted in plain sight, and then has no row, has been delisted.
    wait[liquidated | ~traded[last_row]] = 0
    gone = np.searchsorted(calendar, (last_day + wait + 1).astype(calendar.dtype))
    left = gone < len(calendar)
    trading = (day[last_row] == len(days) - 1) & traded[last_row]
    return pl.DataFrame(
        {
            "symbol": bars["symbol"].gather(last_row),
            "last_trade": np.where(ever_traded, time[last_trade], np.datetime64("NaT", "us")),
            "ending": np.select([trading, ~left, liquidated], ["trading", "halted", "liquidated"], "merged"),
            "gone": np.where(left, calendar[np.minimum(gone, len(calendar) - 1)], np.datetime64("NaT", "us")),
        }
    )
