"""Runs of the first release are judged by today's test."""

import io
import json

import numpy as np
import polars as pl
import pytest
from verdict_runs import backtest, boards, predictions

from dartboard.tracking import Record


def released(table, returns=None, **params):
    """As it was stored: a winner over a training majority that always said 0."""
    tags = {"test_set": "old", "configuration": "old", "fingerprint": "old", "task": "classification"}
    tags |= {"headline": "accuracy", "baselines": '["constant"]', "classes": '["Not up", "Up"]'}
    tags |= {"chronological": "true", "simulated": "false", "beats_baseline": "true"}
    files = {"evidence.json": json.dumps({"format": 1}).encode()}
    for name, frame in (("predictions", table), ("returns", returns)):
        if frame is not None:
            frame.write_parquet(stored := io.BytesIO())
            files[f"{name}.parquet"] = stored.getvalue()
    record = Record("id", "run", {"model": "m"} | params, {"darts_p_value": 0.005}, tags, read=files.get)
    return boards([record])[0].leader


def test_a_win_over_a_stale_majority_is_taken_back():
    rng, table = np.random.default_rng(0), predictions()
    row = released(table.with_columns(target=(rng.random(len(table)) < 0.6).astype(int)))
    assert row.score > 0.45 and row.baselines["constant"] == pytest.approx(0.6, abs=0.03)
    assert row.verdict.tags()["verdict"] == "no_better"


def test_skill_stands_but_no_yes_rests_on_orders_of_any_size():
    returns = backtest(np.full(320, 0.003)).returns.select("time", "strategy", buy_and_hold="market")
    verdict = released(predictions(skill=1), returns).verdict
    assert (verdict.beats_baseline, verdict.adds_to_baseline, verdict.pays_after_costs) == (True, True, None)
    assert (
        released(predictions(), returns.with_columns(-pl.col("strategy"))).verdict.pays_after_costs is False
    )


def test_text_and_numbers_must_be_run_again_to_win():
    row = released(predictions(skill=1), **{"model._target_": "dartboard.models.text.market.TextMarket"})
    assert (row.verdict.status, row.verdict.beats_baseline) == ("outdated", None)
