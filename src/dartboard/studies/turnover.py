"""Traded value over market value: why Ahn and Jang (2022) expected coins to forget their past quickly."""

from __future__ import annotations

from collections.abc import Mapping

import polars as pl
from matplotlib.figure import Figure

from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features.inputs import traded_value
from dartboard.figures import figure
from dartboard.labels.outcome import require_daily
from dartboard.studies.findings import Findings

CAP_EXPIRY = "92d"
MAX_RESCALING = 1.25
SHOWN_ASSETS = 5


def study(sources: Mapping[str, Data]) -> Findings:
    """Each asset's daily turnover. Sources are compared by their median asset, over the dates they share."""
    days = pl.concat(daily_turnover(data).with_columns(source=pl.lit(name)) for name, data in sources.items())
    total, days = days.height, days.drop_nulls("turnover")
    notes, measured = [], days.height
    if len(sources) > 1:
        ranges = days.group_by("source").agg(first=pl.min("time"), last=pl.max("time"))
        shared = days.filter(pl.col("time").is_between(ranges["first"].max(), ranges["last"].min()))
        if shared["source"].n_unique() == len(sources):
            days = shared
        else:
            notes.append("The sources have no dates in common, so different periods are compared.")
    turnover = pl.col("turnover")
    assets = days.group_by("source", "symbol").agg(
        days=pl.len(),
        first=pl.min("time").dt.date(),
        last=pl.max("time").dt.date(),
        mean=turnover.mean(),
        median=turnover.median(),
    )
    assets = assets.sort("source", "mean", "symbol", descending=[False, True, False])
    medians = {name: float(assets.filter(source=name).select(pl.median("mean")).item()) for name in sources}

    notes.insert(
        0,
        f"Daily traded value over market value, {assets['first'].min()!s} to {assets['last'].max()!s}.",
    )
    metrics = {f"turnover_{name}": value for name, value in medians.items()}
    if len(sources) > 1:
        (low, least), *_, (high, most) = sorted(medians.items(), key=lambda item: item[1])
        metrics["ratio"] = most / least
        notes.append(
            f"The median asset of {high} turned over {most / least:.1f} times as fast as that of {low}."
        )
    left_out = {"no_value_or_cap": total - measured, "other_dates": measured - days.height}
    return Findings(
        "Turnover by asset",
        _summary(assets),
        notes,
        {"assets": assets},
        {"turnover": _plot(days)},
        metrics,
        {reason: count for reason, count in left_out.items() if count},
        any(data.simulated for data in sources.values()),
    )


def daily_turnover(data: Data) -> pl.DataFrame:
    """`symbol`, `time` and `turnover`, which is null on a day with no trade or no market value."""
    bars = data.bars
    require_daily(bars, "data.prices")
    value = traded_value(bars)
    if "market_cap" not in bars.columns or bars["market_cap"].is_null().all():
        bars = _with_reported_cap(bars, data.fundamentals)
        value = pl.coalesce(value, pl.col("volume") * pl.col("close"))
    known = pl.col("traded") & (value > 0) & (pl.col("market_cap") > 0)
    days = bars.select("symbol", "time", turnover=pl.when(known).then(value / pl.col("market_cap")))
    if days["turnover"].is_null().all():
        raise DartboardError(
            f"No bar of {bars['symbol'][0]} or the other symbols has both a volume and a market value. Give "
            "prices with a market cap column, or data.fundamentals with one for the same symbols and dates."
        )
    return days


def _with_reported_cap(bars: pl.DataFrame, fundamentals: pl.DataFrame | None) -> pl.DataFrame:
    """The last reported market value, moved with the price since, for up to a quarter.

    A vendor that adjusts old prices for a later split may or may not adjust the volumes. So a report is
    not used if its own price (PBR × BPS) shows the bars to be on another scale, unless they have a `value`.
    Restated prices need that check.
    """
    if fundamentals is None or "market_cap" not in fundamentals.columns:
        return bars.with_columns(market_cap=pl.lit(None, pl.Float64))
    reports = fundamentals.drop_nulls("market_cap").sort("symbol", "time")
    then = bars.select("symbol", "time", "close", "factor", "segment")
    reports = reports.join_asof(then, on="time", by="symbol", tolerance="7d", check_sortedness=False)
    same_scale = pl.lit("value" in bars.columns or "restated" not in bars.columns)
    if "value" not in bars.columns and {"pbr", "bps"} <= set(reports.columns):
        scale = pl.col("close") / pl.col("factor") / (pl.col("pbr") * pl.col("bps"))
        same_scale = scale.is_between(1 / MAX_RESCALING, MAX_RESCALING)
    shares = pl.when(same_scale).then(pl.col("market_cap") / pl.col("close"))
    reports = reports.select("symbol", "time", "segment", shares=shares)
    joined = bars.join_asof(
        reports, on="time", by=["symbol", "segment"], tolerance=CAP_EXPIRY, check_sortedness=False
    )
    return joined.with_columns(market_cap=pl.col("shares") * pl.col("close"))


def _summary(assets: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for group in assets.partition_by("source"):
        shown = group.head(SHOWN_ASSETS).select("symbol", "days", "mean", "median").rows()
        if group.height > 1:
            shown.append(
                (f"median of {group.height:,}", *group.select("days", "mean", "median").median().row(0))
            )
        rows += [
            (group["source"][0], name, f"{n:,.0f}", f"{mean:.2%}", f"{median:.2%}")
            for name, n, mean, median in shown
        ]
    return pl.DataFrame(rows, ["source", "asset", "days", "mean", "median"], orient="row")


def _plot(days: pl.DataFrame) -> Figure:
    drawing = figure(8, 4)
    axes = drawing.subplots()
    monthly = days.group_by("source", "symbol", pl.col("time").dt.truncate("1mo")).agg(
        pl.mean("turnover") * 100
    )
    for group in monthly.sort("source", "symbol").partition_by("source"):
        count = group["symbol"].n_unique()
        many = f"{group['source'][0]}: median and middle half of {count:,}"
        for (name,), part in group.group_by(
            "symbol" if count <= SHOWN_ASSETS else pl.lit(many), maintain_order=True
        ):
            quartiles = (pl.col("turnover").quantile(q, "linear").alias(str(q)) for q in (0.25, 0.5, 0.75))
            # Months with no data stay as gaps in the line.
            time, low, middle, high = (
                part.group_by("time").agg(*quartiles).sort("time").upsample("time", every="1mo")
            )
            (line,) = axes.plot(time, middle, ".-", label=name)
            axes.fill_between(time, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(yscale="log", ylabel="mean daily turnover by month, %")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
    drawing.legend(loc="outside lower center", ncols=4)
    return drawing
