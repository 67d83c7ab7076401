import numpy as np
import polars as pl

from dartboard.datasets.source import Data
from dartboard.forward.account import maybe_halted


def test_a_stock_that_trades_seldom_may_come_back_but_not_one_that_collapsed():
    days = pl.Series(np.busday_offset("2024-01-02", np.arange(60)).astype("datetime64[us]"))
    usual = pl.DataFrame({"time": days, "close": 10_000.0 + 100 * (np.arange(60) % 3), "volume": 1000})
    stopped = usual[[*range(45), *range(50, 56)]]
    fallen = pl.col("close") * pl.when(pl.col("time") >= days[51]).then(0.1).otherwise(1)
    stocks = {"000010": usual, "000020": stopped, "000030": stopped.with_columns(fallen)}
    bars = Data(prices=pl.concat(own.with_columns(symbol=pl.lit(code)) for code, own in stocks.items())).bars
    assert maybe_halted(bars).is_empty()
    assert maybe_halted(bars, thin=True)["symbol"].to_list() == ["000020"]
