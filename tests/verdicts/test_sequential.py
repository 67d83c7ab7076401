"""Answers that stay valid under constant looking."""

import importlib
import sys
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from sklearn.metrics import f1_score, roc_auc_score

from dartboard.datasets.samples import Samples
from dartboard.errors import DartboardError
from dartboard.tasks import task_class
from dartboard.verdicts.sequential import Inputs, Promise, extend, judge, needed_since
from dartboard.verdicts.sequential_bets import Bets, Pace

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
looking = importlib.import_module("looking")

FIRST = datetime(2020, 1, 1)


def bets(gains, overlap=1):
    start = np.datetime64(FIRST) + np.arange(len(gains)) * np.timedelta64(1, "D")
    return Bets(start, start + np.timedelta64(overlap, "D"), np.ones(len(gains)), np.array(gains), overlap)


def judged(
    target, score, each=1, metric="accuracy", kind="classification", classes=2, step=timedelta(1), **more
):
    """A task and its predictions: `each` symbols at each instant, whose outcome shows at the next."""
    row = np.arange(len(target))
    times = pl.Series([FIRST + int(n) * step for n in row // each])
    keys = {"sample_id": row.astype(str), "symbol": (row % each).astype(str)}
    table = pl.DataFrame(keys | {"known_at": times, "label_end": times + step, "target": target})
    names = tuple("abc"[:classes]) if kind == "classification" else ()
    samples = Samples(table, kind, "accuracy" if names else "rmse", classes=names)
    task = task_class(kind)(samples, metric)
    said = {"prediction": (score > 0).astype(int) if names else score, "score": score, "fold": 0} | more
    return task, task.with_baselines(table.with_columns(**said), row)


def test_a_bet_by_hand():
    """Every stake is its boldness over the usual size, which is 1, and no cap binds."""
    wealth = bets([1.0, -1.0, 1.0]).wealth(Pace(0.0, 1.0, 1.0, 1.0, 100))[:, 0]
    boldness, shares = np.array([0.03, 0.06, 0.12, 0.25, 0.5, 0.03]), np.array([0.1] * 5 + [0.5])
    assert wealth == pytest.approx(
        [shares @ ((1 + boldness) ** up * (1 - boldness) ** down) for up, down in ((1, 0), (1, 1), (2, 1))]
    )


def test_winnings_are_not_staked_before_they_have_settled():
    """With labels of 3 days, the first three stakes all come from the first purse, and so add up."""
    wealth = bets([1.0] * 4, overlap=3).wealth(Pace(0.0, 1.0, 1.0, 3.0, 100))[:, 0]
    steps = np.diff(wealth)
    assert steps[0] == pytest.approx(steps[1]) and steps[2] > steps[1] * 1.01


def test_a_few_rows_that_settle_early_are_no_day():
    record = replace(bets([1.0, -1.0, 0.1, 0.1]), rows=np.array([2, 2, 996, 1000]), usual=1000)
    assert record.days.tolist() == [1, 1, 1, 2] and record.weight == pytest.approx([0, 0, 1, 1], abs=0.005)


def test_a_loss_beyond_all_before_it_is_paid_in_full():
    wealth = bets([1.0] * 40 + [-100.0, 1.0]).wealth(Pace(0.5, 1.0, 1.0, 1.0, 100))[:, 0]
    assert wealth[39] > 1000 and wealth[-1] == 0


@pytest.mark.parametrize(("overlap", "skewed"), [(1, False), (10, False), (1, True)])
def test_fair_games_rarely_make_twenty_times_the_stake_and_the_range_holds(overlap, skewed):
    """Heavy tails in clusters, or small wins and rare large losses, after a backtest that was lucky."""
    rng, peaks, missed = np.random.default_rng(overlap), [], []
    for number in range(100):
        shocks = rng.standard_t(3, 500) * np.exp(lfilter([0.1], [1, -0.97], rng.normal(size=500)))
        shocks = 1 - 30 * (rng.random(500) < 1 / 30) if skewed else shocks
        gains = lfilter(np.ones(overlap), [1], shocks)
        pace = bets(gains[:200] + 0.3 * gains.std(), overlap).pace
        peaks.append(bets(gains[200:], overlap).wealth(pace).max())
        if number < 15:
            low, high = bets(gains[200:] + 2, overlap).range(replace(pace, lead=2), 40)
            missed.append(not low < 2 < high)
    assert np.mean(np.array(peaks) >= 20) <= 0.05 and sum(missed) <= 1


def test_the_range_ends_where_a_bet_against_it_has_just_won_enough():
    record = bets(np.random.default_rng(0).normal(0.3, 1, 400))
    low, high = record.range(record.pace, 40)
    assert 0 < low < 0.3 < high < 0.6
    assert record.wealth(record.pace, np.array([low, high]), np.array([1, -1]))[-1] == pytest.approx(
        40, rel=0.15
    )


@pytest.mark.parametrize(
    ("metric", "peer"),
    [("roc_auc", roc_auc_score), ("f1", lambda target, score: f1_score(target, score > 0))],
)
def test_the_days_add_up_to_the_metric_of_the_whole_record_though_each_has_one_row(metric, peer):
    rng = np.random.default_rng(0)
    target = rng.integers(2, size=150)
    score = target - 0.5 + rng.normal(size=150)
    task, table = judged(target, score, metric=metric)
    own = extend(None, Promise.of(task, table[:10]), task, table).filter(hurdle="constant")["own"]
    assert 29 * peer(target[:29], score[:29]) + own[29:].sum() == pytest.approx(150 * peer(target, score))


def test_an_rmse_is_not_won_by_being_closer_on_most_days():
    rng = np.random.default_rng(0)
    target = rng.exponential(size=400)
    leads = {}
    for metric in ("rmse", "mae"):
        task, table = judged(target, np.full(400, np.log(2)), metric=metric, kind="regression")
        table = table.with_columns(baseline_constant_prediction=1.0)
        evidence = extend(None, Promise.of(task, table[:10]), task, table)
        leads[metric] = evidence.filter(hurdle="constant")["gain"].mean()
    assert leads["rmse"] < 0 < leads["mae"]


@cache
def skilled(step=timedelta(1)):
    """Right 76% of the time, on 300 symbols, so that the context is cut short."""
    rng = np.random.default_rng(0)
    target = rng.integers(2, size=300 * 130)
    task, table = judged(target, target - 0.5 + rng.normal(0, 0.7, len(target)), 300, "mcc", step=step)
    return task, table, Promise.from_json(Promise.of(task, table[: 300 * 12]).to_json())


@pytest.mark.parametrize("step", [timedelta(1), timedelta(hours=6)])
def test_the_evidence_only_grows_and_is_the_same_however_it_was_fed(step):
    task, table, promise = skilled(step)
    whole, evidence = extend(None, promise, task, table), None
    for seen in (1, 2, 7, 7, 118, 121, 130):
        before, rows = evidence, table[: 300 * seen]
        rows = rows.filter(pl.col("label_end") >= (needed_since(evidence) or FIRST))
        evidence = extend(evidence, promise, task, rows.sample(fraction=1, shuffle=True, seed=0))
        assert before is None or evidence[: len(before)].equals(before)
    assert evidence.drop("own", "gain").equals(whole.drop("own", "gain"))
    assert evidence["gain"].to_numpy() == pytest.approx(whole["gain"].to_numpy(), abs=1e-6, nan_ok=True)
    assert needed_since(whole) > FIRST if step.days else promise.intraday


def test_an_outcome_that_shows_late_on_the_same_day_is_weighed_once():
    task, table, promise = skilled()
    evidence = extend(None, promise, task, table[1:1500])
    late = table[:1].with_columns(label_end=evidence["end"].max() + timedelta(seconds=1))
    evidence = extend(evidence, promise, task, pl.concat([table[1:1500], late]))
    assert judge(evidence, promise).rows == 1500


def test_skill_is_found_and_later_tests_need_more():
    task, table, promise = skilled()
    evidence = extend(None, promise, task, table[300 * 12 : 300 * 50])
    first, tenth = judge(evidence, promise), judge(evidence, promise, 10)
    assert first.tags() == {
        "beats_baseline": "true",
        "adds_to_baseline": "true",
        "pays_after_costs": "",
        "below_promise": "false",
    }
    assert (first.beats.needed, tenth.beats.needed) == (40, 2200) and first.beats.since < tenth.beats.since
    assert 0 < first.beats.low < first.beats.lead < first.beats.high
    assert first.beats.own == pytest.approx(0.52, abs=0.03)
    foretold = judge(None, promise).beats.days_left_as_promised
    assert (first.beats.since - evidence["start"][0]).days == pytest.approx(foretold, rel=0.5)


def test_a_model_that_has_lost_its_skill_falls_below_its_promise():
    task, table, promise = skilled()
    live = table[300 * 12 : 300 * 50].with_columns(pl.col("score", "prediction").shuffle(0))
    standing = judge(extend(None, promise, task, live), promise)
    assert standing.below_promise and not standing.beats and not standing.adds


def test_a_copy_of_a_skilled_baseline_neither_beats_nor_adds():
    task, table, _ = skilled()
    table = table[: 300 * 50].with_columns(
        baseline_base_rate_score="score", baseline_base_rate_prediction="prediction"
    )
    table = table.with_columns(score=3 * pl.col("score") + 1)
    promise = Promise.of(task, table[: 300 * 12])
    standing = judge(extend(None, promise, task, table[300 * 12 :]), promise)
    assert standing.beats.evidence <= 1 and standing.adds.evidence < 2


def test_three_classes_and_a_metric_of_ones_own():
    rng = np.random.default_rng(0)
    target = rng.integers(3, size=30 * 60)
    scores = np.eye(3)[target] + rng.normal(0, 0.7, (len(target), 3))
    more = {f"score_{n}": scores[:, n] for n in range(3)} | {"prediction": scores.argmax(axis=1)}

    def misses(table):
        return -(table["prediction"] != table["target"]).mean()

    task, table = judged(target, scores.max(axis=1), 30, misses, classes=3, **more)
    promise = Promise.from_json(Promise.of(task, table[:600]).to_json())
    standing = judge(extend(None, promise, task, table[600:]), promise)
    assert standing.beats and standing.adds and standing.metric.name == "misses"


@pytest.mark.parametrize("ahead", ["market", "darts", "cash", None])
def test_paying_takes_a_lead_over_each_of_three(ahead):
    task, table, _ = skilled()
    rng = np.random.default_rng(0)
    means = {"strategy": -0.001 if ahead == "cash" else 0.004}
    means |= {name: 0.005 if name == ahead else -0.004 for name in ("market", "darts")}
    time = {"time": [FIRST + timedelta(day) for day in range(500)]}
    returns = pl.DataFrame(time | {name: rng.normal(mean, 0.01, 500) for name, mean in means.items()})
    promise = Promise.of(task, table[:900], returns[:200])
    pays = judge(extend(None, promise, task, None, returns[200:]), promise).pays
    assert (pays.yes, pays.rival) == (ahead is None, ahead or "cash")
    for line, name in (("record", "strategy"), ("darts", "darts")):
        assert pays.path[line][-1] == pytest.approx((1 + returns[name][200:]).product() - 1)


def test_a_record_without_its_baselines_is_refused():
    task, table, promise = skilled()
    with pytest.raises(DartboardError, match="lack baseline_constant_score"):
        extend(None, promise, task, table.drop("baseline_constant_score"))


@pytest.mark.parametrize("name", ["ranking_20_days", "trader"])
def test_the_benchmark_in_small(name):
    world, rng = looking.WORLDS[name], np.random.default_rng(0)
    task = looking.market(world, rng, years=1)
    for kind, effect in (("slow", 0), ("fresh", 0.7)):
        promise, evidence, _ = looking.forward_test(task, looking.noise(task, rng, kind), 0.7, effect)
        standing = judge(evidence, promise)
        assert standing.beats.yes == bool(effect)
        assert looking.ordinary_yes(promise, evidence, "pays") or not standing.pays
        assert standing.below_promise != bool(effect)
        assert effect or not any(answer.since for answer in standing.answers.values())


@pytest.mark.parametrize(
    ("change", "how"),
    [
        (pl.col("x"), None),
        (pl.col("x") * 1.2, None),
        (pl.col("x") * 100, "higher"),
        (pl.col("x") - 5, "lower"),
        (pl.lit(1.0), "flat"),
        (pl.when(pl.col("x") > 1).then("x"), "missing"),
    ],
)
def test_drift_is_a_broken_input_and_not_a_wilder_month(change, how):
    rng, samples = np.random.default_rng(0), skilled()[0].samples
    wild = np.exp(0.2 * np.sin(np.arange(130) / 10).repeat(300) + rng.normal(0, 0.3, len(samples)))
    features = samples.table.select("symbol", time="known_at", x=wild, empty=pl.lit(None, float))
    samples = replace(samples, table=samples.table.with_row_index("row"), features=features)
    trained = Inputs.from_json(Inputs.of(samples, np.arange(300 * 100)).to_json())
    found = trained.drifted(replace(samples, features=features.with_columns(x=change)))
    assert [(drift.name, drift.how) for drift in found] == ([("x", how)] if how else [])
    assert trained.drifted(samples, np.arange(5)) is None
