"""Baselines that belong to the test set, and what counts as a try."""

import importlib
import re
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from planted_series import market, seasonal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from verdict_runs import backtest, boards, predictions, result, run

import dartboard
from dartboard import experiment
from dartboard.datasets.repeats import first_alike
from dartboard.datasets.samples import Samples
from dartboard.models.text.market import TextMarket
from dartboard.tasks import Ranking
from dartboard.tracking import Tracker
from dartboard.validation import WalkForward

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
worlds = importlib.import_module("worlds")


def verdict_of(name, records):
    return next(row.verdict for board in boards(records) for row in board.rows if row.param("model") == name)


def test_a_rows_window_cannot_weaken_its_baselines():
    samples = dartboard.make_samples("direction")
    long, short = (
        dartboard.evaluate(GaussianNB(), samples, WalkForward(train_size=size)) for size in (None, 30)
    )
    assert long.predictions.select("^baseline_.*$").equals(short.predictions.select("^baseline_.*$"))
    up = long.predictions["target"].mean()
    assert short.metrics["baseline_accuracy"] == max(up, 1 - up)


def test_the_last_outcome_is_repeated_or_reversed_whichever_did_better():
    for world, reversed_ in ((worlds.bid_ask_direction, True), (worlds.daily_averages_direction, False)):
        [found] = world(np.random.default_rng(0))
        target, said = found.predictions.select("target", "baseline_last_outcome_prediction").to_numpy().T
        assert (said[1:] == target[:-1] ^ reversed_).all()
        assert found.metrics["baseline_last_outcome_accuracy"] > 0.5 and not found.verdict.beats


def test_undoing_a_moving_average_leads_the_rule_and_is_no_win():
    [found] = worlds.moving_average_forecast(np.random.default_rng(1))
    assert found.metrics["rmse"] < 0.95 * found.metrics["baseline_recent_moves_rmse"]
    assert found.metrics["added_correlation"] > 0.2
    assert not found.verdict.beats and not found.verdict.adds
    needed = float(re.search(r"must do better than ([\d.]+)", " ".join(repr(found).split()))[1])
    rule, plain = (found.metrics[f"baseline_{name}_rmse"] for name in ("recent_moves", "last_close"))
    assert needed < found.metrics["rmse"] and needed > rule - (plain - rule)
    assert "only past 50%" in found.outputs().tags["caveat_recent_moves"]


def test_a_bounce_does_not_hide_a_signal_beside_it():
    rng = np.random.default_rng(0)
    hint = rng.normal(size=(1500, 4))
    middle = 100 * np.exp(np.cumsum(0.01 * (rng.normal(size=hint.shape) + 0.4 * np.roll(hint, 1, 0)), axis=0))
    prices = worlds.bars(rng, middle * (1 + 0.006 * rng.choice([-1, 1], hint.shape)))
    features = dartboard.features.FeatureSet(extra={"hint": "log(volume)", "last": "change"})
    samples = dartboard.make_samples(
        "direction", prices=prices.with_columns(volume=1e7 * np.exp(hint.T.ravel())), features=features
    )
    found = dartboard.evaluate(LogisticRegression(), replace(samples, strategy=None))
    assert found.metrics["baseline_recent_moves_accuracy"] > 0.54
    assert found.verdict.beats and found.verdict.adds


def test_buying_the_small_among_stocks_that_were_chosen_later_is_a_baseline():
    [found] = worlds.members_of_today(np.random.default_rng(0))
    assert found.metrics["baseline_small_rank_ic"] > 0.08
    assert found.evidence.returns["small"] > 2 * found.evidence.returns["market"]
    assert not found.verdict.beats and not found.verdict.pays

    prices = found.task.samples.bars.select("symbol", "time", "open", "high", "low", "close", "volume")
    delisted = pl.col("symbol").str.ends_with("0") & (pl.col("time").dt.year() > 2018)
    whole = dartboard.make_samples("winner_loser", prices=prices.filter(~delisted))
    merged = pl.col("symbol").str.ends_with("0") & (pl.col("time").dt.year() > 2020)
    assert "small" not in whole.baselines
    assert "small" in dartboard.make_samples("winner_loser", prices=prices.filter(~merged)).baselines

    cheap = prices.filter(~pl.col("symbol").str.ends_with("0")).select(
        "symbol", "time", score=-pl.col("close")
    )
    of_members = dartboard.score(cheap, whole)
    assert of_members.metrics["follows_small"] > 0.99 and not of_members.verdict.beats


@pytest.mark.parametrize(("bar", "row", "seen_from"), [("1d", "1w", 7), ("15m", "1h", 3)])
def test_a_coarser_row_that_is_stamped_at_its_start_counts_from_its_end(bar, row, seen_from):
    start = datetime(2024, 1, 1, 0 if bar == "1d" else 1)
    times = pl.datetime_range(start, datetime(2024, 3, 1), bar, eager=True).head(40)
    prices = pl.DataFrame({"symbol": "KRW-BTC", "time": times, "close": 100.0 + np.arange(40) ** 2 % 7})
    stamps = pl.datetime_range(start, times[-1], row, eager=True)
    table = pl.DataFrame({"time": stamps, "other": np.arange(len(stamps)) + 1.0})
    features = dartboard.features.FeatureSet([])
    samples = dartboard.make_samples("direction", prices=prices, tables={"t": table}, features=features)
    assert samples.features["other"].head(seen_from + 1).to_list() == [None] * seen_from + [1.0]


def test_a_dated_texts_label_waits_if_it_is_a_move():
    def waits(labels, **settings):
        texts = pl.DataFrame({"text": ["one", "another"], "label": labels, "date": ["2024-01-02"] * 2})
        table = dartboard.make_samples("text", texts=texts, **settings).table
        return (table["label_end"] - table["known_at"]).dt.total_days().max()

    assert (waits(["상승", "하락"]), waits(["Up", "Down"], label_days=5), waits(["good", "bad"])) == (
        92,
        5,
        0,
    )


def test_each_symbols_base_rate_is_a_baseline():
    [found] = worlds.unchanged_days(np.random.default_rng(0))
    assert found.metrics["baseline_base_rate_roc_auc"] > 0.6 and not found.verdict.beats


def test_the_base_rates_of_many_symbols_do_not_bury_skill():
    rng = np.random.default_rng(0)
    hint = rng.normal(size=(60, 800))
    moves = 0.01 * (rng.normal(size=hint.shape) + 0.1 * np.roll(hint, 1, axis=0))
    prices = worlds.bars(rng, 100 * np.exp(moves.cumsum(axis=0))).with_columns(
        volume=1e7 * np.exp(hint.T.ravel())
    )
    samples = dartboard.make_samples(
        "direction", prices=prices, features=dartboard.features.FeatureSet(extra={"hint": "log(volume)"})
    )
    found = dartboard.evaluate(LogisticRegression(), replace(samples, strategy=None))
    assert found.metrics["baseline_base_rate_accuracy"] < 0.515 < found.metrics["accuracy"] < 0.55
    assert found.verdict.beats and found.verdict.adds


def test_a_forecasts_verdict_does_not_depend_on_units():
    def verdict(unit):
        noise = market(400, edge=0, every="D").with_columns(
            pl.col("open", "high", "low", "close") * unit, symbol=pl.lit("Z")
        )
        samples = dartboard.make_samples("forecast", prices=pl.concat([seasonal(400), noise]), coverage=None)
        return dartboard.evaluate(Ridge(), samples, metric="rmse").verdict

    assert verdict(1).beats and verdict(1e5).beats.p_value == pytest.approx(
        verdict(1).beats.p_value, abs=0.002
    )


def test_a_model_of_text_and_numbers_must_beat_itself_without_the_text():
    rng = np.random.default_rng(0)
    samples = dartboard.make_samples("direction", prices=market(1500, edge=0.01, every="D")).labelled()
    noise = pl.Series(rng.choice(["가나", "다라"], len(samples)))
    telling = np.where(rng.random(len(samples)) < 0.6, np.array(["가나", "다라"])[samples.labels], noise)
    for texts, expected in ((noise, False), (pl.Series(telling), True)):
        worded = replace(samples, table=samples.table.with_columns(text=texts))
        found = dartboard.evaluate(
            TextMarket(TfidfVectorizer(analyzer="char"), C=1, text_C=1), worded, metric="roc_auc"
        )
        assert found.metrics["baseline_without_text_roc_auc"] > 0.6
        assert (found.verdict.beats_baseline, found.verdict.adds_to_baseline) == (expected, expected)


def test_near_repeats_are_found_and_other_news_is_not():
    first = "가상전자, 120억 규모 공급계약 체결"
    repeats = [
        f"[속보] {first}",
        "가상전자 120억규모 공급 계약 체결",
        f"{first}(종합2보)",
        f"{first} - 가상일보",
        f"{first}했다",
    ]
    others = ["가상전자, 130억 규모 공급계약 체결", "다른제약, 120억 규모 공급계약 체결", "[공시]", "[속보]"]
    assert first_alike(pl.Series([first, *repeats, *others])).tolist() == [0] * 6 + [6, 7, 8, 9]


def test_a_dataset_of_ones_own_never_has_a_repeat_on_both_sides():
    texts = worlds.words(np.random.default_rng(0), 200, 12)
    table = pl.DataFrame({"text": texts + [f"[속보] {text}" for text in texts], "target": [0, 1] * 200})
    table = table.with_row_index("sample_id").with_columns(
        symbol=None, **dict.fromkeys(("known_at", "label_end"), pl.lit(None, pl.Datetime))
    )
    model = worlds.VectorClassifier(TfidfVectorizer(analyzer="char"), LogisticRegression())
    found = dartboard.evaluate(model, Samples(table, "classification", "accuracy", classes=("a", "b")))
    assert found.metrics["seen_share"] == 0 and found.metrics["accuracy"] < 0.8


def test_added_rank_ic_is_that_of_each_dates_regression_residual_and_a_copy_adds_nothing():
    from scipy.stats import rankdata, spearmanr

    table = predictions(skill=0.3, days=40, stocks=30).with_columns(
        baseline_rule_score=predictions(1, 1, 40, 30)["score"]
    )
    task = Ranking(Samples(table, "ranking", "rank_ic", ("rule",)))

    def judged(score):
        whole = task.with_baselines(table.with_columns(score=score), np.arange(len(table)))
        return dartboard.Result(task, whole, ("rule",), True, {"model": "m", "validation": "wfv"})

    ics = []
    for day in table.partition_by("known_at"):
        score, rule = rankdata(day["score"]), rankdata(day["baseline_rule_score"])
        left = score - np.polyval(np.polyfit(rule, score, 1), rule)
        ics.append(spearmanr(left.round(9), day["forward_return"])[0])
    own, copy = judged(pl.col("score")), judged(pl.col("baseline_rule_score").exp())
    assert own.metrics["added_rank_ic"] == pytest.approx(np.mean(ics), abs=1e-3)
    assert own.verdict.adds and not own.verdict.beats
    assert (copy.metrics["added_rank_ic"], copy.metrics["follows_rule"]) == pytest.approx((0, 1))
    assert copy.verdict.adds_to_baseline is False


@pytest.mark.parametrize(
    ("rivals", "pays"),
    [({}, True), ({"market": 0.004}, False), ({"darts": 0.004}, False), ({"darts_p_value": 0.2}, False)],
)
def test_paying_takes_a_lead_over_cash_the_market_and_the_darts(rivals, pays):
    earned = np.random.default_rng(0).normal(0.004, 0.01, 320)
    assert result(predictions(), traded=backtest(earned, **rivals)).verdict.pays_after_costs is pays
    assert not result(predictions(), traded=backtest(earned - 0.006, -0.01, -0.01)).verdict.pays


@pytest.fixture(scope="module")
def lucky():
    tables = (predictions(skill / 50) for skill in range(30))
    return next(table for table in tables if result(table).verdict.beats)


def test_tries_count_whatever_their_start_or_symbols_and_even_if_deleted(lucky):
    winner = run("lucky", lucky)
    later = [run(f"noise{n}", predictions(seed=n).tail(-3)) for n in range(1, 10)]
    other_symbols = [run(f"noise{n}", predictions(seed=n, market=n)) for n in range(1, 10)]
    for rivals in (later, other_symbols, [replace(record, deleted=True) for record in later]):
        answer = verdict_of("lucky", [winner, *rivals]).beats
        assert (answer.yes, answer.tried) == (False, 10)
    assert len(boards([winner, *rivals])) == 1


def test_other_periods_datasets_and_simulated_data_are_no_tries(lucky):
    moved = predictions(seed=1).with_columns(pl.col("known_at", "label_end").dt.offset_by("1y"))
    others = [
        run("a", moved),
        run("b", predictions(seed=2), params={"dataset": "other"}),
        run("c", predictions(market=3), simulated=True),
    ]
    answer = verdict_of("lucky", [run("lucky", lucky), *others]).beats
    assert (answer.yes, answer.tried) == (True, 1)


def test_other_backtest_settings_are_tries_of_paying_alone(lucky):
    rng = np.random.default_rng(0)
    records = [
        run("lucky", lucky, overrides=[f"backtest.top_k={k}"], traded=backtest(rng.normal(0, 0.01, 320)))
        for k in range(5)
    ]
    verdict = verdict_of("lucky", records)
    assert (verdict.beats.yes, verdict.beats.tried, verdict.pays.tried) == (True, 1, 5)


def test_deleting_the_unlucky_seeds_does_not_help(lucky):
    seeds = [replace(run("lucky", predictions(-0.2, seed), seed=seed), deleted=True) for seed in (1, 2)]
    assert not verdict_of("lucky", [run("lucky", lucky), *seeds]).beats


def test_a_lead_of_the_detectable_size_is_found_about_four_times_in_five():
    rng = np.random.default_rng(0)
    table = predictions(days=640)
    lead = np.mean([result(predictions(seed=seed, days=640)).verdict.detectable_lead for seed in range(1, 9)])
    right = lead + (table["target"] == 0).mean()
    guesses = (table["target"].to_numpy() ^ (rng.random(len(table)) > right) for _ in range(50))
    assert (
        0.6
        < np.mean([bool(result(table.with_columns(prediction=said)).verdict.beats) for said in guesses])
        < 0.95
    )


def test_an_interrupted_sweep_leaves_every_run_with_its_verdict_and_deleted_runs_count(monkeypatch):
    log, cells = Tracker.log, ["dataset=direction", "data.start=2016", "model.C=0.001,0.1,1"]

    def interrupted(self, *arguments):
        if len(self.records()) == 2:
            raise KeyboardInterrupt
        return log(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Tracker, "log", interrupted)
        experiment.run(cells, jobs=1)
    records = Tracker().records()
    assert [(r.tags["verdict"], r.tags["pays_after_costs"]) for r in records] == [("no_better", "false")] * 2
    for record in records:
        Tracker().client.delete_run(record.run_id)
    sweep = experiment.run([*cells[:2], "model=gaussian_nb", "validation.start=2017-06-01"], jobs=1)
    [board] = dartboard.verdicts.build_boards(sweep.runs, [sweep.records[0].run_id])
    # The fit that was interrupted as it was being tracked was kept, and counts too.
    assert board.leader.verdict.beats.tried == 4 and sweep.records[0].tags["beats_baseline"] == "false"
