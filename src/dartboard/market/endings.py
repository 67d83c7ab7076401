"""How each stock's prices end: still trading, halted, merged away or liquidated."""

from __future__ import annotations

import numpy as np
import polars as pl

from dartboard.market.faults import CLEARANCE_DAYS, RELISTED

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
    calendar = bars["time"].unique().sort().to_numpy()
    days = np.unique(calendar.astype("M8[D]"))
    stock, time = bars["symbol"].rle_id().to_numpy(), bars["time"].to_numpy()
    date = time.astype("M8[D]")
    day = np.cumsum(np.bincount((days - days[0]).astype(int)))[(date - days[0]).astype(int)] - 1
    last_row = np.flatnonzero(np.diff(stock, append=stock[-1] + 1))
    traded, continues = bars["traded"].to_numpy(), np.append(False, stock[1:] == stock[:-1])

    returned = np.flatnonzero(continues & (np.diff(day, prepend=0) > 1))
    after_halt = continues & traded & ~np.roll(traded, 1)
    after_halt[returned] = True
    jumped = continues & (np.diff(bars["segment"].to_numpy(), prepend=0) > 0)
    shock, last_trade = (
        np.append(-1, rows)[np.searchsorted(rows, last_row, "right")]
        for rows in (np.flatnonzero(after_halt | jumped), np.flatnonzero(traded))
    )
    own = np.arange(len(last_row))
    ever_traded = (last_trade >= 0) & (stock[last_trade] == own)
    liquidated = (shock >= 0) & (stock[shock] == own) & (day[last_trade] - day[shock] < CLEARANCE_DAYS)
    liquidated &= day[last_row] - day[last_trade] <= 1

    absence = date[returned] - date[returned - 1]
    absence[absence >= RELISTED] = 0
    order = np.argsort(date[returned])
    longest = np.append(np.timedelta64(0, "D"), np.maximum.accumulate(absence[order]))
    wait = np.minimum(longest[np.searchsorted(date[returned][order], date[last_row], "right")], PATIENCE)
    # One that was halted in plain sight, and then has no row, has been delisted.
    wait[liquidated | ~traded[last_row]] = 0
    gone = np.searchsorted(calendar, (date[last_row] + wait + 1).astype(calendar.dtype))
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
