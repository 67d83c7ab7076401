import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import yaml
from shells import shell

from dartboard.cli import main
from dartboard.errors import DartboardError
from dartboard.experiment.grid import NAME_TAG, grid_cells
from dartboard.experiment.pipeline import Params
from dartboard.tracking import Tracker


def stages_run(output):
    return [line.split("'")[1] for line in output.splitlines() if line.startswith("Running stage")]


def scores(folder):
    """Every number in metrics.json. Its verdicts rest on the store's tries too, which a clone lacks."""
    cells = json.loads((folder / "results/grid/metrics.json").read_bytes())
    return {(cell, key): v for cell, row in cells.items() for key, v in row.items() if type(v) is float}


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    """A workspace after `dvc repro` and a commit."""
    work = tmp_path_factory.mktemp("pipeline") / "내 연구"
    assert main(["init", str(work)]) == 0
    params = yaml.safe_load((work / "params.yaml").read_bytes())
    del params["sources"]["fundamentals"]
    params["simulation"]["n_stocks"] = 15
    sweep = {"dataset": "disclosure_down", "label": ["outcome", "lexicon"], "validation": "holdout"}
    params["grid"] = {"news": sweep | {"store_model": False}}
    (work / "params.yaml").write_text(yaml.safe_dump(params))
    output = shell("env -u MLFLOW_TRACKING_URI dvc repro && git add -A && git commit -qm results", work)
    assert stages_run(output)[-3:] == ["label", "grid", "report"]
    return work


def test_the_pipeline_reruns_only_what_changed_and_reproduces_in_a_clone(reproduced, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(reproduced, tmp_path / "내 연구"))
    assert "simulated" in Path("results/report/index.html").read_text("utf-8")
    header, *rows = shell("dvc metrics show && dvc plots show -q && git status --short").splitlines()
    assert {"score", "baseline", "beats_baseline", "adds_to_baseline", "tried"} <= set(header.split())
    assert [Path(row.split()[0]).stem for row in rows if row] == ["news_lexicon", "news_outcome"]
    assert len(header) < 150 and Path("dvc_plots/index.html").exists()

    lock = yaml.safe_load(Path("dvc.lock").read_text())["stages"]
    [lexicon] = [record for record in Tracker().records() if record.params["label"] == "lexicon"]
    assert lock["ingest@filings"]["outs"][0]["md5"] in lexicon.tags["input_filings"]
    assert "data/labels/lexicon.parquet" in lexicon.tags["input_labels"]

    with next(Path("conf/lexicon").glob("negative*")).open("a", encoding="utf-8") as words:
        words.write("\n이사회\n")
    assert stages_run(shell("dvc repro")) == ["label", "grid", "report"]
    labels = sorted(record.params["label"] for record in Tracker().records())
    assert labels == ["lexicon", "lexicon", "outcome"]

    shell("dvc remote add -d store ../remote && dvc push && git commit -qam results")
    shell('git clone -q "내 연구" clone', tmp_path)
    clone, metrics = tmp_path / "clone", json.loads(Path("results/grid/metrics.json").read_text())
    assert metrics["news_lexicon"]["beats_baseline"] is True
    assert metrics["news_lexicon"]["verdict"] == lexicon.tags["verdict"]
    assert metrics["news_outcome"]["baseline_roc_auc"] > 0
    assert stages_run(shell("dvc pull && dvc repro", clone)) == []
    assert len(stages_run(shell("dvc repro --force", clone))) == 6
    assert scores(clone) == scores(Path())


def test_queued_experiments_are_three_tries_in_mlflow_and_side_by_side_in_dvc(reproduced, monkeypatch):
    monkeypatch.chdir(shutil.copytree(reproduced, "my study"))  # DVC cannot queue under a Korean name.
    Path("mlflow.db").unlink()  # So that the first of them makes the store.
    shutil.rmtree("mlruns")
    settings = "-S labels.outcome.horizon=5,10,15 -S 'grid.news.label=[outcome]'"
    shell(f"dvc exp run grid --queue {settings} && timeout 500 dvc exp run --run-all")

    records = {record.tags["dvc_experiment"]: record for record in Tracker().records()}
    assert sorted(record.params["label.horizon"] for record in records.values()) == ["10", "15", "5"]
    assert main(["report"]) == 0  # It reads each run's files, which must have outlived the copies.
    assert pl.read_csv("report/leaderboard.csv")["tried"].to_list() == [3, 3, 3]

    shown = pl.read_csv(shell("dvc exp show --csv").encode()).filter(pl.col("Experiment").is_in([*records]))
    cell = "results/grid/metrics/news_outcome.json"
    assert sorted(shown[f"{cell}:tried"]) == [1, 2, 3]
    for name, horizon, score in shown.select("Experiment", "labels.outcome.horizon", f"{cell}:score").rows():
        assert str(horizon) == records[name].params["label.horizon"]
        assert score == pytest.approx(records[name].metrics["roc_auc"], abs=1e-5)
    first, second, _ = records
    assert json.loads(shell(f"dvc metrics diff --json {first} {second}"))[cell]["score"]["diff"] != 0


def names(grid):
    return [cell.config["mlflow"]["tags"][NAME_TAG] for cell in grid_cells(Params(grid=grid))]


def test_a_cell_is_named_by_its_place_in_a_sweep_and_by_no_other_setting():
    sweep = {"dataset": "direction", "model": ["logreg_l2"], "settings": {"model": {"C": [0.1, 1]}}}
    expected = ["mine_logreg_l2_C=0_1", "mine_logreg_l2_C=1"]
    assert names({"mine": sweep, "off": None}) == names({"mine": sweep | {"seed": 3}}) == expected
    assert [cell.config["model"]["C"] for cell in grid_cells(Params(grid={"mine": sweep}))] == [0.1, 1]
    assert names([{"dataset": "direction"}, {"dataset": ["forecast"]}]) == ["sweep1", "sweep2_forecast"]
    for awkward in ("aux", 'a/b:c*?"<>|.', "x" * 300):
        [name] = names({awkward: {"dataset": "direction"}})
        assert name.isidentifier() and len(name) <= 60 and name != "aux"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid: {mine: {model: {C: 1}}}", "go under grid.mine.settings.model"),
        ("grid: [direction]", "grid.sweep1 must hold"),
        ("labels: [outcome]", "labels must hold"),
        ("grid: {mine: null}", "the grid is empty"),
    ],
)
def test_a_misshapen_params_file_is_named(text, message):
    Path("params.yaml").write_text(text)
    with pytest.raises(DartboardError, match=message):
        grid_cells(Params.read())


def test_a_null_leaves_a_setting_to_conf():
    Path("params.yaml").write_text("labels: {outcome: {horizon: null, threshold: 0.2}}\ndata: {end: null}")
    params = Params.read()
    assert [*params.table_overrides(), *params.label_overrides("outcome")] == [
        "label=outcome",
        "label.threshold=0.2",
    ]


def test_stored_labels_serve_only_the_cells_that_they_were_made_for():
    sweep = {"dataset": "disclosure_down", "label.threshold": [0.1, 0.2]}
    params = Params(sources={"filings": "f", "prices": "p"}, labels={"outcome": {"horizon": 5}}, grid=[sweep])
    found = [(cell.config["label"]["horizon"], cell.config["data"]["labels"]) for cell in grid_cells(params)]
    assert found == [(5, "data/labels/outcome.parquet"), (5, None)]


def test_init_never_overwrites(capsys):
    Path("params.yaml").write_text("mine")
    assert main(["init", "."]) == 2
    assert "already has params.yaml" in capsys.readouterr().err
    assert Path("params.yaml").read_text() == "mine"
