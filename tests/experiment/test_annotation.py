"""The `mlflow.*` settings, and inputs that no cell reads."""

from pathlib import Path

import pytest
from shipped_runs import FILINGS, PRICES, write_files

from dartboard.errors import DartboardError
from dartboard.experiment import run
from dartboard.experiment.annotation import OWN_TAG, Annotation
from dartboard.experiment.config import Composer, compose
from dartboard.experiment.grid import grid_cells
from dartboard.experiment.pipeline import Params, ingest
from dartboard.experiment.plan import plan
from dartboard.experiment.pretrain import pretrain
from dartboard.experiment.tuning import tune

CELL = ["dataset=direction", "data.start=2017", "model=gaussian_nb", "validation=holdout"]


def test_runs_are_filed_and_tagged_and_none_runs_again_for_it(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "0123456789")
    words = [
        "mlflow.tags.at=${now:%s.%f}",
        "mlflow.tags.팀=${oc.env:SOME_API_KEY}",
        "mlflow.description=a, b",
    ]
    sweep = run([*CELL, "mlflow.experiment=실험", *words])
    [record], client = sweep.records, sweep.tracker.client
    assert client.get_experiment(client.get_run(record.run_id).info.experiment_id).name == "실험"
    assert record.tags["팀"] == "<SOME_API_KEY>"
    assert record.tags["mlflow.note.content"].startswith("a, b\n\n**Verdict:** ")
    assert record.name == "gaussian_nb holdout start=2017 direction"
    [again] = run([*CELL, "mlflow.experiment=${now:%s}", *words, "mlflow.tags.paper=3"]).records
    assert (again.run_id, client.get_run(again.run_id).data.tags["paper"]) == (record.run_id, "3")

    tune([*CELL, "mlflow.experiment=tuned"], trials=1, jobs=1)
    tuned = client.search_runs([client.get_experiment_by_name("tuned").experiment_id])
    assert len(tuned) == 3  # The search, its trial and its winner.
    logged = {*record.tags, *(name for found in tuned for name in found.data.tags)}
    assert {name for name in logged if not OWN_TAG.fullmatch(name)} == {"at", "팀"}


@pytest.mark.parametrize("name", ["beats_baseline", "leaky", "fingerprint", "mlflow.runName", "caveat_x"])
def test_a_users_tag_cannot_stand_in_for_dartboards(name):
    with pytest.raises(DartboardError, match="dartboard sets this tag itself"):
        Annotation.of(compose([f"mlflow.tags.{name}=true"]))


def planned(*overrides):
    return plan(Composer().cells(overrides), Path())


def test_a_key_of_ones_own_counts_only_where_it_is_used():
    stamped = planned(*CELL, "+stamp=${now:%f}", "mlflow.tags.at=${stamp}")
    assert stamped[0].fingerprint == planned(*CELL)[0].fingerprint


@pytest.mark.parametrize(
    "overrides",
    [
        f"dataset=direction {PRICES} {FILINGS}",
        f"dataset=direction {PRICES} data.fundamentals=prices.parquet",
        f"dataset=direction {PRICES} data.bodies=.",
        "dataset=direction data.text_column=body",
    ],
)
def test_an_input_that_no_cell_reads_is_refused(overrides, tmp_path):
    write_files(tmp_path)
    with pytest.raises(DartboardError, match=overrides.split()[-1].split("=")[0] + " would have no effect"):
        planned(*overrides.split())


def test_so_is_one_that_pretraining_does_not_read_and_a_files_unknown_setting(tmp_path):
    write_files(tmp_path)
    with pytest.raises(DartboardError, match=r"data\.prices would have no effect"):
        pretrain([FILINGS, PRICES])
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/mine.yaml").write_text("# @package _global_\ndataset: {knd: up}")
    with pytest.raises(DartboardError, match="Did you mean kind"):
        planned("experiment=mine")


def test_a_table_for_other_cells_is_left_out_of_a_cells_command(tmp_path):
    write_files(tmp_path)
    jobs = planned("dataset=direction,disclosure_down", "label=lexicon", "model=logreg_l2", PRICES, FILINGS)
    assert [FILINGS in job.cell.command for job in jobs] == [False, True]
    sources = {"prices": "prices.parquet", "filings": "filings.parquet"}
    params = Params(sources=sources, grid=[{"dataset": "direction"}])
    for name in sources:
        ingest(params, name)
    [job] = plan(grid_cells(params), tmp_path)
    assert job.cell.command == "dartboard run data.prices=data/tables/prices.parquet dataset=direction"
