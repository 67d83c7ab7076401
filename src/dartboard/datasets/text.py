"""Any labelled text file."""

import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.outputs import Outputs

MAX_CLASSES = 200


def build(data: Data) -> Samples:
    """A sample per distinct text, or per text and time if the file is dated. Classes are in sorted order.

    Repeats are left out, since a random split would put one text on both sides. Labels that differ only in
    letter case are one class.
    """
    texts = data.texts
    if "label" not in texts.columns:
        raise DartboardError("The texts have no label column. Name it with data.label_column.")
    if "time" not in texts.columns:
        texts = texts.with_columns(time=pl.lit(None, pl.Datetime("us")))
    label = pl.col("label")
    texts = texts.with_row_index("line").with_columns(label.first().over(label.str.to_lowercase()))
    classes = texts["label"].drop_nulls().unique().sort().to_list()
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise DartboardError(
            f"The label column has {len(classes):,} distinct values, and 2 to {MAX_CLASSES} are needed. "
            "Check data.label_column."
        )
    distinct = texts.sort(label.is_null(), maintain_order=True).unique(["text", "time"], keep="first")
    table = distinct.sort("time", "line").select(
        sample_id=pl.col("line").cast(pl.String),
        symbol=pl.lit(None, pl.String),
        known_at="time",
        label_end="time",
        target=label.replace_strict(classes, range(len(classes)), return_dtype=pl.Int64),
        text="text",
    )
    left_out = {
        "left_out_duplicate": texts.height - table.height,
        "left_out_unlabelled": table["target"].null_count(),
    }
    return Samples(
        table,
        task="classification",
        headline="macro_f1",
        classes=tuple(classes),
        outputs=Outputs(metrics={name: float(count) for name, count in left_out.items()}),
    )
