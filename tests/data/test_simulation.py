from datetime import datetime

import numpy as np
import polars as pl
import pytest
from arch.data import sp500 as arch_sp500
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from dartboard.data.embedded import sp500
from dartboard.data.simulation import simulate
from dartboard.errors import DartboardError
from dartboard.labels.events import filing_text
from dartboard.labels.outcome import returns_after
from dartboard.market.faults import clean_prices
from dartboard.market.rules import MARKETS, infer_market


def with_returns(market, table):
    returns = returns_after(table, clean_prices(market.prices, MARKETS["krx"]), 20)
    return table.with_columns(returns["forward_return"]).drop_nulls("forward_return")


def test_a_seed_gives_one_market_and_strength_changes_no_filing():
    first, again, other, flat = (simulate(*given, 10, 200) for given in ((0, 1), (0, 1), (1, 1), (0, 0)))
    assert all(table.equals(vars(again)[name]) for name, table in vars(first).items())
    assert not first.prices.equals(other.prices)
    assert first.filings.equals(flat.filings)


def test_the_default_market_has_what_real_ones_trip_over():
    market = simulate()
    assert infer_market(market.prices["symbol"].unique()).name == "krx"
    lives = (
        clean_prices(market.prices, MARKETS["krx"])
        .group_by("symbol")
        .agg(
            late=pl.min("time") > datetime(2019, 1, 2),
            gone=pl.max("time") < market.prices["time"].max(),
            worst=pl.col("close").pct_change().min(),
        )
    )
    assert lives["late"].sum() == lives["gone"].sum() == 4
    assert lives["gone"].equals(lives["worst"] < -0.31)
    assert (market.prices["open"] == 0).sum() > 100
    assert market.filings["title"].str.starts_with("[기재정정]").sum() > 20
    assert market.filings["company"].str.starts_with("가상").all()
    assert (market.filings["body"].str.replace_all(" ", "").str.len_chars() > 510).sum() > 50
    assert market.filings["body"].n_unique() > 0.8 * market.filings.height


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([0, 1, 4]), st.integers(1, 31), st.integers(60, 200))
def test_any_market_keeps_the_exchanges_rules(seed, strength, n_stocks, n_days):
    market = simulate(seed, strength, n_stocks, n_days)
    bars = clean_prices(market.prices, MARKETS["krx"])
    assert not bars["fault"].any()
    inside = pl.col("open", "close").is_between(pl.col("low"), pl.col("high")).all()
    assert bars.filter("traded").select(inside).row(0) == (True, True)
    assert market.filings["filing_id"].is_sorted()
    assert market.filings["filing_id"].is_unique().all()


@pytest.mark.parametrize(("strength", "low", "high"), [(0, 0.46, 0.54), (1, 0.65, 0.95)])
def test_text_and_fundamentals_foretell_returns_only_when_planted(strength, low, high):
    market = simulate(strength=strength, n_stocks=200)
    table = with_returns(market, market.filings)
    words = TfidfVectorizer().fit_transform(table.select(filing_text()).to_series())
    fell, half = (table["forward_return"] < -0.1).to_numpy(), table.height // 2
    model = LogisticRegression().fit(words[:half], fell[:half])
    assert low < roc_auc_score(fell[half:], model.decision_function(words[half:])) < high

    reports = with_returns(market, market.fundamentals)
    correlation = np.corrcoef(reports["roe"].rank(), reports["forward_return"].rank())[0, 1]
    assert correlation > 0.06 if strength else abs(correlation) < 0.06


def test_acquisitions_turn_from_good_news_to_bad():
    market = simulate(n_stocks=120)
    deals = with_returns(
        market, market.filings.filter(pl.col("title").str.starts_with("주요사항보고서(타법인"))
    )
    early = pl.col("time") < market.prices["time"].unique().sort()[600]
    assert deals.filter(early)["forward_return"].median() > 0.08
    assert deals.filter(~early)["forward_return"].median() < -0.08


@pytest.mark.parametrize("setting", [{"n_days": 5}, {"n_stocks": 10**6}, {"strength": "high"}, {"seed": 0.5}])
def test_bad_settings_are_named(setting):
    with pytest.raises(DartboardError, match=f"data.simulation.{next(iter(setting))}"):
        simulate(**setting)


def test_the_sp500_is_the_real_one():
    bars = sp500()
    assert bars.height == 5031
    assert bars.drop("symbol", "time").to_numpy() == pytest.approx(
        arch_sp500.load().drop(columns="Adj Close").values
    )
    assert bars.filter(time=datetime(2009, 3, 9))["close"].item() == pytest.approx(676.53, abs=0.01)
