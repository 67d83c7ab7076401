import pickle
import re
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_bars import day, random_bars, typed_bars
from polars.testing import assert_frame_equal

from dartboard.errors import DartboardError
from dartboard.features import FeatureSet, evaluation
from dartboard.features.anomalies import ANOMALIES

EVERYTHING = FeatureSet(["raw", "chart", "indicators", "factors", "alpha158"], ANOMALIES)


def test_chart_is_the_fifteen_ratios():
    bars = random_bars(1, 130)
    table, found = bars.to_pandas(), FeatureSet(["chart"])(bars)
    expected = [table.open / table.close.shift(), table.high / table.close, table.low / table.close]
    expected += [table[name] / table[name].shift() for name in ("close", "volume")]
    expected += [
        table[name] / table[name].rolling(n).mean()
        for name in ("close", "volume")
        for n in (5, 10, 20, 60, 120)
    ]
    np.testing.assert_allclose(found.drop("symbol", "time"), pd.concat(expected, axis=1) - 1, atol=1e-5)


def test_indicators_match_backtrader():
    backtrader = pytest.importorskip("backtrader")
    bars = random_bars(1, 400)

    class Chart(backtrader.Strategy):
        def __init__(self):
            self.rsi, self.macd = backtrader.ind.RSI(), backtrader.ind.MACDHisto()
            self.bands = backtrader.ind.BollingerBandsPct()

    engine = backtrader.Cerebro(stdstats=False)
    engine.adddata(backtrader.feeds.PandasData(dataname=bars.to_pandas().set_index("time")))
    engine.addstrategy(Chart)
    (chart,), close = engine.run(), bars["close"][-1]
    expected = [chart.rsi[0], *(line[0] / close for line in chart.macd.lines), chart.bands.pctb[0]]
    expected.append((chart.bands.top[0] - chart.bands.bot[0]) / chart.bands.mid[0])
    assert FeatureSet(["indicators"])(bars).row(-1)[2:] == pytest.approx(expected, rel=1e-5)


def test_alpha158_worked_by_hand():
    bars = typed_bars(a=[100, 104, (103, 108, 100, 102), 102, 98, (100, 110, 95, 105)])
    row = FeatureSet(["alpha158"])(bars).row(-1, named=True)
    expected = {"KMID": 0.05, "KLEN": 0.15, "KUP2": 1 / 3, "KSFT": 0.05, "ROC5": 100 / 105, "RANK5": 1}
    expected |= {"MA5": 102.2 / 105, "BETA5": -0.2 / 105, "RSV5": 2 / 3, "IMAX5": 1, "IMXD5": 0}
    expected |= {"CNTP5": 0.4, "CNTN5": 0.4, "SUMP5": 11 / 17, "SUMD5": 5 / 17, "QTLU5": 104.2 / 105}
    assert len(row) == 2 + 158
    assert {name: row[name] for name in expected} == pytest.approx(expected)


@settings(max_examples=5)
@given(st.integers(1, 519))
def test_later_bars_change_nothing(cut):
    bars = random_bars(3, 520, halts=0.03)
    earlier = pl.col("time") < day(cut)
    assert_frame_equal(EVERYTHING(bars.filter(earlier)), EVERYTHING(bars).filter(earlier))


def test_windows_stop_at_a_break_in_the_prices():
    broken = pl.when(pl.col("time") >= day(70)).then(1).otherwise(0)
    bars = random_bars(2, 150).with_columns(segment=broken)
    after, features = pl.col("time") >= day(70), FeatureSet(["chart", "indicators", "alpha158"])
    assert_frame_equal(features(bars).filter(after), features(bars.filter(after)))


def test_blocks_and_kept_rows_do_not_change_values(monkeypatch):
    bars, features = random_bars(5, 90, halts=0.05), FeatureSet(["alpha158"])
    whole, keep = features(bars), np.random.default_rng(0).random(450) < 0.2
    monkeypatch.setattr(evaluation, "BLOCK_ROWS", 100)
    assert_frame_equal(features(bars, keep=keep), whole.filter(keep))


def test_a_halt_blanks_its_own_bar_only():
    bars = random_bars(1, 300).with_columns(traded=pl.col("time") != day(280))
    missing = FeatureSet(["chart", "indicators", "factors"])(bars)[255:].select(
        pl.sum_horizontal(pl.exclude("symbol", "time").is_null())
    )
    assert np.flatnonzero(missing.to_series()).tolist() == [25]


@pytest.mark.parametrize("volume", [None, 0.0])
def test_no_volume_gives_nulls_and_never_infinities(volume):
    bars = random_bars(1, 130).with_columns(volume=pl.lit(volume, pl.Float64))
    found = EVERYTHING(bars).drop("symbol", "time")
    assert found["volume_to_sma5"].null_count() == 130 and found["close_to_sma120"][-1] is not None
    assert all(column.drop_nulls().is_finite().all() for column in found)


def reports(*rows, columns=("eps", "bps")):
    return pl.DataFrame(
        [("a", day(at), *values) for at, *values in rows], ["symbol", "time", *columns], orient="row"
    )


def test_fundamentals_apply_from_the_day_after_publication_until_they_expire():
    bars = typed_bars(a=[100] * 8, b=[100] * 8)
    found = FeatureSet(["factors"], expiry_days=2)(bars, reports((1, 10.0, 50.0), (6, -5.0, 50.0)))
    assert found["per"].to_list() == [None, None, 10, 10] + [None] * 12
    assert found["roe"][:8].to_list() == pytest.approx([None, None, 0.2, 0.2, None, None, None, -0.1])
    assert found["pbr"][7] == 2


def test_published_ratios_follow_the_price():
    table = reports((1, 10.0, 1e9), columns=("per", "market_cap"))
    found = FeatureSet(["factors"])(typed_bars(a=[90, 100, 120]), table)
    assert found["per"].to_list() == [None, None, 12]
    assert found["size"][2] == pytest.approx(np.log(1.2e9))


def test_intraday_bars_wait_for_the_day_after_a_report():
    bars = typed_bars(a=[100] * 3).with_columns(pl.col("time") + timedelta(hours=9))
    assert FeatureSet(["factors"])(bars, reports((1, 10.0, 50.0)))["eps"].to_list() == [None, None, 10]


def test_factors_without_fundamentals_are_the_price_ones():
    assert FeatureSet(["factors"]).needs_fundamentals and not FeatureSet(["alpha158"]).needs_fundamentals
    assert {"sharpe60", "per", "size"} & set(FeatureSet(["factors"])(random_bars()).columns) == {"sharpe60"}


def drawdown(close):
    return close / np.fmax.accumulate(close) - 1


def test_a_function_is_a_factor():
    features = pickle.loads(pickle.dumps(FeatureSet(extra={"drawdown": drawdown})))
    found = features(typed_bars(a=[100, 120, 90], b=[50, 40]))
    assert found["drawdown"].to_list() == pytest.approx([0, 0, -0.25, 0, -0.2])


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        (lambda close: np.roll(close, -1), "looks ahead"),
        (lambda close: close / close.mean(), "looks ahead"),
        (lambda close: close[1:], "149 values for 150 bars"),
        ("lag(close, -1)", "-1 is not a number of past bars"),
        ("mean(close)", "write mean(x, n)"),
        ("median(close, 5)", "no operator median"),
        ("colse / open", "no input colse"),
        ("1 / per", "Set data.fundamentals"),
        ("close.mean()", "is not allowed"),
        ("mean(close, 5", "not a formula"),
        ("quantile(close, 5, 80)", "not a share"),
        ("rank(close, 9000)", "at most 5,000 bars"),
        ("abs(" * 50 + "close" + ")" * 50, "nested more than"),
        (5, "give a formula"),
    ],
)
def test_a_bad_factor_is_refused_by_name(definition, message):
    with pytest.raises(DartboardError, match="mine.*" + re.escape(message)):
        FeatureSet(extra={"mine": definition})(random_bars(1))
