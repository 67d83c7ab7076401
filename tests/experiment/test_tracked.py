"""A tracked run opens again as the result that it was."""

from pathlib import Path

import mlflow
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.experiment import run
from dartboard.experiment.tracked import load_run

QUICK = ["validation=holdout", "data.prices=prices.parquet"]


@pytest.fixture
def prices():
    prices = Data().prices.select("symbol", "time", "open", "high", "low", "close", "volume").tail(900)
    prices.head(800).write_parquet("prices.parquet")
    return prices


@pytest.mark.parametrize("cell", ["dataset=direction model=gaussian_nb", "dataset=forecast model=ridge"])
def test_it_has_its_metrics_its_model_and_its_folds(prices, cell):
    [record] = run([*QUICK, *cell.split()], jobs=1).records
    tracked = load_run(record.run_id[:6])
    result, headline = tracked.result, record.tags["headline"]
    assert result.metrics[headline] == pytest.approx(record.metrics[headline])
    assert (result.evidence.test_set, tracked.notes) == (record.tags["test_set"], [])
    again = result.task.predict(result.model, result.task.rows_of(result.predictions))
    assert again["score"].to_list() == pytest.approx(result.predictions["score"].to_list())
    assert_frame_equal(tracked.evaluation().run().predictions, result.predictions)


def test_a_registered_model_names_its_run_whose_files_must_hold_what_it_scored(prices):
    [record] = run([*QUICK, "dataset=direction", "model=gaussian_nb"], jobs=1).records
    client = mlflow.MlflowClient("sqlite:///" + str(Path("mlflow.db").resolve()))
    client.create_registered_model("up")
    client.create_model_version("up", f"runs:/{record.run_id}/model")
    client.set_registered_model_alias("up", "champion", "1")
    for uri in ("models:/up@champion", "models:/up/1", "models:/up/latest", f"runs:/{record.run_id}/model"):
        assert load_run(uri, model=False).record.run_id == record.run_id
    for uri in ("models:/up@best", "models:/up", "models:/down/1"):
        with pytest.raises(DartboardError, match="no registered model"):
            load_run(uri)

    prices.write_parquet("prices.parquet")
    grown = load_run(record.run_id)
    assert grown.result.metrics["accuracy"] == record.metrics["accuracy"]
    assert "prices.parquet has changed" in grown.notes[0]
    with pytest.raises(DartboardError, match="other folds"):
        grown.evaluation()
    prices.with_columns(pl.exclude("time").reverse()).write_parquet("prices.parquet")
    with pytest.raises(DartboardError, match=r"prices\.parquet changed: \d+ of the samples"):
        load_run(record.run_id)
    Path("prices.parquet").unlink()
    with pytest.raises(DartboardError, match="needs the files"):
        load_run(record.run_id)
