"""Whatever the input, a reader gives a table or a clear error, and refuses past its limits."""

import gzip
import json
import tracemalloc
import zipfile
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dartboard.data import markup, read_filings, read_fundamentals, read_prices, read_symbols, read_texts
from dartboard.data.reading import files
from dartboard.errors import DartboardError

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
NAMES = [
    "Date",
    "Close",
    "Open",
    "시간",
    "Code",
    "name",
    "eps",
    "year",
    "공시일",
    "title",
    "rcept_no",
    "label",
    "body",
    "",
    "Ticker",
]
CELLS = [
    "2024-01-02",
    "03/04/21",
    "20240102",
    "1704121200",
    "9:01",
    "1,2",
    "1e999",
    "-",
    "",
    "005930",
    "Total",
    '"',
    "1조",
    "2024Q1",
    "<p>",
]
cells = st.sampled_from(CELLS) | st.text(max_size=4)
headers = st.lists(st.sampled_from(NAMES), max_size=4).flatmap(
    lambda names: st.sampled_from([names, ["Date", "Close", "title", "eps", "Code", *names]])
)
tables = headers.flatmap(
    lambda names: st.lists(st.lists(cells, min_size=len(names), max_size=len(names)), max_size=3).map(
        lambda rows: [names, *rows]
    )
)
documents = st.recursive(
    cells | st.none() | st.floats(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*NAMES, "columns", "data"]), inner, max_size=3)
    ),
)
contents = st.one_of(
    st.builds(lambda rows, sep: "\n".join(map(sep.join, rows)).encode(), tables, st.sampled_from(",;\t")),
    st.builds(lambda value: json.dumps(value).encode(), tables | documents),
    st.builds(
        bytes.__add__,
        st.sampled_from([b"", b"PAR1", b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"<table>"]),
        st.binary(),
    ),
)


@settings(in_one_folder, max_examples=120)
@given(contents)
def test_only_tables_or_clear_errors(content):
    Path("any.csv").write_bytes(content)
    for read in (read_prices, read_filings, read_fundamentals, read_texts, read_symbols):
        try:
            table = read(Path("any.csv"))
        except DartboardError as error:
            assert "any.csv" in str(error)
        else:
            assert len(table)
            assert read is read_symbols or "time" not in table.columns or not table["time"].has_nulls()
    with suppress(DartboardError):
        assert "\x00" not in markup.body_text(content, "body")


@in_one_folder
@given(
    st.dictionaries(
        st.dates(date(1980, 1, 1), date(2040, 1, 1)), st.integers(1, 10**12), min_size=1, max_size=5
    ),
    st.sampled_from(
        ["%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%y/%m/%d", "%b %d, %Y", "%Y년 %m월 %d일"]
    ),
    st.sampled_from(["{:.2f}", "{:,.2f}", "₩{:,.2f}", "{:+.2f}"]),
    st.booleans(),
)
def test_a_table_is_read_right_or_asks_for_the_date_format(cents, layout, spelling, european):
    marks = str.maketrans(",.", ".,") if european else {}
    rows = [
        f"{day:{layout}};{spelling.format(price / 100).translate(marks)}\n" for day, price in cents.items()
    ]
    Path("any.csv").write_text("Date;Close\n" + "".join(rows), encoding="utf-8")
    try:
        table = read_prices("any.csv")
    except DartboardError as error:
        assert "data.date_format" in str(error)
        table = read_prices("any.csv", date_format=layout)
    assert table.select(pl.col("time").dt.date(), "close").rows() == sorted(
        (d, c / 100) for d, c in cents.items()
    )


def refused_in_little_memory(read, message="limit"):
    tracemalloc.start()
    try:
        with pytest.raises(DartboardError, match=message):
            read()
        assert tracemalloc.get_traced_memory()[1] < 8 * files.MB
    finally:
        tracemalloc.stop()


def test_archives_past_the_limit_are_refused_unopened(monkeypatch):
    with zipfile.ZipFile("big.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("20240102000001.xml", bytes(markup.MAX_BODY + 1))
    raw = Path("big.zip").read_bytes()
    Path("list.csv").write_text("rcept_no,rcept_dt,title\n20240102000001,20240102,a\n")
    refused_in_little_memory(lambda: markup.body_text(raw, "body"))
    refused_in_little_memory(lambda: read_filings("list.csv", bodies="big.zip"))
    understated = raw.replace((markup.MAX_BODY + 1).to_bytes(4, "little"), (9).to_bytes(4, "little"))
    refused_in_little_memory(lambda: markup.body_text(understated, "body"), "damaged")

    monkeypatch.setattr(files, "MAX_UNPACKED", 16 * files.MB)
    Path("big.csv.gz").write_bytes(gzip.compress(bytes(17 * files.MB), 1))
    refused_in_little_memory(lambda: read_prices("big.zip"))
    refused_in_little_memory(lambda: read_prices("big.csv.gz"))


def test_documents_past_the_limit_are_refused():
    with Path("huge.csv").open("wb") as file:
        file.truncate(files.MAX_FILE + 1)
    Path("deep.json").write_text("[" * 100_000)
    Path("wide.csv").write_text("Date,Close" + ",x" * 30_000)
    with xlsxwriter.Workbook("far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Date", "Close"])
        sheet.write(1_000_000, 16_000, datetime(2024, 1, 2))
    for name in ("huge.csv", "deep.json", "wide.csv", "far.xlsx"):
        refused_in_little_memory(lambda name=name: read_prices(name))
    with pytest.raises(DartboardError, match="limit"):
        markup.body_text(b"<p>" * (markup.MAX_TAGS + 1), "body")
