"""Files that could pass for other data than they hold."""

import json
import zipfile
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from saved_files import saved

from dartboard.data import read_filings, read_fundamentals, read_prices, read_texts
from dartboard.data.reading.folders import folder_as_sheet
from dartboard.data.stored import write_table
from dartboard.errors import DartboardError

YEARS = "code,date,EPS\n005930,2020-12-31,100\n005930,2021-12-31,200\n"


@pytest.mark.parametrize(
    "text",
    [
        YEARS + "000660,2021-02-28,5\n",
        YEARS + "000660,2021-01-02,5\n",
        YEARS.replace("date", "time"),
        YEARS.replace("EPS", "EPS,종가").replace("00\n", "00,5\n"),
    ],
)
def test_period_ends_get_the_reporting_lag_once(text):
    table = read_fundamentals(saved(text))
    assert table.filter(symbol="005930")["time"].to_list() == [datetime(2021, 3, 31), datetime(2022, 3, 31)]
    write_table(table, Path("stored.parquet"))
    assert read_fundamentals("stored.parquet").equals(table)


def test_a_stored_table_remembers_periods_and_which_file_had_which_figure():
    saved("code,period,PER\n005930,2020-12-31,10\n", "figures/a.csv")
    saved("code,published,ROE\n005930,2021-05-06,12\n", "figures/b.csv")
    write_table(table := read_fundamentals("figures"), Path("stored.parquet"))
    assert table["per"].is_nan().to_list() == [False, True]
    assert table["period_end"].to_list() == [datetime(2020, 12, 31), None]
    assert read_fundamentals("stored.parquet").equals(table)


def test_a_triangle_is_an_accountants_minus():
    header = "종목코드,공시일,EPS,ROE\n005930,2021-03-15,"
    assert read_fundamentals(saved(header + '"△1,200",▼5.1\n')).row(0)[2:] == (-1200, -5.1)
    with pytest.raises(DartboardError, match="could be a rise or a loss"):
        read_fundamentals(saved(header + "▲300,1\n"))


def test_json_keyed_by_symbol_keeps_every_symbol():
    first, second = ([{"date": "2024-01-02", "close": close}] for close in (1, 2))
    prices = read_prices(saved(json.dumps({"AAPL": first, "MSFT": second}), "stocks.json"))
    assert prices.select("symbol", "close").rows() == [("AAPL", 1), ("MSFT", 2)]
    with pytest.raises(DartboardError, match="2 tables with the same columns"):
        read_prices(saved(json.dumps({"apple": first, "microsoft": second}), "stocks.json"))


def test_a_company_that_changed_its_name_is_one_symbol():
    text = "일자,종목명,종가\n2015-09-22,다음카카오,101\n2015-09-23,카카오,102\n"
    assert read_prices(saved(text, "035720.csv"))["symbol"].to_list() == ["035720"] * 2


def test_an_unknown_category_is_inferred():
    text = "rcept_no,rcept_dt,report_nm,공시유형\n20200108000001,20200108,가,주요사항보고\n"
    text += "20200108800002,20200108,나,수시공시\n20200108800003,20200108,다,\n"
    assert read_filings(saved(text))["category"].to_list() == ["B", "I", None]


def test_quotes_in_plain_tsv_join_no_rows():
    texts = read_texts(saved('id\tdocument\tlabel\n1\t"명작\t1\n2\t별로\t0\n3\t최고"\t1\n', "a.tsv"))
    assert texts["text"].to_list() == ['"명작', "별로", '최고"']


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Date,Close\n2024-01-02,1\n#VALUE!,2\n", "line 3: '#VALUE!'"),
        ("Date,Close\n2024-01-02,1\n########,2\n", "line 3: '########'"),
        ("Date,High,Low,Close\n2020-04-20,17.85,-40.32,-37.63\n", "below 0"),
    ],
)
def test_a_row_that_cannot_be_read_is_not_dropped_or_mended(text, message):
    with pytest.raises(DartboardError, match=message):
        read_prices(saved(text))


def test_every_member_of_an_archive_must_be_readable():
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.writestr("005930.csv", "Date,Close\n2024-01-02,1\n")
        archive.writestr("000660.csv", "Date,Schluss\n2024-01-02,1\n")
    with pytest.raises(DartboardError, match=r"000660\.csv: found 'Date', 'Schluss'"):
        read_prices("all.zip")


def test_daily_and_minute_bars_of_one_stock_are_not_joined():
    saved("Date,Close\n2020-01-06,100\n2020-01-07,101\n", "bars/005930.csv")
    saved("Date,Close\n2020-01-06 09:01,99\n2020-01-06 09:02,98\n", "bars/005930_1m.csv")
    with pytest.raises(DartboardError, match="daily bars of 005930"):
        read_prices("bars")


@pytest.mark.parametrize("header", ["Date,Close,Volume", "날짜,종가,거래량", "Date,Close,Code"])
def test_a_folder_of_many_files_reads_as_they_do_one_by_one(header):
    names = [f"주가 [1]/{n:06}.KS.csv" for n in range(1, 13)]
    for n, name in enumerate(names, 1):
        saved(f"{header}\n2024-01-03,{n}.5,{n}\n2024-01-02,{n},{n}" + "\n" * (n % 2), name)
    assert folder_as_sheet(Path("주가 [1]")) is not None
    assert read_prices("주가 [1]").equals(pl.concat(map(read_prices, names)))
    saved(f"{header}\n2024-01-02,7,7\n2024-01-02,8,7\n", names[6])
    with pytest.raises(DartboardError, match=r"000007\.KS\.csv, line 3"):
        read_prices("주가 [1]")
