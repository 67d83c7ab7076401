from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from own_tables import MARKET, TABLES, future_return, labels_for
from polars.testing import assert_frame_equal
from shipped_runs import FILINGS, PRICES, last_fold, trained

from dartboard.cli import main
from dartboard.errors import DartboardError
from dartboard.experiment.audit import audit
from dartboard.experiment.config import compose
from dartboard.experiment.grid import grid_cells
from dartboard.experiment.inputs import build_samples, load_data
from dartboard.experiment.pipeline import Params
from dartboard.experiment.shipping.runs import predict
from dartboard.features.as_of import Table
from dartboard.tracking import Tracker

RANKING = ["dataset=winner_loser", "dataset.rebalance=weekly", "dataset.horizon=5", "model=logreg_l2"]
OWN = [f"data.tables.{name}={name}.csv" for name in TABLES]
FORMULAS = ["features.extra.short=mean(`short share`, 3)", "features.extra.news=sum(filings, 20)"]
WITH_SHORT = MARKET.prices.with_columns((pl.col("volume") % 7).alias("short share"))


@pytest.fixture(autouse=True)
def files(own_folder):
    WITH_SHORT.write_parquet("prices.parquet")
    MARKET.filings.write_parquet("filings.parquet")
    for name, table in (TABLES | {"labels": labels_for(MARKET)}).items():
        table.write_csv(f"{name}.csv")


def test_tables_reach_a_verdict_and_are_read_again_by_predict_and_by_mlflow():
    record = trained(*RANKING, PRICES, FILINGS, *OWN, *FORMULAS, "data.tables.flows.lag_days=2")
    assert record.tags["beats_baseline"] == "false"
    assert "input_tables.flows" in record.tags
    tested = last_fold(record)
    found = predict(record.run_id, "prices.parquet", [FILINGS, *OWN]).table
    np.testing.assert_allclose(tested.join(found, "sample_id")["score_right"], tested["score"], atol=1e-6)

    mlflow.set_tracking_uri(Tracker().client.tracking_uri)
    parts = {"prices": WITH_SHORT, "filings": MARKET.filings} | {
        name: table.rename({"code": "symbol", "date": "time"}, strict=False) for name, table in TABLES.items()
    }
    stacked = pd.concat(table.to_pandas().assign(table=name) for name, table in parts.items())
    served = mlflow.pyfunc.load_model(f"runs:/{record.run_id}/model").predict(stacked.reset_index(drop=True))
    np.testing.assert_allclose(served["score"], found["score"], atol=1e-6)

    # One day's rows, two weeks old, and a sector fewer.
    end = found.filter(~pl.col("stale_inputs"))["known_at"].max()
    TABLES["flows"].filter(date=end - timedelta(days=14)).write_csv("flows.csv")
    TABLES["sectors"].with_columns(pl.col("sector").replace("IT", "New")).write_csv("sectors.csv")
    late = predict(record.run_id, "prices.parquet", [FILINGS, *OWN], since=str(end.date()))
    assert late.table["stale_inputs"].all()
    assert late.table["known_at"].min() == end
    assert any("stale inputs" in note for note in late.notes)
    with pytest.raises(DartboardError, match=r"Set data\.tables\.flows"):
        predict(record.run_id, "prices.parquet", [FILINGS, *OWN[1:]])


def test_own_labels_reach_a_verdict_and_that_runs_scores_are_a_table():
    record = trained(PRICES, FILINGS, "model=logreg_l2", "data.labels=labels.csv")
    assert (record.tags["beats_baseline"], record.params["label"]) == ("false", "own")
    config = compose([*RANKING, PRICES, f"data.tables.text=runs:/{record.run_id[:8]}"])
    assert build_samples(config, load_data(config)).brought == {"text.score": ["score"]}


def test_a_table_that_no_cell_reads_is_refused():
    with pytest.raises(DartboardError, match=r"data\.tables\.flows would have no effect"):
        trained("dataset=text", OWN[0])


def findings(*overrides):
    [result] = audit([*RANKING, PRICES, "features=close", *overrides], cuts=0, fit=False)
    return [(finding.check, finding.column) for finding in result.findings]


def test_the_audit_passes_honest_tables():
    assert findings(FILINGS, *OWN, *FORMULAS) == []


@pytest.mark.parametrize("horizon", [1, 20])
def test_the_audit_flags_a_table_of_future_returns(horizon):
    future_return(horizon).write_csv("future.csv")
    assert findings("data.tables.mine=future.csv") == [("too good", "mine.alpha")]


def test_the_audit_finds_a_join_that_is_early(monkeypatch):
    latest = Table.latest
    monkeypatch.setattr(Table, "latest", lambda self, *given: latest(replace(self, lag_days=-1), *given))
    assert findings(OWN[0]) == [("features", "net buy")]


def test_ingested_tables_give_the_same_samples_as_their_files():
    months = pl.DataFrame({"date": pd.date_range("2010-01-01", "2026-01-01", freq="MS")})
    months.with_columns(pl.int_range(pl.len()).alias("exports (million)")).write_csv("monthly.csv")
    sources = {"prices": "prices.parquet", "filings": "filings.parquet"}
    sources |= {name: f"{name}.csv" for name in (*TABLES, "monthly", "labels")}
    sweep = dict(text.split("=", 1) for text in ("dataset=direction", *FORMULAS))
    params = {"sources": sources, "data": {"tables": {"flows": {"lag_days": 3}}}, "labels": {"outcome": {}}}
    Path("params.yaml").write_text(
        yaml.safe_dump(params | {"grid": [sweep, {"dataset": "disclosure_up"}]}, sort_keys=False)
    )
    for stage in (*(["ingest", name] for name in sources), ["label"]):
        assert main(["stage", *stage]) == 0
    own = [PRICES, FILINGS, *OWN, "data.tables.monthly=monthly.csv", "data.tables.flows.lag_days=3"]
    by_hand = [
        [*own, "dataset=direction", *FORMULAS],
        [*own, "dataset=disclosure_up", "data.labels=labels.csv"],
    ]
    for cell, overrides in zip(grid_cells(Params.read()), by_hand, strict=True):
        piped, direct = (build_samples(one, load_data(one)) for one in (cell.config, compose(overrides)))
        assert_frame_equal(piped.features, direct.features)
        assert piped.table["target"].equals(direct.table["target"])
        assert "exports (million)" in piped.feature_names
