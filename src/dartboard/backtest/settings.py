"""The `backtest.*` settings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from dartboard.errors import DartboardError
from dartboard.market.rules import ALWAYS, Market

MAX_COST, MAX_DARTS = 0.1, 5_000


@dataclass(frozen=True)
class Settings:
    """How predictions are traded. A value out of range is refused by name.

    Parameters
    ----------
    fee, slippage, sales_tax
        Fractions of the traded amount. None takes the market's own.
    top_quantile, top_k
        The share of the universe that a ranking holds, or a number of stocks.
    buffer
        A holding stays while it ranks within this many times the portfolio's size.
    avoid_bars
        How long a stock is left out after a filing is flagged.
    delisting_value
        What a delisted holding brings, as a share of its last close.
    darts
        How many random portfolios to compare with.
    capital
        The money to invest, in the prices' currency. None takes the market's default.
    participation
        The share of a bar's traded value up to which an order fills.

    Examples
    --------
    >>> Settings.of({"capital": 1e9, "top_k": 20}).n_held(universe=500)
    20
    """

    fee: float | None = None
    slippage: float | None = None
    sales_tax: float | None = None
    top_quantile: float | None = 0.1
    top_k: int | None = None
    buffer: float = 1.0
    avoid_bars: int = 20
    delisting_value: float = 1.0
    darts: int = 199
    capital: float | None = None
    participation: float = 0.05

    def __post_init__(self) -> None:
        for name in ("fee", "slippage", "sales_tax"):
            if getattr(self, name) is not None:
                self._require(name, 0.0, MAX_COST, "a fraction, such as 0.001 for 0.1%,")
        if self.top_k is None:
            self._require("top_quantile", 1e-6, 1.0, "a share, such as 0.1 for the best tenth,")
        else:
            self._require("top_k", 1, 100_000, "a whole number of stocks")
        self._require("buffer", 1.0, 100_000, "a multiple of the portfolio's size")
        self._require("avoid_bars", 1, 100_000, "a whole number of bars")
        self._require("delisting_value", 0.0, 1.0, "a share of the last close")
        self._require("darts", 1, MAX_DARTS, "a whole number")
        if self.capital is not None:
            self._require("capital", 1e-12, 1e18, "an amount in the prices' currency, such as 1e8,")
        self._require("participation", 1e-6, 1.0, "a share of a bar's traded value, such as 0.05,")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Settings:
        names = [field.name for field in fields(cls)]
        if unknown := [name for name in values if name not in names]:
            raise DartboardError(f"backtest.{unknown[0]} is not a setting. Choose from {', '.join(names)}.")
        return cls(**values)

    def n_held(self, universe: int) -> int:
        return min(universe, self.top_k or max(1, round(universe * (self.top_quantile or 0))))

    def charged(self, market: Market) -> Market:
        """`market`, with whichever costs are set here in place of its own."""
        return replace(
            market,
            fee=market.fee if self.fee is None else self.fee,
            slippage=market.slippage if self.slippage is None else self.slippage,
            taxes=market.taxes if self.sales_tax is None else ((ALWAYS, self.sales_tax),),
        )

    def _require(self, name: str, low: float, high: float, kind: str) -> None:
        value = getattr(self, name)
        if type(value) not in (int, type(low)) or not low <= value <= high:
            raise DartboardError(f"backtest.{name}={value}: give {kind} from {low:,g} to {high:,g}.")
