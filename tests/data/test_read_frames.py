"""A frame gives the table that its file would, and is refused for the same reasons."""

from datetime import datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from saved_files import saved

from dartboard.data import read_filings, read_fundamentals, read_prices, read_texts
from dartboard.data.simulation import simulate
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError

MARKET = simulate(n_stocks=4, n_days=130)
PRICES = MARKET.prices.select("symbol", "time", "open", "high", "low", "close", "volume")
CLOSES = PRICES.select("symbol", "time", "close")
KOREAN = {
    "symbol": "종목코드",
    "time": "날짜",
    "open": "시가",
    "high": "고가",
    "low": "저가",
    "close": "종가",
}


def side_by_side(frame):
    return frame.rename(columns=str.title).pivot(index="Time", columns="Symbol")


FORMS = {
    "as it is": lambda frame: frame,
    "by date": lambda frame: frame.sort_values("time"),
    "shuffled": lambda frame: frame.sample(frac=1, random_state=0),
    "date index": lambda frame: frame.set_index("time").rename_axis(None),
    "index kept as a column": lambda frame: frame.set_index("time", drop=False),
    "two levels": lambda frame: frame.set_index(["time", "symbol"]),
    "two unnamed levels": lambda frame: frame.set_index(["symbol", "time"]).rename_axis([None, None]),
    "a dict joined": lambda frame: pd.concat(
        {s: own.drop(columns="symbol") for s, own in frame.groupby("symbol")}
    ),
    "periods": lambda frame: frame.set_index("time").to_period("D"),
    "yfinance": side_by_side,
    "yfinance by ticker": lambda frame: (
        side_by_side(frame).swaplevel(axis=1).sort_index(axis=1).reset_index()
    ),
    "Seoul": lambda frame: frame.set_index("time").tz_localize("Asia/Seoul"),
    "Seoul in UTC": lambda frame: frame.set_index("time").tz_localize("Asia/Seoul").tz_convert("UTC"),
    "a fixed offset": lambda frame: frame.set_index("time").tz_localize("+09:00"),
    "Korean": lambda frame: frame.rename(columns=KOREAN | {"volume": "거래량"}),
    "integers": lambda frame: frame.assign(
        symbol=frame.symbol.astype(int), time=frame.time.dt.strftime("%Y%m%d").astype(int)
    ),
    "categories": lambda frame: frame.astype({"symbol": "category", "time": "category"}),
    "objects": lambda frame: frame.astype(object).assign(time=frame.time.dt.date, junk=[{}] * len(frame)),
    "Arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "Polars": lambda frame: pl.from_pandas(frame).cast({"symbol": pl.Categorical, "time": pl.Date}).reverse(),
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_standard_table(form):
    frame = FORMS[form](PRICES.to_pandas())
    assert_frame_equal(read_prices(frame), PRICES)
    assert_frame_equal(Data(prices=frame).prices, PRICES)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "form",
    [
        lambda series: series,
        lambda series: series.rename(None).rename_axis([None, None]),
        lambda series: series.unstack(),
        lambda series: series.unstack().reset_index(),
        lambda series: series.unstack().rename(columns=int),
        lambda series: series.unstack("time"),
        lambda series: pl.from_pandas(series.unstack().reset_index()),
    ],
)
def test_closes_alone(form):
    series = CLOSES.to_pandas().set_index(["time", "symbol"])["close"]
    assert_frame_equal(read_prices(form(series)).select(CLOSES.columns), CLOSES)


@pytest.mark.parametrize("names", [["AAPL", "C", "V"], ["삼성전자", "카카오"], ["KRW-BTC"]])
def test_a_column_of_closes_for_each_name(names):
    frame = pd.DataFrame(
        {name: [n, n + 1] for n, name in enumerate(names, 1)}, pd.date_range("2024-01-02", periods=2)
    )
    expected = [(name, n + day) for n, name in enumerate(names, 1) for day in (0, 1)]
    assert read_prices(frame).select("symbol", "close").rows() == expected


def test_one_symbol_is_named_by_its_series_or_unnamed():
    closes = pd.Series([1.0, None, 3.0], pd.date_range("2024-01-02", periods=3))
    assert read_prices(closes.rename("5930")).select("symbol", "close").rows() == [
        ("005930", 1),
        ("005930", 3),
    ]
    for frame in (closes, closes.to_frame("Close")):
        assert read_prices(frame).select("symbol", "close").rows() == [("UNNAMED", 1), ("UNNAMED", 3)]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"date": ["2024-01-02", "2024-01-03"], "close": [1, "x2"]}), "the frame, row 1: 'x2'"),
        (pl.DataFrame({"date": ["2024-01-02"] * 2, "close": [1, 2]}), "row 1.*in the frame, row 0"),
        (pd.DataFrame({"close": [1, 2]}), "no date column"),
        (pd.DataFrame(), "no columns"),
        (PRICES.clear(), "no rows"),
        ({"close": [1]}, "A dict is no table"),
        ("", "empty"),
    ],
)
def test_a_bad_frame_is_refused_by_row(frame, message):
    with pytest.raises(DartboardError, match=message):
        read_prices(frame)


def test_a_standard_table_is_read_back_unchanged():
    saved("code,year,EPS\n005930,2021,1\n005930,2022,2\n", "figures/a.csv")
    saved("code,published,ROE\n000660,2021-06-30,12\n", "figures/b.csv")
    tables = [
        (read_prices, MARKET.prices),
        (read_filings, MARKET.filings),
        (read_fundamentals, MARKET.fundamentals),
        (read_fundamentals, read_fundamentals("figures/a.csv")),
        (read_fundamentals, read_fundamentals("figures/b.csv")),
        (read_texts, MARKET.filings.select(text="title", label="category", time="time")),
    ]
    for read, table in tables:
        table.write_csv("again.csv")
        for again in (table, table.to_pandas(), "again.csv"):
            assert_frame_equal(read(again), table)
    assert_frame_equal(read_fundamentals(both := read_fundamentals("figures")), both)


def test_a_frame_of_period_ends_waits_for_the_lag_as_its_file_does():
    frame = pl.DataFrame({"symbol": "005930", "time": [datetime(2022, 12, 31)], "eps": 1.0})
    assert Data(fundamentals=frame).fundamentals["time"].to_list() == [datetime(2023, 3, 31)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"price": "a.csv"}, "Did you mean prices"),
        ({"flows": None}, "not a setting"),
        ({"prices": ""}, "empty"),
        ({"bodies": PRICES}, "takes a path"),
    ],
)
def test_data_refuses_what_it_would_ignore(settings, message):
    with pytest.raises(DartboardError, match=message):
        Data(**settings)
