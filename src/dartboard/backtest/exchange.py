"""What every strategy trades against: the prices that could be had, in the amounts that could be had."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from dartboard.backtest.capacity import default_capital, traded_value
from dartboard.backtest.performance import Backtest
from dartboard.backtest.records import Records
from dartboard.backtest.settings import Settings
from dartboard.market.fills import Quotes, quote
from dartboard.market.impact import thinness
from dartboard.market.made_up import smoothed_symbols
from dartboard.market.rules import Market
from dartboard.market.stale_opens import stale_symbols, without_opens
from dartboard.market.survivors import survivors_only

QUOTED = ("open", "high", "low", "close", "traded", "fault")
WELL_FILLED = 0.9

_last: dict[int, Exchange] = {}


class Exchange:
    """A table of bars under a market's rules and a backtest's settings.

    Parameters
    ----------
    bars
        From `clean_prices`.
    market
        Its costs give way to any in `settings`.
    settings
        The `backtest.*` settings.

    Attributes
    ----------
    bars
        The columns that quotes are made of, with stale opens taken out, and `room`: the most that can be
        traded in the bar, as a share of the capital. It is infinite where the file has no volume. `impact` is
        how far a trade of the whole capital would move the price.
    symbols
        In the order of `bars`.
    calendar
        Every time at which some symbol has a bar.
    capital
        The money invested, in the prices' currency.
    darts
        How many to throw.

    Examples
    --------
    >>> from dartboard.datasets.source import Data
    >>> data = Data(prices=pl.DataFrame({"Date": ["2024-01-02"], "Code": 5930, "Close": 8e4, "Volume": 5e3}))
    >>> Exchange(data.bars, data.market, Settings(capital=1e8, participation=0.05)).bars["room"].item()
    0.2
    """

    def __init__(self, bars: pl.DataFrame, market: Market, settings: Settings) -> None:
        self.market, self.settings = market, settings
        self._lengths, self.symbols = bars["symbol"].rle().struct.unnest()
        self.darts = settings.darts
        firsts = bars["time"].arg_unique().to_numpy()
        self.calendar = bars["time"].gather(firsts).sort()
        # Each symbol's first and last bar, and one for each time, tell as much as the whole panel.
        outline = np.unique(np.concatenate([firsts, self._starts[:-1], self._starts[1:] - 1]))
        self.survivors_only = survivors_only(bars.select("symbol", "time")[outline])
        self._guessed = "restated" in bars.columns and (
            "value" not in bars.columns or bars["value"].has_nulls()
        )
        self._stale, self._smoothed = stale_symbols(bars, market), smoothed_symbols(bars)
        self._values = traded_value(bars, market)
        self.bars = bars.select("symbol", "time", "factor", *QUOTED)
        self._thinness = self._measure_thinness() if settings.impact else pl.zeros(bars.height, eager=True)
        self.bars = without_opens(self.bars, self._stale)
        self._invest(settings.capital or default_capital(market, self.symbols))

    @classmethod
    def of(cls, bars: pl.DataFrame, market: Market, settings: Settings) -> Exchange:
        """The last one is remembered while its bars live, since the cells of a sweep share them."""
        last = _last.get(id(bars))
        if last is None or last.market is not market or last.settings != settings:
            _last.clear()
            _last[id(bars)] = last = cls(bars, market, settings)
            weakref.finalize(bars, _last.pop, id(bars), None)
        return last

    def with_capital(self, capital: float) -> Exchange:
        """The same with another capital, and no darts."""
        other = copy.copy(self)
        other.darts = 0
        other._invest(capital)
        return other

    def _invest(self, capital: float) -> None:
        room = pl.lit(self._values) * self.settings.participation
        if (
            self.market.name == "krx"
        ):  # Part of a share cannot be traded, but by capital too small to be real.
            price = pl.col("close") / pl.col("factor")
            room = pl.when(room < price, price <= capital).then(0.0).otherwise(room)
        if self._smoothed:
            room = pl.when(pl.col("symbol").is_in(self._smoothed)).then(0.0).otherwise(room)
        self.capital = capital
        self.bars = self.bars.with_columns(
            room=(room / capital).fill_null(np.inf),
            impact=self._thinness * (self.settings.impact * capital**0.5),
        )

    def _measure_thinness(self) -> pl.Series:
        """A symbol's first move is from its first open. A price fault is no move."""
        close, starts = self.bars["close"].to_numpy(), self._starts
        before = np.roll(close, 1)
        before[starts[:-1]] = self.bars["open"].gather(starts[:-1]).to_numpy()
        moves = np.log(np.divide(close, before, out=before), out=before)
        values = self._values.fill_null(0).to_numpy()
        moves[~np.isfinite(moves) | self.bars["fault"].to_numpy() | (values == 0)] = 0
        for start, end in pairwise(starts):
            moves[start:end] = thinness(moves[start:end], values[start:end])
        return pl.Series(moves)

    @cached_property
    def _starts(self) -> np.ndarray:
        """The first row of each symbol, and then the number of rows."""
        return np.append(0, self._lengths.cum_sum().to_numpy()).astype(np.int64)

    @property
    def assets(self) -> np.ndarray:
        """Each row's place in `symbols`."""
        return np.repeat(np.arange(len(self.symbols), dtype=np.int32), self._lengths.to_numpy())

    def latest(self, assets: np.ndarray, times: np.ndarray) -> pl.DataFrame:
        """The last bar of each of `assets` up to its time, and whether that time is `on_the_bar`."""
        own, low, high = self.bars["time"].to_numpy(), self._starts[assets], self._starts[assets + 1]
        while (high - low > 1).any():  # A binary search in each symbol's rows, all at once.
            middle = (low + high) // 2
            later = own[middle] > times
            low, high = np.where(later, low, middle), np.where(later, middle, high)
        found = self.bars.select("open", "close", "factor")[low]
        return found.with_columns(symbol=self.symbols.gather(assets), on_the_bar=own[low] == times)

    def parts(self) -> Iterator[pl.DataFrame]:
        """Each symbol's rows of `bars`, in the order of `symbols`."""
        return map(self.bars.slice, self._lengths.cum_sum() - self._lengths, self._lengths)

    @property
    def last_times(self) -> pl.Series:
        """The time of each symbol's last bar."""
        return self.bars["time"].gather(self._lengths.cum_sum() - 1)

    def rules(self, symbol: str) -> Market:
        """One symbol's taxes and limits, with the costs that the settings give."""
        return self.settings.charged(self.market.of(symbol))

    def quotes(self, own: pl.DataFrame) -> Quotes:
        """The terms of trade in one symbol's rows of `bars`."""
        return quote(self.rules(own["symbol"][0]), *(own[name].to_numpy() for name in ("time", *QUOTED)))

    def grid_quotes(self, time: np.ndarray, symbols: pl.Series, grids: Iterable[np.ndarray]) -> Quotes:
        """The same for a grid of times and symbols in each of the columns `QUOTED`."""
        quotes = quote(self.settings.charged(self.market), time, *grids, symbols=symbols)  # type: ignore[misc]
        if self.settings.sales_tax is None:
            return quotes
        cost = quotes.buy_cost.flat[0] + self.settings.sales_tax  # A tax that is set holds for funds too.
        return replace(quotes, sell_cost=np.broadcast_to(cost, quotes.close.shape))

    def end_of(self, predictions: pl.DataFrame) -> datetime:
        """When the last decisions' outcomes are known, as a rule. A halt puts off only its own stock's."""
        labelled = predictions.drop_nulls("label_end")
        time, usual = self.calendar.to_numpy(), 1
        last = int(np.searchsorted(time, predictions["known_at"].to_numpy().max(), side="right")) - 1
        if labelled.height:
            known, ends = (
                np.searchsorted(time, labelled[name].to_numpy(), side="right") - 1
                for name in ("known_at", "label_end")
            )
            last, lengths = known.max(), ends - known
            usual, own = (
                np.quantile(some, 0.5, method="lower") for some in (lengths, lengths[known == last])
            )
            usual = own if own <= 2 * usual else usual
        return self.calendar[int(min(last + max(usual, 1), len(time) - 1))]

    def after_halts(self, end: datetime, short: bool = False) -> dict[str, float]:
        """For each symbol that is halted at `end`: what a holder got in the end, over its last close.

        That is the first close at which it could be sold, or the delisting value if it never could. One that
        is still halted when the data ends keeps its last close. So does one delisted, for a `short` sale.
        """
        if end == self.calendar[-1]:
            return {}
        trading, ratios = set(self.bars.filter(pl.col("time") == end, pl.col("traded"))["symbol"]), {}
        for symbol, last, (start, stop) in zip(
            self.symbols, self.last_times, pairwise(self._starts), strict=True
        ):
            if symbol in trading or last < end or (own := self.bars[start:stop])["time"][0] > end:
                continue
            quotes = self.quotes(own)[int(own["time"].search_sorted(end, side="right")) - 1 :]
            if len(sales := np.flatnonzero(quotes.can_sell[1:])):
                price = quotes.close[1 + sales[0]]
            else:
                delisted = last < self.calendar[-1]
                price = quotes.close[-1] * (self.settings.delisting_value if delisted and not short else 1)
            ratios[symbol] = price / quotes.close[0]
        return ratios

    def annotate(
        self,
        backtest: Backtest,
        ordered: float,
        filled: float,
        records: Records,
        again: Callable[[float], Backtest],
    ) -> Backtest:
        """Add the capital, the share of the strategy's orders that filled, and any doubts of the prices."""
        backtest.records, backtest.again = records, again
        share = filled / ordered if ordered else 1.0
        backtest.metrics["filled_share"] = float(share)
        backtest.tags["capital"] = np.format_float_positional(self.capital, trim="-")
        if share < WELL_FILLED:
            backtest.tags["caveat_capital"] = (
                f"With backtest.capital={backtest.tags['capital']}, over {1 - WELL_FILLED:.0%} of the "
                "orders of at least one run could not be filled at their open: see filled_share."
            )
        time, room = pl.col("time"), pl.col("room")
        if self.bars.select(
            (room.is_infinite() & pl.col("traded") & (time >= backtest.returns["time"][0])).any()
        ).item():
            backtest.tags["caveat_volume"] = (
                "Some prices have no volume, or are an index. Orders there were filled in full at any "
                "capital and with no impact, which nobody may have been able to do."
            )
        if self._guessed:
            backtest.tags["caveat_restated"] = (
                "These prices were rescaled for later splits, and have no traded value. Orders were limited "
                "by close times volume, which before a split may be off by its ratio."
            )
        if self._stale:
            backtest.tags["caveat_opens"] = (
                "Some symbols' opens stay by the last close, and their closes bounce or lag like averages. "
                "Their orders were filled at the next close."
            )
        if self._smoothed:
            backtest.tags["caveat_smoothed"] = (
                "Some symbols' closes move like a moving average, at which nobody could trade. "
                "Their orders were not filled."
            )
        return backtest
