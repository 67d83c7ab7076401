"""The series that formulas start from, lined up with the bars."""

import polars as pl

PRICES = ("open", "high", "low", "close", "volume")
FROM_BARS = (*PRICES, "value", "market_change", "age")
FUNDAMENTALS = ("eps", "bps", "per", "pbr", "roe", "market_cap", "dividend_yield")

_STARTS = (pl.col("symbol").ne_missing(pl.col("symbol").shift())) | (pl.col("segment").diff() != 0)
_FILE_CLOSE = pl.col("close") / pl.col("factor")


def available(bars: pl.DataFrame, fundamentals: pl.DataFrame | None) -> set[str]:
    names = set(FROM_BARS) | ({"market_cap"} & set(bars.columns))
    if fundamentals is not None:
        names |= set(_figures(fundamentals))
    return names


def input_table(
    bars: pl.DataFrame, fundamentals: pl.DataFrame | None, names: set[str], expiry_days: int
) -> pl.DataFrame:
    """A column for each of `names`, with `age` and `traded`. A halt has no prices and no volume."""
    row = pl.int_range(pl.len())
    change = pl.when(pl.col("traded") & ~_STARTS).then(pl.col("close") / pl.col("close").shift() - 1)
    value = _FILE_CLOSE * pl.col("volume")
    columns = {name: pl.col(name) for name in PRICES} | {
        "value": pl.coalesce("value", value) if "value" in bars.columns else value,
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
        figures = _figures(fundamentals)
        joined = _published(bars, fundamentals, expiry_days)
        table = table.hstack(joined.select(**{name: figures[name] for name in wanted}).collect())
    return table


def _published(bars: pl.DataFrame, fundamentals: pl.DataFrame, expiry_days: int) -> pl.LazyFrame:
    """Each bar with the latest report public by then, and `growth`, the price's move since that report."""
    prices = bars.lazy().select("symbol", "time", "segment", "close", "factor")
    reports = fundamentals.lazy().sort("symbol", "time")
    if (bars["time"] != bars["time"].dt.truncate("1d")).any():
        # A report has no time of day, so the bars of its own day may precede it.
        reports = reports.with_columns(pl.col("time").dt.offset_by("1d"))
    then = prices.select("symbol", "time", close_then="close", segment_then="segment")
    reports = reports.join_asof(then, on="time", by="symbol", check_sortedness=False)
    return prices.join_asof(
        reports, on="time", by="symbol", tolerance=f"{expiry_days}d", check_sortedness=False
    ).with_columns(
        # Across a break in the prices the move is unknown, so the figure stands as published.
        growth=pl.when(pl.col("segment") == pl.col("segment_then"))
        .then(pl.col("close") / pl.col("close_then"))
        .otherwise(1.0)
    )


def _figures(fundamentals: pl.DataFrame) -> dict[str, pl.Expr]:
    """What the table has or implies. Figures that contain the price follow it between reports."""
    figures = {name: pl.col(name) for name in fundamentals.drop("symbol", "time").columns}
    for name, power in (("per", 1), ("pbr", 1), ("market_cap", 1), ("dividend_yield", -1)):
        if name in figures:
            figures[name] *= pl.col("growth") ** power
    for ratio, per_share in (("per", "eps"), ("pbr", "bps")):
        if per_share in figures:
            figures.setdefault(ratio, pl.when(pl.col(per_share) > 0).then(_FILE_CLOSE / pl.col(per_share)))
        if ratio in figures:
            figures[ratio] = pl.when(figures[ratio] > 0).then(figures[ratio])
    if "eps" in figures and "bps" in figures:
        figures.setdefault("roe", pl.when(pl.col("bps") > 0).then(pl.col("eps") / pl.col("bps")))
    return figures
