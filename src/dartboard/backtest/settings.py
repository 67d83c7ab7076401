"""The `backtest.*` settings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

from dartboard.errors import DartboardError
from dartboard.market.rules import ALWAYS, Market

MAX_COST, MAX_DARTS, MAX_CAPITALS = 0.1, 5_000, 20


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
    impact
        An order loses this times the stock's volatility times the square root of its share of the usual
        traded value. 0 turns it off.
    long_short
        Whether a ranking also sells its worst stocks short, for as much as it holds of the best.
    borrow_cost
        What borrowed shares cost a year, as a share of their value.
    capitals
        Amounts at which to trade again, for a curve of return against capital among the backtest's files.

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
    impact: float = 1.0
    long_short: bool = False
    borrow_cost: float = 0.05
    capitals: Sequence[float] | None = None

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
        self._require("impact", 0.0, 100.0, "a multiple of the square-root law, such as 1,")
        self._require("borrow_cost", 0.0, 1.0, "a fraction a year, such as 0.05 for 5%,")
        if not isinstance(self.long_short, bool):
            raise DartboardError(f"backtest.long_short={self.long_short}: give true or false.")
        if self.capitals is not None:
            object.__setattr__(self, "capitals", checked_capitals(self.capitals))

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Settings:
        names = [field.name for field in fields(cls)]
        if unknown := [name for name in values if name not in names]:
            raise DartboardError(f"backtest.{unknown[0]} is not a setting. Choose from {', '.join(names)}.")
        return cls(**values)

    def n_held(self, universe: int) -> int:
        return min(universe, self.top_k or max(1, round(universe * (self.top_quantile or 0))))

    def refuse_short_sales(self) -> None:
        """For strategies that only ever hold an asset or cash."""
        if self.long_short:
            raise DartboardError(
                "backtest.long_short needs a ranking of stocks, such as dataset=winner_loser. Leave it out."
            )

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


def checked_capitals(capitals: Any) -> tuple[float, ...]:
    """The amounts of a curve of return against capital, smallest first."""
    amounts = list(capitals) if isinstance(capitals, Iterable) else []
    numbers = all(
        isinstance(a, Real) and not isinstance(a, bool) and 1e-12 <= float(a) <= 1e18 for a in amounts
    )
    if not (numbers and 0 < len(amounts) <= MAX_CAPITALS):
        raise DartboardError(
            f"backtest.capitals={capitals}: give a list of up to {MAX_CAPITALS} amounts above 0, such as "
            "[1e8,1e9,1e10]."
        )
    return tuple(sorted(set(map(float, amounts))))
