"""Every value of the real files, against pandas told exactly how each was saved."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dartboard.data import read_filings, read_fundamentals, read_prices, read_symbols, read_texts

# The positions of time, open, high, low, close and volume; the date's layout; and options for pandas.
AS_SAVED = {
    "binance-klines-header-added_BTCUSDT_1h.csv": ("BTCUSDT", "012345", "ms", {}),
    "coinmarketcap-semicolons_BTC.csv": ("BTC", "056789", "%Y-%m-%dT%H:%M:%S.%fZ", {"sep": ";"}),
    "cryptodatadownload_XRPUSDT.csv": ("XRPUSDT", "034567", "ms", {"skiprows": 1}),
    "excel-resaved-day-first_005930.csv": ("005930", "012345", "%d/%m/%Y", {}),
    "financedatareader_005930.csv": ("005930", "012345", "%Y-%m-%d", {}),
    "hts-no-header-commas_005930.csv": ("005930", "012345", "%Y-%m-%d", {"header": None}),
    "investing-en_KOSPI.csv": ("KOSPI", "023415", "%b %d, %Y", {}),
    "investing-ko-spaced-dates_KOSPI.csv": ("KOSPI", "023415", "%Y- %m- %d", {}),
    "kiwoom-rest_005930.csv": ("005930", "345601", "%Y%m%d", {}),
    "krx-portal-cp949_005930.csv": ("005930", "045617", "%Y/%m/%d", {"encoding": "cp949"}),
    "naver-finance_005930.csv": ("005930", "034516", "%Y.%m.%d", {}),
    "naver-unadjusted-split_005930.csv": ("005930", "034516", "%Y.%m.%d", {}),
    "pandas-datareader_005930.xlsx": ("005930", "031245", None, {}),
    "pykrx_005930.csv": ("005930", "012345", "%Y-%m-%d", {}),
    "pyupbit_KRW-BTC_day.csv": ("KRW-BTC", "012345", "%Y-%m-%d 09:00:00", {}),
    "yfinance-1min-tz_005930.csv": ("005930", "012346", "%Y-%m-%d %H:%M:%S+09:00", {}),
    "yfinance-new-3-headers_KQ11.csv": ("^KQ11", "042315", "%Y-%m-%d", {"skiprows": [1, 2]}),
    "yfinance-old_005930.csv": ("005930", "012346", "%Y-%m-%d", {}),
}


def number(cell):
    cell = str(cell).replace(",", "").replace("K", "e3").replace("M", "e6").replace("B", "e9")
    return np.nan if cell == "-" else float(cell)


@pytest.mark.parametrize("name", AS_SAVED)
def test_as_saved(real_data, name):
    symbol, positions, layout, options = AS_SAVED[name]
    path = real_data / "as-saved" / name
    frame = pd.read_csv(path, dtype=str, **options) if layout else pd.DataFrame(pl.read_excel(path).rows())
    frame = frame.iloc[:, [int(position) for position in positions]]
    stamps = frame.iloc[:, 0]
    times = (
        pd.to_datetime(stamps.astype(int), unit="ms")
        if layout == "ms"
        else pd.to_datetime(stamps, format=layout)
    )
    expected = frame.iloc[:, 1:].map(number).set_index(times).sort_index()
    expected = expected[expected.iloc[:, 3].notna()]
    assert expected[expected.index.duplicated()].isin(expected[~expected.index.duplicated()]).all(axis=None)
    expected = expected[~expected.index.duplicated()]

    table = read_prices(path)
    assert set(table["symbol"]) == {symbol}
    assert table["time"].to_list() == list(expected.index)
    np.testing.assert_array_equal(table.select("open", "high", "low", "close", "volume"), expected)


def test_traded_value_is_in_the_currency_of_the_prices(real_data):
    for name in ("kiwoom-rest", "krx-portal", "binance", "cryptodatadownload", "pyupbit"):
        bars = read_prices(next(real_data.glob(f"as-saved/{name}*"))).tail(100)
        assert (bars["value"] / bars["close"] / bars["volume"]).median() == pytest.approx(1, abs=0.02)


def test_fundamentals(real_data):
    table, files = read_fundamentals(real_data / "fundamentals"), sorted(real_data.glob("fundamentals/*.csv"))
    assert table["time"].n_unique() == len(files) == 9
    names = {
        "eps": "EPS",
        "bps": "BPS",
        "per": "PER",
        "pbr": "PBR",
        "dividend_yield": "배당수익률",
        "market_cap": "시가총액",
    }
    for file in files:
        encoding = "utf-8" if "2020-03" < file.stem < "2021-02" else "cp949"
        frame = pd.read_csv(file, dtype=str, encoding=encoding).set_index("종목코드").sort_index()
        expected = frame.rename(columns={"시가총액.원.": "시가총액"})[list(names.values())].map(number)
        expected[["EPS", "BPS", "PER", "PBR"]] = expected[["EPS", "BPS", "PER", "PBR"]].replace(0, np.nan)
        day = table.filter(pl.col("time").dt.to_string("%F") == file.stem)
        assert day["symbol"].to_list() == list(expected.index)
        np.testing.assert_array_equal(day.select(list(names)), expected)


def test_the_other_tables(real_data):
    filings = read_filings(real_data / "filings" / "list.csv")
    assert (filings.height, filings["symbol"].n_unique(), filings["body"].count()) == (29_151, 2_097, 3)
    assert dict(filings["category"].drop_nulls().value_counts().rows()) == {"B": 2_078, "I": 14_388}
    assert read_texts(real_data / "sentiment" / "phrasebank-ko.csv").shape == (4_846, 2)
    symbols = read_symbols(real_data / "krx" / "benchmark-300.txt")
    assert read_prices(real_data / "krx" / "daily", symbols=symbols)["symbol"].n_unique() == 300
