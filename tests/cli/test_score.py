"""`dartboard score`, `compare` and `backtest`, from a file to a verdict with no code."""

import re

import numpy as np
import polars as pl
import pytest

import dartboard
from dartboard.cli import main
from dartboard.cli.completion import complete
from dartboard.data.simulation import simulate
from dartboard.experiment import run
from dartboard.experiment.comparing import compare_runs
from dartboard.experiment.scoring import backtest_run
from dartboard.tracking import Tracker

ON = ["dataset=winner_loser", "dataset.rebalance=weekly", "dataset.horizon=5", "data.prices=prices.parquet"]
ON += ["backtest.darts=39"]


@pytest.fixture
def samples():
    """Also writes a planted signal, and noise that covers less."""
    simulate(n_stocks=20, n_days=400).prices.write_parquet("prices.parquet")
    samples = dartboard.make_samples("winner_loser", prices="prices.parquet", rebalance="weekly", horizon=5)
    table = samples.labelled().table
    noise = np.random.default_rng(0).normal(size=(2, table.height))
    signal = table.select(
        datetime="known_at", instrument="symbol", score=pl.col("forward_return") * 20 + noise[0]
    )
    signal.write_csv("planted.csv")
    signal.with_columns(score=noise[1]).tail(1000).write_csv("noise.csv")
    return samples


def said(capsys, *command, status=0):
    assert main(list(command)) == status
    return " ".join("".join(capsys.readouterr()).split())


def run_id(text):
    return re.search(r"[Rr]un ([0-9a-f]{32})", text)[1]


def test_files_are_scored_compared_blended_and_reported(samples, capsys):
    text = said(capsys, "score", "planted.csv", *ON)
    assert "beats the baselines: yes; adds to them: yes; pays after costs: yes" in text
    assert "planted covers" in text and "too good to be true" in text
    planted, noise = run_id(text), run_id(text := said(capsys, "score", "noise.csv", *ON))
    assert "beats the baselines: no" in text and "corrected for 2 tries" in text
    assert run_id(said(capsys, "score", "planted.csv", *ON)) == planted
    record, library = (
        Tracker().record(planted),
        dartboard.score("planted.csv", samples, backtest={"darts": 39}),
    )
    for name in ("rank_ic", "total_return", "signal_coverage"):
        assert record.metrics[name] == pytest.approx(library.metrics[name])
    assert record.tags["input_signal"].startswith("planted.csv")

    text = said(capsys, "compare", planted[:8], noise[:8], "--blend")
    assert "on the 1,000 samples that all have scored" in text
    assert re.search(r"planted leads noise by 0\.\d+ ± 0\.\d+ in rank IC, more than luck explains", text)
    assert Tracker().record(run_id(text)).metrics["n_test"] == 1000
    assert "from a file" in said(capsys, "predict", planted, "prices.parquet", status=2)
    assert "no effect" in said(capsys, "score", "noise.csv", *ON, "model=ridge", status=2)
    said(capsys, "report")
    board = pl.read_csv("report/leaderboard.csv")
    assert dict(board.select("model", "tried").rows()) == {"planted": 3, "noise": 3, "planted + noise": 3}


def test_other_costs_are_tries_of_paying_and_none_of_skill(samples, capsys):
    first, _ = run(
        [*ON, "model=random_forest", "model.n_estimators=3", "validation=holdout", "seed=0,1"], jobs=1
    ).records
    assert backtest_run(first.run_id).records[0].run_id == first.run_id
    [dear] = run([*ON, "model=ridge", "validation=holdout", "backtest.fee=0.01"], jobs=1).records
    text = said(capsys, "backtest", first.run_id[:8], "backtest.fee=0.01", "--out", "traded")
    assert "pays after costs: no" in text and "costs a year" in text
    assert f"{pl.read_csv('traded/trades.csv').height} trades. At the end it holds" in text
    assert f"{pl.read_csv('traded/capital.csv')['total_return'][-1]:+.1%}" in text
    again = Tracker().record(run_id(text))
    assert again.metrics["rank_ic"] == pytest.approx(first.metrics["rank_ic"])
    assert again.metrics["total_return"] < first.metrics["total_return"]
    judged = backtest_run(dear.run_id, ["backtest.fee=0,0.01"])
    assert judged.records[1].run_id == dear.run_id
    table = compare_runs([first.run_id, again.run_id, dear.run_id]).table
    assert table.select("tried", "pays_tried").unique().rows() == [(2, 4)]
    assert "only backtest.* settings" in said(capsys, "backtest", first.run_id, "seed=3", status=2)
    assert "backtest.fee=5" in said(capsys, "backtest", first.run_id, "backtest.fee=5", status=2)


def test_a_file_is_completed_first_and_then_settings():
    assert complete("dartboard score da") == []
    assert "dataset=" in complete("dartboard score pred.csv da")
    assert complete("dartboard backtest 3f9c backtest.fe") == ["backtest.fee="]
