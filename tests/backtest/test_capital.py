"""Orders fill up to a share of the bar's traded value. Typed bars trade 100 shares each."""

import numpy as np
import polars as pl
import pytest
from made_bars import day, typed_bars

from dartboard.backtest import Account, Settings, select, trade
from dartboard.backtest.capacity import default_capital, traded_value
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.market.faults import clean_prices
from dartboard.market.rules import MARKETS

KRX, CRYPTO = MARKETS["krx"], MARKETS["crypto"]
RISING = [100, (100, 110), (110, 121)]


def free(capital, **others):
    return Settings(
        fee=0, slippage=0, sales_tax=0, impact=0, darts=9, participation=0.1, capital=capital, **others
    )


def always(bars, prediction=1):
    ahead = pl.col("time").shift(-1).over("symbol")
    return bars.select(
        "symbol", known_at="time", label_end=ahead, prediction=prediction, score=1
    ).drop_nulls()


STRATEGIES = {
    "long_flat": lambda bars, settings: trade("long_flat", always(bars), bars, KRX, settings),
    "avoid": lambda bars, settings: trade("avoid", always(bars, 0), bars, KRX, settings),
    "select": lambda bars, settings: select(always(bars), bars, KRX, settings),
    "account": lambda bars, settings: Account(bars, KRX, settings).backtest(always(bars)),
}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_benchmark_and_dart_fills_only_its_share(strategy):
    """A tenth of the two bars' values is 1,100 and 1,210. The first gains 21%, and the second 10%."""
    backtest = STRATEGIES[strategy](typed_bars(a=RISING), free(10_000))
    for column in ("strategy", "market", "darts"):
        assert (1 + backtest.returns[column]).product() == pytest.approx(1 + (231 + 121) / 10_000)
    assert backtest.metrics["filled_share"] == pytest.approx(0.11, abs=0.02)
    assert backtest.tags["capital"] == "10000" and "backtest.capital=10000" in backtest.tags["caveat_capital"]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_small_capital_fills_in_full(strategy):
    backtest = STRATEGIES[strategy](typed_bars(a=RISING), free(1))
    assert backtest.metrics["total_return"] == pytest.approx(0.21)
    assert backtest.metrics["filled_share"] == 1 and not {"caveat_capital", "caveat_volume"} & {
        *backtest.tags
    }


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("volume", [None, 0.0])
def test_without_volume_orders_fill_in_full_and_a_caveat_says_so(strategy, volume):
    bars = typed_bars(a=RISING).with_columns(volume=pl.lit(volume, pl.Float64))
    backtest = STRATEGIES[strategy](bars, free(1e12))
    assert backtest.metrics["total_return"] == pytest.approx(0.21)
    assert "no volume" in backtest.tags["caveat_volume"]


def test_the_capital_is_split_over_the_symbols():
    """Each has 2,000. One fills whole, and the other 1,100 and then the rest."""
    bars = typed_bars(a=RISING, b=RISING).with_columns(pl.col("volume") * pl.Series([1, 1, 1, 9, 9, 9]))
    gained = STRATEGIES["long_flat"](bars, free(4_000)).metrics["total_return"]
    assert gained == pytest.approx((231 + 90 + 420) / 4_000)


def test_part_of_a_korean_share_cannot_be_bought():
    bars = typed_bars(a=RISING).with_columns(volume=1.0)
    assert STRATEGIES["long_flat"](bars, free(1e6)).metrics["total_return"] == 0
    assert STRATEGIES["long_flat"](bars, free(1)).metrics["total_return"] == pytest.approx(0.21)


def test_a_tax_that_is_set_replaces_every_instruments():
    bars, market = typed_bars(a=[100] * 3), KRX.with_instruments({"a": "konex"})
    for tax, paid in (None, 0.001), (0.004, 0.004):
        settings = Settings(fee=0, slippage=0, sales_tax=tax, capital=1, darts=1)
        for strategy, calls in ("long_flat", [1, 0]), ("avoid", [0, 1]):
            said = always(bars).with_columns(prediction=pl.Series(calls))
            assert trade(strategy, said, bars, market, settings).metrics["total_return"] == pytest.approx(
                -paid
            )


@pytest.mark.parametrize(
    ("symbol", "close", "volume", "more", "value"),
    [
        ("KRW-BTC", 5e7, 2.5, {}, 1.25e8),
        ("KRW-XRP", 700.0, 9000.0, {}, 6.3e6),
        ("BTC-USD", 4e4, 2.5, {}, 1e5),
        ("BTCUSDT", 4e4, 2.5, {"value": 99e3}, 99e3),
        ("SHIB-USD", 1e-5, 3e8, {}, 3e8),
        ("XRP", 0.5, 2e9 + 0.5, {"market_cap": 2e10}, 2e9 + 0.5),
        ("BTC", 4e4, 2e10 + 0.5, {}, 2e10 + 0.5),
        ("BTC", 5e7, 5000.0, {}, 2.5e11),
        ("^KQ11", 1200.0, 1300.0, {}, None),
    ],
)
def test_a_coins_volume_may_be_money_already(symbol, close, volume, more, value):
    bar = {"symbol": symbol, "time": day(0), "high": close, "low": close, "close": close, "volume": volume}
    bars = clean_prices(pl.DataFrame([bar | more]).with_columns(open="close"), CRYPTO)
    assert traded_value(bars, CRYPTO).to_list() == [value]


def test_each_market_and_currency_has_a_default():
    coins = [
        default_capital(CRYPTO, [name]) for name in ("KRW-ETH", "BTC-USD", "USDT-BTC", "BTC-ETH", "ETHBTC")
    ]
    assert coins == [1e7, 1e4, 1e4, 0.1, 0.1]
    assert (default_capital(KRX, ["005930"]), default_capital(MARKETS["other"], ["AAPL"])) == (1e8, 1e4)


@pytest.mark.parametrize(
    "bad", [{"capital": 0}, {"capital": "1억"}, {"capital": np.nan}, {"participation": 5}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(DartboardError, match=f"backtest.{next(iter(bad))}"):
        Settings.of(bad)


def test_a_real_stock_that_trades_one_share_a_day_earns_nothing(real_data):
    rows = pl.scan_parquet(real_data / "krx" / "daily").filter(Code="114920").collect()
    bars = Data(prices=rows).bars
    foresight = always(bars, (pl.col("open").shift(-2) > pl.col("open").shift(-1) * 1.01).cast(pl.Int8))
    found = [trade("long_flat", foresight, bars, KRX, Settings(capital=c)).metrics for c in (1e-12, None)]
    assert found[0]["total_return"] > 30 and abs(found[1]["total_return"]) < 0.3
    assert found[1]["filled_share"] < 0.01


def test_restated_prices_still_limit_orders_and_say_how():
    backtest = STRATEGIES["long_flat"](typed_bars(a=RISING).with_columns(restated=True), free(10_000))
    assert backtest.metrics["filled_share"] < 0.2 and "rescaled" in backtest.tags["caveat_restated"]
