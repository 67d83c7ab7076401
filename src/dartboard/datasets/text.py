"""Any labelled text file."""

import re

import numpy as np
import polars as pl

from dartboard.datasets.repeats import first_alike
from dartboard.datasets.samples import Samples
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.labels.own import LABEL_DAYS, label_delay
from dartboard.outputs import Outputs

MAX_CLASSES = 200
MOVES = re.compile(
    r"up|down|rise|fall|rose|fell|gain|drop|buy|sell|winner|loser|상승|하락|급등|급락|매수|매도", re.I
)
"""Classes that were probably read off later prices."""


def build(data: Data) -> Samples:
    """A sample per distinct text. Classes are in sorted order, and letter case does not tell them apart.

    A text that nearly repeats an earlier one is left out: a split would put the two on opposite sides, and
    the model would be scored on what it had learnt by heart. A dated text's label is known `data.label_days`
    later: by default at once or, where a class is a move such as Up, after 92 days.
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
    days, moves = data.settings.get("label_days"), any(map(MOVES.fullmatch, classes))
    if moves and days is None and texts["time"].count():
        data.caveats["labels"] = (
            f"The labels look like price moves, so each counts as known {LABEL_DAYS} days after its text. "
            "data.label_days sets that."
        )
    labelled = texts.drop_nulls("label").sort("time", "line")
    distinct = labelled.filter(first_alike(labelled["text"]) == np.arange(labelled.height))
    unlabelled = texts.filter(label.is_null()).unique(["text", "time"], keep="first")
    table = (
        pl.concat([distinct, unlabelled])
        .sort("time", "line")
        .select(
            sample_id=pl.col("line").cast(pl.String),
            symbol=pl.lit(None, pl.String),
            known_at="time",
            label_end=pl.col("time") + label_delay(days, LABEL_DAYS * moves),
            target=label.replace_strict(classes, range(len(classes)), return_dtype=pl.Int64),
            text="text",
        )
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
