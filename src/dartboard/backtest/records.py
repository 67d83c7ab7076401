"""What a strategy traded and held, turned into money and shares only when someone asks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from dartboard.market.ledger import Fills
from dartboard.market.positions import Trail

if TYPE_CHECKING:
    from dartboard.backtest.exchange import Exchange


class Positions(NamedTuple):
    """Some holdings at some closes, in units of the capital."""

    bar: np.ndarray
    asset: np.ndarray
    value: np.ndarray


@dataclass(frozen=True)
class Records:
    """Each `bar` is a place in `time`, and each `asset` one in the exchange's symbols."""

    exchange: Exchange
    time: np.ndarray
    fills: Sequence[Fills]
    positions: Sequence[Positions]
    halts: Mapping[str, float]
    """From `Exchange.after_halts`: what the last close of a halted holding was multiplied by."""

    def trades(self) -> pl.DataFrame:
        table, amount = self._table(self.fills, Fills._fields), pl.col("amount")
        recovered = pl.when(amount < 0).then(self.exchange.settings.delisting_value).otherwise(1)
        price = (
            pl.when("on_the_bar").then(pl.coalesce("open", "close")).otherwise(pl.col("close") * recovered)
        )
        price /= pl.col("factor")  # Only a delisted holding is traded on a bar that it does not have.
        return table.filter(price > 0).select(
            "time",
            "symbol",
            pl.when(amount > 0).then(pl.lit("buy")).otherwise(pl.lit("sell")).alias("side"),
            (amount.abs() / price).alias("shares"),
            price.alias("price"),
            amount.abs().alias("value"),
            "costs",
            "impact",
        )

    def holdings(self, returns: pl.DataFrame) -> pl.DataFrame:
        equity = returns.select("time", equity=(1 + pl.col("strategy")).cum_prod() * self.exchange.capital)
        table = self._table(self.positions, Positions._fields).join(equity, "time", maintain_order="left")
        later = pl.col("symbol").replace_strict(self.halts, default=1.0, return_dtype=pl.Float64)
        later = pl.when(pl.col("time") == returns["time"][-1]).then(later).otherwise(1)
        price, value = pl.col("close") * later / pl.col("factor"), pl.col("value")
        return table.select(
            "time",
            "symbol",
            (value / price).alias("shares"),
            price.alias("price"),
            value,
            weight=value / pl.col("equity"),
        )

    def _table(self, parts: Sequence[tuple[np.ndarray, ...]], names: Sequence[str]) -> pl.DataFrame:
        """In money and in order of time, each beside its symbol's latest bar."""
        columns = zip(*parts, [np.zeros(0, int)] * len(names), strict=True)
        bar, asset, *amounts = map(np.concatenate, columns)
        order = np.lexsort((asset, bar))
        time = self.time[bar[order]]
        money = {
            name: a[order] * float(self.exchange.capital) for name, a in zip(names[2:], amounts, strict=True)
        }
        return self.exchange.latest(asset[order], time).with_columns(time=time, **money)


def of_account(
    trail: Trail, asset: int, bars: np.ndarray, shown: np.ndarray, share: float
) -> tuple[Fills, Positions]:
    """The records of an account that has a `share` of the capital and lives through `bars`.

    Its positions are taken at the bars `shown`.
    """
    made = np.flatnonzero(trail.bought)
    amounts = (values[made] * share for values in (trail.bought, trail.costs, trail.impact))
    latest = np.searchsorted(bars, shown, side="right") - 1
    values = trail.position[latest] * trail.equity[0, latest] * share * (latest >= 0)
    held = np.flatnonzero(values)
    return (
        Fills(bars[made], np.full(len(made), asset), *amounts),
        Positions(shown[held], np.full(len(held), asset), values[held]),
    )


def month_ends(time: np.ndarray) -> np.ndarray:
    """The place of each month's last bar."""
    return np.append(np.flatnonzero(np.diff(time.astype("datetime64[M]")).astype(int)), len(time) - 1)
