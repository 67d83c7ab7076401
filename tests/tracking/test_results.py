"""What a run looks like in MLflow, and what becomes of a damaged one."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from verdict_runs import boards, predictions, run

from dartboard.outputs import Outputs
from dartboard.tracking import Tracker
from dartboard.tracking.descriptions import NOTE, annotated, described
from dartboard.tracking.names import run_name, told_apart, without_unused
from dartboard.tracking.results import Tries

NAMES = {"model": "logreg_l2", "validation": "wfv", "dataset": "direction"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": "logreg_l2", "mlflow.tags.a": 1, "data.prices": None, "launcher.n": 2}, ""),
        ({"data.prices": "coins/BTC.csv"}, "BTC"),
        ({"data.prices": r"C:\coins\eth\prices.csv"}, "eth"),
        ({"data.prices": "data/tables/prices.parquet", "data.symbols": "BRK.B"}, "BRK.B"),
        (
            {"validation.train_size": 250, "data.symbols": ["005930", "000660"]},
            "005930,000660 train_size=250",
        ),
        ({"data.start": 2017, "data.interval": "1h"}, "start=2017 1h"),
        ({"model.checkpoint": "some-organisation/a-long-name-v2"}, "checkpoint=some-organ..long-name-v2"),
    ],
)
def test_what_tells_cells_apart_comes_before_the_dataset(settings, words):
    assert run_name(NAMES, settings.items()).split() == ["logreg_l2", "wfv", *words.split(), "direction"]


def test_a_later_run_leads_with_what_sets_it_apart_from_its_namesake():
    name, params = "mlp wfv epochs=100 seed=1 direction", {"model.epochs": "100", "seed": "1"}
    assert told_apart(name, params, params | {"seed": "0"}) == "mlp wfv seed=1 epochs=100 direction"
    assert told_apart(name, params | {"backtest.impact": "1.0"}, params) == name  # As after an upgrade.
    files = [{"data.prices": f"{folder}/BTC.csv"} for folder in ("upbit", "binance")]
    assert told_apart("mlp wfv BTC direction", *files) == "mlp wfv prices=upbit/BTC.csv BTC direction"


def test_a_run_on_a_file_does_not_claim_the_embedded_data():
    assert without_unused({"data.prices": "a.csv", "data.embedded": "sp500", "seed": 0}) == {
        "data.prices": "a.csv",
        "seed": 0,
    }
    assert without_unused({"data.prices": None, "data.embedded": "sp500"}) == {"data.embedded": "sp500"}


def test_a_verdict_never_costs_the_user_a_word():
    assert described("mine\n\n**Verdict:** old.\nadded later", "**Verdict:** new.") == (
        "mine\nadded later\n\n**Verdict:** new."
    )
    assert described("x" * 4999, "**Verdict:** new.") == "x" * 4999
    assert annotated({NOTE: "old\n\n**Verdict:** no."}, {NOTE: "new"}) == {NOTE: "new\n\n**Verdict:** no."}


def log(tries, record, **params):
    files = {"evidence.json": record.read("evidence.json")}
    outputs = Outputs({"left_out_halted": 3} | record.metrics, tags=record.tags, files=files)
    return tries.log("same name", record.params | params, outputs)


def test_a_run_leads_with_its_scores_and_its_description_follows_its_verdict():
    tries = Tries(tracker := Tracker())
    first = log(tries, run("a", predictions(1)), **{"model.C": 1})
    assert list(first.metrics)[:4] == ["accuracy", "accuracy_low", "accuracy_high", "baseline_accuracy"]
    assert list(first.metrics)[-1] == "left_out_halted"
    score, constant = first.metrics["accuracy"], first.metrics["baseline_accuracy"]
    assert first.tags[NOTE].startswith(
        f"**Verdict:** beats the baselines. It has accuracy {score:.3f} against {constant:.3f} for constant"
    )
    second = log(tries, run("a", predictions(), overrides=["model.C=2"]))
    assert second.name == "same name C=2" and "no better than the baselines" in second.tags[NOTE]

    tracker.client.set_tag(first.run_id, NOTE, f"Edited in the UI\n\n{first.tags[NOTE]}")
    [file] = Path("mlruns").rglob(f"{first.run_id}/artifacts/evidence.json")
    whole = file.read_bytes()
    file.write_bytes(whole[:100])
    assert [record.run_id for record in Tries(tracker).records] == [second.run_id]
    tags = tracker.record(first.run_id).tags
    assert (tags["verdict"], tags["beats_baseline"]) == ("damaged", "")
    assert tags[NOTE].startswith("Edited in the UI\n\n**Verdict:** none, as its evidence.json is lost")
    file.write_bytes(whole)
    Tries(tracker)
    assert tracker.record(first.run_id).tags[NOTE] == f"Edited in the UI\n\n{first.tags[NOTE]}"


@pytest.fixture(scope="module")
def rivals():
    return [run(f"m{seed}", predictions(0.25 * (seed == 0), seed)) for seed in range(6)]


@pytest.mark.parametrize("content", [None, b"", b"\xff\xfe{", b"[]", b'{"format": 2}', b'{"format": 1}'])
def test_damaged_runs_are_named_and_cost_the_others_as_much_as_whole_ones(rivals, content):
    best, *others = rivals
    lost = [replace(record, read={"evidence.json": content}.get) for record in others]
    [alone], [whole], [board] = boards([best]), boards(rivals), boards([best, *lost])
    assert [row.name for row in board.rows] == ["m0 (wfv)"] and board.leader.verdict.beats.tried == 6
    assert all(record.run_id in " ".join(board.damaged) for record in others)
    p_alone, p_whole, p_value = (found.leader.verdict.beats.p_value for found in (alone, whole, board))
    assert p_alone * 2 < p_value and p_value > 0.8 * p_whole


def test_a_damaged_run_counts_when_deleted_or_alone_on_its_test_set_but_not_once_run_again(rivals):
    lost = replace(rivals[1], run_id="lost", read=lambda name: None)
    [board] = boards([rivals[0], replace(lost, deleted=True, tags=lost.tags | {"test_set": "other"})])
    assert (board.leader.verdict.beats.tried, board.damaged) == (2, [])
    [board] = boards([*rivals[:2], lost])
    assert (board.leader.verdict.beats.tried, board.damaged) == (2, [])


def test_a_newer_format_is_not_taken_for_damage(rivals):
    with pytest.raises(ValueError, match="Upgrade dartboard"):
        boards([replace(rivals[0], read=lambda name: json.dumps({"format": 99}).encode())])


def test_a_damaged_cell_is_run_again_and_then_counts_once():
    from dartboard.experiment import run as sweep

    cell = ["dataset=direction", "data.start=2018", "model=gaussian_nb", "store_model=false"]
    [first] = sweep(cell, jobs=1).records
    next(Path("mlruns").rglob("evidence.json")).unlink()
    again = sweep(cell, jobs=1)
    assert [run.run_id for run in again.runs] == [again.records[0].run_id] != [first.run_id]
