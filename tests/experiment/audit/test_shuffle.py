import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

from dartboard.experiment.audit.shuffle import measure
from dartboard.experiment.config import compose
from dartboard.experiment.inputs import build_samples, load_data
from dartboard.tasks import task_class


def test_chance_is_allowed_for_even_with_a_rare_class_and_skewed_scores():
    rng = np.random.default_rng(0)
    tables = [
        pl.DataFrame({"said": rng.lognormal(0, 3, 60), "true": rng.permutation([1] * 3 + [0] * 57)})
        for _ in range(60)
    ]
    skills = [measure(table, rng) for table in tables]
    assert not any(skill.remains for skill in skills)
    assert skills[0].value == pytest.approx(spearmanr(*tables[0]).statistic)


def test_a_modest_edge_is_beyond_chance():
    rng = np.random.default_rng(0)
    target = rng.integers(2, size=1000)
    assert measure(pl.DataFrame({"said": rng.normal(0.4 * target), "true": target}), rng).remains


@pytest.mark.parametrize("dataset", ["forecast", "trading"])
def test_moves_are_dealt_out_anew_and_none_is_lost(dataset):
    config = compose([f"dataset={dataset}", "data.start=2017"])
    samples = build_samples(config, load_data(config)).labelled()
    other = task_class(dataset)(samples).shuffled(np.random.default_rng(0))
    move = pl.col("target").arr.first() / pl.col("last_close") if dataset == "forecast" else pl.col("target")
    before, after = (each.table.select(move).to_series().to_numpy() for each in (samples, other))
    assert np.sort(after) == pytest.approx(np.sort(before), abs=1e-9)
    assert abs(np.corrcoef(before, after)[0, 1]) < 0.2
    assert other.features.equals(samples.features)
    if dataset == "trading":
        assert other.bars["close"].pct_change()[1:].to_numpy() == pytest.approx(after)
