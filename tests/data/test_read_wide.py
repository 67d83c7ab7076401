"""A column for each stock or for each date gives the table that a row for each would."""

import pandas as pd
import pytest
from polars.testing import assert_frame_equal
from saved_files import saved

from dartboard.data import read_fundamentals, read_prices
from dartboard.data.simulation import simulate
from dartboard.errors import DartboardError

ITEMS = {
    "open": "수정시가(원)",
    "high": "수정고가(원)",
    "low": "수정저가(원)",
    "close": "수정주가(원)",
    "volume": "거래량(주)",
}
PRICES = simulate(n_stocks=3, n_days=130).prices.select("symbol", "time", *ITEMS).slice(2)
WIDE = PRICES.to_pandas().pivot(index="time", columns="symbol")


def by_stock():
    items, codes = zip(*WIDE.columns, strict=True)
    rows = {
        "Symbol": [f"A{code}" for code in codes],
        "Item": ["S1"] * len(codes),
        "Item Name ": map(ITEMS.get, items),
    }
    top = "".join(f"{label},{','.join(cells)}\n" for label, cells in rows.items())
    return saved(
        f"Refresh,Last Updated: 2024-03-12\nTerm,20240304,20240311\n{top}{WIDE.to_csv(header=False)}"
    )


def by_date():
    turned = WIDE.rename(columns=ITEMS).T.rename_axis(["아이템명", "코드"]).swaplevel()
    return saved("출력주기,일간\n기간,20240304,20240311\n" + turned.to_csv())


def file_for_each_item():
    for item in ITEMS:
        saved(WIDE[item].to_csv(), f"all/kospi_{item}.csv")
    return "all"


def sheet_for_each_item():
    with pd.ExcelWriter("book.xlsx") as book:
        for item, name in ITEMS.items():
            WIDE[item].to_excel(book, sheet_name=name)
    return "book.xlsx"


def merged_cells():
    WIDE.to_excel("merged.xlsx")
    return "merged.xlsx"


@pytest.mark.parametrize("write", [by_stock, by_date, file_for_each_item, sheet_for_each_item, merged_cells])
def test_every_item(write):
    assert_frame_equal(read_prices(write()), PRICES)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "turned"])
def test_a_pivot_holds_closes(suffix):
    closes = WIDE["close"].rename_axis(index=None, columns=None)
    (closes.T.to_csv if suffix == "turned" else getattr(closes, f"to_{suffix}"))(f"pivot.{suffix}")
    names = ["symbol", "time", "close"]
    assert_frame_equal(read_prices(f"pivot.{suffix}").select(names), PRICES.select(names))


@pytest.mark.parametrize(
    ("frame", "name", "message"),
    [
        (WIDE["volume"], "volume.csv", "'volume', but no closing price"),
        (WIDE["volume"].sample(frac=1, random_state=0).set_axis(WIDE.index) ** 2, "a.csv", "jump about"),
        (WIDE["close"].diff(), "a.csv", "below 0"),
        (WIDE["close"].pct_change().abs(), "returns.csv", "no closing price"),
        (
            PRICES.to_pandas()
            .set_index("time")
            .iloc[:50, 1:5]
            .set_axis(["Er", "Ho", "Ti", "Sc"], axis=1)
            .assign(a=1, b=2),
            "a.csv",
            "no closing",
        ),
        (WIDE["close"].set_axis([1, 2, 3], axis=1), "a.csv", "no closing price"),
    ],
)
def test_other_figures_are_not_taken_for_closes(frame, name, message):
    with pytest.raises(DartboardError, match=message):
        read_prices(saved(frame.to_csv(), name))


def test_fundamentals_by_stock_and_by_year():
    text = "Symbol,A990610,A990620\nItem Name,PBR(배),PBR(배)\n2024-03-04,0.5,2.0\n45356,0.6,\n"
    assert read_fundamentals(saved(text)).select("symbol", "pbr").rows() == [
        ("990610", 0.5),
        ("990610", 0.6),
        ("990620", 2),
    ]
    table = read_fundamentals(
        saved("Symbol,Item Name,2018,2019\nA990610,EPS(원),1,2\nA990610,BPS(원),10,20\n")
    )
    assert [(f"{time:%F}", *rest) for time, *rest in table.drop("symbol").rows()] == [
        ("2019-03-31", 1, 10),
        ("2020-03-30", 2, 20),
    ]


def test_a_nameless_pivot_beside_the_prices_is_left_alone():
    with pd.ExcelWriter("book.xlsx") as book:
        PRICES.to_pandas().to_excel(book, sheet_name="all")
        (WIDE["close"] / 2).to_excel(book, sheet_name="working")
    assert_frame_equal(read_prices("book.xlsx"), PRICES)
