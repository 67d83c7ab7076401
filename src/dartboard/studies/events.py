"""An event study: abnormal returns around filings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.figures import ACCENT, BASELINE, FAINT, MODEL, figure
from dartboard.labels.events import count_reasons, filing_type, new_events
from dartboard.labels.holding import crosses_hole
from dartboard.labels.lexicon import Lexicon
from dartboard.labels.outcome import single_index
from dartboard.labels.timing import FIRST_REACTION
from dartboard.studies.findings import Findings, with_margin
from dartboard.studies.grid import DailyGrid
from dartboard.studies.intervals import Clusters

MAX_DAYS = 250
MIN_FILINGS = 20
SHOWN_TYPES = 12
COLOURS = {"Down": ACCENT, "Stay": BASELINE, "Up": MODEL}
WINDOWS = ("before", "reaction", "after")


def study(
    data: Data,
    lexicon: Lexicon,
    categories: Sequence[str] | None = ("B", "I"),
    before: int = 10,
    after: int = 20,
) -> Findings:
    """Daily returns less the market's, summed over the days around each filing.

    Day 0 is the filing's date, or the next trading day if that is a holiday or the filing is timed after the
    close. One with no time may have come after it too, so the reaction spans days 0 and 1, and only what
    follows could have been traded in full.
    """
    if not (1 <= before <= MAX_DAYS and 2 <= after <= MAX_DAYS):
        raise DartboardError(f"--before must be from 1 to {MAX_DAYS}, and --after from 2 to {MAX_DAYS}.")
    events, left_out = new_events(data.filings, categories)
    offsets = np.arange(-before, after + 1)
    abnormal, reasons = abnormal_returns(events, DailyGrid(data.bars), data.index, offsets)
    left_out |= count_reasons(reasons)
    events, abnormal = events.filter(reasons.is_null()), abnormal[reasons.is_null().to_numpy()]
    if events.is_empty():
        raise DartboardError(
            f"No filing has prices from {before} days before it to {after} after. Check data.prices."
        )
    events = events.with_columns(lexicon(events)["label"], type=filing_type())

    clusters, cumulative = Clusters(events), abnormal.cumsum(axis=1)
    sums = dict(zip(WINDOWS, np.add.reduceat(abnormal, [0, before, before + 2], axis=1).T, strict=True))
    by_label, by_type = (_windows(events[by], sums, clusters) for by in ("label", "type"))
    days = [
        (label, int(day), *clusters.mean(values, (events["label"] == label).to_numpy()))
        for label in by_label["label"]
        for day, values in zip(offsets, cumulative.T, strict=True)
    ]
    schema = {"label": pl.String, "day": pl.Int64, "cumulative": pl.Float64, "margin": pl.Float64}
    paths = pl.DataFrame(days, schema, orient="row")
    spans = dict(zip(WINDOWS, (f"days -{before} to -1", "days 0 and 1", f"days 2 to {after}"), strict=True))
    shown = by_type.head(SHOWN_TYPES)
    market = "data.index" if data.index is not None else "the mean of all traded stocks"
    return Findings(
        "Mean abnormal return around filings",
        pl.concat([_summary(by_label, spans), _summary(shown, spans)]),
        [
            f"Points of return above {market}, with 95% intervals clustered by quarter and company.",
            f"by_type.csv has every type with {MIN_FILINGS} filings or more. Of many intervals, about one in "
            "twenty will miss zero by chance.",
        ],
        {"by_label": by_label, "by_type": by_type, "by_day": paths},
        {"by_label": _paths_plot(paths), "by_type": _types_plot(shown, spans)},
        {f"{row['label'].lower()}_{name}": row[name] for row in by_label.to_dicts() for name in WINDOWS},
        left_out,
        data.simulated,
    )


def abnormal_returns(
    events: pl.DataFrame, grid: DailyGrid, index: pl.DataFrame | None, offsets: np.ndarray
) -> tuple[np.ndarray, pl.Series]:
    """A row per event and a column per day, and why an event has none.

    On a day when the stock did not trade, its abnormal return is 0; the move shows when it resumes. If
    that is after the last day, the move counts on the last day.
    """
    returns, traded = grid.daily_returns(), grid.traded[:, 1:]
    if index is not None:
        index = single_index(index)
        levels = pl.Series(grid.days).replace_strict(index["time"], index["close"], default=None).to_numpy()
        market = levels[1:] / levels[:-1] - 1
    elif len(grid.symbols) > 1:
        counted = traded & np.isfinite(returns)
        market = np.where(counted, returns, 0).sum(axis=0) / np.maximum(counted.sum(axis=0), 1)
    else:
        raise DartboardError("One stock is no market to compare with. Set data.index, or give more stocks.")

    rows = grid.rows(events["symbol"])[:, None]
    columns = (
        np.searchsorted(grid.days, events.select(FIRST_REACTION).to_series().to_numpy())[:, None]
        + offsets
        - 1
    )
    early, late = columns[:, 0] < 0, columns[:, -1] >= len(market)
    columns = columns.clip(0, len(market) - 1)
    own, active = returns[rows, columns], traded[rows, columns]
    unlisted = (rows[:, 0] < 0) | early | np.isnan(grid.close[rows[:, 0], columns[:, 0]])
    unlisted |= crosses_hole(grid.days, columns[:, 0], columns[:, -1])
    abnormal = (own - market[columns]) * active
    stock, last = rows[:, 0], columns[:, -1] + 1
    sale, growth = grid.sale[stock, last], np.append(1, np.cumprod(1 + np.nan_to_num(market)))
    reopening = grid.held(stock, last, last)
    abnormal[:, -1] += reopening - (growth[sale] / growth[last] - 1)
    reasons = np.select(
        [
            unlisted,
            late,
            ~active.any(axis=1),
            sale < 0,
            np.isnan(own).any(axis=1) | np.isnan(reopening),
            np.isnan(market[columns]).any(axis=1),
        ],
        ["no_prices", "unfinished", "not_traded", "still_halted", "fault", "no_index"],
        "",
    )
    return abnormal, pl.Series(reasons).replace("", None)


def _windows(groups: pl.Series, sums: dict[str, np.ndarray], clusters: Clusters) -> pl.DataFrame:
    sizes = groups.value_counts(name="filings").sort(["filings", groups.name], descending=[True, False])
    sizes = sizes.sort("label") if groups.name == "label" else sizes.filter(pl.col("filings") >= MIN_FILINGS)
    rows: list[list[Any]] = []
    for name, size in sizes.rows():
        members = (groups == name).to_numpy()
        rows.append(
            [name, size, *(number for values in sums.values() for number in clusters.mean(values, members))]
        )
    numbers = {f"{window}{suffix}": pl.Float64 for window in sums for suffix in ("", "_margin")}
    return pl.DataFrame(rows, {groups.name: pl.String, "filings": pl.Int64} | numbers, orient="row")


def _summary(table: pl.DataFrame, spans: dict[str, str]) -> pl.DataFrame:
    rows = [
        [
            row[table.columns[0]],
            f"{row['filings']:,}",
            *(with_margin(row[w], row[f"{w}_margin"]) for w in spans),
        ]
        for row in table.to_dicts()
    ]
    return pl.DataFrame(
        rows, dict.fromkeys(["label or type", "filings", *spans.values()], pl.String), orient="row"
    )


def _paths_plot(paths: pl.DataFrame) -> Figure:
    drawing = figure()
    axes = drawing.subplots()
    axes.axhline(0, color=FAINT)
    axes.axvspan(-1, 1, color=FAINT, alpha=0.4, linewidth=0)
    for group in paths.partition_by("label"):
        label, mean, margin = (
            group["label"][0],
            100 * group["cumulative"].to_numpy(),
            100 * group["margin"].to_numpy(),
        )
        axes.plot(group["day"], mean, color=COLOURS[label], label=label)
        axes.fill_between(
            group["day"], mean - margin, mean + margin, color=COLOURS[label], alpha=0.15, linewidth=0
        )
    axes.set(
        xlabel="trading days from the filing (shaded: the reaction)", ylabel="cumulative abnormal return, %"
    )
    axes.legend(title="lexicon label")
    return drawing


def _types_plot(types: pl.DataFrame, spans: dict[str, str]) -> Figure:
    drawing = figure(10, 1.5 + 0.3 * types.height)
    panels, places = drawing.subplots(1, len(spans), sharey=True), -np.arange(types.height)
    for axes, (window, span) in zip(panels, spans.items(), strict=True):
        axes.axvline(0, color=FAINT)
        margins = 100 * types[f"{window}_margin"].to_numpy()
        axes.errorbar(100 * types[window].to_numpy(), places, xerr=margins, fmt="o", color=MODEL, capsize=3)
        axes.set(title=span, xlabel="abnormal return, %")
    panels[0].set_yticks(
        places, [f"{name[:30]} ({size:,})" for name, size in types.select("type", "filings").rows()]
    )
    return drawing
