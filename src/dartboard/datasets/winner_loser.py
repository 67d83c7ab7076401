"""Which stocks will beat that date's median?"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from dartboard.datasets.bar_samples import SAMPLE_ID
from dartboard.datasets.exposures import exposure_tags, exposures
from dartboard.datasets.feature_rows import features_at
from dartboard.datasets.normalising import normalised
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet, inputs
from dartboard.features.volatility import Moves
from dartboard.labels.holding import count_sales, holdings
from dartboard.labels.neutral import NEUTRAL, neutral_scores, neutralised
from dartboard.market.layout import calendar_of, edges
from dartboard.market.stale_opens import stale_symbols, without_opens
from dartboard.market.survivors import SMALL, disappearances, sizes, survivors_only
from dartboard.outputs import Outputs

PERIODS = {"daily": "1d", "weekly": "1w", "monthly": "1mo"}
NORMALISATIONS = ("rank", "zscore", "none")
MIN_STOCKS = 4
"""A date with fewer has no cross-section to speak of."""
_SMALL = f"baseline_{SMALL}_score"


def build(
    data: Data,
    features: Callable[..., pl.DataFrame],
    rebalance: str = "monthly",
    horizon: int = 20,
    normalise: str = "rank",
    clip: float = 0.01,
    min_history: int = 60,
    min_price: float | None = None,
    min_value: float | None = None,
    most_liquid: int | None = None,
    neutral: Sequence[str] | str | None = None,
    shortable: str | None = None,
) -> Samples:
    """Make a sample of each stock in the universe, at the last close of each day, week or month.

    The universe is the stocks that traded on that bar and pass the filters, and nothing later changes it. A
    Winner's return from the next open to the close `horizon` bars on is above the date's median. A stock that
    is halted then is sold at the first close after the halt, and its label waits until that day. The median
    is of the stocks that were sold `on_time`. One that is still halted when the data ends is scored at its
    last price, and never trained on. Nor is one that stops as if it had merged.

    Parameters
    ----------
    data
        The prices of several stocks, and any fundamentals that the features read.
    features
        A `FeatureSet`, or a function of the bars and fundamentals.
    rebalance
        `daily`, `weekly` or `monthly`.
    horizon
        Bars from the rebalance to the close that settles the label.
    normalise, clip
        Within each date, features become a `rank`, a `zscore`, or stay as they are (`none`). Unless they are
        ranked, the share `clip` is clipped at either end. A missing value stays missing.
    min_history, min_price, min_value, most_liquid
        The filters: the fewest bars since listing, the least close, the least mean traded value over 20 bars,
        and how many stocks to keep by that value.
    neutral
        What labels, scores and portfolios are made neutral to: `size`, which is the log of the market cap,
        and any categories or numbers from `data.tables`, such as `["sector", "size"]`.
    shortable
        A column or a formula that is 1 where a stock can be sold short, for `backtest.long_short`.

    Returns
    -------
    Samples
        For the `ranking` task, with each stock's `forward_return`. Under `neutral` that is what the exposures
        leave unexplained, and `raw_return` is what a holder got.

    Examples
    --------
    >>> build(Data(simulation={"n_stocks": 8, "n_days": 150}), FeatureSet("factors")).classes
    ('Loser', 'Winner')
    """
    _check_choice("rebalance", rebalance, tuple(PERIODS))
    _check_choice("normalise", normalise, NORMALISATIONS)
    _check_number("clip", clip, 0, 0.49)
    _check_number("min_history", min_history, 0, np.inf)
    for name, value in (("min_price", min_price), ("min_value", min_value)):
        _check_number(name, 0 if value is None else value, 0, np.inf)
    _check_number("most_liquid", MIN_STOCKS if most_liquid is None else most_liquid, MIN_STOCKS, np.inf)

    bars = data.bars
    _check_levels(bars, min_price=min_price, min_value=min_value, most_liquid=most_liquid)
    candidates = _candidates(bars, PERIODS[rebalance])
    reason = _screen(min_history, min_price, min_value, most_liquid)
    candidates = candidates.with_columns(left_out=reason).with_columns(
        left_out=pl.when(pl.col("left_out").is_null().sum().over("time") < MIN_STOCKS)
        .then(pl.coalesce("left_out", pl.lit("too_few_stocks")))
        .otherwise("left_out")
    )
    universe = candidates.filter(pl.col("left_out").is_null()).drop("left_out")
    if universe.is_empty():
        raise DartboardError(
            f"This dataset compares stocks, and no date has {MIN_STOCKS} that pass its filters (the "
            f"prices hold {bars['symbol'].n_unique():,}). Give more stocks, or lower dataset.min_history, "
            "min_price or min_value."
        )
    exposed = exposures(data, universe["bar"].to_numpy(), neutral, shortable)
    offered = without_opens(bars, stale_symbols(bars, data.market))
    if horizon == 1 and not offered["open"].count():
        raise DartboardError(
            "These prices have no opens that could be traded, only none or copies of the last close. A stock "
            "is then bought at the next close, so give dataset.horizon=2 or more."
        )
    labelled = universe.hstack(holdings(universe, offered, horizon)).hstack(exposed)
    labelled = labelled.hstack(Moves(bars).forecast(universe["bar"].to_numpy().astype(int), horizon))
    if survivors := data.chosen_late:
        labelled = labelled.with_columns((-sizes(bars, universe["bar"].to_numpy()).log()).alias(_SMALL))
    reasons = pl.concat([candidates["left_out"], labelled["left_out"]]).drop_nulls().value_counts()
    table, rows = _table(labelled), universe["bar"].to_numpy()
    outputs = Outputs(
        metrics={f"left_out_{name}": float(count) for name, count in sorted(reasons.rows())}
        | count_sales(labelled["sold"])
        | {"crossed_fault": float(labelled["fault"].sum()), "stocks_that_disappear": disappearances(bars)},
        tags={"survivors_only": str(survivors_only(bars)).lower()} | exposure_tags(exposed),
    )
    del candidates, universe, labelled  # The features need the room.
    return Samples(
        table,
        task="ranking",
        headline="rank_ic",
        baselines=("low_volatility", "low_volatility_forecast", "random", *[SMALL] * survivors),
        classes=("Loser", "Winner"),
        features=normalised(features_at(features, data, rows), normalise, clip, data.origins),
        bars=bars,
        market=data.market,
        index=data.index,
        outputs=outputs,
    )


def _candidates(bars: pl.DataFrame, period: str) -> pl.DataFrame:
    """Every stock's bar at the end of each period, with what the filters need."""
    calendar, starts = calendar_of(bars), edges(bars)
    keep = calendar.instants.dt.truncate(period).is_last_distinct().to_numpy()[calendar.positions]
    rows = np.flatnonzero(keep)
    own = bars.select("traded", "close", "factor")[rows].select(
        "traded",
        bar=rows,
        history=rows - starts[np.searchsorted(starts, rows, "right") - 1],
        price=pl.col("close") / pl.col("factor"),
    )
    value = "mean(value, 20)" if "value" in inputs.available(bars, None) else "0"
    screens = FeatureSet(extra={"volatility": "std(change, 60)", "value": value})
    return screens(bars, keep=keep).hstack(own)


def _screen(
    min_history: int, min_price: float | None, min_value: float | None, most_liquid: int | None
) -> pl.Expr:
    """Why a candidate is not in the universe, or null."""
    value = pl.col("value").fill_null(0)
    reason = (
        pl.when(~pl.col("traded")).then(pl.lit("halted"))
        .when(pl.col("history") < min_history).then(pl.lit("short_history"))
        .when(pl.col("price") < (min_price or 0)).then(pl.lit("low_price"))
        .when(value < (min_value or 0)).then(pl.lit("illiquid"))
    )  # fmt: skip
    if most_liquid is None:
        return reason
    place = pl.when(reason.is_null()).then(value).rank("ordinal", descending=True).over("time")
    return reason.when(place > most_liquid).then(pl.lit("illiquid"))


def _table(labelled: pl.DataFrame) -> pl.DataFrame:
    returns, volatility = pl.col("forward_return"), pl.col("volatility").cast(pl.Float64)
    due, end = (pl.col("sold") == "horizon") & pl.col("settled"), pl.col("label_end")
    table = (
        labelled.with_row_index("row")
        .with_columns(sample_id=SAMPLE_ID, on_time=due & (end == end.filter(due).min().over("time")))
        .select(
            "sample_id",
            "symbol",
            "row",
            "forward_return",
            "label_end",
            "on_time",
            NEUTRAL,
            f"^(shortable|{_SMALL})$",
            known_at="time",
            # A stock that stops may yet come back, and a later fit must not know more of that than one then.
            trainable=(pl.col("settled") & (pl.col("sold") != "merger")).fill_null(False),
            baseline_low_volatility_score=-volatility.fill_null(volatility.median().over("time")).fill_null(
                0
            ),
            baseline_low_volatility_forecast_score=-pl.col("forecast"),
            baseline_random_score=pl.col("sample_id").hash(0) / 2.0**64,
        )
        .sort("known_at", "symbol")
    )
    if table.select(NEUTRAL).width:
        table = _made_neutral(table)
    # A late return stays out of the median, so that it neither delays nor colours the rest.
    median = returns.filter(pl.col("on_time")).median().over("known_at")
    return table.insert_column(
        table.get_column_index("known_at") + 1, (returns > median).cast(pl.Int64).alias("target")
    )


def _made_neutral(table: pl.DataFrame) -> pl.DataFrame:
    """As with the median, only returns that came on time say what a sector or a size earned."""
    left = neutralised(table, table.select("forward_return"), table["on_time"].fill_null(False).to_numpy())
    if left.to_series().count() and not (left.to_series() != 0).filter(table["on_time"]).any():
        raise DartboardError(
            "dataset.neutral leaves nothing to rank: it explains every return in full. Give more stocks, or "
            "fewer and broader categories."
        )
    baselines = neutral_scores(table, table.select("^baseline_.*_score$"))
    return table.with_columns(*left, *baselines, raw_return="forward_return")


def _check_levels(bars: pl.DataFrame, **screens: float | None) -> None:
    """The level of a restated price tells of later splits, and so would choose stocks by their future."""
    if screens.pop("min_price") and "restated" in bars.columns:
        raise DartboardError(
            "dataset.min_price needs prices as they were traded, and a vendor has rescaled these for later "
            "splits. Leave it out, or give unadjusted prices, as `dartboard fetch krx` gives with a key."
        )
    for name, value in screens.items():
        if value and "value" not in inputs.available(bars, None):
            raise DartboardError(f"dataset.{name} needs the traded value. {inputs.RESTATED}")


def _check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise DartboardError(f"dataset.{name}={value} is not known. Choose from {', '.join(choices)}.")


def _check_number(name: str, value: Any, low: float, high: float) -> None:
    if type(value) not in (int, float) or not low <= value <= high:
        span = f"from {low} to {high}" if np.isfinite(high) else f"of {low} or more"
        raise DartboardError(f"dataset.{name}={value}: give a number {span}.")
