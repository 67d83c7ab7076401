from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from market_tables import HALT, day, filings, prices

from dartboard.data.simulation import simulate
from dartboard.datasets.feature_rows import features_at, input_at
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet, evaluation

FLAT = prices([100] * 15)


def values(formula, table=None, on=FLAT, **options):
    tables = {} if table is None else {"mine": {"file": pl.DataFrame(table), **options}}
    data = Data(prices=on, tables=tables)
    return input_at(formula, data, np.arange(on.height)).to_list()


def test_a_row_counts_from_the_day_after_its_date_or_its_lag():
    table = {"date": [day(0), day(2)], "x": [1, 2]}
    assert values("x", table)[:5] == [None, 1, 1, 2, 2]
    assert values("x", table, lag_days=0)[:5] == [1, 1, 2, 2, 2]
    assert values("x", table, lag_days=2, expiry_days=1)[:5] == [None, None, 1, None, 2]
    assert values("x", {"date": [day(0) + timedelta(hours=18)], "x": [1]}, lag_days=0)[:2] == [None, 1]


def test_a_day_is_not_known_by_the_bars_within_it():
    hours = prices([100] * 4).with_columns(
        time=pl.Series([day(0) + timedelta(hours=8 * n) for n in range(4)])
    )
    assert values("x", {"date": [day(0)], "x": [1]}, hours, lag_days=0) == [None, None, None, 1]


def test_a_daily_table_that_stops_expires_and_is_marked_stale():
    flows = pl.DataFrame({"code": "005930", "date": [day(0), day(1), day(2)], "x": [1, 2, 3]})
    data = Data(prices=FLAT, tables={"flows": flows})
    assert features_at(FeatureSet(), data, np.arange(15))["x"].to_list() == [
        None,
        1,
        2,
        *[3] * 7,
        *[None] * 5,
    ]
    assert data.origins.stale["time"].to_list() == [day(n) for n in range(10, 15)]


def test_a_blank_is_no_news_except_in_a_report():
    table = {"published": [day(0), day(1)], "x": [1, None], "y": [5, 6]}
    assert values("x", table)[:3] == [None, 1, 1]
    assert values("x", table | {"period": ["2020Q2", "2020Q3"]})[:3] == [None, 1, None]


@pytest.mark.parametrize(
    "formula",
    [
        "`외국인 순매수(주)`",
        "외국인_순매수",
        "mine.외국인순매수",
        "MINE.`외국인 순매수`",
        "yield",
        "mine.close",
    ],
)
def test_names(formula):
    assert values(formula, {"date": [day(0)], "외국인 순매수(주)": 7, "Yield": 7, "Close": 7})[1] == 7


def test_other_columns_of_the_price_file_belong_to_their_bar():
    table = prices([100] * 3).with_columns(
        pl.Series("공매도 비중", [1, None, 3]), dept=pl.Series(["a", "b", "a"])
    )
    assert values("`공매도 비중` * 2", on=table) == [2, None, 6]
    assert values('dept == "a"', on=table) == [1, 0, 1]


def test_shares_are_adjusted_so_that_a_split_is_no_issue():
    split = prices([5000, 5000, 100, 100], adj_close=[100] * 4, shares=[10, 10, 500, 600])
    assert values("shares", on=split) == [10, 10, 10, 12]
    assert values("market_cap", on=split) == [5e4, 5e4, 5e4, 6e4]


def test_columns_are_features_unless_a_formula_reads_their_table():
    table = pl.DataFrame({"date": [day(0), day(1)], "x": [1, 2], "close": [3, 4], "regime": ["calm", "wild"]})

    def names(options=None, **formulas):
        data = Data(prices=FLAT, tables={"m": {"file": table, **(options or {})}})
        return features_at(FeatureSet(**formulas), data, np.arange(15)).columns[2:]

    assert names() == ["x", "m.close", "regime=calm", "regime=wild"]
    assert names(extra={"dx": "delta(x, 1)"}) == ["dx"]
    assert names({"features": ["x"]}, optional={"a": "m.close", "b": "absent.y", "c": "nothing"}) == [
        "a",
        "x",
    ]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("sector + 1", "holds categories"),
        ("cs_rank(sector)", "holds categories"),
        ('x == "a"', "holds numbers"),
        ("mine.sektor", "Did you mean sector"),
        ("other.x", "Set data.tables.other"),
        ("filings", "Set data.filings"),
        ('filings("(")', "no regular expression"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(DartboardError, match=message):
        values(formula, {"code": ["005930"], "sector": "IT", "x": 1})


def test_operators_across_stocks_by_hand():
    closes = {"000010": 10, "000020": 20, "000030": 60, "000040": 20, "000050": HALT}
    market = pl.concat(prices([20, close], code) for code, close in closes.items()).with_columns(
        pl.col("close").alias(name) for name in ("high", "low")
    )
    sectors = {"code": list(closes), "sector": ["a", "a", "b", None, "a"]}
    last = {
        formula: values(formula, sectors, market)[1::2]
        for formula in (
            "cs_rank(close)",
            "cs_demean(close)",
            "cs_zscore(close, sector)",
            "cs_mean(close, sector)",
        )
    }
    assert last == {
        "cs_rank(close)": [0.125, 0.5, 0.875, 0.5, None],
        "cs_demean(close)": [-17.5, -7.5, 32.5, -7.5, None],
        "cs_zscore(close, sector)": pytest.approx([-(0.5**0.5), 0.5**0.5, 0, None, None]),
        "cs_mean(close, sector)": [15, 15, 60, None, None],
    }


def test_nested_operators_match_pandas_whatever_rows_and_blocks(monkeypatch):
    monkeypatch.setattr(evaluation, "BLOCK_ROWS", 100)
    data = Data(prices=simulate(n_stocks=8, n_days=60).prices.filter(pl.col("volume") > 0))
    bars = data.bars.to_pandas()
    ranks = bars.groupby("time")["volume"].transform(lambda x: (x.rank() - 0.5) / len(x))
    smooth = ranks.groupby([bars["symbol"], bars["segment"]]).transform(lambda x: x.rolling(3).mean())
    expected = smooth - smooth.groupby(bars["time"]).transform("mean")
    rows = np.random.default_rng(0).choice(len(bars), 30)
    found = input_at("cs_demean(mean(cs_rank(volume), 3))", data, rows)
    np.testing.assert_allclose(found.to_numpy(), expected[rows], atol=1e-6)


def test_filings_count_on_the_bar_after_their_day():
    listed = filings(
        {"time": day(0), "symbol": "000660"},
        {"time": day(1), "title": "유상증자 결정"},
        {"time": day(2), "title": "[기재정정]유상증자 결정"},
        {"time": day(4) + timedelta(hours=17), "title": "횡령ㆍ배임혐의발생"},
        {"time": day(4) + timedelta(days=1), "title": "기타"},
    )
    data = Data(prices=prices([100] * 7), filings=listed)

    def column(formula):
        return input_at(formula, data, np.arange(7)).to_list()

    assert column("filings") == [None, 0, 1, 0, 0, 2, 0]
    assert column('filings("유상증자결정|합병")') == [None, 0, 1, 0, 0, 0, 0]
    assert column('days_since(filings("유상증자"))') == [None, None, 0, 1, 2, 5, 6]
    assert column("filing_tone")[3:] == [0, 0, -1, 0]
