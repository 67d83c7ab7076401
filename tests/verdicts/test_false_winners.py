"""The benchmarks, in small."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
bench, power = map(importlib.import_module, ("false_winners", "power"))


def test_worlds_without_skill_rarely_get_a_yes_and_never_pay():
    rates = np.array([bench.yeses(name, seeds=4) for name in bench.WORLDS])
    beats, adds, pays = np.nanmean(rates, axis=0)
    assert len(rates) >= 12 and np.nanmax(rates) <= 0.5
    assert beats <= 0.05 and adds <= 0.1 and pays == 0


def test_sweeps_on_noise_rarely_have_a_winner_though_uncorrected_ones_often_do():
    beats, uncorrected, _ = power.false_winners(power.SCENARIOS["rank_ic"], sweeps=10)
    assert beats <= 0.1 and uncorrected >= 0.3


@pytest.mark.parametrize("case", power.POWER[-2:], ids=lambda case: case.headline)
def test_a_signal_that_is_independent_of_a_stronger_rule_adds_to_it_and_does_not_beat_it(case):
    beats, _, adds = power.power(case, sweeps=3)
    assert beats == 0 and adds > 0.6
