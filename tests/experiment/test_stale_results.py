"""Ways in which a result could belong to other data, code or settings than it claims."""

import shutil
import sys
from pathlib import Path

import polars as pl
import pytest
from shipped_runs import FILINGS, PRICES, trained, write_files

from dartboard.cli import main
from dartboard.errors import DartboardError
from dartboard.experiment.config import Composer, compose
from dartboard.experiment.grid import grid_cells
from dartboard.experiment.pipeline import Params, ingest
from dartboard.experiment.plan import plan
from dartboard.experiment.shipping.runs import predict


def planned(*overrides):
    return plan(Composer().cells(overrides), Path())


def test_a_moved_folder_keeps_its_runs(tmp_path, monkeypatch):
    Path("old").mkdir()
    monkeypatch.chdir("old")
    record = trained("dataset=direction")
    stored = record.read("predictions.parquet")
    monkeypatch.chdir(shutil.move(tmp_path / "old", tmp_path / "new"))
    again = trained("dataset=direction")
    assert (again.run_id, again.read("predictions.parquet")) == (record.run_id, stored)
    trained("dataset=direction", "seed=1")
    assert not (tmp_path / "old").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("dataset=winner_loser label.horizon=5", "takes no label"),
        ("dataset=direction data.simulation.strength=0", "Add data.embedded=simulated"),
        ("pretrain.epochs=1", "for `dartboard pretrain`"),
        ("model=null", "no model named null"),
        ("~model", "no model named null"),
        ("dataset=direction scaling=standrd", "Choose from none, standard"),
        ("dataset=direction backtest.fee=5", "backtest.fee=5"),
        ("dataset=direction validation=rwfv validation.scoring=fp", "cannot rank"),
        ("dataset=direction validation=rwfv validation.step=null", "whole number of bars"),
    ],
)
def test_a_setting_that_is_wrong_or_would_be_ignored_is_refused_before_any_work(overrides, message):
    with pytest.raises(DartboardError, match=message):
        planned(*overrides.split())


def test_an_experiment_runs_under_another_scheme_and_optional_groups_take_null():
    assert "n_splits" not in compose(["experiment=rwfv_paper", "validation=holdout"])["validation"]
    assert compose(["experiment=null", "launcher=null"]) == compose([])


def test_cells_that_differ_only_in_data_or_validation_have_their_own_names():
    jobs = planned("dataset=direction", "validation.train_size=250,500")
    assert [job.name for job in jobs] == [f"logreg_l2 wfv train_size={n} direction" for n in (250, 500)]


def test_a_board_names_the_file_that_its_samples_came_from(tmp_path, capsys):
    write_files(tmp_path)
    assert main(["run", "dataset=direction", "validation=holdout", PRICES]) == 0
    assert "from prices.parquet" in capsys.readouterr().out


def test_editing_a_function_that_a_model_names_changes_the_fingerprint(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/near.yaml").write_text(
        "_target_: sklearn.neighbors.KNeighborsClassifier\n"
        "weights: {_target_: hydra.utils.get_method, path: my_weights.weigh}\n"
    )
    fingerprints = set()
    for power in (1, 2):
        Path("my_weights.py").write_text(f"def weigh(distances):\n    return distances ** -{power}\n")
        fingerprints.add(planned("dataset=direction", "model=near")[0].fingerprint)
    assert len(fingerprints) == 2


@pytest.mark.parametrize(("metric", "constant"), [("accuracy", 0), ("f1", 1), ("roc_auc", 1)])
def test_the_constant_is_the_best_by_the_headline(metric, constant):
    record = trained("label=lexicon", "data.simulation.n_stocks=12", f"metric={metric}")
    table = pl.read_parquet(record.read("predictions.parquet"))
    assert table["target"].mean() < 0.5
    assert set(table["baseline_constant_prediction"]) == {constant}


def test_a_model_refuses_inputs_unlike_those_it_learnt_from(tmp_path):
    write_files(tmp_path)
    pl.read_parquet("filings.parquet").drop("body").write_parquet("titles.parquet")
    with pytest.raises(DartboardError, match=r"Set data\.bodies"):
        predict(trained("label=lexicon", FILINGS).run_id, "titles.parquet")
    with pytest.raises(DartboardError, match="bars 1 day, 0:00:00 apart"):
        predict(trained("dataset=direction", PRICES).run_id, "prices.parquet", ["data.interval=1w"])


def test_rows_that_a_reader_drops_are_counted_in_the_run(tmp_path):
    write_files(tmp_path)
    prices = pl.read_parquet("prices.parquet")
    pl.concat([prices, prices.head(3)]).write_parquet("prices.parquet")
    assert planned("dataset=direction", PRICES)[0].outputs.metrics["left_out_prices_duplicate_rows"] == 3


def test_the_pipeline_takes_no_file_whose_change_it_would_miss(tmp_path):
    write_files(tmp_path)
    Path("codes.txt").write_text("990001\n990002\n")
    sources, grid = {"prices": "prices.parquet"}, [{"dataset": "direction"}]
    with pytest.raises(DartboardError, match=r"would not see codes\.txt change"):
        grid_cells(Params(sources=sources, data={"symbols": "codes.txt"}, grid=grid))
    params = Params(sources=sources | {"symbols": "codes.txt"}, grid=grid)
    for name in params.sources:
        ingest(params, name)
    [job] = plan(grid_cells(params), tmp_path)
    assert job.params["data.symbols"] == "data/tables/symbols.parquet"
    Path("bodies").mkdir()
    with pytest.raises(DartboardError, match="would not see bodies change"):
        ingest(Params(sources={"filings": "filings.parquet"}), "filings")


def test_params_take_exponents_as_numbers():
    Path("params.yaml").write_text("grid: {dataset: direction, model.C: [1e-3]}")
    assert grid_cells(Params.read())[0].config["model"]["C"] == 0.001


def test_a_folder_as_tracking_address_is_refused(monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "./mlruns")
    assert main(["report"]) == 2
    assert "sqlite:///mlflow.db" in capsys.readouterr().err
