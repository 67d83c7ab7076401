"""Which columns of an outside signal are its keys, and which say something."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from dartboard.data.reading import columns
from dartboard.data.reading.numbers import MISSING, read_numbers
from dartboard.data.reading.sheet import Column, Sheet
from dartboard.data.reading.table import Fields, choose, with_index
from dartboard.errors import DartboardError, some

KEYS = {
    "sample_id": ["sampleid", *columns.FILINGS["filing_id"]],
    "symbol": [*columns.SYMBOLS["symbol"], "asset", "stock", "coin", "종목", "market", "uniqueid"],
    "time": [
        *columns.FUNDAMENTALS["published"],
        *("cutoff", "asof", "asofdate", "signaldate", "rebalancedate"),
        *columns.FILINGS["time"],
        *("ds", "month", "년월", "연월"),
    ],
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
_NO_SCORE = r"|unnamed\d+|index|level\d|id|no|번호|target|y|ytrue|actual|truth|forwardreturn|labelend|horizon"
_NUMBER = r"^[^\p{L}]*\d[^\p{L}]*([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Wanted:
    """What the reader must know of the samples, and the user's settings for the file."""

    classes: Sequence[str] = ()
    symbols: Collection[str] = ()
    horizons: bool = False
    """Whether a sample has a row for each step ahead."""
    column: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    decimal: str | None = None


def class_columns(wanted: Wanted) -> dict[str, list[str]]:
    """Such as prob_positive. Without its sign, a class of -1 could not be told from one of 1."""
    prefixes, names = ("score", "prob", "proba", "probability", "p"), [*map(columns.key, wanted.classes)]
    found = {
        f"score_{index}": [prefix + name for prefix in prefixes] + [name] * (not name.isdigit())
        for index, name in enumerate(names)
        if names.count(name) == 1
    }
    if len(found) == 2 and not names[1].isdigit():
        found["score_1"] += [f"{prefix}1" for prefix in prefixes[1:]]
    return found


def signal_fields(sheet: Sheet, wanted: Wanted) -> Fields:
    if wanted.column is None or sheet.was_wide:
        keys = _keys(sheet, wanted)
        return keys | _said(without(sheet, keys), keys, wanted)
    if not (found := columns.candidates(sheet.header, [columns.key(wanted.column)])):
        raise DartboardError(
            f"{sheet.place}: has no column {wanted.column!r}. Set column to one of {listed(sheet.header)}."
        )
    return _keys(without(sheet, {"": found[0]}), wanted) | {"prediction": found[0]}


def _keys(sheet: Sheet, wanted: Wanted) -> Fields:
    keys = with_index(sheet, choose(sheet, KEYS))
    if not wanted.horizons:
        keys.pop("horizon", None)
    for position in columns.candidates(
        sheet.header, ["id"]
    ):  # Any other id could be a row number of any kind.
        if sheet.column(position).text().str.contains(r"^20\d{12}$").all():
            keys.setdefault("sample_id", position)
    # The samples of an undated dataset have an empty time and symbol.
    return {k: at for k, at in keys.items() if sheet.cells.is_empty() or _filled(sheet.column(at))}


def _filled(column: Column) -> bool:
    return any(
        replace(column, values=part).text().count() for part in (column.values[:100], column.values[100:])
    )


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
    fields = choose(sheet, SAID | class_columns(wanted))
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
    numeric = [at for at in rest if not is_worded(sheet.column(at))]
    choices = named if rivals else numeric or rest
    if len(choices) == 1 and columns.key(header[choices[0]]) in ("rank", "ranking", "순위"):
        raise DartboardError(
            f"{sheet.place}: a {header[choices[0]]} of 1 could be the best or the worst. Set column to it, "
            "and reverse too if 1 is the best."
        )
    if len(choices) != 1:
        found = f"{listed([header[at] for at in choices])} could each be" if choices else "no column holds"
        raise DartboardError(f"{sheet.place}: {found} the score. Call one score, or set column to its name.")
    return fields | {"prediction": choices[0]}


def _is_sure(sheet: Sheet, label: int, fields: Fields, wanted: Wanted) -> bool:
    """Whether the labels are words, and each score is as high as the likeliest of them must be."""
    if not is_worded(sheet.column(label)):
        return False
    score = read_numbers({"score": sheet.column(fields["score"])}, wanted.decimal)["score"]
    return bool(score.is_between(1 / max(2, sheet.column(label).text().n_unique()), 1).all())


def is_worded(column: Column) -> bool:
    if column.values.dtype.is_numeric():
        return False
    text = column.text().drop_nulls()
    text = text.filter(~text.str.contains(MISSING))
    return 2 * int(text.str.contains(_NUMBER).sum()) < len(text)


def without(sheet: Sheet, fields: Fields) -> Sheet:
    return replace(
        sheet, header=["" if at in fields.values() else name for at, name in enumerate(sheet.header)]
    )


def listed(header: Sequence[str]) -> str:
    return some([repr(name[:30]) for name in header if name]) or "no header"
