"""Dates and times as people and services write them."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from dartboard.data.reading.columns import is_utc
from dartboard.data.reading.numbers import unabridged
from dartboard.data.reading.sheet import Column
from dartboard.errors import DartboardError

TIME = pl.Datetime("us")
EARLIEST, LATEST = datetime(1800, 1, 1), datetime(2200, 1, 1)
SEOUL = "Asia/Seoul"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*\.?"
_USUAL = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}/\d\d/\d\d": "%Y/%m/%d",
    r"\d{4}\.\d\d\.\d\d": "%Y.%m.%d",
    r"\d{4}-\d\d-\d\d \d\d:\d\d": "%Y-%m-%d %H:%M",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "%Y-%m-%d %H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?": "%Y-%m-%dT%H:%M:%S%.f",
}
_WEEKDAY = r"\(?[월화수목금토일]요일\)?|\([월화수목금토일]\)|\(?\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b\)?,?"
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)[t ]?(?:(\d\d):?(\d\d):?(\d\d)?)?(z?)$"
_UNPADDED = r"^(20[0-3]\d(?:0[1-9]|1[0-2])[0-3]\d) ?(9[0-5]\d(?:[0-5]\d)?)$"  # 20240304901
_CLOCK = (
    r"(?<before>오전|오후)?\s*(?<hour>\d{1,2})\s*[:시]\s*(?<minute>\d{1,2})분?"
    r"(?:[: ]\s*(?<second>\d{1,2}(?:\.\d+)?)초?)?\s*(?<after>am|pm)?"
)
_SPELLED = (
    r"^(?<a>\d{4}|\d{1,2})\s*[-/.년 ]\s*(?<b>\d{1,2})\s*[-/.월 ]\s*(?<c>\d{4}|\d{1,2})\s*[.일]?"
    rf"(?:[t,\s]*{_CLOCK})?\s*(?<zone>z|utc|gmt|kst)?\s*(?:(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?$"
)
_ORDERS = {"abc": "%y/%m/%d", "cba": "%d/%m/%Y", "cab": "%m/%d/%Y"}
"""Which parts are the year, month and day."""
ENOUGH_TO_SORT = 20


def looks_like_time(cell: str) -> bool:
    if re.fullmatch(r"(?i)(1\.9|2\.0)\d\d(0[1-9]|1[0-2])[0-3]\d?0*e\+0?7|(19|20)\d{6}\.0", cell):
        return True
    start = rf"\d{{1,4}} ?[-/.년] ?\d\d? ?[-/.월] ?\d|(\d\d?[ -])?{_MONTH}[ -]\d"
    return bool(
        re.match(
            rf"{start}|(19|20)\d{{6}}([t ]?\d{{3,6}})?$|1\d{{9}}(\d{{3}}){{0,3}}$|9\d{{11}}$", cell.lower()
        )
    )


def check_zone(zone: str | None) -> None:
    try:
        if zone is not None:
            pl.Series([EARLIEST]).dt.replace_time_zone("UTC").dt.convert_time_zone(ZoneInfo(zone).key)
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError, pl.exceptions.PolarsError):
        raise DartboardError(f"data.timezone={zone} is not known. Name one such as {SEOUL} or UTC.") from None


def read_times(column: Column, date_format: str | None) -> pl.DataFrame:
    """`time` as the file's clock shows it, null where a cell is no time; and `utc`, if the file has zones."""
    values = column.values
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        utc = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        times = pl.DataFrame({"time": values.dt.replace_time_zone(None), "utc": utc}).cast(TIME)
    elif values.dtype in (pl.Date, pl.Datetime):
        times = values.cast(TIME, strict=False).to_frame("time")
    elif (usual := _usual(values, date_format)) is not None:
        times = usual.to_frame("time")
    else:
        text = column.text()
        distinct = text.drop_nulls().unique(maintain_order=True)
        parsed = _distinct_times(distinct, column, date_format).with_columns(text=distinct)
        times = text.to_frame("text").join(parsed, on="text", how="left", maintain_order="left").drop("text")
    if is_utc(column.name) and "utc" not in times.columns:
        times = times.with_columns(utc="time")
    return times.select(pl.when(pl.col("time").is_between(EARLIEST, LATEST)).then(pl.all()).name.keep())


def on_clock(times: pl.DataFrame, zone: str | None) -> pl.Series:
    """Zoned times as `zone` shows them. Times with no zone are already on the market's clock."""
    if zone is None or "utc" not in times.columns:
        return times["time"]
    local = pl.col("utc").dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return times.select(time=pl.coalesce(local, "time")).to_series()


def read_clock(column: Column) -> pl.Series:
    """Time since midnight, from 09:01, 오후 1:30, 090100 or 901."""
    text = column.text().str.normalize("NFKC").str.to_lowercase().str.replace(r"^1899-12-3\d |\.0+$", "")
    digits = text.str.contains(r"^\d{1,6}$").fill_null(False)
    width = 6 if (text.filter(digits).str.len_bytes() > 4).any() else 4
    text = text.zip_with(~digits, text.str.zfill(width).str.replace(r"^(..)(..)(..)?$", "$1:$2:0$3"))
    parts = text.str.replace(r":0(\d\d)$", ":$1").str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    clock = parts.select(_since_midnight()).to_series()
    column.refuse(clock.is_null() & text.is_not_null(), "is no time of day. Write it like 09:01:00.")
    return clock.fill_null(timedelta(0))


def period_ends(column: Column, date_format: str | None) -> pl.Series:
    """The last day of 2020, 2020Q3, 2020/12 or 202012; a full date stands as it is."""
    text = column.text().str.to_uppercase().str.replace_all(r"^FY|\s|\(.*(IFRS|GAAP).*\)|\(A\)", "")
    parts = text.str.extract_groups(r"^(\d{4})(?:년?|[-./년]?(?:Q([1-4])|([1-4])(?:Q|분기)|(\d{1,2})월?))$")
    year, *quarters, month = (pl.nth(i).cast(pl.Int32, strict=False) for i in range(4))
    month = pl.coalesce(month, *(3 * quarter for quarter in quarters), 12)
    end = pl.format("{}-{}-1", year, month).str.to_datetime("%Y-%m-%d", strict=False).dt.month_end()
    ends = parts.struct.unnest().select(end.cast(TIME)).to_series()
    return ends.fill_null(read_times(column, date_format)["time"])


def _usual(values: pl.Series, date_format: str | None) -> pl.Series | None:
    """Times in a common year-first layout, if every cell is one. This is the path that large files take."""
    if values.dtype != pl.String or date_format or not len(values):
        return None
    for pattern, layout in _USUAL.items():
        if re.fullmatch(pattern, values[0] or ""):
            times = values.str.to_datetime(layout, time_unit="us", strict=False)
            if times.null_count() == values.null_count() and not (times < EARLIEST).any():
                return times
    return None


def _distinct_times(text: pl.Series, column: Column, date_format: str | None) -> pl.DataFrame:
    """A format that the user gives goes first. Cells that it does not fit may still be unambiguous."""
    given = pl.repeat(None, len(text), dtype=TIME, eager=True)
    if date_format:
        try:
            given = text.str.to_datetime(str(date_format), time_unit="us", strict=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise DartboardError(f"data.date_format={date_format} cannot be used: {error}") from None
        fits = given.dt.year().is_between(EARLIEST.year, LATEST.year).fill_null(False)
        # Zoned cells are left to the general parser, which keeps their local time.
        given = given.dt.replace_time_zone(None).set(
            ~fits | bool(re.search("%[:#]*z", str(date_format))), None
        )
    rest = text.set(given.is_not_null(), None).str.normalize("NFKC").str.to_lowercase()
    rest = (
        unabridged(rest)
        .str.replace(r"^(\d+)\.0+$", "$1")
        .str.replace(r"^(\d\d)[,. ](\d{3})[,. ](\d{3})$", "$1$2$3")
    )
    parts = _spelled_out(rest).str.extract_groups(_SPELLED).struct.unnest().with_columns(text=text, rest=rest)
    wall = (
        _dates(parts, column, date_format)
        + parts.select(_since_midnight().fill_null(timedelta(0))).to_series()
    )

    cell = pl.col("rest")
    count = cell.cast(pl.Float64, strict=False)
    seconds = pl.duration(seconds=(count * 86_400).round().cast(pl.Int64, strict=False), time_unit="us")
    serial = pl.when(cell.str.contains(r"^[1-7]\d{4}(\.\d+)?$")).then(datetime(1899, 12, 30) + seconds)
    # Seconds to nanoseconds, told apart by size: each unit is then a time between 1975 and 2096.
    micros = pl.coalesce(
        pl.when((count / 10**p).is_between(1.6e8, 4e9)).then(count * 10.0 ** (6 - p)) for p in (0, 3, 6, 9)
    )
    epoch = pl.when(cell.str.contains(r"^\d+(\.\d+)?$") & pl.col("a").is_null()).then(
        micros.round().cast(pl.Int64).cast(TIME)
    )
    minutes = 60 * _integer("hours") + _integer("minutes").fill_null(0)
    offset = pl.coalesce(
        pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes),
        pl.col("zone").replace_strict({"kst": 540, "z": 0, "utc": 0, "gmt": 0}, default=None),
    )
    wall = wall.set(
        parts.select(pl.col("hour").is_not_null() & _since_midnight().is_null()).to_series(), None
    )
    return parts.with_columns(given=given, wall=wall).select(
        time=pl.coalesce("given", "wall", serial, epoch),
        utc=pl.coalesce(pl.col("wall") - pl.duration(minutes=offset, time_unit="us"), epoch),
    )


def _spelled_out(text: pl.Series) -> pl.Series:
    """Month names and run-together digits, rewritten as numbers with separators."""
    text = text.str.replace(_UNPADDED, "${1}0${2}")
    text = text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7").str.replace(r" ::|:(z?)$", "$1")
    if not text.str.contains(r"[a-z]{3}|[월화수목금토일]").any():
        return text
    text = text.str.replace(_WEEKDAY, " ").str.strip_chars()
    day, year = r"(\d\d?)(?:st|nd|rd|th)?", r"(\d{4}|\d\d)\b"
    text = text.str.replace(rf"^{day}[-/. ]*{_MONTH}[-/, ]*{year}", "$3-$2-$1")
    text = text.str.replace(rf"^{_MONTH}[-/ ]*{day}[-/, ]+{year}", "$3-$1-$2")
    text = text.str.replace(r"^(\d\d?)월 ?(\d\d?), ?(\d{4})", "$3-$1-$2")
    text = text.str.replace(r"^([0-6]\d-[a-z])", "20$1").str.replace(r"^([7-9]\d-[a-z])", "19$1")
    return text.str.replace_many(_MONTHS, [str(month) for month in range(1, 13)])


def _integer(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _since_midnight() -> pl.Expr:
    half, hour, minute = pl.coalesce("before", "after"), _integer("hour"), _integer("minute")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * half.is_in(["pm", "오후"]))
    second = pl.col("second").cast(pl.Float64, strict=False).fill_null(0)
    micros = ((hour * 3600 + minute * 60 + second) * 1e6).round().cast(pl.Int64)
    return pl.when((hour < 24) & (minute < 60) & (second < 60)).then(micros.cast(pl.Duration("us")))


def _dates(parts: pl.DataFrame, column: Column, date_format: str | None) -> pl.Series:
    """Dates in the one order of year, month and day that fits the whole column."""

    def in_order(order: str) -> pl.Series:
        year, month, day = map(_integer, order)
        digits = pl.col(order[0]).str.len_bytes()
        year = pl.when(digits == 4).then(year).when(digits == 2).then(year + 1900 + 100 * (year < 70))
        date = pl.format("{}-{}-{}", year, month, day).str.to_datetime(
            "%Y-%m-%d", time_unit="us", strict=False
        )
        return parts.select(date).to_series()

    year_first = (parts["a"].str.len_bytes() == 4).fill_null(True)
    plain = in_order("abc").set(~year_first, None)
    if year_first.all():
        return plain
    orders = list(_ORDERS)
    if date_format:
        named = re.sub("[^ymd]", "", "".join(re.findall("%-?([Yymd])", str(date_format))).lower())
        orders = [order for order in orders if _ORDERS[order].lower()[1::3] == named] or orders
    readings = {order: in_order(order).set(year_first, None) for order in orders}
    most = max(dates.count() for dates in readings.values())
    readings = {order: dates for order, dates in readings.items() if dates.count() == most}
    ordered = {order: dates for order, dates in readings.items() if _is_ordered(dates.drop_nulls())}
    first, *others = (ordered or readings).values()
    for other in others:
        if (differs := first.ne_missing(other)).any():
            at = differs.arg_true()[0]
            choices = " or ".join(f"{day.day} {day:%B %Y}" for day in (first[at], other[at]) if day)
            example = re.sub(
                "/",
                re.findall(r"[-/.]|$", parts["text"][at])[0] or " ",
                _ORDERS[next(iter(ordered or readings))],
            )
            row = (column.text() == parts["text"][at]).arg_true()[0]
            column.fail(row, f"could be {choices}. Set data.date_format, such as {example}.")
    return plain.fill_null(first)


def _is_ordered(dates: pl.Series) -> bool:
    return dates.n_unique() >= ENOUGH_TO_SORT and (dates.is_sorted() or dates.is_sorted(descending=True))
