"""The series that formulas start from, lined up with the bars."""

from collections import defaultdict

import numpy as np
import polars as pl

PRICES = ("open", "high", "low", "close", "volume")
FROM_BARS = (*PRICES, "value", "market_change", "age")
FUNDAMENTALS = ("eps", "bps", "per", "pbr", "roe", "market_cap", "dividend_yield")

RESTATED = (
    "A vendor has rescaled these prices for later splits, and perhaps not the volumes. Give prices with a "
    "traded value column, or unadjusted ones, as `dartboard fetch krx` gives with a key."
)

_STARTS = (pl.col("symbol").ne_missing(pl.col("symbol").shift())) | (pl.col("segment").diff() != 0)
_FOLLOW_PRICE = {"per": 1, "pbr": 1, "market_cap": 1, "dividend_yield": -1}
_KEYS = ("symbol", "time", "period_end")


def available(bars: pl.DataFrame, fundamentals: pl.DataFrame | None) -> set[str]:
    """The inputs that this data has. Restated prices are not multiplied by volumes or divided by figures."""
    restated = "restated" in bars.columns
    names = set(FROM_BARS) | ({"market_cap"} & set(bars.columns))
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


def input_table(
    bars: pl.DataFrame, fundamentals: pl.DataFrame | None, names: set[str], expiry_days: int
) -> pl.DataFrame:
    """A column for each of `names`, with `age` and `traded`. A halt has no prices and no volume."""
    row = pl.int_range(pl.len())
    change = pl.when(pl.col("traded") & ~_STARTS).then(pl.col("close") / pl.col("close").shift() - 1)
    restated = "restated" in bars.columns
    columns = {name: pl.col(name) for name in PRICES} | {
        "value": traded_value(bars),
        "market_change": pl.col("change").mean().over("time"),
    }
    if "market_cap" in bars.columns:
        columns["market_cap"] = pl.col("market_cap")
    table = (
        bars.lazy()
        .with_columns(change=change)
        .select(
            "traded",
            age=row - pl.when(_STARTS).then(row).forward_fill(),
            **{name: pl.when("traded").then(columns[name]) for name in sorted(names & columns.keys())},
        )
        .collect()
    )
    if fundamentals is not None and (wanted := sorted(names - set(table.columns))):
        figures = _figures(fundamentals, restated)
        parts = [_published(bars, reports, expiry_days) for reports in _sources(fundamentals)]
        joined = pl.concat(parts, how="horizontal")
        table = table.hstack(joined.select(**{name: figures[name] for name in wanted}).collect())
    return table


def _sources(fundamentals: pl.DataFrame) -> list[pl.DataFrame]:
    """Figures that are reported together. NaN marks a row whose file lacks the figure: it erases nothing."""
    keys = [name for name in _KEYS if name in fundamentals.columns]
    together: dict[bytes, list[str]] = defaultdict(list)
    for column in fundamentals.drop(keys):
        together[column.cast(pl.Float64).is_nan().fill_null(False).to_numpy().tobytes()].append(column.name)
    return [
        fundamentals.select(*keys, *names).filter(~np.frombuffer(absent, bool))
        for absent, names in together.items()
    ]


def _published(bars: pl.DataFrame, reports: pl.DataFrame, expiry_days: int) -> pl.LazyFrame:
    """For each bar, the latest report's figures. Those that contain the price follow it between reports.

    A report has no time of day and may come after the close, so it counts from the next day.
    """
    prices = bars.lazy().select("symbol", "time", "segment", "close", "factor")
    priced = pl.coalesce("period_end", "time") if "period_end" in reports.columns else pl.col("time")
    then = prices.select("symbol", priced="time", close_then="close", segment_then="segment", shares="factor")
    dated = (
        reports.lazy()
        .with_columns(
            priced=priced.dt.offset_by("1d").dt.offset_by("-1us"), time=pl.col("time").dt.offset_by("1d")
        )
        .sort("symbol", "priced")
        .join_asof(then, on="priced", by="symbol", check_sortedness=False)
        .sort("symbol", "time")
    )
    # Across a break in the prices the move is unknown, so the figure stands as published.
    unbroken = pl.col("segment") == pl.col("segment_then")
    growth = pl.when(unbroken).then(pl.col("close") / pl.col("close_then")).otherwise(1.0)
    names = [name for name in reports.columns if name not in _KEYS]
    columns = {name: pl.col(name) * growth ** _FOLLOW_PRICE.get(name, 0) for name in names}
    # Figures per share go with the price as it would be without any later split.
    price = pl.col("close") / pl.coalesce("shares", pl.col("factor").first().over("symbol"))
    columns |= {f"price_for_{name}": price for name in ("eps", "bps") if name in names}
    joined = prices.join_asof(
        dated, on="time", by="symbol", tolerance=f"{expiry_days - 1}d", check_sortedness=False
    )
    return joined.select(**columns)


def _figures(fundamentals: pl.DataFrame, restated: bool) -> dict[str, pl.Expr]:
    """What the table has or implies."""
    figures = {name: pl.col(name) for name in fundamentals.columns if name not in _KEYS}
    for ratio, per_share in (("per", "eps"), ("pbr", "bps")):
        if per_share in figures and not restated:
            implied = pl.col(f"price_for_{per_share}") / pl.col(per_share)
            figures.setdefault(ratio, pl.when(pl.col(per_share) > 0).then(implied))
        if ratio in figures:
            figures[ratio] = pl.when(figures[ratio] > 0).then(figures[ratio])
    if "eps" in figures and "bps" in figures:
        figures.setdefault("roe", pl.when(pl.col("bps") > 0).then(pl.col("eps") / pl.col("bps")))
    return figures
