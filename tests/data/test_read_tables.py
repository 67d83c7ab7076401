"""Filings, fundamentals, texts and symbols."""

import io
import zipfile
from datetime import datetime

import pytest
from saved_files import saved

from dartboard.data import read_filings, read_fundamentals, read_prices, read_symbols, read_texts
from dartboard.data.simulation import simulate
from dartboard.errors import DartboardError

LIST = """rcept_no,rcept_dt,stock_code,corp_name,report_nm
20240103800001,20240104,5930,삼성전자,[기재정정]현금ㆍ현물배당결정
20240102000002,20240102, ,비상장,주요사항보고서(유상증자결정)
20240102000003,20240102,000660,SK하이닉스,분기보고서 (2023.09)
20240102000004,20240102,000660,SK하이닉스,기타
"""


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_list_without_categories_has_them_inferred():
    filings = read_filings(saved(LIST + LIST))
    assert filings["category"].to_list() == ["B", "A", None, "I"]
    assert filings["symbol"].to_list() == [None, "000660", "000660", "005930"]
    assert filings.row(-1) == (
        "20240103800001",
        "005930",
        datetime(2024, 1, 4),
        "삼성전자",
        "[기재정정]현금ㆍ현물배당결정",
        "I",
        None,
    )


def test_a_list_copied_from_a_web_page():
    text = "시간,회사명,종목코드,공시제목,공시유형,본문\n"
    text += "2024-01-02 16:05,가,000660,공급계약,거래소공시,<p>계약 <b>체</b>결</p>\n"
    filing = read_filings(saved(text)).row(0, named=True)
    assert (filing["time"], filing["category"], filing["body"]) == (
        datetime(2024, 1, 2, 16, 5),
        "I",
        "계약 체결",
    )
    assert filing["filing_id"] == read_filings(saved(text, "again.csv"))["filing_id"][0]


BODIES = {
    "20240102000002.zip": zipped(
        {"/20240102000002_00760.xml": "<P>감사</P>", "/20240102000002.xml": "<P>증자</P>"}
    ),
    "20240102000003.html": "<html><p>분기</p>".encode("cp949"),
    "20240102000004_00760.xml": b"<P>attachment</P>",
    "20240103800001.zip": zipped({"20240103800001_00761.xml": "<P>감사</P>"}),
    "20990101000001.zip": b"PK not opened, as it is not in the list",
}


@pytest.mark.parametrize("where", ["beside", "folder", "archive"])
def test_bodies_join_the_list(where):
    path = saved(LIST, "dart/list.csv")
    bodies = {"beside": None, "folder": "other", "archive": saved(zipped(BODIES), "all.zip")}[where]
    for name, content in BODIES.items():
        saved(content, f"dart/bodies/{name}" if where == "beside" else f"other/{name}")
    for source in (path, path.parent):
        assert read_filings(source, bodies=bodies)["body"].to_list() == ["증자", "분기", None, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LIST.replace("20240102000002", "2.02401E+13"), "line 3.*rounded"),
        (LIST.replace("20240102000004", "20240102000003"), "line 5.*title"),
        (LIST.replace("rcept_dt", "x"), "no receipt date"),
        (LIST.replace(",20240104,", ",,"), "line 2"),
    ],
)
def test_damaged_lists_are_refused(text, message):
    with pytest.raises(DartboardError, match=message):
        read_filings(saved(text))


def test_bodies_that_match_nothing_are_refused():
    with pytest.raises(DartboardError, match="no body"):
        read_filings(saved(LIST), bodies=saved("<p>x</p>", "other/a.xml").parent)


def test_no_per_is_null_however_it_is_spelled():
    text = "티커,종가,PER(배),EPS,DIV\n1,5,0,0,0\n2,5,-,-,1.5%\n"
    text += '3,5,NA,"(1,200)",\n4,5,7.5,"5,997",2\n5,5,inf,1,0\n'
    table = read_fundamentals(saved(text, "krx_20210630.csv"))
    assert table["per"].to_list() == [None, None, None, 7.5, None]
    assert table["eps"].to_list() == [None, None, -1200, 5997, 1]
    assert table["dividend_yield"].to_list() == [0, 1.5, None, 2, 0]
    assert set(table["time"]) == {datetime(2021, 6, 30)}


@pytest.mark.parametrize(
    ("column", "period"),
    [
        ("period_end", "2022-12-31"), ("결산년월", "2022/12"), ("stac_yymm", "202212"), ("quarter", "2022Q4"),
        ("사업연도", "2022"), ("Date", "2022-12-31"), ("Date", "2022/12"),
        ("Date,year", "2022-12-31,2022"),
    ],
)  # fmt: skip
def test_fiscal_periods_wait_for_the_reporting_lag(column, period):
    path = saved(f"code,{column},eps\n005930,{period},1\n")
    assert read_fundamentals(path)["time"].to_list() == [datetime(2023, 3, 31)]
    assert read_fundamentals(path, reporting_lag=45)["time"].to_list() == [datetime(2023, 2, 14)]


def test_a_publication_date_beats_the_lag_and_the_latest_period_wins():
    text = "code,결산일,공시일,eps\n1,2022-12-31,2023-03-07,2\n1,2021-12-31,2023-03-07,1\n1,2023-03-31,,3\n"
    assert read_fundamentals(saved(text)).drop("symbol").rows() == [
        (datetime(2023, 3, 7), 2),
        (datetime(2023, 6, 29), 3),
    ]


def test_a_year_beside_a_quarter_is_that_quarter():
    table = read_fundamentals(saved("code,year,quarter,eps\n1,2022,1,1\n1,2022,Q2,2\n1,2022,3분기,3\n"))
    assert table["time"].to_list() == [datetime(2022, 6, 29), datetime(2022, 9, 28), datetime(2022, 12, 29)]


def test_texts_keep_their_order_and_labels_their_usual_spelling():
    text = 'id\tdocument\tlabel\n1\t"좋다" 했다\tUp\n2\t\tUp\n3\tTotal\tup\n4\tNA\tUp\n5\t5" 화면\t1.0\n'
    assert read_texts(saved(text)).rows() == [
        ('"좋다" 했다', "Up"),
        ("Total", "Up"),
        ("NA", "Up"),
        ('5" 화면', "1"),
    ]


def test_text_columns_can_be_named():
    path = saved("글,점수,언제,title\nDüvô Boçlîbî,1,2024.01.02 오후 1:05,x\n")
    table = read_texts(path, text_column="글", label_column="점수", time_column="언제")
    assert table.rows() == [("Düvô Boçlîbî", "1", datetime(2024, 1, 2, 13, 5))]
    with pytest.raises(DartboardError, match=r"data.label_column to one of '글', '점수'"):
        read_texts(path, label_column="score")
    with pytest.raises(DartboardError, match=r"'a', 'b'.*data.text_column"):
        read_texts(saved("a,b\n1,2\n"))


@pytest.mark.parametrize(
    "text",
    [
        "005930\n000660\n005930\n",
        "# chosen\n5930, 660",
        "관심 종목\n005930 삼성전자\n000660.KS SK hynix\n",
        "종목명,종목코드\n삼성전자,5930\nSK하이닉스,A000660\n",
        '["005930", "000660"]',
    ],
)
def test_symbol_files(text):
    assert read_symbols(str(saved(text, "codes.txt"))) == ["005930", "000660"]


def test_typed_symbols():
    assert read_symbols(["KR7005930003", 105560, "krw-btc"]) == ["005930", "105560", "KRW-BTC"]
    assert read_symbols("005930,00104k") == ["005930", "00104K"]
    for wrong, message in (([432], "quotes"), ([], "no symbol"), ("codes.txt", "no such file")):
        with pytest.raises(DartboardError, match=message):
            read_symbols(wrong)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_every_reader_reads_back_its_own_table(suffix):
    market = simulate(n_stocks=6, n_days=120)
    tables = {
        read_prices: market.prices,
        read_filings: market.filings,
        read_fundamentals: market.fundamentals.with_columns(time=datetime(2021, 3, 15))
        .unique("symbol")
        .sort("symbol"),
        read_texts: market.filings.select(text="body", label="category", time="time").drop_nulls("text"),
    }
    for read, table in tables.items():
        getattr(table, f"write_{suffix}")(f"table.{suffix}")
        assert read(f"table.{suffix}").equals(table), read.__name__


@pytest.mark.parametrize("numbers", ["", "접수번호"])
def test_a_list_without_darts_numbers_keeps_the_exchanges_filings(numbers):
    titles = {
        "현금ㆍ현물배당결정": "I",
        "횡령ㆍ배임혐의발생": "I",
        "감사보고서제출": "I",
        "[정정] 분기보고서": "A",
    }
    rows = "".join(f"2024030400000{n},2024-03-0{n},{title}\n" for n, title in enumerate(titles, 4))
    assert read_filings(saved(f"{numbers},일자,공시제목\n{rows}"))["category"].to_list() == list(
        titles.values()
    )


@pytest.mark.parametrize(
    ("header", "timed", "dated"),
    [
        ("시간", "2024-03-04 08:30", "2024-03-05"),
        ("접수일자,시간", "20240304,08:30", "20240305,"),
        ("date,time", "2024-03-04,2024-03-04 08:30", "2024-03-05,2024-03-04 19:00"),
        ("date", "2024-03-03T23:30:00Z", "2024-03-05T00:00:00Z"),
    ],
)
def test_a_filing_keeps_its_time_of_day_and_a_date_gains_none(header, timed, dated):
    filings = read_filings(saved(f"{header},title\n{timed},가\n{dated},나\n"))
    assert filings["time"].to_list() == [datetime(2024, 3, 4, 8, 30), datetime(2024, 3, 5)]


def test_a_time_of_day_changes_no_filings_id():
    timed = read_filings(saved("date,title\n2024-03-04 08:30,가\n2024-03-04 17:00,가\n"))
    assert timed["filing_id"].n_unique() == 2
    assert timed["filing_id"][0] == read_filings(saved("date,title\n2024-03-04,가\n"))["filing_id"][0]


def test_one_list_may_give_the_time_that_another_lacks():
    saved("rcept_no,date,title\n2.0240304000001E+13,2024-03-04,가\n", "lists/a.csv")
    saved("rcept_no,date,title\n20240304000001,2024-03-04 08:30,가\n", "lists/b.csv")
    assert read_filings("lists").select("filing_id", "time").rows() == [
        ("20240304000001", datetime(2024, 3, 4, 8, 30))
    ]


def test_companies_named_but_not_coded_stay_apart():
    table = read_fundamentals(
        saved("종목명,결산월,회계년,주기,EPS(원)\n가,12,2018,Annual,1\n나,12,2018,2Q,2\n")
    )
    assert table.select("symbol", "time", "eps").rows() == [
        ("가", datetime(2019, 3, 31), 1),
        ("나", datetime(2018, 9, 28), 2),
    ]


def test_a_market_cap_among_figures_is_in_won():
    text = "종목코드,현재가,시가총액,상장주식수,PER\n990900,10000,1200,12000,9.5\n"
    assert read_fundamentals(saved(text, "2024-03-04.csv"))["market_cap"].item() == 1.2e11


@pytest.mark.parametrize(
    "layout", ["{label}\t{text}", "{text}\t{label}", "{text}@{label}", '"{text}",{label}']
)
def test_labelled_texts_need_no_header(layout):
    rows = [
        ("실적 개선", "1"),
        ("가상제지, 공장 중단", "0"),
        ("가상식품, 1,200억 수주", "1"),
        ("적자 지속", "0"),
    ]
    lines = [layout.format(text=text, label=label) for text, label in rows]
    assert read_texts(saved("\n".join(lines), "texts.txt")).rows() == rows


def test_the_commas_of_a_lone_column_are_text():
    texts = ["실적 개선", "가상식품, 1,200억 수주"]
    assert read_texts(saved("\n".join(["sentence", *texts]), "a.tsv"))["text"].to_list() == texts
