import cells
import numpy as np
import pytest
from made_bars import typed_bars
from planted_series import price_table
from sklearn.linear_model import LinearRegression, Ridge

import dartboard
from dartboard.features.past_fit import past_fit


def wild_days(announced, days=2500):
    """Volume tells, or does not tell, which days are three times as wild."""
    rng = np.random.default_rng(0)
    wild = rng.random(days) < 0.15
    closes = 100 * np.exp(np.cumsum(rng.normal(0, 0.01, days) * (1 + 2 * wild)))
    hint = np.roll(wild, -1) if announced else rng.permutation(wild)
    return price_table(closes).with_columns(volume=1000.0 * (1 + 4 * hint))


def test_the_target_is_the_root_mean_square_of_the_next_returns():
    prices = typed_bars(a=[100, 110, 99, 99, 108.9]).select("symbol", "time", "close")
    table = dartboard.make_samples("volatility", prices=prices, features="close", horizon=2).table
    up, down = np.log(1.1) ** 2, np.log(0.9) ** 2
    assert table["target"][:3].to_list() == pytest.approx(np.sqrt([(up + down) / 2, down / 2, up / 2]))
    assert table["label_end"].to_list() == [*prices["time"][2:], None, None]


@pytest.mark.parametrize("announced", [True, False])
def test_only_a_model_that_knows_more_than_the_chart_beats_har(announced):
    samples = dartboard.make_samples("volatility", prices=wild_days(announced), horizon=1)
    verdict = dartboard.evaluate(Ridge(), samples).verdict
    assert (verdict.beats_baseline, verdict.adds_to_baseline, verdict.pays_after_costs) == (
        announced,
        announced,
        None,
    )


def test_har_is_far_ahead_of_a_constant_on_the_real_index():
    outputs = cells.run("dataset=volatility").outputs()
    assert outputs.metrics["baseline_rmse"] == outputs.metrics["baseline_har_rmse"]
    assert outputs.metrics["baseline_rmse"] < 0.85 * outputs.metrics["baseline_constant_rmse"]
    assert outputs.files["regression.png"].startswith(b"\x89PNG")


def test_a_rule_is_least_squares_on_what_had_settled_and_on_nothing_else():
    rng, known = np.random.default_rng(0), np.arange(600).repeat(3)
    clues = rng.normal(size=(len(known), 2))
    outcomes = clues @ [[2.0], [-1.0]] + 5 + rng.normal(size=(len(known), 1))
    fitted = past_fit(clues, outcomes, known, known + 7)
    refit = int(1.05**128)
    peer = LinearRegression().fit(clues[known + 7 <= refit], outcomes[known + 7 <= refit])
    assert fitted[known == refit] == pytest.approx(peer.predict(clues[known == refit]), abs=0.01)
    changed = past_fit(clues, np.where(known[:, None] + 7 > 300, 99, outcomes), known, known + 7)
    np.testing.assert_array_equal(changed[known <= 300], fitted[known <= 300])
    assert np.isnan(fitted[:30]).all()
