"""Labels from what the price did afterwards."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from dartboard.errors import DartboardError
from dartboard.labels.holding import holdings
from dartboard.labels.timing import BEFORE_ENTRY


def forward_return(bars: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """For each bar, the return from the next open to the close `horizon` bars on. See `returns_after`."""
    return returns_after(bars, bars, horizon).select("forward_return", "label_end", "left_out")


def returns_after(events: pl.DataFrame, bars: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """The `holdings` whose return is certain. The others are `left_out` too, as `still_halted` or `fault`."""
    reason = pl.coalesce(
        "left_out",
        pl.when(sold="still_halted").then("sold"),
        pl.when("fault").then(pl.lit("fault")),
    )
    table = holdings(events, bars, horizon).with_columns(left_out=reason).drop("fault", "settled")
    return table.with_columns(pl.when(pl.col("left_out").is_null()).then(pl.exclude("left_out")))


@dataclass(frozen=True)
class Outcome:
    """Label each filing Down, Stay or Up by what a holder got after it.

    The holder buys at the first open after the filing: that day's if a Korean stock's filing is timed before
    09:00, and otherwise the next day's. A stock that is halted at the horizon is sold at the first close
    after the halt, and one that is delisted at its last price.

    Parameters
    ----------
    horizon
        Trading days from the entry, which is the first of them, to the close that settles the label.
    threshold
        A loss of this fraction or more is Down, and such a gain is Up.
    excess
        Whether the index's return between the same two prices is subtracted first.

    Returns
    -------
    polars.DataFrame
        When called with filings, bars from `clean_prices` and perhaps an index, a row per filing:
        `filing_id`, `label`, `label_end`, `forward_return`, and how the stock was `sold`. Where there is no
        label, `left_out` says why.

    Examples
    --------
    >>> from dartboard.datasets.source import Data
    >>> data = Data(simulation={"n_stocks": 5, "n_days": 300})
    >>> labels = Outcome(horizon=20, threshold=0.1)(data.filings, data.bars)
    >>> labels["label"].drop_nulls().unique().sort().to_list()
    ['Down', 'Stay', 'Up']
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
        returns = returns_after(filings.select("symbol", time=BEFORE_ENTRY), bars, self.horizon)
        if self.excess:
            returns = _less_index(returns, index)
        move = pl.col("forward_return").round(12)  # So that 900 / 1000 - 1 is a fall of 10%.
        label = (
            pl.when(move <= -self.threshold).then(pl.lit("Down"))
            .when(move >= self.threshold).then(pl.lit("Up"))
            .when(move.is_not_null()).then(pl.lit("Stay"))
        )  # fmt: skip
        return returns.select(
            filings["filing_id"], label.alias("label"), "label_end", "left_out", "forward_return", "sold"
        )


def require_daily(bars: pl.DataFrame, setting: str) -> None:
    """A filing may have only a date, so a bar of another length could start before it and end after."""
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
        sold=pl.when(excess.is_not_null()).then("sold"),
        left_out=pl.coalesce("left_out", pl.when(excess.is_null()).then(pl.lit("no_index"))),
    )
