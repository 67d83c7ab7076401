from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from planted_market import prices, ranking
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge

import dartboard
from dartboard.explanation.styles import Styles
from dartboard.validation import Holdout


@pytest.mark.parametrize(("where", "by"), [("falling", "market trend"), ("small", "size")])
def test_the_planted_segment_comes_first(where, by):
    found = dartboard.evaluate(Ridge(), ranking(days=900, where=where)).explain(parts="segments")
    first = found.segments.row(0, named=True)
    assert (first["by"], first["segment"], first["clear"]) == (by, where, True)
    assert first["score"] > 0.4 and found.segments.filter(by=by)["score"][1:].abs().max() < 0.1
    assert f"{by} {where}" in " ".join(repr(found).split())


def test_an_edge_that_holds_everywhere_favours_no_segment_and_years_are_as_by_hand():
    result = dartboard.evaluate(Ridge(), ranking(days=700, seed=1))
    found = result.explain(parts="segments")
    assert not found.segments["clear"].any() and found.segments["low"].min() > 0
    year = result.predictions.filter(pl.col("known_at").dt.year() == 2023)
    by_hand = [
        np.mean([spearmanr(date[name], date["forward_return"])[0] for date in year.partition_by("known_at")])
        for name in ("score", f"baseline_{found.baseline}_score")
    ]
    row = found.segments.filter(segment="2023").select("samples", "score", "baseline").row(0)
    assert row == pytest.approx((year.height, *by_hand))


def test_segments_owe_nothing_to_later_prices():
    """Not even to the close of the day, for what came out during its session."""
    table, cut = prices(stocks=9, days=400), datetime(2022, 3, 2)
    wild = pl.lit(np.random.default_rng(0).uniform(0.9, 1.1, table.height))
    numbers = pl.exclude("symbol", "time")
    altered = table.with_columns(numbers * pl.when(pl.col("time") >= cut).then(wild).otherwise(1))
    keys = table.filter(pl.col("time") <= cut).select("symbol", known_at=pl.col("time") + timedelta(hours=10))
    before, after = (
        Styles(dartboard.make_samples("direction", prices=own), keys.sort("known_at"), False)
        for own in (table, altered)
    )
    assert pl.DataFrame(before.known | before.segments()).equals(pl.DataFrame(after.known | after.segments()))
    assert len(before.segments()) == 4 and all(cut.n_unique() > 2 for cut in before.segments().values())


def test_exposure_finds_the_style_that_a_score_is():
    symbols = [f"{100_000 + n}" for n in range(20)]
    fundamentals = pl.DataFrame(
        {"symbol": symbols, "time": datetime(2021, 9, 1), "pbr": 3.0 ** np.arange(20)}
    )
    found = {}
    for name, given in {"with": fundamentals, "without": None}.items():
        samples = ranking({"size": "market_cap"}, fundamentals=given, stocks=20, days=400)
        result = dartboard.evaluate(Ridge(), samples, Holdout())
        found[name] = result.explain(parts="exposures")
    sign, exposures = np.sign(result.model.estimator_.coef_[0]), dict(found["with"].exposures[:, :2].rows())
    assert list(exposures) == ["size", "volatility", "momentum", "value"]
    assert (exposures["size"], exposures["value"]) == pytest.approx((sign, -sign), abs=0.01)
    assert found["without"].notes == ["No exposure to value: that needs fundamentals that give PBR or PER."]
