from pathlib import Path

import pytest

from dartboard.cli import main
from dartboard.data import read_filings

PRICES = """날짜,시가,고가,저가,종가,거래량,등락률
2024-01-02,5000,5000,5000,5000,10,0
2024-01-02,5000,5000,5000,5000,10,0
2024-01-03,0,0,0,5000,0,0
2024-01-04,100,100,100,100,10,0
2024-01-05,,,,,,
2024-02-05,100,100,100,100,10,0
"""


def inspect(capsys, text, *options, name="005930.csv"):
    Path(name).write_text(text, encoding="utf-8")
    assert main(["inspect", name, *options]) == 0
    return capsys.readouterr().out


def test_shows_what_was_read_and_what_is_wrong(capsys):
    shown = " ".join(inspect(capsys, PRICES).split())
    for line in (
        "close <- 종가",
        "symbol <- the file's name",
        "ignored 등락률",
        "span 2024-01-02 to 2024-02-05 interval 1d",
        "left out 1 rows with no close",
        "left out 1 duplicate rows",
        "gaps in time: 1, first 005930 at 2024-02-05",
        "halted or without a price: 1, first 005930 at 2024-01-03",
        "krx rules forbid: 1, first 005930 at 2024-01-04",
    ):
        assert line in shown
    assert "forbid" not in inspect(capsys, PRICES, "data.market=crypto")


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("filings", "rcept_no,rcept_dt,report_nm\n1,20240102,a\n"),
        ("fundamentals", "code,date,close,per\n1,2024-01-02,5,7\n"),
        ("texts", "title,date\na,2024-01-02\n"),
        ("symbols", "005930\n000660\n"),
    ],
)
def test_works_out_the_kind(capsys, kind, text):
    assert inspect(capsys, text).startswith(f"read as   {kind}\n")


def test_csv_is_the_table_as_read(capsys):
    shown = inspect(capsys, "Date,Close\n03/04/2021,5\n", "--csv", "data.date_format=%d/%m/%Y")
    assert shown == "symbol,time,open,high,low,close,volume\n005930,2021-04-03,,,,5.0,\n"


def test_a_formula_stays_text_and_reads_back(capsys):
    shown = inspect(capsys, "rcept_no,rcept_dt,report_nm\n1,20240102,=1+1\n", "--csv")
    Path("again.csv").write_text(shown, encoding="utf-8")
    assert "'=1+1" in shown
    assert read_filings("again.csv").equals(read_filings("005930.csv"))


def test_shows_a_body_as_text(capsys):
    assert inspect(capsys, "<P>가&cr;나</P>", name="20240102000001.xml") == "가\n나\n"


@pytest.mark.parametrize(
    "text",
    [
        "이익이 3% 늘었다\n적자가 5% 커졌다\n",
        "날짜,기온,습도\n2024-03-04,3,50\n2024-03-05,4,60\n",
        "종목코드,매출액\n005930,1\n000660,3\n",
        "1.5\n2.5\n",
    ],
)
def test_a_file_of_unknown_kind_is_refused_as_such(capsys, text):
    Path("a.txt").write_text(text, encoding="utf-8")
    assert main(["inspect", "a.txt"]) == 2
    message = capsys.readouterr().err
    assert "no kind of table" in message
    assert "closing price" not in message


def test_shows_the_market_that_a_run_would_take(capsys):
    assert "market    krx" in inspect(capsys, PRICES, name="카카오.csv")
