"""What each market charges and allows. NumPy only, so that models can use it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dartboard.errors import DartboardError

Schedule = tuple[tuple[str, float], ...]
"""Values with the first trade date on which each applied, oldest first."""

ALWAYS = "0001-01-01"


@dataclass(frozen=True)
class Market:
    """Costs are fractions of the traded amount; `fee` and `slippage` are paid on each side."""

    name: str
    fee: float
    slippage: float
    taxes: Schedule = ((ALWAYS, 0.0),)
    limits: Schedule = ((ALWAYS, np.inf),)

    def sales_tax(self, times: Any) -> np.ndarray:
        """The tax on a sale at each of `times`."""
        return _in_force(self.taxes, times)

    def price_limit(self, times: Any) -> np.ndarray:
        """The largest move from the previous day's close, such as 0.3; infinite where there is no limit."""
        return _in_force(self.limits, times)


MARKETS = {
    "krx": Market(
        "krx",
        fee=0.00015,
        slippage=0.001,
        taxes=(
            (ALWAYS, 0.0030),
            ("2019-05-30", 0.0025),
            ("2020-12-29", 0.0023),
            ("2022-12-28", 0.0020),
            ("2023-12-27", 0.0018),
            ("2024-12-27", 0.0015),
            ("2025-12-29", 0.0020),
        ),
        # Limits were narrower still in the 1990s, and on KOSDAQ until 2005, so 15% bounds those too.
        limits=((ALWAYS, 0.15), ("2015-06-15", 0.30)),
    ),
    "crypto": Market("crypto", fee=0.0005, slippage=0.0005),
    "other": Market("other", fee=0.0005, slippage=0.0005),
}

_KRX_CODE = re.compile(r"(KRX:|A)?\d{4}[0-9A-Z]{2}(\.K[SQ])?")
_COIN = (
    "BTC|BITCOIN|ETH|ETHEREUM|XRP|RIPPLE|ADA|CARDANO|DOGE|DOGECOIN|SOL|SOLANA|LTC|LITECOIN|BNB|BCH|XLM|AVAX"
    "|LUNA|LUNC|FTT|SHIB|MATIC|TRX|EOS|XMR|WEMIX|KLAY|비트코인|이더리움|리플"
)
_COIN_OR_PAIR = re.compile(
    rf"({_COIN})([-_/]?(USD|EUR|KRW|BTC))?|(KRW|BTC|USDT)[-_/][A-Z0-9]+|[A-Z0-9]+[-_/]?(USDT|USDC|BUSD)"
    r"|[A-Z0-9]+[-_/](USD|KRW|BTC)"
)
_CURRENCY_PAIR = re.compile(r"((USD|EUR|JPY|GBP|CNY|CHF|AUD|CAD|KRW)[-_/]?){2}")


def market_named(name: str) -> Market:
    if name not in MARKETS:
        raise DartboardError(f"data.market={name} is not known. Choose from {', '.join(MARKETS)}.")
    return MARKETS[name]


def infer_market(symbols: Iterable[str]) -> Market:
    """`krx` if most symbols are Korean stock codes, `crypto` if most are coins or pairs, else `other`.

    A majority settles it, so that an index saved beside the stocks does not switch their rules off.
    """
    names = {str(symbol).strip().upper() for symbol in symbols}
    stocks = sum(bool(_KRX_CODE.fullmatch(name)) for name in names)
    coins = sum(bool(_COIN_OR_PAIR.fullmatch(name)) and not _CURRENCY_PAIR.fullmatch(name) for name in names)
    if stocks and not coins and 2 * stocks >= len(names):
        return MARKETS["krx"]
    if coins and not stocks and 2 * coins >= len(names):
        return MARKETS["crypto"]
    return MARKETS["other"]


def _in_force(schedule: Schedule, times: Any) -> np.ndarray:
    starts, values = zip(*schedule, strict=True)
    moments = np.asarray(times, dtype="datetime64[us]")
    return np.array(values)[np.searchsorted(np.array(starts, "datetime64[us]"), moments, side="right") - 1]
