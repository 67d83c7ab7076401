import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from verdict_runs import backtest, predictions, run
from verdict_runs import boards as build_boards

from dartboard import verdicts as judging
from dartboard.report.terminal import print_boards
from dartboard.tracking.results import as_runs
from dartboard.verdicts.pairs import paired_view


def verdicts(records):
    return {row.param("model"): row.verdict.status for board in build_boards(records) for row in board.rows}


def verdict_tags(records):
    return judging.verdict_tags(as_runs(records))


def tried(board):
    return board.leader.verdict.beats.tried


def print_summary(records, focus=None):
    print_boards(build_boards(records, focus), focus)


def printed(capsys, records, focus=None):
    print_summary(records, focus)
    return " ".join(capsys.readouterr().out.split())


@pytest.fixture(scope="module")
def noise():
    return [run(f"noise{seed}", predictions(seed=seed)) for seed in range(1, 25)]


@pytest.fixture(scope="module")
def lucky(noise):
    """Beats the baseline if it is the only try."""
    candidates = (run("lucky", predictions(skill / 50)) for skill in range(30))
    return next(record for record in candidates if verdicts([record])["lucky"] == "beats_baseline")


def test_skill_wins_and_noise_does_not(noise):
    [board] = build_boards([*noise, run("skilled", predictions(skill=1))])
    assert [row.param("model") for row in board.winners()] == ["skilled"] and tried(board) == 25
    board.compare()
    assert [row.among_best for row in board.rows] == [True] + [False] * 24
    assert all(row.p_vs_leader < 0.001 for row in board.rows[1:])


def test_earlier_sweeps_take_a_lucky_win_away(noise, lucky):
    assert verdict_tags([lucky])[lucky.run_id]["beats_baseline"] == "true"
    tags = verdict_tags([lucky, *noise])
    assert tags[lucky.run_id] == {
        "verdict": "no_better",
        "beats_baseline": "false",
        "adds_to_baseline": "",
        "pays_after_costs": "",
    }
    assert len(tags) == 25


@pytest.mark.parametrize("headline", ["mcc", "roc_auc"])
def test_tries_under_another_headline_count_but_are_ranked_apart(lucky, headline):
    others = [run(f"noise{seed}", predictions(seed=seed), headline=headline) for seed in range(1, 13)]
    boards = build_boards([lucky, *others])
    assert sorted((len(board.rows), tried(board)) for board in boards) == [(1, 13), (12, 13)]
    assert verdicts([lucky, *others])["lucky"] == "no_better"


def test_repeats_count_once_and_the_newest_stands(lucky):
    repeats = [replace(lucky, run_id=f"repeat{number}") for number in range(30)]
    [board] = build_boards([*repeats, lucky])
    assert tried(board) == 1 and board.winners() and [r.run_id for r in board.leader.runs] == ["repeat0"]
    assert len(verdict_tags([*repeats, lucky])) == 31


def test_seeds_average_into_one_row():
    seeds = [run("model", predictions(0.5, seed), seed=seed) for seed in (10, 0, 2)]
    [[row]] = [board.rows for board in build_boards(seeds)]
    scores = [record.metrics["accuracy"] for record in seeds]
    assert (row.score, row.spread) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    assert row.evidence.parts.sum() == pytest.approx(row.score)
    assert [record.params["seed"] for record in row.runs] == ["0", "2", "10"]


def test_other_rows_or_targets_are_another_board_and_focus_picks_among_them():
    records = [run("a", predictions()), run("b", predictions(market=1)), run("c", predictions().tail(900))]
    assert [tried(board) for board in build_boards(records)] == [3, 3, 3]
    assert [board.leader.param("model") for board in build_boards(records, [records[1].run_id])] == ["b"]


def test_every_baseline_must_be_beaten(capsys):
    rule = predictions(skill=2, seed=5)
    table = predictions(skill=1).with_columns(
        baseline_rule_score=rule["score"], baseline_rule_prediction=rule["prediction"]
    )
    text = printed(capsys, [run("model", table, baselines=("constant", "rule"))])
    assert "No model beats the baselines;" in text and "for rule (p" in text


def test_a_leaky_run_is_ranked_apart_and_never_wins(lucky):
    leaky = run("leaky", predictions(skill=3), chronological=False)
    undated = predictions(skill=1, market=1).with_columns(known_at=None, label_end=None)
    records = [leaky, lucky, run("undated", undated)]
    assert verdicts(records) == {
        "leaky": "not_chronological",
        "lucky": "beats_baseline",
        "undated": "beats_baseline",
    }
    assert len(build_boards(records)) == 3


def test_a_short_test_period_gets_no_verdict_however_good_the_score(capsys):
    record = run("model", predictions(skill=5, days=60, stocks=30, horizon=20))
    assert verdicts([record]) == {"model": "too_little_data"}
    assert "There is too little test data for a verdict;" in printed(capsys, [record])


def test_the_lowest_error_leads():
    def forecast(model, share):
        table = predictions().with_columns(
            target="forward_return", prediction=pl.col("forward_return") * share
        )
        return run(model, table, headline="rmse")

    found = verdicts([forecast("wrong", -1), forecast("right", 0.5)])
    assert list(found.items()) == [("right", "beats_baseline"), ("wrong", "no_better")]


@pytest.mark.parametrize(
    ("darts", "text"), [(0.01, "beats the baseline;"), (0.3, "30% of random agents did as well")]
)
def test_a_trader_must_also_beat_random_agents(capsys, darts, text):
    table = predictions(stocks=1).with_columns(
        score=pl.col("forward_return") / 100 + 0.004, baseline_constant_score=0.0
    )
    traded = backtest(table["score"], darts_p_value=darts)
    record = run("agent", table, headline="total_return", traded=traded)
    assert text in printed(capsys, [record])


def test_rows_are_told_apart_by_their_own_overrides_or_else_by_version():
    records = [run("svm", predictions(seed=c), overrides=["data.start=2020", f"model.C={c}"]) for c in (1, 2)]
    edited = replace(records[0], tags=records[0].tags | {"configuration": "abcdef12", "fingerprint": "x"})
    [board] = build_boards([*records, edited])
    assert board.shared == ["data.start=2020"]
    assert {row.settings for row in board.rows} == {
        "model.C=1 version abcdef",
        "model.C=1 version model=",
        "model.C=2",
    }


def test_a_list_of_symbols_too_long_for_a_tag_does_not_break_the_board():
    cut_short = '["model.C=1", "data.texts=\\"a\\"", "data.symbols=[005930,0006'
    [board] = build_boards([run("svm", predictions(), tags={"overrides": cut_short})])
    assert board.shared == ["model.C=1", 'data.texts="a"']


def test_rwfv_is_paired_with_the_wfv_row_of_the_same_settings(capsys):
    records = [
        run("svm", predictions(skill + c, seed=c), validation=scheme, overrides=[f"model.C={c}"], params=own)
        for c in (0, 1)
        for scheme, skill, own in (("wfv", 0, {}), ("rwfv", 1, {"validation.step": "120"}))
    ]
    [board] = build_boards([*records, run("unpaired", predictions(skill=9), validation="rwfv")])
    view, scores = paired_view(board), [record.metrics["accuracy"] for record in records]
    assert [pair.name for pair in view.pairs] == ["svm model.C=0", "svm model.C=1"]
    assert view.difference == pytest.approx((scores[1] - scores[0] + scores[3] - scores[2]) / 2)
    assert view.wins == 2 and view.p_value < 0.001 and 0 < view.margin < view.difference
    coin = [run("svm", predictions(seed=n, market=1), validation=v) for n, v in enumerate(("wfv", "rwfv"))]
    text = printed(capsys, [*records, *coin])
    assert (
        "more than luck explains" in text
        and "within luck" in text
        and "Over 2 test sets of direction" in text
    )


def test_the_summary_fits_80_columns_and_always_shows_what_was_just_run(noise, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    worst = run("[bold]worst", predictions(skill=-1), overrides=["data.texts=" + "공시" * 40])
    print_summary([*noise, worst], [worst.run_id])
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 80
    assert "25  [bold]worst" in text and "15 more" in text and "no better" in text


def test_simulated_and_lexicon_wins_are_never_counted_with_real_ones(capsys):
    tags = {"caveat_own": "Mind the gap.", "survivors_only": "true"}
    words = run("c", predictions(1, market=2), params={"label": "lexicon"}, metrics={"paper_f1": 0.803})
    text = printed(
        capsys,
        [run("a", predictions()), run("b", predictions(1, market=1), tags=tags, simulated=True), words],
    )
    assert "On real data, no model beats its baselines (1 test set);" in text
    assert "On simulated data, a model beats its baselines in 1 of 1 test set (direction);" in text
    for caveat in ("recovers a word list", "Mind the gap.", "ever delisted", "The paper reports F1 0.803"):
        assert caveat in text


def test_a_summary_loads_no_heavy_library():
    heavy = "{'arch', 'matplotlib', 'torch', 'jinja2', 'mlflow'}"
    code = f"import sys, dartboard.report.terminal; sys.exit(str({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == "set()\n"
