"""Texts, with or without labels and times."""

from dataclasses import replace

import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.frames import Source, place_of
from dartboard.data.reading.sheet import Sheet
from dartboard.data.reading.sources import sheets_with
from dartboard.data.reading.table import Reading, choose, data_rows, dated_rows, has, prose
from dartboard.data.reading.times import SEOUL, on_clock
from dartboard.errors import DartboardError


def texts_reading(
    source: Source,
    text_column: str | None = None,
    label_column: str | None = None,
    time_column: str | None = None,
    date_format: str | None = None,
) -> Reading:
    given = {"text": text_column, "label": label_column, "time": time_column}
    named = {field: str(name) for field, name in given.items() if name is not None}
    names = {field: [columns.key(name)] for field, name in named.items()}
    names |= {field: usual for field, usual in columns.TEXTS.items() if field not in named}
    reading, path = Reading(), place_of(source)
    needs = f"column {repr(text_column) if text_column else 'of text'}. Set data.text_column to one of them."
    needs += " If that row is data, the file has no header: add one."
    sheets = sheets_with(source, names, lambda header: has(header, names, "text"), needs)
    table = reading.join((_texts(sheet, names, named, reading, date_format) for sheet in sheets), path)
    if "time" in table.columns and table["time"].has_nulls():
        undated = reading.places[table.filter(pl.col("time").is_null())["sheet"][0]]
        raise DartboardError(f"{undated}: has no date column, though other files in {path} do. Add one.")
    if "label" in table.columns:  # Positive and positive are one class, spelled as it mostly is.
        table = table.with_columns(pl.col("label").mode().min().over(pl.col("label").str.to_lowercase()))
    reading.table = table.select(field for field in given if field in table.columns)
    return reading


def _texts(
    sheet: Sheet, names: columns.Names, named: dict[str, str], reading: Reading, date_format: str | None
) -> pl.DataFrame:
    fields = choose(sheet, names)
    for field in {"text", *named} - fields.keys():
        raise DartboardError(
            f"{sheet.place}: has no free column {named.get(field, field)!r}. "
            f"Set data.{field}_column to one of {', '.join(map(repr, sheet.header[:20]))}."
        )
    values = {}
    if "time" in fields:
        sheet, times = dated_rows(sheet, fields, ["text"], reading, date_format)
        values["time"] = on_clock(times, SEOUL)
    else:
        sheet = replace(sheet, cells=sheet.cells.filter(data_rows(sheet, fields, ["text"], reading)))
    values["text"] = prose(sheet.column(fields["text"]))
    if "label" in fields:
        labels = prose(sheet.column(fields["label"])).str.normalize("NFKC")
        values["label"] = labels.str.replace(r"^(-?\d+)\.0+$|^(.*\p{L})\.$", "$1$2")
    part = reading.part(sheet, fields, values)
    return reading.drop(part, part["text"].is_null(), "rows with no text")
