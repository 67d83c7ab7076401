"""Calling a label rule, and checking what it returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import polars as pl

from dartboard.errors import DartboardError

LABELS = ("Down", "Stay", "Up")
_EXPECTED = "Return a table with filing_id and label, and with label_end if it looks at later prices."


def apply_rule(
    rule: Callable[..., Any], filings: pl.DataFrame, bars: pl.DataFrame | None, **others: Any
) -> pl.DataFrame:
    """`rule(filings, bars)`, as a row per filing with `filing_id`, `label`, `label_end` and `left_out`.

    Without a `label_end`, a label counts as known at once. The rule is then tried again on the prices up to
    the middle filing's day, and refused if any label up to that day changes.
    """
    if not callable(rule):
        raise DartboardError(
            f"label is a {type(rule).__name__}, not a rule. Its _target_ must be a class whose objects can "
            "be called with filings and bars, or such a function with _partial_: true."
        )
    labels = _checked(rule(filings, bars, **others), filings, rule)
    if "label_end" not in labels.columns:
        if bars is not None and getattr(rule, "needs_prices", True):
            _refuse_looking_ahead(
                lambda *tables: _checked(rule(*tables, **others), tables[0], rule), filings, bars, labels
            )
        labels = labels.with_columns(label_end=filings["time"])
    undated = labels["label"].is_not_null() & ~(
        labels["label_end"] >= filings["time"].dt.truncate("1d")
    ).fill_null(False)
    if undated.any():
        raise DartboardError(
            f"The label rule {_name(rule)} gave filing {filings['filing_id'].filter(undated)[0]} no "
            "label_end, or one before the filing. Give the time of the last bar that the label looked at."
        )
    return labels if "left_out" in labels.columns else labels.with_columns(left_out=pl.lit(None, pl.String))


def _checked(result: Any, filings: pl.DataFrame, rule: Any) -> pl.DataFrame:
    """The rule's table in the filings' order. A filing that it does not name has no label."""
    place = f"The label rule {_name(rule)}"
    if not isinstance(result, dict) and not hasattr(result, "columns"):
        raise DartboardError(f"{place} returned a {type(result).__name__}. {_EXPECTED}")
    table = result.collect() if isinstance(result, pl.LazyFrame) else pl.DataFrame(result)
    if missing := [name for name in ("filing_id", "label") if name not in table.columns]:
        raise DartboardError(f"{place} returned no column {missing[0]}. {_EXPECTED}")
    table = table.with_columns(
        pl.col("filing_id").cast(pl.String), pl.col("label").cast(pl.String).str.to_titlecase()
    )
    if len(odd := table["label"].drop_nulls().filter(~table["label"].drop_nulls().is_in(LABELS))):
        raise DartboardError(f"{place} returned the label {odd[0]!r}. Give Down, Stay, Up, or null for none.")
    if "label_end" in table.columns:
        if table["label_end"].dtype not in (pl.Date, pl.Datetime, pl.Null):
            raise DartboardError(f"{place} returned a label_end of {table['label_end'].dtype}. Give dates.")
        table = table.with_columns(pl.col("label_end").cast(pl.Datetime("us")))
    if table["filing_id"].equals(filings["filing_id"]):
        return table
    if (strange := table.join(filings, on="filing_id", how="anti")).height:
        raise DartboardError(
            f"{place} returned the filing_id {strange['filing_id'][0]}, which no filing has. Copy theirs."
        )
    if table.n_unique(["filing_id", "label"]) > table.n_unique("filing_id"):
        raise DartboardError(f"{place} gave one filing two labels. Return a row for each filing.")
    once = table.unique("filing_id", keep="first")
    return filings.select("filing_id").join(once, on="filing_id", how="left", maintain_order="left")


def _refuse_looking_ahead(
    rule: Callable[..., pl.DataFrame], filings: pl.DataFrame, bars: pl.DataFrame, labels: pl.DataFrame
) -> None:
    times = filings["time"].filter(labels["label"].is_not_null()).sort()
    if times.is_empty():
        return
    cut = times[len(times) // 2]
    early = filings["time"] <= cut
    try:
        same = rule(filings.filter(early), bars.filter(pl.col("time") <= cut))["label"].equals(
            labels["label"].filter(early)
        )
    except LookupError:  # It asked for a bar that was not there.
        same = False
    if not same:
        raise DartboardError(
            "The label rule's labels change when later prices and filings are removed, but it returns no "
            "label_end, so models would train on the future. Return label_end: when each label became known."
        )


def _name(rule: Any) -> str:
    rule = getattr(rule, "func", rule)
    return getattr(rule, "__name__", type(rule).__name__)
