"""What a holder got: from the next open to the first close, from the horizon on, that allowed a sale."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from dartboard.errors import DartboardError
from dartboard.market.endings import endings
from dartboard.market.faults import CLEARANCE_DAYS
from dartboard.market.layout import calendar_of, edges, spread

LONGEST_HOLIDAY = np.timedelta64(14, "D")
_AT_ONCE = 10_000
"""So many purchases of a few stocks, and the bars that they look up, stay in the processor's cache."""
_SOLD = {"merged": "merger", "liquidated": "liquidation", "halted": "still_halted", "trading": "still_halted"}


def holdings(events: pl.DataFrame, bars: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """Follow a purchase made after each `symbol` and `time` in `events`, and held for `horizon` bars.

    Bars are counted on the whole market's calendar. The entry is the first traded open within the horizon
    (the close, if the file has no opens). With none, it is the last close, where a holder was caught.

    - `forward_return`, between the bars at `entry` and `exit`, and `label_end`, when it was known;
    - `sold`: at the `horizon`, at the `reopening` after a halt, at the last price before a `merger` or in a
      `liquidation`, or not at all, as it is `still_halted`. It is then valued at its last price;
    - `fault`: whether it crossed a price fault. As in a backtest, that jump is no gain or loss;
    - `settled`: false where later prices may yet change the return, so that `label_end` is the last bar;
    - `left_out`, if there is no return at all: `no_prices`, `unfinished`, or `no_entry` (halted already).
    """
    trades = _Trades(bars)
    position, stock = trades.locate(events)
    (held,) = trades.hold(position, stock, [horizon])
    end, bought, exit_, sellable = held.end, held.bought, held.exit, held.sellable
    size = never = len(trades.calendar)

    known = np.where(sellable, trades.position[exit_], np.maximum(end, trades.gone[stock]))
    broken = np.flatnonzero(trades.segment[bought] != trades.segment[exit_])
    known[broken] = np.maximum(known[broken], trades.verdict(stock[broken], exit_[broken]))
    late = np.flatnonzero(~sellable | (trades.position[exit_] > end))
    sold = pl.repeat("horizon", len(end), dtype=pl.String, eager=True)
    if len(late):
        sold = sold.scatter(late, np.where(sellable[late], "reopening", trades.sold[stock[late]]).tolist())
    reason = (
        pl.when(pl.Series(held.no_prices)).then(pl.lit("no_prices"))
        .when(pl.Series(held.unfinished)).then(pl.lit("unfinished"))
        .when(pl.Series(held.no_entry)).then(pl.lit("no_entry"))
    )  # fmt: skip
    next_bar = np.minimum(position + 1, end)
    values = pl.DataFrame(
        {
            "forward_return": held.forward_return,
            "label_end": trades.calendar[np.minimum(known, size - 1)],
            "entry": trades.calendar[np.where(held.frozen, next_bar, trades.position[bought])],
            "exit": trades.calendar[np.maximum(trades.position[exit_], next_bar)],
            "sold": sold,
            "fault": trades.faults(exit_) != trades.faults(bought),
            "settled": known < never,
        }
    ).with_columns(left_out=reason)
    return values.with_columns(pl.when(pl.col("left_out").is_null()).then(pl.exclude("left_out")))


def forward_returns(events: pl.DataFrame, bars: pl.DataFrame, horizons: Sequence[int]) -> np.ndarray:
    """The `forward_return` of `holdings` alone, with a row for each horizon. NaN where it is left out."""
    trades = _Trades(bars)
    position, stock = trades.locate(events)
    order = np.argsort(stock.astype(np.min_scalar_type(len(trades.symbols))), kind="stable")
    returns = np.empty((len(order), len(horizons)))
    for rows in np.array_split(order, 1 + len(order) // _AT_ONCE):
        returns[rows] = np.column_stack(
            [
                np.where(held.no_prices | held.unfinished | held.no_entry, np.nan, held.forward_return)
                for held in trades.hold(position[rows], stock[rows], horizons)
            ]
        )
    return returns.T


def count_sales(sold: pl.Series) -> dict[str, float]:
    """As metrics, how many holdings were not simply sold at the horizon."""
    counts = sorted(sold.filter(sold != "horizon").value_counts().rows())
    return {name if name == "still_halted" else f"sold_at_{name}": float(count) for name, count in counts}


def crosses_hole(calendar: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Whether the prices of the whole market skip a stretch between these positions of its calendar."""
    holes = _holes(calendar)
    return holes[last] > holes[np.maximum(first, 0)]


def _holes(calendar: np.ndarray) -> np.ndarray:
    """How many such stretches lie before each position."""
    steps = np.diff(calendar)
    usual = np.sort(steps)[len(steps) // 2 :][:1]  # The median, or nothing if there is no step.
    return np.append(0, (steps > LONGEST_HOLIDAY + 2 * usual).cumsum())


class _Held(NamedTuple):
    """For each purchase. `end` is a position in the calendar, and `bought` and `exit` are traded bars."""

    forward_return: np.ndarray
    end: np.ndarray
    bought: np.ndarray
    exit: np.ndarray
    sellable: np.ndarray
    frozen: np.ndarray
    no_prices: np.ndarray
    unfinished: np.ndarray
    no_entry: np.ndarray


class _Trades:
    """The traded bars on one sorted axis, `keys`: each stock's copy of the calendar after the last one's."""

    def __init__(self, bars: pl.DataFrame) -> None:
        if not bars["traded"].any():
            raise DartboardError(
                "The prices hold no traded bar. Check data.prices, data.symbols and the dates."
            )
        calendar, starts = calendar_of(bars), edges(bars)
        self.bars, self.calendar = bars, calendar.instants.to_numpy()
        self.holes = _holes(self.calendar)
        self.symbols = bars["symbol"].gather(starts[:-1])
        traded = bars.select("open", "close", "segment", "fault", position=calendar.positions)
        self.open, self.close, self.segment, self.fault, self.position = (
            column.to_numpy() for column in traded.filter(bars["traded"])
        )
        # Each stock's first row, after one for the stock numbered -1.
        self.firsts = np.append(0, starts - np.searchsorted((~bars["traded"]).arg_true().to_numpy(), starts))
        size = len(self.position)
        self.keys = spread(np.arange(len(self.symbols)) * len(self.calendar), self.firsts[1:-1], size)
        self.keys += self.position
        self._faulty = rows = np.flatnonzero(self.fault)
        jumps = np.log(self.close[rows] / self.close[rows - 1])
        self.jumps = spread(np.append(0, jumps.cumsum()), np.append(0, rows), size)

    def faults(self, rows: np.ndarray) -> np.ndarray:
        """How many there are up to each of `rows`."""
        return np.searchsorted(self._faulty, rows, side="right")

    @cached_property
    def _endings(self) -> pl.DataFrame:
        return endings(self.bars)

    @cached_property
    def sold(self) -> np.ndarray:
        return self._endings["ending"].replace_strict(_SOLD).to_numpy()

    @cached_property
    def gone(self) -> np.ndarray:
        """Past the end of the calendar, for a stock that has not gone."""
        return np.searchsorted(self.calendar, self._endings["gone"].to_numpy())

    def hold(self, position: np.ndarray, stock: np.ndarray, horizons: Sequence[int]) -> Iterator[_Held]:
        """The purchases that follow these positions, held for each of `horizons` in turn."""
        keys, size = self.keys, len(self.calendar)
        start = stock * size
        entry = np.searchsorted(keys, start + position, side="right")
        unlisted = (stock < 0) | (entry == self.firsts[stock + 1])
        before, entry = entry - 1, np.minimum(entry, len(keys) - 1)
        no_open, entered = np.isnan(self.open[entry]), keys[entry] - start
        trading, holes = keys[before] == start + position, self.holes[np.maximum(position, 0)]
        for horizon in horizons:
            if isinstance(horizon, bool) or not isinstance(horizon, int | np.integer) or horizon < 1:
                raise DartboardError(f"horizon={horizon}: give a whole number of bars, 1 or more.")
            end = np.minimum(position + min(horizon, size), size - 1)
            exit_, sellable = self.first_from(stock, end, likely=before + end - position)
            missed = (entry == before) | (entered > end) | (no_open & (entry == exit_))
            frozen = missed & trading & ~(no_open & (horizon == 1))
            bought = np.where(frozen, before, entry)
            price = np.where(frozen | no_open, self.close[bought], self.open[bought])
            earned = self.close[exit_] / price * np.exp(self.jumps[bought] - self.jumps[exit_]) - 1
            no_prices, unfinished = (
                unlisted | (self.holes[end] > holes),
                position > size - 1 - horizon,
            )
            yield _Held(earned, end, bought, exit_, sellable, frozen, no_prices, unfinished, missed & ~frozen)

    def locate(self, table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's last position in the calendar, and its stock's number, or -1 if it has no prices."""
        stock = table["symbol"].cast(pl.Enum(self.symbols), strict=False).to_physical().cast(pl.Int64)
        position = np.searchsorted(self.calendar, table["time"].to_numpy(), side="right") - 1
        return position, stock.fill_null(-1).to_numpy()

    def first_from(
        self, stock: np.ndarray, position: np.ndarray, likely: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each stock's first trade at `position` or later, and whether it has one. If not, its last trade.

        Only where the `likely` row is not that very bar is it searched for.
        """
        wanted, stops = stock * len(self.calendar) + position, self.firsts[stock + 2]
        found = np.zeros_like(wanted) if likely is None else likely.clip(0, len(self.keys) - 1)
        missed = np.flatnonzero(self.keys[found] != wanted)
        found[missed] = np.searchsorted(self.keys, wanted[missed])
        return np.minimum(found, stops - 1), found < stops

    def verdict(self, stock: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """When it showed whether the last jump up to each of `rows` was a fault or pre-delisting trading."""
        breaks = np.flatnonzero(np.append(self.segment[0] != 0, self.segment[1:] != self.segment[:-1]))
        jump = breaks[np.searchsorted(breaks, rows, side="right") - 1]
        dates = self.calendar.astype("M8[D]")
        days = np.unique(dates)
        cleared = np.searchsorted(days, dates[self.position[jump]]) + CLEARANCE_DAYS
        survived, trades = self.first_from(
            stock, np.searchsorted(dates, np.append(days, days[-1] + 1)[np.minimum(cleared, len(days))])
        )
        return np.where(self.fault[jump] & trades, self.position[survived], self.gone[stock])
