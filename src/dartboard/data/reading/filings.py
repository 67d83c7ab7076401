"""Filing lists."""

import hashlib
from datetime import time
from pathlib import Path

import polars as pl

from dartboard.data.bodies import read_bodies
from dartboard.data.markup import MARKUP_START, markup_text
from dartboard.data.reading import columns
from dartboard.data.reading.files import existing
from dartboard.data.reading.frames import Source, is_path, place_of
from dartboard.data.reading.numbers import unabridged
from dartboard.data.reading.sheet import Column, Sheet
from dartboard.data.reading.sources import sheets_with
from dartboard.data.reading.symbols import read_symbol_column
from dartboard.data.reading.table import Fields, Reading, choose, dated_rows, has, prose
from dartboard.data.reading.times import SEOUL, looks_like_time, on_clock, read_clock, read_times
from dartboard.errors import DartboardError

COLUMNS = ["filing_id", "symbol", "time", "company", "title", "category", "body"]
_CATEGORY_NAMES = {
    "A": "정기공시", "B": "주요사항보고", "C": "발행공시", "D": "지분공시", "E": "기타공시",
    "F": "외부감사", "G": "펀드공시", "H": "자산유동화", "I": "거래소공시", "J": "공정위공시",
}  # fmt: skip
_CATEGORY_TITLES = {
    "B": "주요사항보고서",
    "A": "(사업|반기|분기)보고서",
    "C": "증권신고서|투자설명서|증권발행실적보고서|일괄신고|소액공모"
    "|철회신고서|효력발생안내|정정신고서제출요구",
    "D": "주식등의대량보유|임원.?주요주주|의결권대리행사|공개매수",
    "E": "자기주식(취득|처분)결과|신탁계약|합병등종료|주주총회소집공고|주식매수선택권부여에관한|사외이사",
    "F": "(연결|결합)?감사보고서(\\(|$)",
    "J": "대규모기업집단|특수관계인|동일인|계열금융회사|약관에의한"
    "|지급수단별|임원의변동|최대주주등의주식보유",
}


def bodies_beside(path: Path) -> list[Path]:
    """The bodies that a list of filings, or a folder of lists, comes with. The first is read."""
    folder = path if path.is_dir() else path.parent
    return [source for source in (folder / "bodies", folder / "bodies.zip") if source.exists()]


def filings_reading(
    source: Source, bodies: str | Path | None = None, date_format: str | None = None
) -> Reading:
    reading, path = Reading(), place_of(source)
    needs = "title of a filing. Call its column report_nm, 보고서명 or title."
    sheets = sheets_with(source, columns.FILINGS, lambda names: has(names, columns.FILINGS, "title"), needs)
    table = reading.join((_filings(sheet, reading, date_format) for sheet in sheets), path)
    # One list may give a filing's time of day, and another only its date.
    timed = pl.col("time").max().over("filing_id", pl.col("time").dt.date())
    table = table.with_columns(time=timed).sort("filing_id", maintain_order=True)
    # DART lists one filing under several categories, and under whatever its company is called that day.
    table = reading.collapse(table, ["filing_id"], free=["category", "company"])

    beside = bodies_beside(existing(source)) if is_path(source) else []
    if sources := beside if bodies is None else [existing(bodies)]:
        wanted = table.filter(pl.col("body").is_null() | (bodies is not None))["filing_id"]
        texts = read_bodies(sources[0], set(wanted))
        if bodies is not None and not texts:
            raise DartboardError(
                f"{bodies}: has no body of a filing in {path}. Name each <rcept_no>.xml or .zip."
            )
        if texts:
            reading.note("body", str(sources[0]))
            found = pl.DataFrame({"filing_id": list(texts), "body": list(texts.values())})
            table = table.update(found.with_columns(pl.col("body").replace("", None)), on="filing_id")
    reading.table = table.select(COLUMNS).sort("time", "filing_id")
    return reading


def _filings(sheet: Sheet, reading: Reading, date_format: str | None) -> pl.DataFrame:
    fields = choose(sheet, columns.FILINGS)
    if "time" not in fields:  # The date inside a receipt number can be earlier than the filing was public.
        raise DartboardError(f"{sheet.place}: has no receipt date. Call it rcept_dt, 접수일자 or date.")
    sheet, times = dated_rows(sheet, fields, ["title"], reading, date_format)
    nothing = pl.repeat(None, times.height, dtype=pl.String, eager=True)
    values = {
        name: prose(sheet.column(fields[name])) if name in fields else nothing
        for name in ("company", "title", "body")
    }
    sheet.column(fields["title"]).refuse(
        values["title"].is_null(), "should be the filing's title. Fill it in."
    )
    values["time"] = _times(sheet, fields, times, date_format)
    values["symbol"] = read_symbol_column(sheet.column(fields["symbol"])) if "symbol" in fields else nothing
    values["filing_id"] = _ids(sheet, fields, values, reading)
    values["category"] = _categories(sheet, fields, values, reading)
    if len(rows := values["body"].str.contains(MARKUP_START).arg_true()):
        texts = [markup_text(values["body"][row], sheet.at(row)) or None for row in rows]
        values["body"] = values["body"].clone().scatter(rows, pl.Series(texts, dtype=pl.String))
    return reading.part(sheet, fields, values)


def _times(sheet: Sheet, fields: Fields, times: pl.DataFrame, date_format: str | None) -> pl.Series:
    """Seoul's time, with the time of day from a column of its own if there is one. A date stays midnight."""
    moments = in_seoul(times)
    if "clock" not in fields or (moments.dt.time() != time(0)).any():
        fields.pop("clock", None)
        return moments
    column = sheet.column(fields["clock"])
    first = next(iter(column.text().drop_nulls().head(1)), "")
    if not looks_like_time(first) or first.startswith("1899"):
        return moments + read_clock(column)
    stamps = in_seoul(read_times(column, date_format))
    return stamps.zip_with((stamps.dt.date() == moments.dt.date()).fill_null(False), moments)


def in_seoul(times: pl.DataFrame) -> pl.Series:
    """A date that was stored as midnight in UTC is no filing at 09:00."""
    moments = on_clock(times, SEOUL)
    dated = (times["time"].dt.time() == time(0)).fill_null(False)
    if moments.n_unique() > 1 and (moments.dt.time() == time(9)).all():
        return moments.dt.truncate("1d")
    return moments.dt.truncate("1d").zip_with(dated, moments)


def _digests(values: dict[str, pl.Series]) -> pl.Series:
    """The first of a day's like filings has the id that its date alone would give it."""
    rows = pl.DataFrame(values)
    day = pl.col("time").dt.truncate("1d")
    first = pl.col("time") == pl.col("time").min().over(day, "company", "title", "body", "symbol")
    rows = rows.with_columns(time=pl.when(first).then(day).otherwise("time"))
    return pl.Series(
        (hashlib.sha256(repr(row).encode()).hexdigest()[:16] for row in rows.iter_rows()), dtype=pl.String
    )


def _ids(sheet: Sheet, fields: Fields, values: dict[str, pl.Series], reading: Reading) -> pl.Series:
    if "filing_id" not in fields:
        reading.note("filing_id", "a digest of each row")
        return _digests(values)
    return receipt_numbers(sheet.column(fields["filing_id"]))


def receipt_numbers(column: Column) -> pl.Series:
    """As DART writes them, whatever a spreadsheet has made of them. Any other id stays as it is."""
    ids = unabridged(column.text().str.normalize("NFKC")).str.replace(r"\.0+$", "").str.strip_chars("='\"")
    ids = ids.zip_with(
        ~ids.str.contains(r"^\d{1,3}([,. ]\d{3})+$").fill_null(False), ids.str.replace_all("[,. ]", "")
    )
    column.refuse(ids.is_null(), "should be the receipt number. Fill it in.")
    column.refuse(
        ids.str.contains(r"^\d[.,]\d+[eE]\+?\d+$"),
        "is a receipt number that a spreadsheet has rounded. Save the list with this column as text.",
    )
    return ids


def _categories(sheet: Sheet, fields: Fields, values: dict[str, pl.Series], reading: Reading) -> pl.Series:
    """DART's letter. Its list service gives none, so a list without one has it inferred."""
    numbered = "filing_id" in fields and columns.key(sheet.header[fields["filing_id"]]) in (
        "rceptno",
        "rcpno",
    )
    if "category" in fields:
        given = prose(sheet.column(fields["category"])).str.to_uppercase().str.replace_all(" ", "")
        named = (
            pl.when(pl.first().str.starts_with(name)).then(pl.lit(letter))
            for letter, name in _CATEGORY_NAMES.items()
        )
        letters = (
            given.to_frame()
            .select(pl.coalesce(pl.first().str.extract(r"^([A-J])(\d{3})?$"), *named))
            .to_series()
        )
        if letters.count() == given.count():
            return letters
        if letters.count():
            return letters.fill_null(_inferred(values, numbered, reading).set(given.is_null(), None))
        del fields["category"]
    return _inferred(values, numbered, reading)


def _inferred(values: dict[str, pl.Series], numbered: bool, reading: Reading) -> pl.Series:
    """DART's receipt numbers mark the exchange's filings. With none, so does a title that is no DART form."""
    reading.note("category", "inferred from titles and receipt numbers")
    title = pl.col("title").str.replace_all(r"^(\s*\[[^\]]*\])+|\s", "")
    marked = pl.col("filing_id").str.contains(r"^\d{8}[89]\d{5}$")
    titled = (
        pl.when(title.str.contains(f"^({words})")).then(pl.lit(letter))
        for letter, words in _CATEGORY_TITLES.items()
    )
    # The exchange's own receipt numbers look like DART's, but mark nothing.
    of_dart = pl.col("filing_id").str.contains(r"^\d{14}$") & (marked.any() | numbered)
    exchange = pl.lit("I")
    letters = pl.coalesce(pl.when(marked).then(exchange), *titled, pl.when(~of_dart).then(exchange))
    return pl.DataFrame(values).select(letters).to_series()
