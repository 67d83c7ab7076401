from datetime import datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from dartboard.data.reading.fundamentals import fundamentals_reading
from dartboard.data.reading.labels import labels_reading
from dartboard.data.reading.own import own_reading
from dartboard.errors import DartboardError

D2, D3 = datetime(2024, 1, 2), datetime(2024, 1, 3)


def saved(text, encoding="utf-8", name="table.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding)
    return name


def read(text, **options):
    return own_reading(saved(text), "mine", **options)


def test_a_korean_export_with_a_title_units_and_a_total():
    text = '투자자별 순매수\n일자,종목코드,종목명,외국인 순매수(백만원)\n2024/01/03,5930,삼성전자,"-1,200"\n'
    table = own_reading(saved(text + "2024/01/02,5930,삼성전자,-\n합계,,,-1200\n", "cp949"), "flows").table
    assert table.to_dict(as_series=False) == {
        "symbol": ["005930"] * 2,
        "time": [D2, D3],
        "외국인 순매수(백만원)": [None, -1.2e9],
    }


@pytest.mark.parametrize(
    ("text", "columns", "first"),
    [
        ("DATE,VIX,DXY\n2024-01-02,13.2,.\n2024-01-03,14,102\n", ["time", "VIX", "DXY"], (D2, 13.2, None)),
        (
            "date,a,b,c,d,e\n2024-01-02,1,2,3,4,5\n2024-01-03,1,2,3,4,6\n",
            ["time", *"abcde"],
            (D2, 1, 2, 3, 4, 5),
        ),
        (",rate\n2024-01-02,1\n2024-01-03,2\n", ["time", "rate"], (D2, 1)),
        ("code,업종,ListingDate\n5930,전기 전자,1975-06-11\n", ["symbol", "업종"], ("005930", "전기 전자")),
        (",Symbol,sector\n0,A005930,45\n1,A000660,20\n", ["symbol", "sector"], ("000660", "20")),
        ("code,집계날짜,x,ok\n005930,20240102,3,TRUE\n", ["symbol", "time", "x", "ok"], ("005930", D2, 3, 1)),
        (
            "date,005930,000660\n2024-01-02,1,2\n2024-01-03,3,4\n",
            ["symbol", "time", "mine"],
            ("000660", D2, 2),
        ),
        ("code,2024-01-02,2024-01-03\n005930,1,2\n", ["symbol", "time", "mine"], ("005930", D2, 1)),
    ],
)
def test_layouts(text, columns, first):
    table = read(text).table
    assert (table.columns, table.row(0)) == (columns, first)


def test_tickers_make_a_table_wide_only_if_they_have_prices():
    text = "date,AAPL,MSFT\n2024-01-02,1,2\n"
    assert read(text).table.columns == ["time", "AAPL", "MSFT"]
    assert read(text, stocks={"AAPL", "MSFT"}).table.rows() == [("AAPL", D2, 1), ("MSFT", D2, 2)]


def test_a_folder_with_a_file_for_each_stock_and_a_frame_with_an_index():
    for code in ("005930", "000660"):
        saved(f"date,net\n2024-01-02,{int(code)}\n", name=f"flows/{code}.csv")
    expected = [("000660", D2, 660), ("005930", D2, 5930)]
    assert own_reading("flows", "flows").table.rows() == expected
    frame = pd.DataFrame(expected, columns=["instrument", "datetime", "net"])
    assert own_reading(frame.set_index(["datetime", "instrument"]), "flows").table.rows() == expected


@pytest.mark.parametrize(
    ("header", "dates", "public"),
    [
        ("date", "2024-01-02 2024-01-03 2024-01-04", "2024-01-03"),
        ("date", "2024-01-01 2024-02-01 2024-03-01", "2024-03-17"),
        ("date", "2024-01-31 2024-02-29 2024-03-31", "2024-03-16"),
        ("date", "2024-01 2024-02 2024-03", "2024-03-16"),
        ("date", "2024-01-01 2024-04-01 2024-07-01", "2024-07-02"),
        ("year", "2021 2022 2023", "2022-03-31"),
        ("published", "2024-01-01 2024-02-01 2024-03-01", "2024-01-02"),
    ],
)
def test_a_date_that_names_a_period_waits_until_its_figure_can_be_out(header, dates, public):
    reading = read(f"{header},cpi\n" + "".join(f"{date},1.5\n" for date in dates.split()))
    assert reading.table["time"].dt.offset_by(f"{reading.lag_days}d")[0] == datetime.fromisoformat(public)


def test_a_late_correction_of_an_old_period_replaces_nothing():
    text = "code,published,period,eps\n" + "".join(
        f"005930,{row}\n"
        for row in ("2022-03-10,2021,1", "2022-05-02,2021,2", "2023-03-10,2022,3", "2023-06-01,2021,4")
    )
    assert read(text).table["eps"].to_list() == [1, 2, 3]
    assert fundamentals_reading("table.csv").table["eps"].to_list() == [1, 2, 3]


def test_of_predictions_only_the_score_out_of_sample_is_kept():
    scored = {"sample_id": list("abc"), "symbol": "005930", "known_at": [D2, D3, D3], "target": [1, 0, 1]}
    frame = pl.DataFrame(scored | {"score": [0.9, 0.2, 0.4], "in_training_period": [True, False, False]})
    assert own_reading(frame, "text").table.rows() == [("005930", D3, pytest.approx(0.3))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,x\n2024-01-02,1\n2024-01-03,1O\n2024-01-04,3\n", "line 3: '1O' in column x"),
        ("date,x\n2024-01-02,1\n2024-01-02,2\n", "line 3.*has x 2.0, but 1.0"),
        ("date,x\n2024-01-02,1\n,2\n", "line 3.*is no date"),
        ("code,sector\n005930,IT\n,Cars\n", "line 3.*should name the stock"),
        ("code,from,until,x\n005930,2024-01-02,2024-02-02,1\n", "from, until all hold dates"),
        ("a,b\n1,2\n", "no stock code and no date"),
        ("code,date\n005930,2024-01-02\n", "no column of numbers or categories"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(DartboardError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("UP down 보합", ["Up", "Down", "Stay"]),
        ("+1 -1 0", ["Up", "Down", "Stay"]),
        ("1.0 0 TRUE", ["1", "0", "1"]),
        ("호재 N/A negative", ["Up", None, "Down"]),
    ],
)
def test_labels_in_any_spelling(written, meant):
    rows = "".join(f"2024010200000{n},{word}\n" for n, word in enumerate(written.split()))
    assert labels_reading(saved("접수번호,라벨\n" + rows)).table["label"].to_list() == meant


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,Up\n2,maybe\n", "line 3: 'maybe'"),
        ("1,Up\n1,Down\n", "has label 'Down'"),
        ("2.024E+13,Up\n", "rounded"),
    ],
)
def test_bad_labels_are_refused(rows, message):
    with pytest.raises(DartboardError, match=message):
        labels_reading(saved("rcept_no,label\n" + rows))
