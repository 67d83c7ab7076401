"""Predictions that were made elsewhere: whom each is about, when it was made, and what it says."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from dartboard.data.reading import columns
from dartboard.data.reading.files import existing
from dartboard.data.reading.filings import receipt_numbers
from dartboard.data.reading.formats import file_sheets, table_files
from dartboard.data.reading.frames import UNNAMED, Source, frame_sheet, is_path, place_of
from dartboard.data.reading.numbers import MISSING, read_numbers
from dartboard.data.reading.sheet import Column, Sheet
from dartboard.data.reading.symbols import CODE, date_in, is_korean, read_symbol_column, symbol_in
from dartboard.data.reading.table import Fields, Reading, choose, data_rows, dated_rows, prose, with_index
from dartboard.data.reading.times import SEOUL, check_zone, on_clock, period_ends, read_clock
from dartboard.data.reading.wide import lengthened
from dartboard.errors import DartboardError, some

KEYS = {
    "sample_id": ["sampleid", *columns.FILINGS["filing_id"]],
    "symbol": [*columns.SYMBOLS["symbol"], "asset", "stock", "coin", "종목", "market", "uniqueid"],
    "time": ["knownat", "cutoff", "asof", *columns.FILINGS["time"], "ds", "month", "년월", "연월"],
    "clock": columns.PRICES["clock"],
    "text": [*columns.TEXTS["text"], *columns.FILINGS["title"]],
    "horizon": ["horizon", "step", "h"],
    "fold": ["fold"],
}
_SAID = {
    "score": "score scores signal alpha factor probability proba prob 점수 스코어 신호 시그널 확률",
    "prediction": """prediction predictions pred preds predicted ypred yhat forecast predictedlabel predlabel
        predictedclass answer output position rating action 예측 예측값 판단 포지션""",
    "tone": "sentiment sentimentscore tone polarity 감성 감정 감성점수",
    "label": "label class 라벨 레이블",
    "confidence": "confidence certainty 신뢰도 확신도",
    "lower": "lower yhatlower",
    "upper": "upper yhatupper",
}
SAID = {name: spellings.split() for name, spellings in _SAID.items()}
_UNTESTED = {"intrainingperiod": "rows from the model's training period", "late": "rows recorded late"}
_NO_SCORE = r"|unnamed\d+|index|level\d|id|no|번호|target|y|ytrue|actual|truth|forwardreturn|labelend"
_NUMBER = r"^[^\p{L}]*\d[^\p{L}]*([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Wanted:
    """What the reader must know of the samples, and the user's settings for the file."""

    classes: Sequence[str] = ()
    symbols: Collection[str] = ()
    column: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    decimal: str | None = None


def signal_reading(source: Source, wanted: Wanted) -> Reading:
    """Its table has whichever of `KEYS` and of `Said`'s columns the source has, and each row's place."""
    check_zone(wanted.timezone)
    reading, place = Reading(), place_of(source)
    parts = [_rows(sheet, reading, wanted) for sheet in _sheets(source, wanted)]
    for part, where in zip(parts, reading.places, strict=True):
        if part.schema != parts[0].schema:
            raise DartboardError(
                f"{where}: has other columns than {reading.places[0]}. Keep each signal in a file or a "
                "folder of its own."
            )
    table = reading.join(parts, place)
    said = [name for name in table.columns if re.fullmatch(r"score(_\d+)?|prediction|tone|class", name)]
    table = reading.drop(
        table, table.select(pl.any_horizontal(pl.col(said).is_null())).to_series(), "blank scores"
    )
    reading.table = reading.join([table], place)
    return reading


def _sheets(source: Source, wanted: Wanted) -> Iterator[Sheet]:
    """In long form. Of a workbook's sheets, those that have no key are notes."""
    named = {name for names in (*SAID.values(), *_class_columns(wanted).values()) for name in names}
    named |= {columns.key(wanted.column)} if wanted.column else set()
    known = columns.KNOWN | columns.vocabulary(KEYS) | named
    files = table_files(existing(source)) if is_path(source) else []
    for sheets in (file_sheets(file, known) for file in files) if files else [[frame_sheet(source, known)]]:
        sheets = [
            sheet
            if named & {*map(columns.key, sheet.header)} and len(set(sheet.tickers)) < 2
            else replace(lengthened(replace(sheet, names=()), "score"), names=sheet.names)
            for sheet in sheets
        ]
        yield from [sheet for sheet in sheets if with_index(sheet, choose(sheet, KEYS))] or sheets[:1]
        if not sheets:
            raise DartboardError(f"{source}: holds no table. Export it again.")


def _class_columns(wanted: Wanted) -> dict[str, list[str]]:
    prefixes = ("score", "prob", "proba", "probability", "p", "")
    return {
        f"score_{index}": [prefix + columns.key(name) for prefix in prefixes]
        for index, name in enumerate(wanted.classes)
        if not re.fullmatch(r"[-+.\d]*", name)
    }


def _rows(sheet: Sheet, reading: Reading, wanted: Wanted) -> pl.DataFrame:
    fields = _fields(sheet, wanted)
    content = [*(name for name in fields if name not in KEYS), "symbol", "text", "sample_id"]
    values: dict[str, pl.Series] = {}
    if "time" in fields or ("symbol" in fields and date_in(sheet.names)):
        sheet, times = dated_rows(_month_ends(sheet, fields), fields, content, reading, wanted.date_format)
    else:
        sheet, times = (
            replace(sheet, cells=sheet.cells.filter(data_rows(sheet, fields, content, reading))),
            None,
        )
    if "sample_id" in fields:
        values["sample_id"] = receipt_numbers(sheet.column(fields["sample_id"]))
    if "text" in fields:
        values["text"] = prose(sheet.column(fields["text"]))
    if "symbol" in fields:
        values["symbol"] = read_symbol_column(sheet.column(fields["symbol"]))
    elif (name := symbol_in(sheet.names)) != UNNAMED and (name in wanted.symbols or re.fullmatch(CODE, name)):
        values["symbol"] = pl.repeat(name, sheet.cells.height, eager=True)
    if times is not None:
        values["time"] = _on_market_clock(sheet, fields, times, wanted)
    if not {"sample_id", "text", "time"} & values.keys():
        raise DartboardError(
            f"{sheet.place}: found {_listed(sheet.header)}, but nothing that says which sample a row is "
            "about. Add columns date and symbol, a column of receipt numbers, or one of the texts."
        )
    others = [name for name in fields if name not in ("sample_id", "text", "symbol", "time", "clock")]
    worded = [
        name for name in others if name in ("prediction", "tone") and _is_worded(sheet.column(fields[name]))
    ]
    numbers = read_numbers({k: sheet.column(fields[k]) for k in others if k not in worded}, wanted.decimal)
    for name, found in numbers.items():
        # A model gives a class that it never met the lowest score there could be.
        endless = found.is_infinite() & ((found > 0) | (not name.startswith("score_")))
        sheet.column(fields[name]).refuse(endless, "is no usable score. Correct it, or leave it empty.")
        values[name] = found.cast(pl.Int64) if name in ("class", "fold", "horizon") else found
    for name in worded[:1]:
        text = prose(sheet.column(fields[name]))
        values["prediction"] = text.set(text.str.contains(MISSING).fill_null(False), None)
    part = reading.part(sheet, fields, values)
    untested = [
        (sheet.column(position).text().str.to_lowercase().is_in(["true", "1"]).fill_null(False), reason)
        for position, name in enumerate(sheet.header)
        if (reason := _UNTESTED.get(columns.key(name)))
    ]
    return reading.drop(part, *untested[0]) if untested else part


def _fields(sheet: Sheet, wanted: Wanted) -> Fields:
    if wanted.column is None or sheet.was_wide:
        keys = _keys(sheet)
        return keys | _said(_without(sheet, keys), keys, wanted)
    if not (found := columns.candidates(sheet.header, [columns.key(wanted.column)])):
        raise DartboardError(
            f"{sheet.place}: has no column {wanted.column!r}. Set column to one of {_listed(sheet.header)}."
        )
    return _keys(_without(sheet, {"": found[0]})) | {"prediction": found[0]}


def _keys(sheet: Sheet) -> Fields:
    keys = with_index(sheet, choose(sheet, KEYS))
    for position in columns.candidates(
        sheet.header, ["id"]
    ):  # Any other id could be a row number of any kind.
        if sheet.column(position).text().str.contains(r"^20\d{12}$").all():
            keys.setdefault("sample_id", position)
    # The samples of an undated dataset have an empty time and symbol.
    return {k: at for k, at in keys.items() if sheet.cells.is_empty() or sheet.column(at).text().count()}


def _said(sheet: Sheet, keys: Fields, wanted: Wanted) -> Fields:
    """`sheet` has no names left for the `keys`."""
    header = sheet.header
    if {"sample_id", "fold"} <= keys.keys() and {"prediction", "score", "target"} <= {*header}:
        own = r"score(_\d+)?|prediction|lower|upper|baseline_without_text_\w+"
        fields = {name: at for at, name in enumerate(header) if re.fullmatch(own, name)}
        return {
            "class" if wanted.classes and name == "prediction" else name: at for name, at in fields.items()
        }
    if sheet.was_wide and len(header) == 3:
        return {"prediction": 2}
    fields = choose(sheet, SAID | _class_columns(wanted))
    if len(wanted.classes) > 2 and not all(
        f"score_{index}" in fields for index in range(len(wanted.classes))
    ):
        fields = {name: at for name, at in fields.items() if name in SAID}
    fields.pop("score_0" if len(wanted.classes) == 2 else "", None)
    label = fields.pop("label", None)
    answers = fields.keys() - {"confidence", "lower", "upper"}
    # Beside a prediction, a label is the truth. Beside its own confidence, it is a text pipeline's answer.
    if label is not None and (
        not answers or (answers == {"score"} and _is_sure(sheet, label, fields, wanted))
    ):
        return fields | {"prediction": label}
    named = [at for at, name in enumerate(header) if columns.key(name) in SAID["score"] + SAID["prediction"]]
    rivals = (
        [at for at in named if at not in fields.values()] if "score" not in map(columns.key, header) else []
    )
    if answers and not rivals:
        return fields
    rest = [
        at
        for at, name in enumerate(header)
        if not re.fullmatch(_NO_SCORE, columns.key(name)) and at not in fields.values()
        if columns.candidates([name], ["close", *columns.PRICES["name"]]) == [] or sheet.unit == "row"
    ]
    numeric = [at for at in rest if not _is_worded(sheet.column(at))]
    choices = named if rivals else numeric or rest
    if len(choices) == 1 and columns.key(header[choices[0]]) in ("rank", "ranking", "순위"):
        raise DartboardError(
            f"{sheet.place}: a {header[choices[0]]} of 1 could be the best or the worst. Set column to it, "
            "and reverse too if 1 is the best."
        )
    if len(choices) != 1:
        found = f"{_listed([header[at] for at in choices])} could each be" if choices else "no column holds"
        raise DartboardError(f"{sheet.place}: {found} the score. Call one score, or set column to its name.")
    return fields | {"prediction": choices[0]}


def _is_sure(sheet: Sheet, label: int, fields: Fields, wanted: Wanted) -> bool:
    """Whether the labels are words, and each score is as high as the likeliest of them must be."""
    if not _is_worded(sheet.column(label)):
        return False
    score = read_numbers({"score": sheet.column(fields["score"])}, wanted.decimal)["score"]
    return bool(score.is_between(1 / max(2, sheet.column(label).text().n_unique()), 1).all())


def _is_worded(column: Column) -> bool:
    if column.values.dtype.is_numeric():
        return False
    text = column.text().drop_nulls()
    text = text.filter(~text.str.contains(MISSING))
    return 2 * int(text.str.contains(_NUMBER).sum()) < len(text)


def _month_ends(sheet: Sheet, fields: Fields) -> Sheet:
    """A score of 2024-03 is known at that month's end."""
    if "time" not in fields or (column := sheet.column(fields["time"])).values.dtype.is_temporal():
        return sheet
    if not column.text().str.contains(r"^(19|20)\d\d([-./]?(0[1-9]|1[0-2])|년 ?\d\d?월|-?Q[1-4])$").all():
        return sheet
    return replace(sheet, cells=sheet.cells.with_columns(period_ends(column, None).alias(column.values.name)))


def _on_market_clock(sheet: Sheet, fields: Fields, times: pl.DataFrame, wanted: Wanted) -> pl.Series:
    """Midnights stand for their dates, whatever zone they are given in."""
    dates_only = (times["time"] == times["time"].dt.truncate("1d")).all()
    if dates_only and "clock" in fields:
        clock = sheet.column(fields["clock"])
        times = times.select(pl.all() + read_clock(clock))
    elif dates_only:
        return times["time"]
    zone = wanted.timezone
    if zone is None and "utc" in times.columns and times["utc"].count():
        if not (wanted.symbols and is_korean(pl.Series(list(wanted.symbols)))):
            raise DartboardError(
                f"{sheet.place}: its times have a zone, and the prices' clock is not known. "
                "Set timezone (data.timezone) to the zone of the prices, such as UTC or Asia/Seoul."
            )
        zone = SEOUL
    return on_clock(times, zone)


def _without(sheet: Sheet, fields: Fields) -> Sheet:
    return replace(
        sheet, header=["" if at in fields.values() else name for at, name in enumerate(sheet.header)]
    )


def _listed(header: Sequence[str]) -> str:
    return some([repr(name[:30]) for name in header if name]) or "no header"
