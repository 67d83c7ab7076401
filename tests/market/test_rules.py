import numpy as np
import pytest

from dartboard.market.rules import MARKETS, infer_market


def test_the_sales_tax_changes_on_the_first_trade_date_of_each_rate():
    times = [
        "2019-05-29T15:29",
        "2019-05-30",
        "2020-12-28",
        "2020-12-29",
        "2023-06-01",
        "2024-06-03",
        "2025-06-02",
        "2026-01-02",
    ]
    expected = [0.0030, 0.0025, 0.0025, 0.0023, 0.0020, 0.0018, 0.0015, 0.0020]
    assert MARKETS["krx"].sales_tax(np.array(times, "datetime64[ns]")).tolist() == expected


def test_the_limit_doubled_in_june_2015():
    assert MARKETS["krx"].price_limit(["1990-01-03", "2015-06-12", "2015-06-15"]).tolist() == [
        0.15,
        0.15,
        0.3,
    ]


@pytest.mark.parametrize("name", ["crypto", "other"])
def test_other_markets_have_no_tax_or_limit(name):
    assert MARKETS[name].sales_tax(["2021-01-04"]) == 0
    assert MARKETS[name].price_limit(["2021-01-04"]) == np.inf


@pytest.mark.parametrize(
    ("symbols", "name"),
    [
        (["005930", "00104K", "0126Z0"], "krx"),
        (["005930.KS"], "krx"),
        (["005930", "KOSPI"], "krx"),
        (["KRW-BTC", "krw-xrp"], "crypto"),
        (["BTC", "ETH", "XRP"], "crypto"),
        (["XRPUSDT"], "crypto"),
        (["BTC-USD"], "crypto"),
        (["USD/KRW"], "other"),
        (["SP500"], "other"),
        (["AAPL", "MSFT"], "other"),
        (["005930", "BTC"], "other"),
        ([], "other"),
    ],
)
def test_the_market_is_taken_from_symbols_that_settle_it(symbols, name):
    assert infer_market(symbols).name == name


def test_rules_go_by_instrument():
    krx = MARKETS["krx"].with_instruments({"069500": "etf", "122630": "etf_2x", "900001": "konex"})
    times, symbols = ["2015-01-05", "2021-01-04"], ["005930", "069500", "122630", "900001"]
    assert krx.sales_tax(times, symbols).tolist() == [[0.003, 0, 0, 0.003], [0.0023, 0, 0, 0.001]]
    assert krx.price_limit(times, symbols).tolist() == [[0.15, 0.15, 0.3, 0.15], [0.3, 0.3, 0.6, 0.15]]
    assert krx.of("900001").sales_tax(times).tolist() == [0.003, 0.001]
    assert krx.sales_tax(times, ["005930", "000660"]).tolist() == [[0.003] * 2, [0.0023] * 2]
