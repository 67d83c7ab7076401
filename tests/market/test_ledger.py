"""Ledgers worked by hand. A purchase costs 1%, and a sale 1% and the tax of its date."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_bars import HALT, random_bars, typed_bars, weekdays

from dartboard.backtest import Settings
from dartboard.backtest.exchange import Exchange
from dartboard.backtest.grid import TradingGrid
from dartboard.market.fills import quote
from dartboard.market.ledger import Ledger, Lending, Order
from dartboard.market.positions import WORTH_LOADING, follow
from dartboard.market.rules import MARKETS

KRX = replace(MARKETS["krx"], fee=0.004, slippage=0.006)
SALE = 1 - 0.01 - 0.0023  # The tax in 2021.


def open_ledger(bars, market=KRX, n_portfolios=1, delisting_value=1.0, room=np.inf, impact=0.0, short=False):
    grid = TradingGrid(Exchange(bars, market, Settings()), bars["time"].min(), bars["time"].max())
    room, impact = (np.broadcast_to(values, grid.room.shape) for values in (room, impact))
    lending = Lending(np.arange(len(room)) % 3 > 0, np.full(len(room), 0.001)) if short else None
    return Ledger(grid.quotes, n_portfolios, grid.delisted_at, delisting_value, room, impact, lending)


def trade(bars, weights, **options):
    """`weights` maps a bar to the weights wanted from its open."""
    ledger = open_ledger(bars, **options)
    ledger.run(Order(bar, np.arange(len(row)), np.array(row, float)[:, None]) for bar, row in weights.items())
    return ledger


def equity(*arguments, **options):
    return trade(*arguments, **options).history.equity[:, 0].tolist()


def test_orders_fill_at_the_open_and_pay_fee_slippage_and_tax():
    ledger = trade(typed_bars(a=[90, (100, 110), (120, 130)]), {1: [1], 2: [0]})
    shares = 1 / 101
    assert ledger.history.equity[:, 0] == pytest.approx([1, shares * 110, shares * 120 * SALE])
    assert ledger.history.costs[:, 0] == pytest.approx([0, shares, shares * 120 * 0.0123])
    assert ledger.history.traded[:, 0] == pytest.approx([0, shares * 100, shares * 120])


@pytest.mark.parametrize(("sold_at", "tax"), [(2, 0.0030), (3, 0.0025)])
def test_the_tax_is_that_of_the_day_of_sale(sold_at, tax):
    bars = typed_bars(start="2019-05-27", a=[100] * 4)
    assert equity(bars, {1: [1], sold_at: [0]})[-1] == pytest.approx((0.99 - tax) / 1.01)


def test_a_rebalance_trades_only_the_difference():
    bars = typed_bars(a=[100, 100, 120], b=[100, 100, 80])
    each = 0.5 / 1.01
    assert equity(bars, {1: [0.5, 0.5], 2: [0.5, 0.5]})[-1] == pytest.approx(
        1.8 * each + 0.2 * each * SALE / 1.01
    )


@pytest.mark.parametrize("gap", [HALT, None])
def test_nothing_trades_in_a_halt_and_the_order_stands(gap):
    bars = typed_bars(a=[100, gap, (110, 121), gap, (99, 120)], b=[1] * 5)
    ledger = trade(bars, {1: [1], 3: [0]})
    assert ledger.history.equity[:, 0] == pytest.approx([1, 1, 1.1 / 1.01, 1.1 / 1.01, 0.9 / 1.01 * SALE])
    assert ledger.blocked.tolist() == [2]


def test_a_later_decision_cancels_a_standing_order():
    assert equity(typed_bars(a=[100, HALT, 110, 120]), {1: [1], 2: [0]}) == [1, 1, 1, 1]


def test_money_stuck_in_a_halt_buys_nothing_else():
    bars = typed_bars(a=[100, 100, HALT, HALT], b=[100, 100, 100, 125])
    assert equity(bars, {1: [1, 0], 2: [0, 1]})[-1] == pytest.approx(1 / 1.01)


def test_nothing_is_bought_locked_limit_up():
    assert equity(typed_bars(a=[1000, 1298, (1400, 1540)]), {1: [1]}) == pytest.approx([1, 1, 1.1 / 1.01])


def test_nothing_is_sold_locked_limit_down():
    bars = typed_bars(a=[1000, 1000, 700, (630, 700)])
    assert equity(bars, {1: [1], 2: [0]})[2:] == pytest.approx([0.7 / 1.01, 0.63 / 1.01 * SALE])


def test_the_other_side_of_a_locked_limit_trades():
    assert equity(typed_bars(a=[1000, 700, 910]), {1: [1], 2: [0]})[-1] == pytest.approx(1.3 / 1.01 * SALE)


def test_a_limit_that_unlocks_fills_at_the_open():
    assert equity(typed_bars(a=[1000, (1300, 1170)]), {1: [1]})[-1] == pytest.approx(0.9 / 1.01)


def test_the_limit_is_that_of_the_date_and_the_market():
    assert equity(typed_bars(start="2014-01-06", a=[1000, 1150]), {1: [1]}) == [1, 1]
    assert equity(typed_bars(a=[1000, 1150]), {1: [1]})[-1] == pytest.approx(1 / 1.01)
    assert equity(typed_bars(a=[1000, 1300]), {1: [1]}, market=MARKETS["crypto"])[-1] == pytest.approx(
        1 / 1.001
    )


def test_an_intraday_limit_runs_from_the_previous_day():
    time = np.array(["2021-01-04T15:00", "2021-01-05T09:00", "2021-01-05T09:01"], "datetime64[us]")
    price = np.array([1000.0, 1200, 1300])
    quotes = quote(KRX, time, price, price, price, price, np.ones(3, bool), np.zeros(3, bool))
    assert quotes.can_buy.tolist() == [True, True, False]


@pytest.mark.parametrize("value", [1.0, 0.3, 0.0])
def test_a_delisted_holding_is_closed_at_the_stated_value(value):
    ledger = trade(typed_bars(a=[100, 100, 80], b=[1] * 5), {1: [1]}, delisting_value=value)
    assert ledger.history.equity[2:, 0] == pytest.approx([0.8 / 1.01, *[0.8 / 1.01 * value * SALE] * 2])
    assert ledger.delistings.tolist() == [1] and not ledger.shares.any()


def test_a_price_fault_is_neither_gain_nor_loss():
    bars = typed_bars(a=[100, 100, 1000, 1100])
    assert equity(bars, {1: [1]}) == pytest.approx([1, 1 / 1.01, 1 / 1.01, 1.1 / 1.01])


def test_a_file_with_no_open_cannot_buy_a_close_at_the_limit():
    bars = typed_bars(a=[1000, (1100, 1300), (1300, 1430), 1573]).with_columns(open=np.nan)
    assert equity(bars, {1: [1]}) == pytest.approx([1, 1, 1 / 1.01, 1.1 / 1.01])


def test_a_fault_on_the_first_bar_seen_does_not_blank_later_prices():
    time, price = weekdays(3), np.array([np.nan, 100, 110])
    quotes = quote(KRX, time, price, price, price, price, price > 0, price == 100)
    assert quotes.close[1:].tolist() == [100, 110]


def test_taxes_and_limits_go_by_instrument():
    market = KRX.with_instruments({"a": "etf_2x", "b": "konex"})
    bars = typed_bars(market="other", a=[1000, 1300, 1300], b=[1000, 1150, 1150], c=[1000, 1150, 1150])
    quotes = open_ledger(bars, market).quotes
    assert quotes.can_buy[1].tolist() == [True, False, True]
    assert quotes.sell_cost[2] == pytest.approx([0.01, 0.011, 0.0123])


def test_an_unfilled_purchase_stays_cash_and_is_tried_again():
    ledger = trade(typed_bars(a=[100, (100, 110), (110, 121), 121]), {1: [1]}, room=0.4)
    last = 1 - 2 * 0.404
    assert ledger.history.traded[:, 0] == pytest.approx([0, 0.4, 0.4, last / 1.01])
    held = 0.484 + 0.44
    assert ledger.history.equity[:, 0] == pytest.approx([1, 0.596 + 0.44, last + held, last / 1.01 + held])
    assert (ledger.ordered, ledger.filled, ledger.blocked[0]) == (1, 0.4, 0)


def test_an_unfilled_sale_is_still_held_and_is_tried_again():
    room = np.array([[9], [9], [0.5], [9]])
    ledger = trade(typed_bars(a=[100, 100, (100, 80), (75, 90)]), {1: [1], 2: [0]}, room=room)
    left = 1 / 1.01 - 0.5
    assert ledger.history.equity[2:, 0] == pytest.approx(
        [0.5 * SALE + 0.8 * left, (0.5 + 0.75 * left) * SALE]
    )
    assert not ledger.shares.any()


def test_purchases_wait_for_the_proceeds_of_a_slow_sale():
    room = np.array([[9, 9], [9, 9], [0.4, 9], [0.4, 9], [0.4, 9], [9, 9]])
    bars = typed_bars(a=[100] * 6, b=[100] * 5 + [(100, 120)])
    assert equity(bars, {1: [1, 0], 2: [0, 1]}, room=room)[-1] == pytest.approx(1.2 * SALE / 1.01**2)


@pytest.mark.parametrize("room", [np.inf, 10.0])
def test_matches_backtrader_where_there_are_no_korean_rules(room):
    backtrader = pytest.importorskip("backtrader")
    bars, random = random_bars(4, 120), np.random.default_rng(0)
    weights = {
        bar: 0.95 * random.dirichlet(np.ones(4)) * (random.random(4) < 0.7) for bar in range(1, 120, 7)
    }
    theirs = []

    class Rebalance(backtrader.Strategy):
        def next_open(self):
            if (wanted := weights.get(len(self))) is not None:
                held = np.array([self.getposition(stock).size for stock in self.datas])
                opens = np.array([stock.open[0] for stock in self.datas])
                sizes = wanted * (self.broker.getcash() + held @ opens) / opens - held
                for stock in np.argsort(sizes):
                    (self.buy if sizes[stock] > 0 else self.sell)(self.datas[stock], size=abs(sizes[stock]))

        def next(self):
            theirs.append(self.broker.getvalue() / 1e6)

    engine = backtrader.Cerebro(stdstats=False, cheat_on_open=True)
    for own in bars.partition_by("symbol"):
        engine.adddata(backtrader.feeds.PandasData(dataname=own.to_pandas().set_index("time")))
    engine.broker.setcash(1e6)
    engine.broker.set_checksubmit(False)
    engine.broker.setcommission(commission=0.001)
    engine.addstrategy(Rebalance)
    engine.run()
    assert equity(bars, weights, market=MARKETS["other"], room=room) == pytest.approx(theirs, rel=1e-10)


@st.composite
def markets(draw, flat=False):
    """Up to four stocks with halts, locked limits, faults and delistings."""
    stocks = {}
    for symbol in "abcd"[: draw(st.integers(1, 4))]:
        price, bars = 1000.0, [1000.0]
        moves = st.sampled_from([1, None] if flat else [0.7, 0.95, 1, 1.1, 1.3, 5, None])
        for move in draw(st.lists(moves, min_size=2, max_size=12)):
            opened = price * draw(st.sampled_from([1, move or 1]))
            price *= move or 1
            bars.append((opened, price) if move else HALT)
        stocks[symbol] = bars
    return typed_bars(**stocks)


def random_order(ledger, bar, random):
    n_assets, n_portfolios = ledger.shares.shape
    weights = random.dirichlet(np.ones(n_assets), n_portfolios).T * (random.random(ledger.shares.shape) < 0.7)
    return Order(bar, np.arange(n_assets), weights) if random.random() < 0.6 else None


ROOMS = st.sampled_from([np.inf, 1.05, 0.3, 0.02])
IMPACTS = st.sampled_from([0.0, 0.05, 1.0])


@given(markets(), st.integers(0, 999), ROOMS, IMPACTS)
def test_cash_plus_holdings_always_reconciles(bars, seed, room, impact):
    ledger = open_ledger(bars, n_portfolios=3, room=room, impact=impact)
    random, value = np.random.default_rng(seed), np.ones(3)
    for bar in range(len(ledger.quotes)):
        now, before, cash = ledger.quotes[bar], ledger.shares.copy(), ledger.cash.copy()
        ledger.step(bar, random_order(ledger, bar, random))
        bought, costs = ledger.shares - before, ledger.history.costs[bar]
        value += (now.open - now.previous_close) @ before + (now.close - now.open) @ ledger.shares - costs
        assert ledger.history.equity[bar] == pytest.approx(value)
        assert ledger.cash == pytest.approx(cash - now.open @ bought - costs)
        assert ledger.cash.min() >= -1e-12 and ledger.shares.min() >= 0
        assert not (bought[~now.can_buy] > 0).any()
        assert (np.abs(bought * now.open[:, None])[ledger.delisted_at != bar] <= room + 1e-12).all()
        assert not (bought[~now.can_sell & (ledger.delisted_at != bar)] < 0).any()


@given(markets(), st.integers(0, 999), ROOMS, IMPACTS)
def test_short_positions_reconcile_and_respect_bans_whoever_else_trades(bars, seed, room, impact):
    """The second ledger has the same portfolios among idle ones, so it lists its cells."""
    ledger, crowd = (open_ledger(bars, n_portfolios=n, room=room, impact=impact, short=True) for n in (2, 12))
    random, value = np.random.default_rng(seed), np.ones(2)
    for bar in range(len(ledger.quotes)):
        now, before, order = ledger.quotes[bar], ledger.shares.copy(), random_order(ledger, bar, random)
        if order:
            order.weights[:] *= random.choice([1, -0.1], order.weights.shape)
        ledger.step(bar, order)
        crowd.step(
            bar,
            order
            and order._replace(weights=np.pad(order.weights, [(0, 0), (0, 10)], constant_values=np.nan)),
        )
        if not ledger.history.equity[bar].all():
            break
        value += (now.open - now.previous_close) @ before + (now.close - now.open) @ ledger.shares
        value -= ledger.history.costs[bar]
        assert ledger.history.equity[bar] == pytest.approx(value)
        assert crowd.history.equity[bar] == pytest.approx([*value, *[1] * 10])
        assert ledger.history.short[bar] == pytest.approx(now.close @ np.maximum(-ledger.shares, 0), abs=1e-9)
        assert bar % 3 or (ledger.shares >= np.minimum(before, 0) - 1e-15).all()
        bought = (ledger.shares > np.maximum(before, 0) + 1e-15).any(axis=0)
        assert (ledger.cash - now.open @ np.maximum(-ledger.shares, 0) > -1e-9)[bought].all()


@given(markets(flat=True), st.integers(0, 999))
def test_at_constant_prices_the_loss_is_exactly_the_costs(bars, seed):
    ledger, random, owed = open_ledger(bars, n_portfolios=3), np.random.default_rng(seed), 0
    for bar in range(len(ledger.quotes)):
        before = ledger.shares.copy()
        ledger.step(bar, random_order(ledger, bar, random))
        amounts = 1000 * (ledger.shares - before)
        owed += np.where(amounts > 0, 0.01 * amounts, -0.0123 * amounts).sum(axis=0)
    assert 1 - ledger.history.equity[-1] == pytest.approx(owed)
    assert ledger.history.costs.sum(axis=0) == pytest.approx(owed)


@given(markets(), st.integers(0, 999), ROOMS, IMPACTS, st.sampled_from([0, WORTH_LOADING]))
def test_the_one_asset_form_agrees_with_the_ledger(bars, seed, room, impact, steps):
    bars, random = bars.filter(symbol="a"), np.random.default_rng(seed)
    room = room * random.uniform(1, 2, bars.height)
    impact = impact * random.random(bars.height)
    ledger = open_ledger(bars, n_portfolios=3, room=room[:, None], impact=impact[:, None])
    wanted = random.random((3, len(ledger.quotes))) < 0.5
    weights = np.where(np.diff(wanted, prepend=False), wanted, np.nan)
    history = ledger.run(Order(bar, np.array([0]), row[None]) for bar, row in enumerate(weights.T))
    trail = follow(wanted, ledger.quotes[:, 0], room, impact, steps)
    np.testing.assert_allclose(trail.equity, history.equity.T)
    trades = np.stack([history.traded, history.costs])
    np.testing.assert_allclose([abs(trail.bought), trail.costs], trades[..., 0], atol=1e-12)
    assert (trail.ordered, trail.filled) == pytest.approx((ledger.ordered, ledger.filled))
