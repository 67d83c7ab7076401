"""The whole Korean market, cleaned, against the vendor's adjusted close and the exchange's delistings.

python benchmarks/whole_market.py [../shared/data]
"""

import sys
from pathlib import Path

import polars as pl
from polars import col

from dartboard.datasets.source import Data
from dartboard.labels.holding import holdings
from dartboard.market.endings import endings
from dartboard.market.faults import clean_prices

HORIZON = 20
PRECISE = 0.005
"""A day's return can be checked if rounding the adjusted close to whole won moves it by less than this."""
SAME = col("symbol") == col("symbol").shift()


def change(name: str) -> pl.Expr:
    return pl.when(SAME).then(col(name) / col(name).shift())


def show(title: str, table: pl.DataFrame) -> None:
    with pl.Config(tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True):
        pl.Config.set_tbl_rows(40).set_tbl_width_chars(200).set_fmt_str_lengths(80).set_float_precision(3)
        print(f"\n{title}\n\n{table}")


def daily_moves(data: Data) -> pl.DataFrame:
    """Each bar's move since the stock's last bar: ours, the vendor's and the file's."""
    table = data.bars.with_columns(data.prices["adj_close"], raw=data.prices["close"])
    return table.select(
        *("symbol", "time", "fault"),
        ours=change("close"),
        vendor=change("adj_close"),
        raw=change("raw"),
        shares=change("shares"),
        adjusted=change("factor") != 1,
        rounding=0.5 / col("adj_close") + 0.5 / col("adj_close").shift(),
        untraded=~col("traded") | ~col("traded").shift(),
        missed=col("time").rank("dense").cast(pl.Int64).diff() - 1,
        limit=pl.Series(data.market.price_limit(table["time"].to_numpy())),
        broken=SAME & (col("segment").diff() > 0),
    ).drop_nulls("ours")


def returns(moves: pl.DataFrame) -> None:
    gap = (col("ours") / col("vendor")).log()
    kind = (
        pl.when(gap.abs() <= 1.1 * col("rounding") + 1e-9)
        .then(pl.when(col("rounding") < PRECISE).then(pl.lit("agree")).otherwise(pl.lit("too coarse")))
        .when("untraded").then(pl.lit("on or after a bar with no open"))
        .when(col("missed") == 0).then(pl.lit("unexplained"))
        .when(col("adjusted")).then(pl.lit("auction after a capital reduction"))
        .when((col("ours") / col("raw") - 1).abs() < 1e-9).then(pl.lit("auction after a halt"))
        .otherwise(pl.lit("unexplained"))
    )  # fmt: skip
    kinds = moves.group_by(kind=kind).agg(
        days=pl.len(), median_gap=gap.abs().median(), lowest=gap.min().exp() - 1, highest=gap.max().exp() - 1
    )
    show(f"{moves.height:,} daily returns, ours over the vendor's", kinds.sort("days", descending=True))
    print(f"\n{moves['adjusted'].sum():,} adjustments")
    if (odd := moves.filter(kind == "unexplained")).height:
        show("Unexplained", odd.select("symbol", "time", "ours", "vendor", "raw", "shares"))


def jumps(moves: pl.DataFrame, data: Data) -> None:
    kind = (
        pl.when("fault").then(pl.lit("fault"))
        .when("broken").then(pl.lit("break just before delisting"))
        .when(col("missed") > 0).then(pl.lit("real, after days with no trade"))
        .otherwise(pl.lit("real, from one day to the next"))
    )  # fmt: skip
    past = moves.filter((col("ours") - 1).abs() > col("limit") + 0.01)
    show("Moves past the limit", past.group_by(kind=kind).len().sort("kind"))
    show("Faults and breaks", moves.filter("broken").select("symbol", "time", "ours", "missed", "fault"))

    bare = clean_prices(
        data.prices.select("symbol", "time", "open", "high", "low", "close", "volume"), data.market
    )
    judged = moves.join(bare.select("symbol", "time", bare="fault"), on=["symbol", "time"])
    judged = judged.filter((col("raw") - 1).abs() > col("limit") + 0.01)
    show(
        "The same prices with no adjusted close and no shares: raw moves past the limit",
        judged.group_by(was_adjustment="adjusted", called_fault="bare")
        .len()
        .sort("was_adjustment", "called_fault"),
    )


def delistings(data: Data, file: Path) -> None:
    end = data.bars["time"].max()
    official = pl.read_parquet(file).select(
        symbol="Code",
        delisted=col("DelistingDate").cast(pl.Datetime("us")),
        cleared=col("ArrantEndDate").cast(pl.Datetime("us")),
    )
    last = data.bars.with_columns(raw=data.prices["close"]).filter("traded").group_by("symbol").last()
    stocks = endings(data.bars).join(last.select("symbol", "close", "factor", "raw"), on="symbol")
    stocks = stocks.sort("last_trade").join_asof(
        official.filter(col("delisted") <= end).sort("delisted"),
        left_on="last_trade",
        right_on="delisted",
        by="symbol",
        strategy="forward",
        check_sortedness=False,
    )
    truth = (
        pl.when(col("delisted").is_null()).then(pl.lit("still listed"))
        .when(col("cleared").is_null()).then(pl.lit("delisted with no pre-delisting trading"))
        .otherwise(pl.lit("delisted after pre-delisting trading"))
    )  # fmt: skip
    days = (col("delisted") - col("last_trade")).dt.total_days()
    table = stocks.group_by(truth.alias("exchange"), "ending").agg(
        stocks=pl.len(),
        ends_on_last_clearance_day=(col("last_trade") == col("cleared")).sum(),
        median_days_to_delisting=days.median(),
        most_days=days.max(),
        valued_at_last_price=((col("close") / col("factor") / col("raw") - 1).abs() < 1e-9).sum(),
    )
    show("How each stock ends, by the exchange and by us", table.sort("exchange", "ending"))
    cleared = stocks.filter(col("last_trade") != col("cleared"))
    show(
        "Last trade not on the last day of clearance",
        cleared.select("symbol", "last_trade", "cleared", "ending"),
    )


def halted_labels(data: Data) -> None:
    bars = data.bars
    held = holdings(bars, bars, HORIZON).with_columns(days=(col("label_end") - bars["time"]).dt.total_days())
    table = (
        held.drop_nulls("sold").group_by("sold").agg(samples=pl.len(), median=col("forward_return").median())
    )
    show(f"How {HORIZON}-day holdings from every bar were sold", table.sort("samples", descending=True))
    plunges = held.filter(col("sold") == "reopening", col("forward_return") <= -0.5)
    summary = plunges.select(
        samples=pl.len(), median=col("forward_return").median(), days=col("days").median()
    )
    show("Halted at the horizon, and sold for half or less", summary)


def main(folder: Path) -> None:
    data = Data(prices=folder / "krx/whole-market")
    moves = daily_moves(data)
    returns(moves)
    jumps(moves, data)
    delistings(data, folder / "krx/delistings.parquet")
    halted_labels(data)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"))
