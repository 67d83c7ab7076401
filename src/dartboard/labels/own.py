"""Labels that the user made, set beside the filings as a rule's are."""

from datetime import timedelta

import polars as pl

from dartboard.data.reading.labels import ONE, ZERO
from dartboard.errors import DartboardError

LABEL_DAYS = 92
"""A label may have been read off later prices. A quarter covers a horizon of 60 trading days."""


def own_labels(labels: pl.DataFrame, filings: pl.DataFrame, days: int | None, one: str) -> pl.DataFrame:
    """A row for each filing, with `filing_id`, `label`, `label_end` and `left_out`.

    Without a `label_end` of its own, a label is known `days` after its filing. In a file of yes and no, yes
    is the label `one`.
    """
    delay = label_delay(days)
    if days is not None and "label_end" in labels.columns:
        raise DartboardError(
            "data.label_days would have no effect, as data.labels has a label_end. Drop one."
        )
    table = filings.select("filing_id", "time").join(
        labels, on="filing_id", how="left", maintain_order="left"
    )
    if not table["label"].count():
        raise DartboardError(
            f"data.labels labels none of the filings: they begin with {labels['filing_id'][0]} "
            f"and {filings['filing_id'][0]}. Give both the same receipt numbers."
        )
    if "label_end" not in table.columns:
        table = table.with_columns(label_end=pl.col("time") + delay)
    if (early := table.filter(pl.col("label_end") < pl.col("time").dt.truncate("1d"))).height:
        raise DartboardError(
            f"data.labels: the label_end of {early['filing_id'][0]} is before its filing. Give the date on "
            "which the label became known."
        )
    return table.select(
        "filing_id",
        label=pl.col("label").replace({ONE: one, ZERO: "Stay"}),
        label_end=pl.when(pl.col("label").is_not_null()).then(pl.max_horizontal("label_end", "time")),
        left_out=pl.lit(None, pl.String),
    )


def label_delay(days: int | None, default: int = LABEL_DAYS) -> timedelta:
    """From a text to its label, by `data.label_days`."""
    if days is not None and (type(days) is not int or not 0 <= days <= 3650):
        raise DartboardError(f"data.label_days={days} must be a whole number of days, 0 to 3650.")
    return timedelta(days=default if days is None else days)


def how_taken(labels: pl.DataFrame, days: int | None, one: str) -> str:
    """What was assumed of the file, as sentences; empty if nothing was."""
    said = [f"A label of 1 in data.labels is taken to mean {one}."] * (ONE in labels["label"])
    if days is None and "label_end" not in labels.columns:
        said.append(
            f"Each of data.labels counts as known {LABEL_DAYS} days after its filing, in case it comes from "
            "later prices. data.label_days, or a column label_end, sets that."
        )
    return " ".join(said)
