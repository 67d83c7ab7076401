"""Do lexicon labels agree with later prices?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.figures import ACCENT, BASELINE, MODEL, figure
from dartboard.labels.events import count_reasons, new_events
from dartboard.labels.lexicon import Lexicon
from dartboard.labels.outcome import Outcome
from dartboard.studies.findings import Findings, percent, with_margin
from dartboard.studies.intervals import Clusters

THRESHOLDS = (0.5, 0.6, 0.75, 0.9)
SCOPES = ("all steps", "step 3")
NUMBERS = (
    "hit_rate",
    "base_rate",
    "lift",
    "lift_margin",
    "same_sign",
    "same_sign_base",
    "mean_return",
    "mean_return_base",
)


def study(
    data: Data,
    lexicon: Lexicon,
    outcome: Outcome,
    categories: Sequence[str] | None = ("B", "I"),
    thresholds: Sequence[float] = THRESHOLDS,
) -> Findings:
    """How often a filing labelled Down (or Up) was followed by that move, beside how often any filing was.

    The threshold acts in step 3 alone, so the filings that reach that step are also shown by themselves.
    """
    if not all(0.5 <= threshold < 1 for threshold in thresholds):
        raise DartboardError("--thresholds: give shares from 0.5 to below 1.")
    events, left_out = new_events(data.filings, categories)
    outcomes = outcome(events, data.bars, data.index)
    left_out |= count_reasons(outcomes["left_out"])
    table = events.select("filing_id", "symbol", "time", "title").hstack(
        lexicon(events).select("label", "step", "positive", "negative")
    )
    table = table.with_columns(outcomes["forward_return"], outcome=outcomes["label"]).drop_nulls("outcome")
    if table.is_empty():
        raise DartboardError(f"No filing has {outcome.horizon} days of prices after it. Check data.prices.")

    clusters, rows = Clusters(table), []
    for threshold in sorted(set(thresholds)):
        third = replace(lexicon, threshold=threshold).by_share()
        relabelled = table.with_columns(label=pl.when(step="lexicon").then(third).otherwise("label"))
        rows += [{"threshold": threshold} | row for row in _agreement(relabelled, clusters)]
    agreement = pl.DataFrame(rows, schema_overrides=dict.fromkeys(NUMBERS, pl.Float64))
    agreement = agreement.sort("scope", "label", "threshold")

    counts = table.group_by("label", "outcome").len("filings").sort("label", "outcome")
    overall = agreement.filter(scope=SCOPES[0]).drop_nulls("lift")
    return Findings(
        f"Lexicon labels against a move of {100 * outcome.threshold:g}% over {outcome.horizon} days",
        _summary(agreement),
        [
            f"{table.height:,} filings. A hit is a fall after Down or a rise after Up, from the next open to "
            f"the close {outcome.horizon} days on.",
            "The base rate is the share of hits among all filings in the scope.",
            "Lift is the difference in points, with a 95% interval clustered by quarter and company.",
        ],
        {"agreement": agreement, "labels_by_outcome": counts},
        {"agreement": _plot(agreement)},
        {
            f"{label.lower()}_{name}_at_{threshold:g}": value
            for name in ("hit_rate", "base_rate", "lift")
            for label, threshold, value in overall.select("label", "threshold", name).rows()
        },
        left_out,
        data.simulated,
    )


def _agreement(table: pl.DataFrame, clusters: Clusters) -> Iterator[dict[str, Any]]:
    returns = table["forward_return"].to_numpy()
    for scope, base in zip(
        SCOPES, (np.ones(table.height, bool), (table["step"] == "lexicon").to_numpy()), strict=True
    ):
        for label, sign in (("Down", -1), ("Up", 1)):
            members = base & (table["label"] == label).to_numpy()
            hits, same_sign = (table["outcome"] == label).to_numpy().astype(float), sign * returns > 0
            means = [
                float(values[rows].mean()) if rows.any() else None
                for values in (hits, same_sign, returns)
                for rows in (members, base)
            ]
            numbers = (*means[:2], *clusters.lift(hits, members, base), *means[2:])
            yield {"scope": scope, "label": label, "filings": int(members.sum())} | dict(
                zip(NUMBERS, numbers, strict=True)
            )


def _summary(agreement: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "scope": row["scope"],
            "label": row["label"],
            "threshold": f"{row['threshold']:g}",
            "filings": f"{row['filings']:,}",
            "hit rate": percent(row["hit_rate"]),
            "base rate": percent(row["base_rate"]),
            "lift": with_margin(row["lift"], row["lift_margin"]),
        }
        for row in agreement.iter_rows(named=True)
    )


def _plot(agreement: pl.DataFrame) -> Figure:
    drawing = figure(8, 5.5)
    for axes, group in zip(
        drawing.subplots(2, 2).flat, agreement.partition_by("scope", "label"), strict=True
    ):
        scope, label = group["scope"][0], group["label"][0]
        rate, margin, base = (
            100 * group[name].to_numpy() for name in ("hit_rate", "lift_margin", "base_rate")
        )
        colour = ACCENT if label == "Down" else MODEL
        axes.errorbar(
            group["threshold"], rate, margin, fmt="o", color=colour, capsize=3, label=f"labelled {label}"
        )
        axes.plot(group["threshold"], base, "--", color=BASELINE, label="base rate")
        axes.set(
            title=f"{label}, {scope}", xlabel="threshold", ylabel="followed by that move, %", ylim=(0, None)
        )
        axes.set_xticks(group["threshold"])
        axes.legend()
    return drawing
