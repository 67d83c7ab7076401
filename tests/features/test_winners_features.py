"""The formulas of `features=winners`."""

import cells
import polars as pl
import pytest
from hydra.utils import instantiate
from made_bars import day, random_prices
from omegaconf import OmegaConf
from polars.testing import assert_frame_equal

import dartboard
from dartboard.workspace import templates

FEATURES = instantiate(OmegaConf.load(templates() / "conf/features/winners.yaml"))
PRICES = random_prices(5, 330).with_columns(shares=1e6, value=pl.col("volume") * pl.col("close"))
FIRST = pl.col("symbol") == "100000"


def features(prices=PRICES, **settings):
    options = {"features": FEATURES, "rebalance": "daily", "normalise": "none", "clip": 0}
    return dartboard.make_samples("winner_loser", prices=prices, **options, **settings).features


def report(code, filed, year, equity, currency="KRW"):
    amounts = ("currentAssets", "currentLiab", "liabilities", "revenue", "opProfit", "netIncome")
    keys = {"stock_code": code, "availableFrom": day(filed).date(), "periodEnd": f"{year}-12-31"}
    return keys | {"currency": currency, "equity": equity} | dict.fromkeys(amounts, 1e8)


def test_accounts_count_from_the_day_after_filing_and_only_won_is_set_against_the_price():
    rows = [
        report("100000", 70, 2020, 3e8),
        report("100000", 90, 2019, 9e8),  # A late correction of an older year.
        report("100001", 70, 2020, 4e8, "USD"),
    ]
    found = features(tables={"reports": pl.DataFrame(rows)})
    assert found.filter(time=day(70))["leverage"].null_count() == 5
    close = PRICES.filter(FIRST, time=day(100))["close"].item()
    later = found.filter(time=day(100))[:3]
    assert later["book_to_price"].to_list() == [pytest.approx(3e8 / (1e6 * close)), None, None]
    assert later["leverage"].to_list() == [pytest.approx(0.25), pytest.approx(0.2), None]


def test_a_split_is_no_issuance_and_an_issue_is():
    after = pl.col("time") >= day(100)
    split = pl.when(FIRST & after).then(5).otherwise(1)
    prices = PRICES.with_columns(
        pl.col("open", "high", "low", "close") / split,
        pl.col("volume") * split,
        pl.col("shares") * pl.when(pl.col("symbol") == "100001", after).then(1.1).otherwise(split),
    )
    assert features(prices).filter(time=day(110))["issuance20"].to_list() == pytest.approx([1, 1.1, 1, 1, 1])


def test_the_price_paid_does_not_tell_how_a_vendor_rescaled_the_close():
    paid = PRICES.with_columns(value=pl.col("volume") * (pl.col("high") + pl.col("low")) / 2)
    rescaled = paid.with_columns(pl.col("open", "high", "low", "close") * 0.99)
    assert_frame_equal(*(features(prices).select("^to_paid.*$") for prices in (paid, rescaled)))


def test_winners_best_runs_on_the_simulated_market_which_has_no_accounts():
    small = "data.simulation.n_stocks=12", "data.simulation.n_days=420", "backtest.darts=19"
    result = cells.run("experiment=winners_best", *small)
    names = set(result.task.samples.feature_names)
    assert {"size", "turnover20", "issuance60"} <= names and "leverage" not in names
    assert result.predictions["score"].std() > 0
