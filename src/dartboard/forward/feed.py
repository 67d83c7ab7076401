"""The user's files, read once, and the part of them that one evening works on."""

from __future__ import annotations

from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dartboard.data.resample import resample
from dartboard.datasets.source import Data
from dartboard.experiment.inputs import load_data
from dartboard.experiment.shipping.new_data import NewTables
from dartboard.experiment.shipping.scales import rescaled_bars
from dartboard.features.inputs import input_table
from dartboard.forward.clock import DAY, Clock
from dartboard.labels.timing import BEFORE_ENTRY
from dartboard.market.faults import RELISTED, clean_prices, with_adj_close
from dartboard.market.made_up import refuse_made_up
from dartboard.market.rules import Market
from dartboard.tracking.provenance import dvc_hash

FEW_ROWS = 400_000
"""So many bars are always read, as they cost little."""


class Feed:
    """`own` is how the user's own tables were read in training, and `scales` the training bars' scale.

    `survivors` says whether the run had no delisted stocks, which settles its baselines.
    """

    def __init__(
        self,
        settings: dict[str, Any],
        own: dict[str, dict[str, Any]] | None = None,
        scales: pl.DataFrame | None = None,
        survivors: bool = False,
    ) -> None:
        self.data, self.scales = load_data({"data": settings}), scales
        self.data.tables = NewTables(self.data, own or {})
        self.priced, self.survivors = self.data.has("prices"), survivors
        self._digests: dict[Path, str] = {}

    @cached_property
    def prices(self) -> pl.DataFrame:
        """At `data.interval`, less a last bar that the finer ones do not fill yet."""
        prices, market = self.data.prices, self.data.market
        refuse_made_up(prices)
        if (interval := self.data.settings.get("interval")) is None:
            return prices
        coarse, times = resample(with_adj_close(prices, market), interval), prices["time"].unique().sort()
        following = Clock.of(times, market.name, None).following(times[-1])
        next_bar = resample(pl.concat([prices.tail(1).with_columns(time=following)]), interval)["time"][0]
        return coarse.filter(pl.col("time") < next_bar)

    @cached_property
    def calendar(self) -> pl.Series:
        """The bars' times or, with no prices, the filings' days."""
        times = self.prices["time"] if self.priced else self.data.filings["time"].dt.truncate("1d")
        return times.unique().sort()

    def place(self, time: datetime) -> int:
        """In the calendar, of the last bar up to `time`."""
        return int(self.calendar.search_sorted(time, side="right")) - 1

    def before(self, time: datetime, bars: int) -> datetime:
        return self.calendar[max(self.place(time) - bars, 0)]

    def bars_at(self, time: datetime) -> pl.DataFrame:
        ends = self._ends(self.place(time))
        rows = self.prices[ends[ends > self._starts] - 1]
        return rows.filter(pl.col("time") == time)

    def digests(self) -> dict[str, str]:
        """The DVC hash of each file or folder that has been read."""
        paths = {name: path for name, path in self.data.used.items() if isinstance(path, Path)}
        self._digests |= {path: dvc_hash(path) for path in paths.values() if path not in self._digests}
        return {name: self._digests[path] for name, path in paths.items()}

    def recent(self, until: datetime, count: int | None, also: list[str]) -> pl.DataFrame:
        """The last `count` bars of each symbol that has one among the market's last `count`, or is in `also`.

        Two symbols keep all of theirs: the oldest, for the calendar, and the one that came back from the
        longest absence, by which a halt is told from a merger.
        """
        place = self.place(until)
        if count is None and place == len(self.calendar) - 1:
            return self.prices
        starts, ends = self._starts, self._ends(place)
        if count is not None:
            wanted = (ends > self._ends(max(place - count, -1))) | self._symbols.is_in(also).to_numpy()
            starts = np.where(wanted, np.maximum(starts, ends - count), ends)
            returns, gaps = self._absences
            past = self._keys[returns] % len(self.calendar) <= place
            whole = [np.argmax(ends - self._starts)]
            whole += (
                [self._keys[returns[past][gaps[past].argmax()]] // len(self.calendar)] if past.any() else []
            )
            starts[whole] = self._starts[whole]
        sizes = ends - starts
        return self.prices[np.arange(sizes.sum()) + np.repeat(starts - sizes.cumsum() + sizes, sizes)]

    @cached_property
    def _symbols(self) -> pl.Series:
        return self.prices["symbol"].gather(self._starts)

    @cached_property
    def _keys(self) -> np.ndarray:
        """Each row's place on one sorted axis: each symbol's copy of the calendar after the last one's."""
        place = np.searchsorted(self.calendar.to_numpy(), self.prices["time"].to_numpy())
        return self.prices["symbol"].rle_id().to_numpy().astype(np.int64) * len(self.calendar) + place

    @cached_property
    def _starts(self) -> np.ndarray:
        size = len(self.calendar)
        return np.searchsorted(self._keys, np.arange(self._keys[-1] // size + 1) * size)

    def _ends(self, place: int) -> np.ndarray:
        """For each symbol, the row after its last one up to `place`."""
        return np.searchsorted(self._keys, np.arange(len(self._starts)) * len(self.calendar) + place, "right")

    @cached_property
    def _absences(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows at which a symbol came back, and for how long it had been away."""
        rows = np.setdiff1d(np.flatnonzero(np.diff(self._keys) > 1) + 1, self._starts)
        times = self.prices["time"]
        gaps = times.gather(rows).to_numpy() - times.gather(rows - 1).to_numpy()
        return rows[gaps < RELISTED], gaps[gaps < RELISTED]


class Evening(Data):
    """The files as they stood at the close of the bar `until`, with about `count` bars of each symbol.

    `anchors` and `market_moves` are what earlier evenings leave of the bars before those.
    """

    def __init__(
        self,
        feed: Feed,
        until: datetime,
        count: int | None = None,
        also: list[str] | None = None,
        anchors: pl.DataFrame | None = None,
        market_moves: pl.DataFrame | None = None,
    ) -> None:
        super().__init__(**feed.data.settings)
        self.feed, self.until, self.also = feed, until, also or []
        self.count = None if count is None or count > feed.place(until) else count
        self.anchors, self.market_moves = anchors, market_moves
        self.tables, self.readings = feed.data.tables, feed.data.readings

    @cached_property
    def prices(self) -> pl.DataFrame:
        return self.feed.recent(self.until, self.count, self.also)

    @cached_property
    def market(self) -> Market:
        return self.feed.data.market

    @cached_property
    def chosen_late(self) -> bool:
        return self.feed.survivors

    @cached_property
    def filings(self) -> pl.DataFrame:
        """Where the files go further, those that came in time for the next open."""
        filings, calendar = self.feed.data.filings, self.feed.calendar
        if self.until == calendar[-1]:
            return filings
        entry = BEFORE_ENTRY if self.feed.priced else pl.col("time")
        return filings.filter(entry < calendar[self.feed.place(self.until) + 1])

    @cached_property
    def fundamentals(self) -> pl.DataFrame | None:
        return self.feed.data.fundamentals

    @cached_property
    def index(self) -> pl.DataFrame | None:
        index = self.feed.data.index
        return None if index is None else index.filter(pl.col("time") < self.until + DAY)

    @cached_property
    def given_labels(self) -> pl.DataFrame:
        return self.feed.data.given_labels

    @cached_property
    def bars(self) -> pl.DataFrame:
        bars = clean_prices(self.prices, self.market)
        if self.anchors is not None:
            bars = _anchored(bars, self.anchors)
        elif self.feed.scales is not None:
            bars = rescaled_bars(bars, self.feed.scales)
        if self.count is None or self.market_moves is None:
            return bars
        moves = market_moves(bars, self.market_moves)
        return bars.with_columns(
            moves["market_change"].gather(moves["time"].search_sorted(bars["time"]).clip(0))
        )


def market_moves(bars: pl.DataFrame, earlier: pl.DataFrame | None) -> pl.DataFrame:
    """The market's mean return at each time: as `earlier` has it, and from the bars after that."""
    known = pl.col("time") <= (datetime.min if earlier is None else earlier["time"][-1])
    # A new bar needs only the one before it.
    bars = bars.drop("market_change", strict=False).filter((~known).shift(-1, fill_value=False) | ~known)
    moves = input_table(bars, None, {"market_change"}, 0)[0].select(bars["time"], "market_change")
    moves = moves.filter(~known).group_by("time").agg(pl.max("market_change")).sort("time")
    return moves if earlier is None else pl.concat([earlier, moves])


def anchors_of(bars: pl.DataFrame, earlier: pl.DataFrame | None) -> pl.DataFrame:
    """Each symbol's last bar, with its adjusted `close` and the `price` that the file gave."""
    last = bars.filter(pl.col("symbol").ne_missing(pl.col("symbol").shift(-1)))
    last = last.select("symbol", "time", "close", price=pl.col("close") / pl.col("factor"))
    return (last if earlier is None else pl.concat([last, earlier.join(last, "symbol", "anti")])).sort(
        "symbol"
    )


def restated(bars: pl.DataFrame, anchors: pl.DataFrame) -> list[str]:
    """The symbols whose last known close the file now gives otherwise."""
    met = _at(bars, anchors)
    return met.filter((pl.col("now") / pl.col("factor") / pl.col("price") - 1).abs() > 1e-6)[
        "symbol"
    ].to_list()


def _at(bars: pl.DataFrame, anchors: pl.DataFrame) -> pl.DataFrame:
    near = bars.filter(pl.col("time").is_in(anchors["time"].unique().implode()))
    return anchors.join(near.select("symbol", "time", "factor", now="close"), ["symbol", "time"]).sort(
        "symbol"
    )


def _anchored(bars: pl.DataFrame, anchors: pl.DataFrame) -> pl.DataFrame:
    """On the scale of the earlier evenings, wherever the window begins and whatever a vendor has rescaled."""
    ratios = _at(bars, anchors).select("symbol", ratio=pl.col("close") / pl.col("now"))
    if (ratios := ratios.filter((pl.col("ratio") - 1).abs() > 1e-12)).is_empty():
        return bars
    ratio = bars["symbol"].replace_strict(ratios["symbol"], ratios["ratio"], default=1.0)
    return bars.with_columns(
        pl.col("open", "high", "low", "close", "factor") * ratio, pl.col("volume") / ratio
    )
