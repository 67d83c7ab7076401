"""The series that formulas start from, lined up with the bars."""

import numpy as np
import polars as pl

from dartboard.features.as_of import KEYS, Table, last_rows, together, within
from dartboard.market.layout import edges, spread

PRICES = ("open", "high", "low", "close", "volume")
FROM_BARS = (*PRICES, "value", "market_change", "age", " day")
FUNDAMENTALS = ("eps", "bps", "per", "pbr", "roe", "market_cap", "dividend_yield")

RESTATED = (
    "A vendor has rescaled these prices for later splits, and perhaps not the volumes. Give prices with a "
    "traded value column, or unadjusted ones, as `dartboard fetch krx` gives with a key."
)

_FOLLOW_PRICE = {"per": 1, "pbr": 1, "market_cap": 1, "dividend_yield": -1}


def available(bars: pl.DataFrame, fundamentals: pl.DataFrame | None) -> set[str]:
    """The inputs that this data has. Restated prices are not multiplied by volumes or divided by figures."""
    restated = "restated" in bars.columns
    names = set(FROM_BARS) | set(_sizes(bars, fundamentals))
    if restated and ("value" not in bars.columns or bars["value"].is_null().all()):
        names.remove("value")
    if fundamentals is not None:
        names |= set(_figures(fundamentals, restated))
    return names


def traded_value(bars: pl.DataFrame) -> pl.Expr:
    """The file's own, or else close times volume, unless the prices are restated and volumes may not be."""
    value = pl.when("restated" not in bars.columns).then(
        pl.col("close") * pl.col("volume")
    )  # Our factor cancels.
    return pl.coalesce("value", value) if "value" in bars.columns else value


def _sizes(bars: pl.DataFrame, fundamentals: pl.DataFrame | None) -> dict[str, pl.Expr]:
    """The market cap and the share count. Like the volume, the count is adjusted, so a split is no issue."""
    sizes = {}
    if "shares" in bars.columns:
        sizes["shares"] = pl.col("shares") / pl.col("factor")
    if "market_cap" in bars.columns:
        sizes["market_cap"] = pl.col("market_cap")
    if "restated" in bars.columns:
        return sizes
    if "market_cap" in sizes:
        sizes.setdefault("shares", pl.col("market_cap") / pl.col("close"))
    elif sizes and (fundamentals is None or "market_cap" not in fundamentals.columns):
        sizes["market_cap"] = sizes["shares"] * pl.col("close")
    return sizes


def input_table(
    bars: pl.DataFrame, fundamentals: pl.DataFrame | None, names: set[str], expiry_days: int
) -> tuple[pl.DataFrame, pl.Series | None]:
    """A column for each of `names`, with `age` and `traded`; and where any fundamentals read are stale.

    A halt has no prices and no volume.
    """
    segment = bars["segment"].to_numpy()
    starts = np.union1d(edges(bars)[:-1], np.flatnonzero(segment[1:] != segment[:-1]) + 1).astype(np.int32)
    age = np.arange(bars.height, dtype=np.int32)
    age -= spread(starts, starts, bars.height)
    change = pl.when(pl.col("traded") & (pl.col("age") > 0)).then(
        pl.col("close") / pl.col("close").shift() - 1
    )
    restated = "restated" in bars.columns
    columns = {name: pl.col(name) for name in PRICES} | {
        "value": traded_value(bars),
        "market_change": pl.col("change").mean().over("time"),
    }
    if "market_change" in bars.columns:  # Each stock's last bars alone would not give the market's mean.
        columns["market_change"] = pl.col("market_change")
    columns |= _sizes(bars, fundamentals)
    table = (
        bars.with_columns(age=age)
        .lazy()
        .with_columns(change=change)
        .select(
            "traded",
            "age",
            **{name: pl.when("traded").then(columns[name]) for name in sorted(names & columns.keys())},
        )
        .collect()
    )
    if " day" in names:
        table = table.hstack(bars.select((pl.col("time").dt.epoch("s") / 86_400).alias(" day")))
    if fundamentals is None or not (wanted := sorted(names - set(table.columns))):
        return table, None
    figures = _figures(fundamentals, restated)
    chosen = {name: figures[name] for name in wanted}
    read = {
        root.removeprefix("price_for_") for figure in chosen.values() for root in figure.meta.root_names()
    }
    # NaN marks a row whose file lacks the figure.
    sources = together(
        fundamentals,
        (name for name in fundamentals.columns if name in read),
        lambda column: column.cast(pl.Float64).is_nan().fill_null(False),
    )
    parts = [_published(bars, reports, expiry_days) for reports, _ in sources]
    joined = pl.concat([part for part, _ in parts], how="horizontal")
    stale = pl.select(pl.any_horizontal(pl.lit(old.alias(str(i))) for i, (_, old) in enumerate(parts)))
    return table.hstack(joined.select(**chosen).collect()), stale.to_series()


def _published(bars: pl.DataFrame, reports: pl.DataFrame, expiry_days: int) -> tuple[pl.LazyFrame, pl.Series]:
    """For each bar, the latest report's figures, and if it is stale. Ratios to the price follow the price."""
    prices = bars.select("symbol", "segment", "close", "factor")
    priced = pl.coalesce("period_end", "time") if "period_end" in reports.columns else pl.col("time")
    reports = reports.sort("symbol", "time", maintain_order=True)
    then = last_rows(reports.select("symbol", time=priced.dt.offset_by("1d").dt.offset_by("-1us")), bars)
    dated = reports.hstack(
        bars.select(close_then="close", segment_then="segment", shares="factor").select(pl.all().gather(then))
    )
    # Its figures may be priced at that day's close, so even a report with a time of day waits a whole day.
    waited = dated.select("symbol", pl.col("time").dt.offset_by("1d"))
    place, age, fresh = Table(waited, lag_days=0).latest(bars, waited)
    lasts = within(age, expiry_days)
    joined = prices.hstack(dated.drop(*KEYS, strict=False).select(pl.all().gather(place.set(~lasts, None))))
    # Across a break in the prices the move is unknown, so the figure stands as published.
    unbroken = pl.col("segment") == pl.col("segment_then")
    growth = pl.when(unbroken).then(pl.col("close") / pl.col("close_then")).otherwise(1.0)
    names = [name for name in reports.columns if name not in KEYS]
    columns = {name: pl.col(name) * growth ** _FOLLOW_PRICE.get(name, 0) for name in names}
    # Figures per share go with the price as it would be without any later split.
    price = pl.col("close") / pl.coalesce("shares", pl.col("factor").first().over("symbol"))
    columns |= {f"price_for_{name}": price for name in ("eps", "bps") if name in names}
    return joined.lazy().select(**columns), place.is_not_null() & ~(lasts & within(age, fresh))


def _figures(fundamentals: pl.DataFrame, restated: bool) -> dict[str, pl.Expr]:
    """What the table has or implies."""
    figures = {name: pl.col(name) for name in fundamentals.columns if name not in KEYS}
    for ratio, per_share in (("per", "eps"), ("pbr", "bps")):
        if per_share in figures and not restated:
            implied = pl.col(f"price_for_{per_share}") / pl.col(per_share)
            figures.setdefault(ratio, pl.when(pl.col(per_share) > 0).then(implied))
        if ratio in figures:
            figures[ratio] = pl.when(figures[ratio] > 0).then(figures[ratio])
    if "eps" in figures and "bps" in figures:
        figures.setdefault("roe", pl.when(pl.col("bps") > 0).then(pl.col("eps") / pl.col("bps")))
    return figures
