from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from market_tables import day, filings, prices
from own_tables import MARKET, TABLES, future_return
from sklearn.linear_model import LogisticRegression

import dartboard
from dartboard.datasets.feature_rows import input_at
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet
from dartboard.validation import Holdout, RandomHoldout

DAYS = MARKET.prices["time"].unique().sort()
FORMULAS = {
    "peer": "mean(cs_zscore(`net buy`, sector), 5)",
    "fx": "usdkrw / lag(usdkrw, 5)",
    "n": "sum(filings, 9)",
}


def samples_of(tables, features="chart", **options):
    options = {"prices": MARKET.prices, "rebalance": "weekly", "horizon": 5} | options
    return dartboard.make_samples("winner_loser", features=features, tables=tables, **options)


def evaluated(samples):
    return dartboard.evaluate(LogisticRegression(), samples, Holdout(), backtest={"darts": 20})


def altered(table, cut, rng):
    """After the cut, other numbers and unheard-of categories, in fewer rows."""
    if "date" not in table.columns:
        return table
    later = table.filter(pl.col("date") > cut).sample(fraction=rng.random(), seed=0)
    noise = pl.Series(rng.normal(0, 1e4, later.height))
    later = later.with_columns(pl.selectors.float() + noise, pl.selectors.matches("^rating$") + "?")
    return pl.concat([table.filter(pl.col("date") <= cut), later])


@settings(max_examples=4)
@given(st.integers(360, 410), st.booleans())
def test_changing_any_table_after_a_date_changes_no_earlier_prediction(number, by_formula):
    cut, rng = DAYS[number], np.random.default_rng(number)
    features = FeatureSet(extra=FORMULAS if by_formula else {})
    scores = []
    for tables in (TABLES, {name: altered(table, cut, rng) for name, table in TABLES.items()}):
        predictions = evaluated(
            samples_of(tables, features, filings=MARKET.filings if by_formula else None)
        ).predictions
        scores.append((predictions["score"].to_numpy(), (predictions["known_at"] <= cut).to_numpy()))
    (before, early), (after, _) = scores
    assert 0 < early.sum() < len(early)
    np.testing.assert_allclose(after[early], before[early], atol=1e-5)
    assert np.abs(after - before)[~early].max() > 1e-3


def test_a_planted_table_is_learnt():
    result = evaluated(samples_of({"planted": future_return(5, noise=0.05)}))
    assert result.metrics["rank_ic"] > 0.25


@pytest.mark.parametrize("normalise", ["rank", "zscore"])
def test_what_all_stocks_share_survives_normalising(normalise):
    rates = TABLES["macro"].select(time="date", fx="usdkrw")
    repeated = MARKET.prices.join(rates, on="time")
    features = FeatureSet(extra={"in_file": "fx", "level": "usdkrw", "own": "change"})
    found = samples_of({"macro": TABLES["macro"]}, features, prices=repeated, normalise=normalise).features
    found = found.join(rates.with_columns(previous=pl.col("fx").shift()), on="time")
    np.testing.assert_allclose(found["in_file"], found["fx"], rtol=1e-6)
    np.testing.assert_allclose(found["level"], found["previous"], rtol=1e-6)
    assert abs(found["own"].mean()) < 1e-3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda flows: flows.filter(pl.col("date") > DAYS[400]),
            "flows.net buy, which has no value in any fold",
        ),
        (lambda flows: flows.with_columns(unit=1), "flows.unit, which has one value"),
        (lambda flows: flows.with_columns(code="X" + pl.col("code")), "share no symbol"),
    ],
)
def test_a_column_that_teaches_nothing_is_refused(change, message):
    with pytest.raises(DartboardError, match=message):
        evaluated(samples_of({"flows": change(TABLES["flows"])}))


def test_a_table_that_is_never_read_is_refused():
    with pytest.raises(DartboardError, match=r"never reads tables\.flows"):
        dartboard.make_samples("text", tables={"flows": TABLES["flows"]})


def test_stale_samples_are_counted():
    samples = samples_of({"macro": TABLES["macro"].filter(pl.col("date") <= DAYS[300])})
    late = samples.labelled().table.filter(pl.col("known_at") > DAYS[300] + timedelta(days=11))
    assert samples.outputs.metrics["stale_inputs"] == late.height > 0


def test_an_undated_table_of_survivors_is_refused():
    market = pl.concat(prices([100] * (60 if n < 20 else 5), f"{n:05}0") for n in range(40))
    sectors = pl.DataFrame({"code": [f"{n:05}0" for n in range(20)], "sector": "IT"})
    with pytest.raises(DartboardError, match="lacks 100% of the stocks that disappear, and 0% of the others"):
        Data(prices=market, tables={"s": sectors}).tables["s"]


def test_a_text_models_scores_count_from_the_next_day_and_only_if_it_learnt_from_the_past():
    texts = dartboard.make_samples("disclosure_down", filings=MARKET.filings, prices=MARKET.prices)
    result = evaluated(texts)
    assert samples_of({"text": result}).feature_names[-1] == "score"
    data = Data(prices=MARKET.prices, tables={"text": result.predictions})
    scored = data.bars.with_columns(score=input_at("score", data, np.arange(data.bars.height))).drop_nulls(
        "score"
    )
    first = result.predictions.filter(pl.col("known_at") == pl.col("known_at").min()).row(0, named=True)
    assert scored["time"].min() == DAYS.filter(first["known_at"] < DAYS)[0]
    leaky = dartboard.evaluate(LogisticRegression(), texts, RandomHoldout(), backtest={"darts": 20})
    with pytest.raises(DartboardError, match="learnt from the past"):
        samples_of({"text": leaky})


@pytest.mark.parametrize(
    ("columns", "options", "days"),
    [({}, {}, 92), ({}, {"label_days": 0}, 0), ({"label_end": day(5)}, {}, 7)],
)
def test_an_own_label_is_known_a_quarter_later_unless_told(columns, options, days):
    labels = pl.DataFrame({"rcept_no": ["0000", "0001"], "label": [1, 0], **columns})
    samples = dartboard.make_samples(
        "disclosure_down", filings=filings("가", "나", "다"), labels=labels, **options
    )
    assert samples.table["target"].to_list() == [1, 0, None]
    assert samples.table["label_end"][0] - samples.table["known_at"][0] == timedelta(days=days)


def test_real_annual_reports_never_go_back_to_an_older_year(real_data):
    tables = {"reports": real_data / "tables" / "annual-reports.parquet"}
    rows = Data(prices=prices([100]), tables=tables).tables["reports"].rows
    assert rows.height > 18_000
    assert rows.select((pl.col("period_end").diff().over("symbol") >= timedelta(0)).all()).item()
