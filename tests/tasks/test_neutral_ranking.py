"""Simulated stocks whose drift comes from their sector, their size, and perhaps something of their own."""

import numpy as np
import polars as pl
import pytest
from made_bars import day, random_prices
from sklearn.linear_model import LinearRegression

import dartboard
from dartboard.backtest import Settings, select
from dartboard.errors import DartboardError
from dartboard.experiment.audit import audit
from dartboard.features import FeatureSet
from dartboard.labels.neutral import neutral_scores
from dartboard.market.rules import MARKETS

STOCKS, BOTH = 120, ["sector", "size"]
RANDOM = np.random.default_rng(0)
SECTOR = RANDOM.choice(4, STOCKS, p=[0.5, 0.3, 0.15, 0.05])
SIZE, OWN = RANDOM.normal(size=STOCKS) * 2, RANDOM.normal(size=STOCKS)
TRAITS = pl.DataFrame(
    {
        "code": [str(100_000 + stock) for stock in range(STOCKS)],
        "sector": np.array(["은행", "chips", "=ships", "007"])[SECTOR],
        "industry": np.array([264, 101, 582, 300])[SECTOR],
        "favour": np.array([0.5, -1.5, 2.5, 0.25])[SECTOR],
        "own": OWN,
        "lent": np.arange(STOCKS) % 2,
    }
)


def prices(own=0.0):
    drift = 0.001 * (TRAITS["favour"].to_numpy() - 0.7 * SIZE + own * OWN)
    table = random_prices(STOCKS, 330, drift=drift, halts=0.01)
    return table.with_columns(market_cap=pl.col("close") * np.exp(18 + SIZE).repeat(330))


def samples(formulas, own=0.0, table=None, **settings):
    features = FeatureSet(extra={f"x{number}": formula for number, formula in enumerate(formulas)})
    usual = {"rebalance": "weekly", "horizon": 5, "min_history": 20, "normalise": "none"}
    table = prices(own) if table is None else table
    tables = {"traits": {"file": TRAITS, "features": []}}
    return dartboard.make_samples(
        "winner_loser", prices=table, tables=tables, features=features, **usual | settings
    )


def judged(*arguments, **settings):
    return dartboard.evaluate(
        LinearRegression(), samples(*arguments, **settings), backtest={"darts": 19, "capital": 1e4}
    )


@pytest.mark.parametrize("bet", [["favour"], ["log(market_cap)"], ["favour", "log(market_cap)"]])
def test_a_bet_on_sector_or_size_has_no_skill_left(bet):
    assert judged(bet).metrics["rank_ic"] > 0.08
    result = judged(bet, neutral=BOTH)
    assert abs(result.metrics["rank_ic"]) < 0.03
    assert not (result.verdict.beats or result.verdict.adds or result.verdict.pays)


def test_a_stocks_own_signal_survives_in_a_portfolio_that_matches_the_universe():
    result = judged(["own", "favour", "log(market_cap)"], own=3, neutral=BOTH, shortable="lent")
    assert result.metrics["rank_ic"] > 0.2 and result.metrics["darts_p_value"] == 0.05
    first = result.predictions.filter(pl.col("known_at") == pl.col("known_at").min())
    for name in ("score", "baseline_low_volatility_score"):
        assert first.group_by("neutral_sector").agg(pl.mean(name))[name].abs().max() < 1e-8
        assert abs(first.select(pl.corr(name, "neutral_size")).item()) < 1e-6

    free = {"fee": 0, "slippage": 0, "sales_tax": 0, "impact": 0, "top_quantile": 0.2, "capital": 1}
    table = result.task.samples.bars.with_columns(
        traded=True, **dict.fromkeys(("open", "high", "low", "close"), 1.0)
    )
    table = table.with_columns(volume=1e6)
    terms = Settings(**free, long_short=True)
    trades = select(first, table, MARKETS["other"], terms).trades
    shares = dict(first["neutral_sector"].value_counts(normalize=True).rows())
    assert trades["side"].n_unique() == 2
    net = trades.join(first, "symbol").with_columns(
        pl.when(side="buy").then("value").otherwise(-pl.col("value"))
    )
    assert net.filter(side="sell")["shortable"].all()
    assert net.group_by("neutral_sector").agg(pl.sum("value"))["value"].abs().max() < 1e-6
    assert abs((net["value"] * net["neutral_size"]).sum()) < 1e-6
    held = select(first, table, result.task.samples.market, Settings(**free))
    held = held.trades.join(first, "symbol")
    assert len(held) == round(0.2 * len(first))
    assert dict(held.group_by("neutral_sector").agg(pl.sum("value")).rows()) == pytest.approx(shares)
    assert (held["value"] * held["neutral_size"]).sum() == pytest.approx(first["neutral_size"].mean())


def test_an_outside_bet_on_sectors_scores_nothing_and_picks_nothing():
    made = samples(["own"], neutral=BOTH)
    signal = made.table.select("symbol", date="known_at").join(
        TRAITS.select(symbol="code", score="favour"), "symbol"
    )
    result = dartboard.score(signal, made)
    assert (result.predictions["score"] == 0).all() and result.backtest().trades.is_empty()


def test_noise_lands_anywhere_among_neutral_darts():
    made, found = samples(["own"], neutral=BOTH).labelled(), []
    table, random = made.table.filter(pl.col("known_at") < day(100)), np.random.default_rng(0)
    for _ in range(20):
        scored = table.hstack(neutral_scores(table, pl.DataFrame({"score": random.random(len(table))})))
        found.append(select(scored, made.bars, made.market, Settings(darts=19, capital=1e4)).metrics)
    found = pl.DataFrame(found)
    assert 0.35 < found["darts_p_value"].mean() < 0.7
    assert found["annual_turnover"].mean() == pytest.approx(found["annual_darts_turnover"].mean(), rel=0.02)


def test_a_label_is_the_return_less_its_sectors_and_codes_count_as_sectors():
    table = samples(["own"], neutral="sector").labelled().table
    mean = pl.col("raw_return").filter("on_time").mean().over("known_at", "neutral_sector")
    expected = table.select(pl.col("raw_return") - mean).to_series()
    assert table["forward_return"].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-9)
    assert samples(["own"], neutral="industry").labelled().table["target"].equals(table["target"])


def test_a_late_return_changes_no_other_label():
    def labels(jump):
        own, time = pl.col("symbol") == "100007", pl.col("time")
        table = prices().filter(~(own & time.is_between(day(102), day(110))))
        moved = pl.col("open", "high", "low", "close") * pl.when(own & (time > day(110))).then(
            jump
        ).otherwise(1)
        return samples(["own"], table=table.with_columns(moved), neutral=BOTH).table.filter(known_at=day(99))

    differ = labels(1.0)["forward_return"] != labels(1.1)["forward_return"]
    assert labels(1.0).filter(differ)["symbol"].to_list() == ["100007"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"neutral": ["sectr"]}, "dataset.neutral=sectr"),
        ({"neutral": True}, "dataset.neutral=True"),
        ({"shortable": "sector"}, "must be 1"),
        ({"neutral": "size", "table": random_prices(STOCKS, 60)}, "log of market_cap"),
        ({"neutral": "size", "most_liquid": 4}, "nothing to rank"),
    ],
)
def test_what_cannot_be_neutral_is_refused(settings, message):
    with pytest.raises(DartboardError, match=message):
        samples(["own"], **settings)


def test_the_audit_passes():
    prices().filter(pl.col("symbol") < "100040").write_parquet("prices.parquet")
    TRAITS.select("code", "sector").write_csv("sectors.csv")
    files = ["data.prices=prices.parquet", "data.tables.sectors=sectors.csv"]
    [result] = audit(
        ["dataset=winner_loser", *files, "dataset.neutral=[sector,size]", "dataset.rebalance=weekly"], cuts=1
    )
    assert result.passed
