"""Impact, short sales and records, worked by hand. Typed bars trade 100 shares each."""

import io
import pickle
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from made_bars import HALT, day, random_bars, typed_bars, weekdays

from dartboard.backtest import Account, Settings, select, trade
from dartboard.backtest.exchange import Exchange
from dartboard.errors import DartboardError
from dartboard.market.rules import MARKETS
from dartboard.market.short_sales import can_short

KRX, OTHER = MARKETS["krx"], MARKETS["other"]
FREE = {"fee": 0, "slippage": 0, "sales_tax": 0, "darts": 9, "participation": 1.0}


def calls(wanted, first=0):
    rows = [("a", day(at), day(at + 1), value) for at, value in enumerate(wanted, first)]
    return pl.DataFrame(rows, ["symbol", "known_at", "label_end", "prediction"], orient="row")


STRATEGIES = {
    "long_flat": lambda bars, said, settings: trade("long_flat", said, bars, KRX, settings),
    "account": lambda bars, said, settings: Account(bars, KRX, settings).backtest(said),
    "select": lambda bars, said, settings: select(said.with_columns(score=1), bars, KRX, settings),
    "avoid": lambda bars, said, settings: trade(
        "avoid", said.with_columns(prediction=1 - pl.col("prediction")), bars, KRX, settings
    ),
}


def value(backtest, column="strategy"):
    return (1 + backtest.returns[column]).cum_prod().to_list()


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_benchmark_and_dart_pays_the_square_root_law(strategy):
    """Two bars move by ln 1.25 and trade 11,250 on average. An order of 450 is 4% of that."""
    bars = typed_bars(a=[(100, 125), (125, 100), (100, 120)])
    backtest = STRATEGIES[strategy](bars, calls([1], first=1), Settings(capital=450, **FREE))
    rate = np.log(1.25) * 0.2
    for column in ("strategy", "market", "darts"):
        assert value(backtest, column) == pytest.approx([1.2 / (1 + rate)])
    bought = 450 / (1 + rate)
    assert backtest.trades.rows() == [
        (
            day(2),
            "a",
            "buy",
            pytest.approx(bought / 100),
            100,
            *map(pytest.approx, (bought, 450 - bought, 450 - bought)),
        )
    ]
    assert backtest.holdings.drop("time", "symbol").rows() == [
        pytest.approx((bought / 100, 120, 1.2 * bought, 1))
    ]
    curve = backtest.by_capital([1800, 1e-9, 450])
    assert curve["total_return"].to_list() == pytest.approx(
        [0.2, 1.2 / (1 + rate) - 1, 1.2 / (1 + 2 * rate) - 1], abs=1e-6
    )


@pytest.mark.parametrize("strategy", ["long_flat", "account", "avoid"])
def test_a_sale_pays_impact_too(strategy):
    bars = typed_bars(a=[(100, 125), (125, 100), 100, 100])
    backtest = STRATEGIES[strategy](bars, calls([1, 0], first=1), Settings(capital=450, impact=0.5, **FREE))
    held = 450 / (1 + 0.5 * np.log(1.25) * 0.2)
    rate = 0.5 * np.log(1.25) * np.sqrt(2 / 3) * np.sqrt(held / (32_500 / 3))
    assert value(backtest)[-1] == pytest.approx(held * (1 - rate) / 450)
    assert backtest.trades["side"].to_list() == ["buy", "sell"]


def test_impact_reads_the_twenty_bars_before_and_nothing_later():
    bars = random_bars(2, 60)
    impact = Exchange(bars, KRX, Settings(capital=1e6)).bars["impact"]
    move, amount = pl.col("close").log().diff(), pl.col("close") * pl.col("volume")
    law = ((move**2).rolling_mean(20).sqrt() * (1e6 / amount.rolling_mean(20)).sqrt()).shift().over("symbol")
    expected = bars.select(law).to_series()
    assert impact.filter(expected.is_not_null()).to_list() == pytest.approx(expected.drop_nulls().to_list())
    early = pl.col("time") < day(40)
    changed = bars.with_columns(pl.when(early).then(pl.col("close", "volume")).otherwise(777.0))
    later = Exchange(changed, KRX, Settings(capital=1e6)).bars["impact"]
    assert (later == impact).filter(bars["time"] <= day(40)).all()


def long_short(bars, *ranks, start="2021-01-04", market=OTHER, table=lambda scores: scores, **settings):
    """Each of `ranks` names one day's stocks, the best first."""
    rows = [
        (symbol, day(at, start), day(at + 1, start), -place)
        for at, names in enumerate(ranks)
        for place, symbol in enumerate(names)
    ]
    scores = table(pl.DataFrame(rows, ["symbol", "known_at", "label_end", "score"], orient="row"))
    usual = FREE | {"impact": 0, "borrow_cost": 0, "capital": 1000, "top_k": 1, "long_short": True}
    return select(scores, bars, market, Settings(**usual | settings))


def test_a_long_short_ledger_with_costs_and_borrowing():
    """1,000 of b is sold, for 30 in costs. The other 970 buys a. Next day both sides change places."""
    bars = typed_bars(a=[100, (100, 110), 110], b=[100, (100, 90), (90, 99)])
    backtest = long_short(bars, "ab", "ba", fee=0.01, sales_tax=0.02, borrow_cost=0.36525)
    long = 1.1 * 970 / 1.01
    first = long + 1000 - 900
    opened = first - 0.9  # A thousandth of 900, for a day.
    rest = opened - 0.03 * (long + opened) - 0.01 * 900
    assert value(backtest) == pytest.approx([first / 1000, 1.1 * rest / 1.01 / 1000])
    assert backtest.holdings["value"].to_list() == pytest.approx([long, -900, -opened, 1.1 * rest / 1.01])
    assert backtest.trades["side"].to_list() == ["buy", "sell", "sell", "buy"]
    assert "caveat_borrowing" in backtest.tags and "caveat_short_bans" not in backtest.tags


def test_a_ban_stops_new_short_sales_and_keeps_the_old():
    """The ban starts on the third bar. b is not topped up, then is covered, and c is never sold."""
    start = "2020-03-12"
    bars = typed_bars(start, a=[100] * 4, b=[100, (100, 80), (80, 60), 60], c=[100, 100, 100, (100, 80)])
    backtest = long_short(bars, "acb", "acb", "abc", start=start, market=KRX)
    assert value(backtest) == pytest.approx([1.2, 1.4, 1.4])
    assert backtest.trades.filter(pl.col("symbol") != "a")["shares"].to_list() == pytest.approx([10, 10])
    assert (
        backtest.metrics["short_ban_share"] == pytest.approx(2 / 3) and "caveat_short_bans" in backtest.tags
    )


@pytest.mark.parametrize(
    ("start", "listed", "gain"),
    [("2022-03-07", False, 0), ("2022-03-07", True, 0.1), ("2024-03-04", True, 0)],
)
def test_a_partial_ban_spares_only_stocks_known_to_be_exempt(start, listed, gain):
    bars = typed_bars(start, a=[100] * 2, b=[100, (100, 90)], c=[100, (100, 80)])
    table = lambda scores: scores.with_columns(shortable=pl.col("symbol") == "b") if listed else scores  # noqa: E731
    assert value(long_short(bars, "abc", start=start, market=KRX, table=table)) == pytest.approx([1 + gain])


@pytest.mark.parametrize(
    ("first", "last"),
    [("2008-10-01", "2009-05-31"), ("2011-08-10", "2011-11-09"), ("2020-03-16", "2025-03-30")],
)
def test_the_dates_of_the_bans(first, last):
    days = np.arange(np.datetime64(first) - 1, np.datetime64(last) + 2) + np.timedelta64(15, "h")
    assert np.flatnonzero(can_short(KRX, days)).tolist() == [0, len(days) - 1]
    assert can_short(OTHER, days).all()


def test_with_nothing_on_loan_a_portfolio_is_long_only():
    bars = typed_bars(a=[100, (100, 110)], b=[100, (100, 90)])
    backtest = long_short(bars, "ab", table=lambda scores: scores.with_columns(shortable=False))
    assert value(backtest) == pytest.approx([1.1]) and backtest.metrics["short_exposure"] == 0


def test_a_short_seller_gains_nothing_from_a_low_delisting_value():
    gone = typed_bars(a=[100] * 4, b=[100, (100, 80)], c=[100] * 4)
    halted = typed_bars(a=[100] * 6, b=[100, (100, 80), HALT, HALT], c=[100] * 6)
    assert value(long_short(gone, "acb", "ac", delisting_value=0))[-1] == pytest.approx(1.2)
    assert value(long_short(halted, "acb", "acb", delisting_value=0))[-1] == pytest.approx(1.2)


def test_a_short_that_costs_everything_ends_the_portfolio():
    bars = typed_bars(market="other", a=[100] * 4, b=[100, (100, 150), (150, 400), (400, 100)])
    backtest = long_short(bars, "ab", "ab", "ab")
    assert value(backtest) == pytest.approx([0.5, 0, 0]) and backtest.holdings["time"].max() == day(1)


def noise(bars, random, start="2021-01-04"):
    dates = bars.filter(pl.col("time").is_in(weekdays(200, start)[::20].tolist()))
    scores = dates.select("symbol", known_at="time", label_end=pl.col("time") + timedelta(28))
    return scores.with_columns(score=random.random(len(scores)))


def test_long_short_noise_lands_anywhere_among_darts_that_trade_as_much():
    bars, random = random_bars(30, 200), np.random.default_rng(0)
    settings = Settings(top_k=6, darts=39, long_short=True, capital=1e6)
    found = pl.DataFrame([select(noise(bars, random), bars, OTHER, settings).metrics for _ in range(25)])
    assert 0.35 < found["darts_p_value"].mean() < 0.65 and found["darts_p_value"].std() > 0.2
    assert found["annual_turnover"].mean() == pytest.approx(found["annual_darts_turnover"].mean(), rel=0.02)
    assert found["total_return"].mean() < 0 and found["short_exposure"].mean() == pytest.approx(1, abs=0.03)


def test_trades_add_up_to_the_holdings_and_to_the_return():
    bars = random_bars(12, 200, halts=0.05).with_columns(pl.col("symbol").str.replace("^1", "0"))
    settings = Settings(top_k=3, darts=3, long_short=True, borrow_cost=0, capital=3e6, capitals=[1e5, 1e9])
    backtest = select(noise(bars, np.random.default_rng(0)), bars, OTHER, settings)
    files = pickle.loads(pickle.dumps(backtest)).files()
    trades, holdings, curve = (
        pl.read_parquet(io.BytesIO(files[f"{name}.parquet"])) for name in ("trades", "holdings", "capital")
    )
    sign = pl.when(side="buy").then(1).otherwise(-1)
    net = trades.group_by("symbol").agg((pl.col("shares") * sign).sum()).filter(pl.col("shares").abs() > 1e-6)
    last = holdings.filter(pl.col("time") == pl.col("time").max())
    assert dict(net.rows()) == pytest.approx(dict(last.select("symbol", "shares").rows()))
    spent = trades.select((pl.col("value") * sign + pl.col("costs")).sum()).item()
    assert (last["value"].sum() - spent) / 3e6 == pytest.approx(backtest.metrics["total_return"])
    assert trades["symbol"].str.starts_with("0").all() and backtest.metrics["filled_share"] < 1
    alone = select(
        noise(bars, np.random.default_rng(0)), bars, OTHER, Settings(**vars(settings) | {"capital": 1e9})
    )
    assert curve["total_return"][1] == pytest.approx(alone.metrics["total_return"])
    assert files["capital.png"].startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "bad",
    [{"impact": -1}, {"borrow_cost": 5}, {"long_short": "no"}, {"capitals": 1e9}, {"capitals": ["1억"]}],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(DartboardError, match=f"backtest.{next(iter(bad))}"):
        Settings.of(bad)


@pytest.mark.parametrize("strategy", ["long_flat", "account", "avoid"])
def test_only_a_ranking_sells_short(strategy):
    bars = typed_bars(a=[100] * 3)
    with pytest.raises(DartboardError, match="needs a ranking"):
        STRATEGIES[strategy](bars, calls([1]), Settings(long_short=True))
