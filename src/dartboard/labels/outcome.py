"""Labels from what the price did afterwards."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from dartboard.errors import DartboardError

LONGEST_HOLIDAY = np.timedelta64(14, "D")


def forward_return(bars: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """For each bar, the return from the next open to the close `horizon` bars on. See `returns_after`."""
    return returns_after(bars, bars, horizon).select("forward_return", "label_end", "left_out")


def returns_after(events: pl.DataFrame, bars: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """For each `symbol` and `time` in `events`, the return from the next open to the close `horizon` bars on.

    Bars are counted on the whole market's calendar, so a halt does not stretch the horizon. The entry is the
    first traded open within it (the close, if the file has no opens) and the exit the last traded close, so
    a stock that is halted or delisted on the way keeps its label; if that is at once, its return is 0. Where
    there is none, `left_out` says why: `no_prices`, `unfinished`, `no_entry` (it was halted already) or
    `fault`. `entry` and `exit` are the two bars' times.
    """
    if isinstance(horizon, bool) or not isinstance(horizon, int | np.integer) or horizon < 1:
        raise DartboardError(f"horizon={horizon}: give a whole number of bars, 1 or more.")
    calendar = bars["time"].unique().sort()
    symbols = bars["symbol"].unique(maintain_order=True)
    traded = bars.select("symbol", "time", "open", "close", "segment", "fault").filter(bars["traded"])
    if traded.is_empty():
        raise DartboardError("The prices hold no traded bar. Check data.prices, data.symbols and the dates.")

    def locate(table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position in the calendar, and where its symbol starts on an axis of all symbols."""
        code = table["symbol"].cast(pl.Enum(symbols), strict=False).to_physical().cast(pl.Int64).fill_null(-1)
        position = np.searchsorted(calendar.to_numpy(), table["time"].to_numpy(), side="right") - 1
        return position, code.to_numpy() * len(calendar)

    traded_position, traded_start = locate(traded)
    keys, last_day = traded_start + traded_position, len(calendar) - 1
    position, start = locate(events)
    end = np.minimum(position + min(horizon, len(calendar)), last_day)
    entry = np.searchsorted(keys, start + position, side="right")
    exit_ = np.searchsorted(keys, start + end, side="right") - 1
    unlisted = (start < 0) | (entry == np.searchsorted(keys, start))
    unlisted |= crosses_hole(calendar.to_numpy(), position, end)
    no_entry = entry > exit_
    frozen = no_entry & (keys[exit_] == start + position)
    entry = np.minimum(entry, len(keys) - 1)

    open_, close, segment = (traded[name].to_numpy() for name in ("open", "close", "segment"))
    no_entry |= np.isnan(open_[entry]) & (entry == exit_)
    faults = traded["fault"].cum_sum().to_numpy()
    # That a jump was pre-delisting trading shows in the data only once the stock has gone.
    cleared = np.flatnonzero((segment[entry] != segment[exit_]) & ~frozen)
    gone = traded_position[np.searchsorted(keys, start[cleared] + len(calendar)) - 1] + 1
    end[cleared] = np.clip(gone, end[cleared], last_day)

    reason = (
        pl.when(pl.Series(unlisted)).then(pl.lit("no_prices"))
        .when(pl.Series(position > last_day - horizon)).then(pl.lit("unfinished"))
        .when(pl.Series(frozen)).then(None)
        .when(pl.Series(no_entry)).then(pl.lit("no_entry"))
        .when(pl.Series(faults[exit_] != faults[entry])).then(pl.lit("fault"))
    )  # fmt: skip
    values = pl.DataFrame(
        {
            "forward_return": np.where(
                frozen, 0, close[exit_] / np.where(np.isnan(open_), close, open_)[entry] - 1
            ),
            "label_end": calendar.gather(end),
            "entry": calendar.gather(np.where(frozen, np.minimum(position + 1, end), traded_position[entry])),
            "exit": calendar.gather(np.where(frozen, end, traded_position[exit_])),
        }
    ).with_columns(left_out=reason)
    return values.with_columns(pl.when(pl.col("left_out").is_null()).then(pl.exclude("left_out")))


def crosses_hole(calendar: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Whether the prices of the whole market skip a stretch between these positions of its calendar."""
    steps = np.diff(calendar)
    usual = np.sort(steps)[len(steps) // 2 :][:1]  # The median, or nothing if there is no step.
    holes = np.append(0, (steps > LONGEST_HOLIDAY + 2 * usual).cumsum())
    return holes[last] > holes[np.maximum(first, 0)]


@dataclass(frozen=True)
class Outcome:
    """Down if the return after a filing is at most -`threshold`, Up if at least `threshold`, else Stay.

    Filings carry no time of day, so the next day's open is the first price that anyone could act on.
    With `excess`, the index's return between the same two prices is subtracted first.
    """

    horizon: int = 20
    threshold: float = 0.10
    excess: bool = False
    needs_prices: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not isinstance(self.threshold, int | float) or not 0 < self.threshold < 1:
            raise DartboardError(f"label.threshold={self.threshold}: give a fraction, such as 0.1 for 10%.")
        if not isinstance(self.excess, bool):
            raise DartboardError(
                f"label.excess={self.excess}: give true or false, and the file as data.index."
            )

    @property
    def needs_index(self) -> bool:
        return self.excess

    def __call__(
        self, filings: pl.DataFrame, bars: pl.DataFrame, index: pl.DataFrame | None = None
    ) -> pl.DataFrame:
        require_daily(bars, "data.prices")
        returns = returns_after(filings, bars, self.horizon)
        if self.excess:
            returns = _less_index(returns, index)
        move = pl.col("forward_return").round(12)  # So that 900 / 1000 - 1 is a fall of 10%.
        label = (
            pl.when(move <= -self.threshold).then(pl.lit("Down"))
            .when(move >= self.threshold).then(pl.lit("Up"))
            .when(move.is_not_null()).then(pl.lit("Stay"))
        )  # fmt: skip
        return returns.select(
            filings["filing_id"], label.alias("label"), "label_end", "left_out", "forward_return"
        )


def require_daily(bars: pl.DataFrame, setting: str) -> None:
    """A filing has only a date, so a bar of another length could start before it and end after it."""
    times = bars["time"].unique().sort()
    if (times != times.dt.truncate("1d")).any():
        raise DartboardError(
            f"{setting} has intraday bars, but filings need daily ones. Set data.interval=1d."
        )
    if len(times) > 5 and times.diff().dt.total_days().to_numpy()[1:].min() > 2:
        raise DartboardError(f"{setting} has weekly or longer bars, but filings need daily ones.")


def single_index(index: pl.DataFrame) -> pl.DataFrame:
    """The bars of `data.index` that have a level, once it is known to hold one daily series."""
    if index["symbol"].n_unique() != 1:
        raise DartboardError(f"data.index holds {index['symbol'].n_unique()} series. Give a file with one.")
    require_daily(index, "data.index")
    return index.filter(pl.col("close") > 0)


def _less_index(returns: pl.DataFrame, index: pl.DataFrame | None) -> pl.DataFrame:
    if index is None:
        raise DartboardError("label.excess=true needs an index. Set data.index to a file such as KOSPI.csv.")
    index = single_index(index)
    opens = index.select(pl.when(pl.col("open") > 0).then("open").otherwise(pl.col("close").shift()))

    def level(when: str, levels: pl.Series) -> pl.Expr:
        return pl.col(when).replace_strict(index["time"], levels, default=None)

    excess = pl.col("forward_return") - (
        level("exit", index["close"]) / level("entry", opens.to_series()) - 1
    )
    return returns.with_columns(
        forward_return=excess,
        label_end=pl.when(excess.is_not_null()).then("label_end"),
        left_out=pl.coalesce("left_out", pl.when(excess.is_null()).then(pl.lit("no_index"))),
    )
