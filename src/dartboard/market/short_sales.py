"""When a market allowed new short sales. NumPy only."""

import numpy as np

from dartboard.market.rules import Market

BANS = {
    "krx": (
        ("2008-10-01", "2009-05-31"),
        ("2011-08-10", "2011-11-09"),
        ("2020-03-16", "2021-05-02"),
        ("2023-11-06", "2025-03-30"),
    )
}
"""The first and last day of each ban on all stocks, by market."""
PARTIAL_BANS = {"krx": (("2021-05-03", "2023-11-05"),)}
"""The same for bans that spared some stocks: here, the members of the KOSPI 200 and the KOSDAQ 150."""


def can_short(market: Market, time: np.ndarray, exempt: bool = False) -> np.ndarray:
    """Whether a stock could be sold short at each time. A ban never forces an earlier sale to be covered.

    Parameters
    ----------
    market
        Whose bans apply.
    time
        When each bar starts.
    exempt
        Whether the stock is known to be one that partial bans spared.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> from dartboard.market.rules import MARKETS
    >>> days = np.array(["2020-03-13", "2020-03-16", "2022-06-02"], "datetime64[us]")
    >>> can_short(MARKETS["krx"], days).tolist(), can_short(MARKETS["krx"], days, exempt=True).tolist()
    ([True, False, False], [True, False, True])
    """
    days, allowed = time.astype("datetime64[D]"), np.ones(len(time), bool)
    for first, last in BANS.get(market.name, ()) + (() if exempt else PARTIAL_BANS.get(market.name, ())):
        allowed &= (days < np.datetime64(first)) | (days > np.datetime64(last))
    return allowed
