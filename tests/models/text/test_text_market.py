import cells
import numpy as np
import pandas as pd
import pytest
from planted_texts import planted
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from dartboard.errors import DartboardError
from dartboard.experiment.config import compose
from dartboard.experiment.inputs import build_model

DAYS = np.datetime64("2020-01-01") + np.arange(1200) // 2


def text_market(*overrides):
    return build_model(compose(["model=text_market", *overrides]))


def filings(text_effect, price_effect):
    random = np.random.default_rng(0)
    texts, bad = planted(1200, seed=3)
    risk = random.normal(size=1200)
    y = text_effect * (bad - 0.5) + price_effect * risk + random.logistic(size=1200) > 1
    table = pd.DataFrame(
        {"text": texts, "risk": np.where(random.random(1200) < 0.05, np.nan, risk), "none": np.nan}
    )
    return table, y.astype(int)


def later_auc(model, table, y):
    return roc_auc_score(
        y[800:], model.fit(table[:800], y[:800], DAYS[:800]).predict_proba(table[800:])[:, 1]
    )


@pytest.mark.parametrize(("text_effect", "least", "most"), [(3, 0.1, 0.4), (0, -0.02, 0.02)])
def test_text_adds_only_what_it_knows(text_effect, least, most):
    table, y = filings(text_effect, price_effect=1)
    prices_alone = later_auc(text_market("model.text_C=0"), table, y)
    assert prices_alone > 0.6
    assert least < later_auc(text_market(), table, y) - prices_alone < most


def test_without_text_it_is_the_model_of_prices_alone_and_reads_no_text():
    table, y = filings(3, price_effect=1)
    expected = text_market("model.text_C=0").fit(table, y, DAYS).predict_proba(table)
    model, blank = text_market(), table.assign(text=None)
    np.testing.assert_allclose(model.without_text().fit(blank, y, DAYS).predict_proba(blank), expected)
    assert model.vectoriser is not None


def test_one_crash_does_not_turn_the_lesson_around():
    table, y = filings(0, price_effect=1)
    table.loc[:61, "risk"], y[:62] = -3 + table["risk"][:62] / 10, 1  # Calm stocks filed just before it.
    crash = np.r_[np.tile(np.arange(62), 5), 62:800]
    known = table.fillna(0)[["risk"]]
    assert LogisticRegression().fit(known.iloc[crash], y[crash]).coef_[0, 0] < 0
    model = text_market("model.text_C=0").fit(table.iloc[crash], y[crash], DAYS[crash])
    assert roc_auc_score(y[800:], model.predict_proba(table[800:])[:, 1]) > 0.65


def test_a_cell_runs_and_shows_what_was_memorised():
    result = cells.run("model=text_market", "validation=holdout", "data.simulation.n_days=500")
    assert result.metrics["roc_auc"] > 0.6
    assert "volatility60" in result.model.estimator_.numbers_
    assert "seen_share" in result.metrics and "confident_mistakes.csv" in result.outputs().files


def test_bad_settings_are_named():
    with pytest.raises(DartboardError, match="numbers of 0 or more"):
        text_market("model.text_C=-1").check(None)
