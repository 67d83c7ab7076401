import numpy as np
import planted_leaks
import polars as pl
import pytest

from dartboard.cli import main
from dartboard.data.embedded import sp500
from dartboard.data.simulation import simulate
from dartboard.errors import DartboardError
from dartboard.experiment.audit import alterations, audit
from dartboard.experiment.config import compose
from dartboard.workspace import config_groups

SMALL = ["data.embedded=simulated", "data.simulation.n_stocks=15", "data.simulation.n_days=300"]
INDEX = ["dataset=direction", "data.start=2017-01-01"]
QUICK = {
    "forecast": ["features=chart", "model.epochs=1", "model.window=4", "data.start=2018-01-01"],
    "disclosure_down": [*SMALL, "model=logreg_l2"],
    "disclosure_up": [*SMALL, "model=gaussian_nb"],
    "text": [*SMALL, "data.simulation.n_days=100"],
    "trading": ["model.epochs=1", "model.updates=1", "model.layers=[4]", "model.window=4", "data.start=2018"],
}


def found(*overrides, **options):
    [result] = audit(overrides, **options)
    return {(finding.check, finding.column) for finding in result.findings}


def own(group, target, **settings):
    """Overrides that put a user's own target in place of a shipped one."""
    inherited = compose(["dataset=direction"])[group] if group in ("features", "model") else {}
    dropped = [f"~{group}.{name}" for name in inherited if name != "_target_"]
    return [*dropped, f"{group}._target_={target}", *(f"+{group}.{k}={v}" for k, v in settings.items())]


def features(*names):
    return ["features=chart", *own("features", "planted_leaks.Features", names=f"[honest,{','.join(names)}]")]


def test_each_planted_feature_is_named_and_no_honest_one():
    leaks = [
        "centred_average",
        "negative_shift",
        "whole_series_z",
        "whole_series_range",
        "warm_up_back_fill",
        "halt_back_fill",
        "target_as_feature",
        "eps_at_quarter_end",
        "eps_a_day_early",
        "next_volume",
        "next_gap",
        "bars_left",
    ]
    named = found("dataset=direction", *SMALL, *features("eps_on_time", *leaks), cuts=0, fit=False)
    assert named == {("features", name) for name in leaks}


@pytest.mark.parametrize("dataset", ["winner_loser", "disclosure_down"])
def test_a_leak_shows_through_sparse_samples(dataset):
    leaks = found(f"dataset={dataset}", *SMALL, *features("negative_shift"), cuts=0, fit=False)
    assert leaks == {("features", "negative_shift")}


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("drops_unlabelled", set()),
        ("short_label_end", {("targets", "target"), ("samples", "sample_id")}),
        ("big_moves_only", {("samples", "sample_id")}),
        ("survivors_only", {("samples", "sample_id")}),
        ("next_row", {("features", "move")}),
        ("peeking_baseline", {("baselines", "baseline_oracle_score")}),
    ],
)
def test_faults_of_a_dataset(fault, expected):
    dataset = own("dataset", "planted_leaks.dataset", fault=fault)
    assert found("dataset=direction", *SMALL, *dataset, cuts=0, fit=False) == expected


def test_the_level_of_adj_close_tells_of_later_dividends():
    sp500().tail(300).with_columns(adj_close=pl.col("close") * 0.9).write_csv("prices.csv")
    dataset = own("dataset", "planted_leaks.adjusted_close")
    leaks = found("dataset=direction", "data.prices=prices.csv", *dataset, cuts=0, fit=False)
    assert leaks == {("features", "adj_close")}


@pytest.mark.parametrize(("fault", "dated"), [("next_text", True), ("own_label", True), ("own_label", False)])
def test_leaks_into_a_text(fault, dated):
    filings = simulate(n_stocks=15, n_days=100).filings.reverse()
    filings.select(text="body", label="category", **{"time": "time"} if dated else {}).write_csv("texts.csv")
    cell = ["dataset=text", "data.texts=texts.csv"]
    leaks = found(*cell, *own("dataset", "planted_leaks.texts", fault=fault), cuts=0, fit=False)
    assert leaks == {("texts", "text")}


def test_a_model_that_reads_later_rows_of_its_test_block():
    assert ("predictions", "score") in found(
        *INDEX, *own("model", "planted_leaks.Model", fault="batch_scaling")
    )


def test_a_splitter_that_forgets_overlapping_labels():
    cell = ["dataset=winner_loser", "dataset.rebalance=weekly", *SMALL]
    assert ("predictions", "score") in found(*cell, *own("validation", "planted_leaks.Overlapping"), cuts=0)


def test_a_random_split_of_dated_samples_fails_and_says_why():
    [result] = audit([*INDEX, "validation=random_holdout"], cuts=0)
    assert {finding.check for finding in result.findings} == {"predictions"}
    assert "trains on the future" in str(result)


def test_skill_that_survives_shuffling():
    nearest = own("model", "sklearn.neighbors.KNeighborsClassifier", n_neighbors=1)
    assert not found(*INDEX, *nearest, cuts=0)
    overlap = own("validation", "planted_leaks.Overlapping", whole_block="true")
    assert ("shuffle", "target") in found(*INDEX, *nearest, *overlap, cuts=0)


@pytest.mark.parametrize(
    "unseeded", [features("unseeded"), own("model", "planted_leaks.Model", fault="unseeded")]
)
def test_noise_fails_but_is_not_called_a_leak(unseeded):
    [result] = audit([*INDEX, *unseeded], cuts=0)
    assert result.findings and not any(finding.leak for finding in result.findings)
    assert "Could not judge" in str(result) and "Leak found" not in str(result)


def test_a_dataset_that_bypasses_the_data_is_refused_not_passed():
    with pytest.raises(DartboardError, match="nothing to alter"):
        audit(["dataset=text", *own("dataset", "planted_leaks.own_file")])


@pytest.mark.parametrize("dataset", config_groups()["dataset"])
def test_every_shipped_dataset_passes(dataset):
    [result] = audit([f"dataset={dataset}", *QUICK.get(dataset, SMALL)], cuts=0)
    assert result.passed, str(result)
    assert {"samples", "targets", "predictions", "shuffle"} <= result.checks.keys()


@pytest.mark.parametrize(
    "choice", [*(f"features={name}" for name in config_groups()["features"]), "scaling=rolling"]
)
def test_every_shipped_feature_set_passes(choice):
    long = ["data.simulation.n_stocks=4", "data.simulation.n_days=1100"]  # Past the longest warm-up.
    assert not found("dataset=direction", choice, *SMALL, *long, cuts=0, fit=False)


@pytest.mark.parametrize("cell", [["label=lexicon", *SMALL], [*INDEX, "validation=rwfv"]])
def test_other_labels_and_validation_pass(cell):
    assert not found(*cell, cuts=0, fit="validation=rwfv" in cell)


def test_a_resampled_bar_may_hold_the_finer_bars_after_its_stamp():
    close = 100 * np.exp(np.random.default_rng(0).normal(0, 0.001, 4000).cumsum())
    times = np.datetime64("2024-01-01T00:00", "us") + np.arange(4000) * np.timedelta64(1, "m")
    columns = dict.fromkeys(("open", "high", "low", "close"), close)
    pl.DataFrame({"symbol": "KRW-BTC", "time": times, **columns, "volume": 1.0}).write_csv("minutes.csv")
    cell = ["dataset=direction", "data.prices=minutes.csv", "data.interval=15m"]
    assert not found(*cell, cuts=0)
    assert found(*cell, *features("negative_shift"), cuts=0, fit=False) == {("features", "negative_shift")}


def test_real_prices_pass(real_data):
    assert not found("dataset=direction", f"data.prices={real_data / 'krx/005930.KS.csv'}", cuts=0)


def test_the_command_names_the_column_and_its_own_limits(capsys):
    assert main(["audit", *INDEX, "--no-fit"]) == 0
    assert "No leak found." in capsys.readouterr().out
    assert main(["audit", *INDEX, *features("centred_average"), "--cuts", "1"]) == 1
    printed = capsys.readouterr().out
    assert "Leak found in: centred_average." in printed and "cannot catch" in printed
    assert main(["audit", "--cuts", "-1"]) == 2


def test_every_leak_is_found_where_only_the_near_future_is_changed(monkeypatch):
    monkeypatch.setattr(alterations, "NEAR_ROWS", 60)
    leaks = [name for name in (*planted_leaks.OF_PRICES, "eps_a_day_early") if name != "honest"]
    named = found("dataset=direction", *SMALL, *features("eps_on_time", *leaks), cuts=0, fit=False)
    assert named == {("features", name) for name in leaks}
    dataset = own("dataset", "planted_leaks.dataset", fault="big_moves_only")
    assert found("dataset=direction", *SMALL, *dataset, cuts=0, fit=False) == {("samples", "sample_id")}
    assert not found("dataset=winner_loser", *SMALL, cuts=0)
