"""A user's own labels for filings."""

from dataclasses import replace

import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.filings import in_seoul, receipt_numbers
from dartboard.data.reading.frames import Source, place_of
from dartboard.data.reading.numbers import MISSING
from dartboard.data.reading.sheet import Column, Sheet
from dartboard.data.reading.sources import sheets_with
from dartboard.data.reading.table import Reading, choose, data_rows, has, refuse_undated
from dartboard.data.reading.times import read_times

NAMES: columns.Names = {
    "filing_id": [*columns.FILINGS["filing_id"], "receipt", "sampleid", "id"],
    "label": [
        *(name for name in columns.TEXTS["label"] if name != "category"),
        "y",
        "direction",
        "정답",
        "판정",
    ],
    "label_end": ["labelend", "labeldate", "knownon", "settled", "확정일", "라벨일"],
}
ONE, ZERO = "1", "0"
"""The labels of a file that only says yes or no."""
_SPELLINGS = {
    "Up": "up u rise positive pos good bullish buy 상승 호재 긍정 매수",
    "Down": "down d fall negative neg bad bearish sell 하락 악재 부정 매도 -1",
    "Stay": "stay s flat neutral neu hold 보합 중립 유지",
    ONE: "1 true yes y 예",
    ZERO: "0 false no n 아니오",
}
_MEANS = {word: label for label, words in _SPELLINGS.items() for word in words.split()}


def labels_reading(source: Source, date_format: str | None = None) -> Reading:
    """`filing_id`, `label` and, if the file tells when each became known, `label_end`.

    Labels are Up, Down and Stay, as 1, -1 and 0 are too; or `ONE` and `ZERO`, if there is no other.
    """
    reading = Reading()

    def usable(header: list[str]) -> bool:
        return has(header, NAMES, "filing_id") and has(header, NAMES, "label")

    sheets = sheets_with(source, NAMES, usable, "receipt number with a label. Call them rcept_no and label.")
    table = reading.join((_labels(sheet, reading, date_format) for sheet in sheets), place_of(source))
    if not table["label"].drop_nulls().is_in([ONE, ZERO]).all():
        table = table.with_columns(pl.col("label").replace({ONE: "Up", ZERO: "Stay"}))
    reading.table = reading.collapse(table.sort("filing_id", maintain_order=True), ["filing_id"])
    return reading


def _labels(sheet: Sheet, reading: Reading, date_format: str | None) -> pl.DataFrame:
    fields = choose(sheet, NAMES)
    suspect = ~sheet.column(fields["filing_id"]).text().str.contains(r"^\W*\d\S*$").fill_null(False)
    sheet = replace(
        sheet,
        cells=sheet.cells.filter(
            data_rows(sheet, {"title": fields["label"]} | fields, ["title"], reading, suspect)
        ),
    )
    values = {
        "filing_id": receipt_numbers(sheet.column(fields["filing_id"])),
        "label": _meanings(sheet.column(fields["label"])),
    }
    if "label_end" in fields:
        column = sheet.column(fields["label_end"])
        values["label_end"] = ends = in_seoul(read_times(column, date_format))
        refuse_undated(
            column, ends.cast(pl.String).zip_with(values["label"].is_not_null(), values["filing_id"])
        )
    return reading.part(sheet, fields, values)


def _meanings(column: Column) -> pl.Series:
    text = column.text().str.normalize("NFKC").str.to_lowercase()
    text = text.set(text.str.contains(MISSING).fill_null(False), None)
    text = text.str.replace("−", "-").str.replace_all(r"^['+]|[.,]0+$", "")
    labels = text.replace_strict(_MEANS, default=None, return_dtype=pl.String)
    column.refuse(
        labels.is_null() & text.is_not_null(), "is no label. Write Up, Down or Stay; 1, -1 or 0; or 1 or 0."
    )
    return labels
