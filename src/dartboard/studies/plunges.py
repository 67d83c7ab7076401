"""The worst fallers, and what they filed: how Jeong and Kim (2022) chose their categories."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.figures import BASELINE, MODEL, figure
from dartboard.labels.events import CATEGORIES, new_events
from dartboard.studies.findings import Findings, percent
from dartboard.studies.grid import DailyGrid

SPANS = (10, 20, 30, 40, 50)
NONE = "none"


def study(data: Data, spans: Sequence[int] = SPANS, top: int = 10) -> Findings:
    """Among companies with filings, the `top` that fell most, close to close, within each span.

    A fall starts on a day when the stock traded. If it is halted at the span's end, it ends at the reopening.
    """
    if top < 1 or min(spans) < 1:
        raise DartboardError("--top and --spans must be 1 or more.")
    events, left_out = new_events(data.filings)
    grid = DailyGrid(data.bars)
    priced = grid.rows(events["symbol"]) >= 0
    if not priced.any():
        raise DartboardError("No company has both filings and prices. Check data.filings and data.prices.")
    left_out |= {"no_prices": int((~priced).sum())} if not priced.all() else {}
    events = events.filter(priced).with_columns(
        pl.col("category").fill_null(NONE), month=pl.col("time").dt.truncate("1mo").dt.date()
    )
    companies = events.group_by("symbol").agg(pl.col("company").last(), filings=pl.len())
    fallers = pl.concat(_fallers(grid, companies, span, top) for span in sorted(set(spans)))
    theirs = fallers.select("span", "symbol", "start", "end").join(events, on="symbol")
    monthly = theirs.group_by("span", "month", "category").len("filings").sort("span", "month", "category")
    rates = _rates(fallers, theirs, events)

    pooled = theirs.filter(pl.col("category") != NONE).unique("filing_id")["category"].value_counts()
    leading = pooled.sort(["count", "category"], descending=[True, False])["category"].head(2)
    names = " and ".join(f"{letter} ({CATEGORIES.get(letter, 'unknown')})" for letter in leading)
    notes = ["Rates are filings per company and month, over all the months that the filings cover."]
    if names:
        notes.append(
            f"The fallers filed most under {names}. Compare with all companies before reading much into it."
        )
    return Findings(
        f"The {top} worst fallers of each span, and their filings",
        _summary(fallers, rates),
        notes,
        {"fallers": fallers, "monthly_filings": monthly, "categories": rates},
        {"plunges": _plot(grid, fallers, rates), "monthly_filings": _monthly_plot(monthly)},
        {f"mean_fall_{span}": fall for span, fall in fallers.group_by("span").agg(pl.mean("fall")).rows()},
        left_out,
        data.simulated,
    )


def _fallers(grid: DailyGrid, companies: pl.DataFrame, span: int, top: int) -> pl.DataFrame:
    if span >= len(grid.days):
        raise DartboardError(
            f"A span of {span} days needs more than the {len(grid.days)} days of prices. Set --spans."
        )
    rows, starts = grid.rows(companies["symbol"]), np.arange(len(grid.days) - span)
    returns = np.nan_to_num(grid.held(rows[:, None], starts, starts + span), nan=np.inf)
    returns[~grid.traded[rows, :-span]] = np.inf
    start, days = returns.argmin(axis=1), grid.days.astype("datetime64[D]")
    worst = companies.with_columns(
        span=span, start=days[start], end=days[grid.sale[rows, start + span]], fall=returns.min(axis=1)
    )
    worst = worst.filter(pl.col("fall") < 0).sort("fall", "symbol").head(top).with_row_index("rank", 1)
    if worst.is_empty():
        raise DartboardError(f"No company with filings fell over any {span} days. Check data.prices.")
    return worst.select("span", "rank", "symbol", "company", "start", "end", "fall", "filings")


def _rates(fallers: pl.DataFrame, theirs: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    first, last = events.select(pl.min("month"), pl.max("month").alias("last")).row(0)
    months = 12 * (last.year - first.year) + last.month - first.month + 1
    everyone = events.group_by("category").agg(rate_all=pl.len() / (events["symbol"].n_unique() * months))
    during = pl.col("time").dt.date().is_between("start", "end")
    counts = theirs.group_by("span", "category").agg(filings=pl.len(), during_fall=during.sum())
    grid = fallers.group_by("span").len("companies").join(everyone, how="cross")
    return (
        grid.join(counts, on=["span", "category"], how="left")
        .fill_null(0)
        .select(
            "span",
            "category",
            "filings",
            "during_fall",
            "rate_all",
            rate=pl.col("filings") / pl.col("companies") / months,
        )
        .sort("span", "category")
    )


def _summary(fallers: pl.DataFrame, rates: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for (span,), group in rates.group_by("span", maintain_order=True):
        falls = fallers.filter(span=span)["fall"].to_numpy()
        shown = {"fallers over": f"{span} days", "worst": percent(falls.min()), "mean": percent(falls.mean())}
        rows.append(shown | {name: f"{rate:.3f}" for name, rate in group.select("category", "rate").rows()})
    everyone = {name: f"{rate:.3f}" for name, rate in rates.select("category", "rate_all").rows()}
    return pl.DataFrame([*rows, {"fallers over": "all companies", "worst": "", "mean": ""} | everyone])


def _plot(grid: DailyGrid, fallers: pl.DataFrame, rates: pl.DataFrame) -> Figure:
    groups = fallers.partition_by("span")
    drawing = figure(max(7, 2.3 * len(groups)), 5.5)
    paths, bars = drawing.subplots(2, len(groups), sharey="row", squeeze=False)
    for group, above, below in zip(groups, paths, bars, strict=True):
        span = group["span"][0]
        starts = np.searchsorted(grid.days, group["start"].to_numpy())
        for row, start in zip(grid.rows(group["symbol"]), starts, strict=True):
            close = grid.close[row, [*range(start, start + span), grid.sale[row, start + span]]]
            above.plot(100 * (close / close[0] - 1), color=MODEL, alpha=0.6, linewidth=1)
        above.set(title=f"{span} days", xlabel="trading day")
        above.locator_params(axis="x", integer=True)
        shown = rates.filter(span=span)
        places = np.arange(shown.height)
        below.bar(places - 0.2, shown["rate"], 0.4, color=MODEL, label="fallers")
        below.bar(places + 0.2, shown["rate_all"], 0.4, color=BASELINE, label="all companies")
        below.set_xticks(places, shown["category"])
        below.set_xlabel("category")
    paths[0].set_ylabel("return, %")
    bars[0].set_ylabel("filings per company and month")
    drawing.legend(*bars[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return drawing


def _monthly_plot(monthly: pl.DataFrame) -> Figure:
    groups, categories = monthly.partition_by("span"), monthly["category"].unique().sort()
    drawing = figure(9, 1 + 1.3 * len(groups))
    panels = drawing.subplots(len(groups), sharex=True, sharey=True, squeeze=False)[:, 0]
    for group, axes in zip(groups, panels, strict=True):
        stacked = group.with_columns(below=(pl.col("filings").cum_sum() - pl.col("filings")).over("month"))
        for number, category in enumerate(categories):
            part = stacked.filter(category=category)
            colour = BASELINE if category == NONE else f"C{number}"
            axes.bar(part["month"], part["filings"], 25, part["below"], color=colour, label=category)
        axes.set_ylabel(f"{group['span'][0]} days")
    drawing.supylabel("the fallers' filings in each month")
    handles = {bars.get_label(): bars for axes in panels for bars in axes.containers if len(bars)}
    drawing.legend(handles.values(), handles, title="category", loc="outside right center")
    return drawing
