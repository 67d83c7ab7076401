import gzip
import json
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from dartboard.data import read_prices
from dartboard.data.reading import formats
from dartboard.errors import DartboardError

BARS = [
    ("005930", datetime(2024, 1, 2), 78200.0, 79800.0, 78100.0, 79600.0, 17142847.0),
    ("005930", datetime(2024, 1, 15), 73200.0, 74000.0, 73100.0, 73900.0, 2785000.0),
]
HEADER = "Date,Open,High,Low,Close,Volume\n"
A, B = "78200,79800,78100,79600,17142847", "73200,74000,73100,73900,2785000"
CLEAN = f"{HEADER}2024-01-02,{A}\n2024-01-15,{B}\n"


def saved(text, name="005930.csv", encoding="utf-8"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def bars(path, **options):
    return read_prices(path, **options).select(pl.nth(range(7))).rows()


EXPORTS = {
    "newest first, CR": f"{HEADER}2024-01-15,{B}\n2024-01-02,{A}".replace("\n", "\r"),
    "titles, units, null row, total, footer": (
        f'Daily "prices\nExported: 2024-02-01\n\n{HEADER},KRW,KRW,KRW,KRW,shares\n2024-01-02,{A}\n,,,,,\n'
        f"2024-01-03,null,null,null,null,null\n2024-01-15,{B}\nTotal,1,2,3,4,5\nSource: KRX, 2024\n"
    ),
    "two files pasted together": CLEAN + CLEAN,
    "no header": f"2024-01-02,{A}\n2024-01-15,{B}\n",
    "no header, with codes": f"A005930,20240102,{A}\nA005930,20240115,{B}\n",
    "pandas index": CLEAN.replace("Date", ""),
    "investing": (
        '"Date","Price","Open","High","Low","Vol.","Change %"\n'
        '"Jan 15, 2024","73,900","73,200","74,000","73,100","2.785M","-7%"\n'
        '"Jan 02, 2024","79,600","78,200","79,800","78,100","17,142.847K","1%"\n'
    ),
    "broker's signs": (
        "일자,현재가,시가,고가,저가,거래량(주)\n"
        '2024년 1월 2일 (화),+79600,▲78200,"₩79,800",78100원,"1,714만 2,847"\n'
        "2024. 1. 15.,-73900,▼73200,--74000,-73100,278.5만\n"
    ),
    "decimal commas": (
        "Date;Open;High;Low;Close;Volume\n02.01.2024;78.200,00;79.800,0;78.100,0;79.600,0;17.142.847\n"
        "15.01.2024;73.200,00;74.000,0;73.100,0;73.900,0;2.785.000\n"
    ),
    "space before quotes": CLEAN.replace(",", ", ").replace("78200", '"78,200"'),
    "yfinance": CLEAN.replace("Date", "Price").replace("me\n", f"me\nTicker{',005930.KS' * 5}\nDate,,,,,\n"),
    "quantmod": CLEAN.replace(HEADER, HEADER.replace(",", ",005930.KS.")),
    "codes that lost zeros": f"Code,{HEADER}5930,2024-01-02,{A}\n5930.0,2024-01-15,{B}\n",
    "Seoul's midnight in UTC": f"{HEADER}2024-01-01T15:00:00Z,{A}\n2024-01-14T15:00:00Z,{B}\n",
    "epoch seconds": f"{HEADER}1704121200,{A}\n1705244400,{B}\n",
    "serial dates": f"{HEADER}45293,{A}\n45306,{B}\n",
    "stamped at the close": f"{HEADER}1/2/2024 3:30 PM,{A}\n1/15/2024 3:30 PM,{B}\n",
    "short month names": f"{HEADER}02-Jan-24,{A}\nMonday 15th January 2024,{B}\n",
    "HTML": "<table>" + "".join(f"<tr><td>{row.replace(',', '<td>')}" for row in CLEAN.split()) + "</table>",
}


@pytest.mark.parametrize("export", EXPORTS)
def test_exports_give_the_same_bars(export):
    assert bars(saved(EXPORTS[export])) == BARS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp949", "utf-16"])
def test_korean_tsv_in_each_encoding_at_an_awkward_path(encoding):
    text = CLEAN.replace(HEADER, "날짜,시가,고가,저가,종가,거래량\n").replace(",", "\t")
    assert bars(saved(f"삼성전자(005930) 일별\n{text}", "내 자료 [1]/주가 [*].xls", encoding)) == BARS


KRX = ["BAS_DD", "TDD_OPNPRC", "TDD_HGPRC", "TDD_LWPRC", "TDD_CLSPRC", "ACC_TRDVOL"]
ROWS = [["20240102", *A.split(",")], ["20240115", *B.split(",")]]
QUOTE = {name: [bar[i] for bar in BARS] for i, name in enumerate(HEADER.lower().strip().split(",")[1:], 2)}
RECORDS = [dict(zip(KRX, row, strict=True)) for row in ROWS]
CHART = {
    "meta": {"symbol": "005930.KS"},
    "timestamp": [1704153600, 1705276800],
    "indicators": {"quote": [QUOTE]},
}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"OutBlock_1": [{"ISU_CD": "005930", "ISU_NM": "삼성전자", **row} for row in RECORDS]}),
        json.dumps({"stk_cd": "005930", "return_code": 0, "rows": RECORDS}),
        json.dumps({"chart": {"result": [CHART], "error": None}}),
        "\n".join(json.dumps({"code": 5930, **row}) for row in RECORDS),
    ],
)
def test_json_replies(text):
    assert bars(saved(text, "reply.json")) == BARS


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_pandas_json(orient):
    frame = pd.read_csv(saved(CLEAN), index_col="Date", parse_dates=True)
    frame.to_json("005930.json", orient=orient, date_format="iso")
    assert bars("005930.json") == BARS


def test_upbit_json_takes_the_bar_start_not_the_last_tick():
    candle = {
        "market": "KRW-BTC", "candle_date_time_utc": "2024-01-02T00:15:00",
        "candle_date_time_kst": "2024-01-02T09:15:00", "opening_price": 2, "high_price": 4, "low_price": 1,
        "trade_price": 3, "timestamp": 1704155399000, "candle_acc_trade_price": 15,
        "candle_acc_trade_volume": 5,
    }  # fmt: skip
    path = saved(json.dumps([candle]), "candles.json")
    assert read_prices(path).rows() == [("KRW-BTC", datetime(2024, 1, 2, 0, 15), 2, 4, 1, 3, 5, 15)]
    assert read_prices(path, timezone="Asia/Seoul")["time"][0] == datetime(2024, 1, 2, 9, 15)


def test_binance_archives_whose_epochs_change_unit():
    for month, start in (("2024-12", 1735686000000), ("2025-01", 1735689600000000)):
        Path("klines").mkdir(exist_ok=True)
        with zipfile.ZipFile(f"klines/BTCUSDT-1h-{month}.zip", "w") as archive:
            archive.writestr(
                f"BTCUSDT-1h-{month}.csv", f"{start},2.0,4.0,1.0,3.0,5.5,{start + 9},16.5,7,1,1,0\n"
            )
    times = (datetime(2024, 12, 31, 23), datetime(2025, 1, 1))
    assert read_prices("klines").rows() == [("BTCUSDT", time, 2, 4, 1, 3, 5.5, 16.5) for time in times]


@pytest.mark.parametrize("clocks", [("90100", "153000"), ("901", "1530"), ("09:01", "오후 3:30:00")])
def test_separate_date_and_time(clocks):
    table = read_prices(saved("일자,시간,현재가\n20240102,{},-100\n20240102,{},+101\n".format(*clocks)))
    assert table.select("time", "close").rows() == [
        (datetime(2024, 1, 2, 9, 1), 100),
        (datetime(2024, 1, 2, 15, 30), 101),
    ]
    assert table["volume"].null_count() == 2


def test_zones():
    text = "Datetime,Close\n2024-03-08 15:59:00-05:00,1\n"
    text += "2024-03-11 09:30:00-04:00,2\n2024-03-11 09:31:00-04:00,3\n"
    assert read_prices(saved(text, "AAPL.csv"))["time"].dt.hour().to_list() == [15, 9, 9]
    assert read_prices("AAPL.csv", timezone="UTC")["time"].dt.hour().to_list() == [20, 13, 13]
    assert read_prices(saved(text))["time"].dt.hour().to_list() == [5, 22, 22]


@pytest.mark.parametrize("tickers_first", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_several_tickers_side_by_side(tickers_first, suffix):
    one = pd.read_csv(saved(CLEAN), index_col="Date", parse_dates=True)
    wide = pd.concat({"005930.KS": one, "000660.KS": one.head(1) * 2}, axis=1, names=["Ticker", "Price"])
    wide = wide if tickers_first else wide.swaplevel(axis=1).sort_index(axis=1)
    getattr(wide, f"to_{suffix}")(f"wide.{suffix}")
    assert bars(f"wide.{suffix}") == [("000660", BARS[0][1], *(2 * x for x in BARS[0][2:])), *BARS]


def test_workbook_with_notes_titles_and_a_sheet_per_stock():
    with xlsxwriter.Workbook("book.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Prices in won")
        for name in ("005930", "KRW-SHIB"):
            sheet = book.add_worksheet(name)
            sheet.write(1, 1, "Daily prices")
            sheet.write_row(3, 1, HEADER.strip().split(","))
            for row, bar in enumerate(BARS, 4):
                sheet.write_row(row, 1, bar[1:] if name == "005930" else (bar[1], *[1.234567e-9] * 5))
            sheet.write(6, 1, "합계")
    assert bars("book.xlsx") == BARS + [("KRW-SHIB", bar[1], *[1.234567e-9] * 5) for bar in BARS]


def test_snapshots_take_their_date_from_the_name():
    header = "종목코드,종목명,시가,고가,저가,종가,거래량,시가총액(억)\n"
    saved(f"{header}005930,삼성전자,{A},5\n합계,,1,1,1,1,1,1\n", "days/krx_20240102.csv", "cp949")
    saved(f"{header}005930,삼성전자,{B},7\n", "days/2024-01-15.csv")
    assert bars("days") == BARS
    assert read_prices("days")["market_cap"].to_list() == [5e8, 7e8]


def test_a_folder_joins_years_and_skips_what_is_hidden():
    saved(CLEAN, "all/samsung_2023.csv")
    Path("all/samsung 2024 (1).csv.gz").write_bytes(gzip.compress(f"{CLEAN}2024-02-01,{A}\n".encode()))
    for junk in (".DS_Store", "._a.csv", "~$a.xlsx", ".fetch/a.csv", "README.txt"):
        saved("junk", f"all/{junk}")
    assert read_prices("all")["symbol"].to_list() == ["SAMSUNG"] * 3


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("pykrx_005930.csv", "005930"), ("005930.KS.csv", "005930"), ("A005930_202401.csv", "005930"),
        ("20240101_00104K.csv", "00104K"), ("005930/2024.csv", "005930"), ("BTC_202401.csv", "BTC"),
        ("upbit-KRW-BTC-day.csv", "KRW-BTC"), ("krw_eth_15m.csv", "KRW-ETH"), ("BTC-USD (2).csv", "BTC-USD"),
        ("KOSPI Historical Data.csv", "KOSPI"), ("vendor-x_BTC.csv", "BTC"), ("LG 화학.csv", "LG 화학"),
        ("symbol=AAPL/part-0.csv", "AAPL"), ("prices.csv", "PRICES"), ("KODEX 200.csv", "KODEX 200"),
        ("5930.csv", "005930"), ("samsung_240823.csv", "SAMSUNG"), ("BRK.B.csv", "BRK.B"),
    ],
)  # fmt: skip
def test_symbol_from_the_name(name, symbol):
    assert read_prices(saved(CLEAN, name))["symbol"][0] == symbol


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Date,Close\n03/03/2021,1\n03/04/2021,2\n", r"line 3: '03/04/2021'.*April.*March.*data.date_format"),
        ("Date,Close\n21.03.04,1\n", "line 2.*data.date_format"),
        ("Date,Close\n13/01/2021,1\n14/01/2021,1\n01/15/2021,2\n", "line 4: '01/15/2021'"),
        ("Date,Close\n2021-02-30,1\n", "line 2: '2021-02-30'"),
        ("Date,Close\n2021-02-03 25:00,1\n", "line 2"),
        ("Date;Close\n2021-02-03;1.234\n", "line 2: '1.234'.*data.decimal"),
        ('Date,Note,Close\n2021-02-03,"a\nb",1\n2021-02-04,,about 3\n', "line 4: 'about 3' in column Close"),
        ("Date,Close\n2021-02-03,1,234\n", "line 2: has more cells"),
        ("Date,Close\n2021-02-03,1\n2021-02-03,2\n", "line 3.*close 2.0, but 1.0 in 005930.csv, line 2"),
        ("Date,Close\n2021-02-03,inf\n", "line 2.*finite"),
        ("Date,Close\n2021-02-03,1\n,5\n", "line 3: the empty cell"),
        ("Date,Close\n2021-02-03,1\n2021-02-04;5\n", "line 3"),
        ("Date,Close,Close\n2021-02-03,1,2\n", "could both be the close"),
        ("Date,Open,Adj Close\n2021-02-03,1,2\n", "no closing price"),
        ("2024-01-02,79600,78200,79800,78100,5\n", "Add a header"),
        ("Code,Close\n005930,1\n", "no date column"),
        (CLEAN[:-12], "line 3: stops in mid-row"),
        ('Date,Close\n2021-02-03,"1\n2021-02-04,2\n', "line 2: a quoted cell"),
        (HEADER, "no rows"),
        ("", "is empty"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_by_line(text, message):
    with pytest.raises(DartboardError, match=message):
        read_prices(saved(text))


def test_settings_settle_what_is_ambiguous():
    path = saved("Date;Close\n03/04/2021;1.234\n")
    assert bars(path, date_format="%d/%m/%Y", decimal=",")[0][1::4] == (datetime(2021, 4, 3), 1234)
    assert bars(path, date_format="%m/%d/%Y", decimal=".")[0][1::4] == (datetime(2021, 3, 4), 1.234)
    assert bars(saved(CLEAN), date_format="%d/%m/%Y") == BARS


def test_two_digit_years_are_settled_by_the_order_of_rows():
    days = [datetime(2021, 3, 1) + timedelta(days=n) for n in range(60)]
    path = saved("일자,종가\n" + "".join(f"{day:%y/%m/%d},1\n" for day in days))
    assert read_prices(path)["time"].to_list() == days


def test_choosing_symbols(caplog):
    path = saved(f"Code,{HEADER}000660,2024-01-02,{B}\n005930,2024-01-02,{A}\n")
    assert bars(path, symbols=["005930.KS", "123456"]) == BARS[:1]
    assert "123456" in caplog.text
    with pytest.raises(DartboardError, match="123456"):
        read_prices(path, symbols=["123456"])


@pytest.mark.parametrize(
    "last", ["", "000002,2031-01-01,null\n", '000002,2031-01-01,"1,000"\n', "Total,,5\n"]
)
def test_large_files_read_as_small_ones_do(monkeypatch, last):
    days = [datetime(2020, 1, 1) + timedelta(days=n) for n in range(1200)]
    rows = [
        (code, day, n)
        for part in (days[:600], days[600:])
        for code in ("000002", "000001")
        for n, day in enumerate(part)
    ]
    path = saved("Title\nCode,Date,Close\n" + "".join(f"{c},{day:%F},{n}\n" for c, day, n in rows) + last)
    small = read_prices(path)
    monkeypatch.setattr(formats, "LARGE", 0)
    assert read_prices(path).equals(small)
    assert small.select("symbol", "time", "close").rows()[:2400] == sorted(rows)
    with pytest.raises(DartboardError, match="line 2403: '12x'"):
        read_prices(saved(path.read_text().removesuffix(last) + "000001,2030-01-01,12x\n"))
