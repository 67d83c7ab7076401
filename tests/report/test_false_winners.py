"""The benchmark, in small."""

from dataclasses import replace
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace

bench = SimpleNamespace(**run_path(str(Path(__file__).parents[2] / "benchmarks" / "false_winners.py")))
CASE = bench.Scenario("mcc", days=200, stocks=2, horizon=5)


def test_sweeps_on_noise_rarely_have_a_winner_though_uncorrected_ones_often_do():
    corrected, uncorrected, judged = bench.false_winners(CASE, sweeps=50)
    assert corrected <= 0.1 and uncorrected >= 0.25 and judged == 1


def test_a_planted_effect_is_found():
    assert bench.power(replace(CASE, effect=0.7), sweeps=5)[0] == 1
