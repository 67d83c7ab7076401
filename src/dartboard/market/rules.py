"""What each market charges and allows. NumPy only, so that models can use it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dartboard.errors import DartboardError

Schedule = tuple[tuple[str, float], ...]
"""Values with the first trade date on which each applied, oldest first."""

ALWAYS = "0001-01-01"


_KRX_LIMITS: Schedule = ((ALWAYS, 0.15), ("2015-06-15", 0.30))
"""Limits were narrower still in the 1990s, and on KOSDAQ until 2005, so 15% bounds those too."""
_NO_TAX: Schedule = ((ALWAYS, 0.0),)

INSTRUMENTS: dict[str, dict[str, Any]] = {
    "stock": {},
    "konex": {"taxes": ((ALWAYS, 0.0030), ("2019-05-30", 0.0010)), "limits": ((ALWAYS, 0.15),)},
    "etf": {"taxes": _NO_TAX},
    "etf_2x": {"taxes": _NO_TAX, "limits": tuple((start, 2 * limit) for start, limit in _KRX_LIMITS)},
    "etf_3x": {"taxes": _NO_TAX, "limits": tuple((start, 3 * limit) for start, limit in _KRX_LIMITS)},
}
"""How each kind of Korean instrument differs from a stock. An ETN counts as an ETF."""


@dataclass(frozen=True)
class Market:
    """What a market charges and allows. `MARKETS` holds `krx`, `crypto` and `other`.

    Parameters
    ----------
    name
        The market's key in `MARKETS`.
    fee, slippage
        Fractions of the traded amount, paid on each side.
    taxes, limits
        The tax on sales and the daily price limit, each with the first date on which it applied.
    instruments
        Pairs of a symbol and its kind in `INSTRUMENTS`. A symbol that is not named is a stock.
    restated
        Whether a vendor has rescaled the prices at hand for later splits. None until they have been seen.

    Examples
    --------
    >>> krx = MARKETS["krx"].with_instruments({"122630": "etf_2x"})
    >>> krx.sales_tax(["2021-01-04"], ["005930", "122630"]).tolist()
    [[0.0023, 0.0]]
    >>> krx.of("122630").price_limit(["2021-01-04"]).tolist()
    [0.6]
    """

    name: str
    fee: float
    slippage: float
    taxes: Schedule = _NO_TAX
    limits: Schedule = ((ALWAYS, np.inf),)
    instruments: tuple[tuple[str, str], ...] = ()
    restated: bool | None = None

    def with_instruments(self, kinds: Mapping[str, str]) -> Market:
        """This market, in which each symbol in `kinds` follows the rules of that kind of instrument."""
        if unknown := sorted(set(kinds.values()) - set(INSTRUMENTS)):
            raise DartboardError(
                f"data.instruments: there is no kind {unknown[0]}. Choose from {', '.join(INSTRUMENTS)}."
            )
        return replace(self, instruments=tuple(sorted((self._kinds | dict(kinds)).items())))

    def of(self, symbol: str) -> Market:
        """The rules for one symbol, as a market of its own."""
        return self._of_kind(self._kinds.get(symbol, "stock"))

    def sales_tax(self, times: Any, symbols: Iterable[str] | None = None) -> np.ndarray:
        """The tax on a sale at each of `times`: a stock's or, given `symbols`, a column for each."""
        return self._in_force("taxes", times, symbols)

    def price_limit(self, times: Any, symbols: Iterable[str] | None = None) -> np.ndarray:
        """The largest move from the previous close, such as 0.3, or infinity. Shaped as `sales_tax` is."""
        return self._in_force("limits", times, symbols)

    @cached_property
    def _kinds(self) -> dict[str, str]:
        return dict(self.instruments)

    def _of_kind(self, kind: str) -> Market:
        return replace(self, instruments=(), **INSTRUMENTS[kind])

    def _in_force(self, rule: str, times: Any, symbols: Iterable[str] | None) -> np.ndarray:
        if symbols is None:
            starts, values = zip(*getattr(self, rule), strict=True)
            moments = np.asarray(times, dtype="datetime64[us]")
            return np.array(values)[np.searchsorted(np.array(starts, "datetime64[us]"), moments, "right") - 1]
        kinds, columns = np.unique([self._kinds.get(name, "stock") for name in symbols], return_inverse=True)
        by_kind = np.stack([self._of_kind(kind)._in_force(rule, times, None) for kind in kinds], axis=-1)
        if len(kinds) == 1:
            return np.broadcast_to(by_kind, (*by_kind.shape[:-1], len(columns)))
        return by_kind[..., columns]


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
        limits=_KRX_LIMITS,
    ),
    "crypto": Market("crypto", fee=0.0005, slippage=0.0005),
    "other": Market("other", fee=0.0005, slippage=0.0005),
}
"""The markets that `data.market` can name, each a `Market`: Korean stocks, coins, and anything else."""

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
