"""Runs whose evidence is in format 1, judged again from their stored predictions."""

import json
from dataclasses import replace
from math import nan
from typing import Any

import numpy as np
import polars as pl

from dartboard.datasets.samples import Samples
from dartboard.metrics import METRICS
from dartboard.storage import cached
from dartboard.tasks import task_class
from dartboard.tracking.records import Record
from dartboard.verdicts.evidence import FORMAT_VERSION, Evidence, Lead
from dartboard.verdicts.weighing import weigh, with_returns

_TEXT_AND_NUMBERS = "dartboard.models.text.market.TextMarket"


def evidence_of_format1(record: Record, stored: dict[str, Any]) -> Evidence:
    """It gets every baseline that its own table allows, and no yes that rests on something it lacks.

    Its backtest filled orders of any size, and a model of text and numbers was not fitted without its text.
    """
    if (predictions := record.read("predictions.parquet")) is None:
        return _as_stored(record, stored)
    key = record.run_id, len(predictions), FORMAT_VERSION
    return Evidence.from_values(
        json.loads(cached("evidence", key, lambda: _judged(record, predictions).to_bytes()))
    )


def _judged(record: Record, stored: bytes) -> Evidence:
    tags, predictions = record.tags, pl.read_parquet(stored)
    tested = predictions.filter(horizon=1) if "horizon" in predictions.columns else predictions
    if "horizon" in predictions.columns:
        tested = tested.with_columns(
            target=pl.Series(predictions["target"].to_numpy().reshape(len(tested), -1))
        )
    table = tested.unique("sample_id", keep="first", maintain_order=True).sort(
        "known_at", maintain_order=True
    )
    rows = tested["sample_id"].replace_strict(table["sample_id"], range(len(table))).to_numpy()
    samples = Samples(
        table,
        tags["task"],
        tags["headline"],
        tuple(json.loads(tags["baselines"])),
        tuple(json.loads(tags["classes"])),
        tune_threshold="threshold" in record.metrics,
        simulated=tags["simulated"] == "true",
    )
    task = task_class(samples.task)(samples)
    evidence, _ = weigh(
        task, task.with_baselines(predictions, rows), task.baselines, tags["chronological"] != "false"
    )
    outdated = {"beats", "adds"} if record.params.get("model._target_") == _TEXT_AND_NUMBERS else set()
    if (returns := record.read("returns.parquet")) is not None:
        traded = pl.read_parquet(returns).with_columns(market=pl.col("^(buy_and_hold|equal_weight)$"))
        evidence = with_returns(evidence, traded, record.metrics, task)
    leads = {name: getattr(evidence, name) for name in (*outdated, "pays")}
    return replace(evidence, **{name: replace(lead, outdated=True) for name, lead in leads.items() if lead})


def _as_stored(record: Record, stored: dict[str, Any]) -> Evidence:
    """An export's earlier tries have no predictions. They still count against the others."""
    tags, headline = record.tags, stored["headline"]
    gains = np.nan_to_num(np.array(stored["gains"]))
    return Evidence(
        metric=METRICS[headline],
        score=record.metrics.get(headline, nan),
        baselines={
            name: record.metrics.get(f"baseline_{name}_{headline}", nan)
            for name in json.loads(tags["baselines"])
        },
        test_set=tags["test_set"],
        chronological=tags["chronological"] != "false",
        simulated=tags["simulated"] == "true",
        beats=Lead(
            gains, tags["fingerprint"], stored["inflation"], 1 if stored["enough"] else 2, outdated=True
        ),
        rows=stored["rows"],
        edges=stored["edges"],
        curves=stored["curves"],
        shares=np.array(stored["shares"]),
        parts=np.array(stored["parts"]),
        alone=np.array(stored["alone"]),
    )
