import json
from pathlib import Path

import yaml
from shells import shell

from dartboard.cli import main
from dartboard.experiment.grid import grid_cells
from dartboard.experiment.pipeline import Params
from dartboard.tracking import Tracker


def stages_run(output):
    return [line.split("'")[1] for line in output.splitlines() if line.startswith("Running stage")]


def test_the_pipeline_reruns_only_what_changed_and_reproduces_in_a_clone(tmp_path, monkeypatch):
    assert main(["init", "내 연구"]) == 0
    work = tmp_path / "내 연구"
    params = yaml.safe_load((work / "params.yaml").read_text())
    del params["sources"]["fundamentals"]
    params["simulation"] = {"n_stocks": 15}
    params["grid"] = [
        {"dataset": "disclosure_down", "label": ["outcome", "lexicon"], "validation": "holdout"}
    ]
    (work / "params.yaml").write_text(yaml.safe_dump(params))

    assert stages_run(shell("dvc repro", work))[-3:] == ["label", "grid", "report"]
    assert stages_run(shell("dvc repro", work)) == []
    assert "baseline_roc_auc" in shell("dvc metrics show --json && dvc plots show", work)
    assert "simulated" in (work / "results/report/index.html").read_text()

    monkeypatch.chdir(work)
    lock = yaml.safe_load(Path("dvc.lock").read_text())["stages"]
    [lexicon] = [record for record in Tracker().records() if record.params["label"] == "lexicon"]
    assert lock["ingest@filings"]["outs"][0]["md5"] in lexicon.tags["input_filings"]
    assert "data/labels/lexicon.parquet" in lexicon.tags["input_labels"]

    with next(Path("conf/lexicon").glob("negative*")).open("a") as words:
        words.write("\n이사회\n")
    assert stages_run(shell("dvc repro", work)) == ["label", "grid", "report"]
    assert sorted(record.params["label"] for record in Tracker().records()) == [
        "lexicon",
        "lexicon",
        "outcome",
    ]

    shell("dvc remote add -d store ../remote && dvc push && git add -A && git commit -qm results", work)
    shell('git clone -q "내 연구" clone', tmp_path)
    clone, metrics = tmp_path / "clone", json.loads(Path("results/grid/metrics.json").read_text())
    assert stages_run(shell("dvc pull && dvc repro", clone)) == []
    assert len(stages_run(shell("dvc repro --force", clone))) == 6
    assert json.loads((clone / "results/grid/metrics.json").read_text()) == metrics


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
