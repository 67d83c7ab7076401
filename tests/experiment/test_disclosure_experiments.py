import pytest
import tiny_checkpoints as tiny

from dartboard.experiment import run
from dartboard.experiment.config import Composer
from dartboard.tracking import Tracker

FIVE = {"kb_albert", "kobert", "doc2vec_svm", "doc2vec_rf", "doc2vec_lr"}


def test_the_paper_has_five_models_its_protocol_and_its_figures():
    cells = Composer().cells(["experiment=disclosure_paper"])
    assert {cell.choices["model"] for cell in cells} == FIVE and len(cells) == 10
    for cell in cells:
        assert (cell.choices["label"], cell.config["validation"]["test_size"]) == ("lexicon", 0.1)
        paper = cell.config["reference"]
        assert paper["f1"] == pytest.approx(
            2 * paper["tp"] / (2 * paper["tp"] + paper["fp"] + paper["fn"]), abs=5e-4
        )
        assert paper["tp"] == {"down": 572, "up": 341}[cell.config["dataset"]["kind"]]
        if vectoriser := cell.config["model"].get("vectoriser"):
            assert [vectoriser[name] for name in ("method", "size", "epochs")] == ["dm", 768, 5]


def test_the_outcome_study_has_the_same_models_under_both_schemes():
    cells = Composer().cells(["experiment=disclosure_outcome"])
    assert {cell.choices["label"] for cell in cells} == {"outcome"}
    ran = {(cell.choices["model"], cell.choices["validation"]) for cell in cells}
    assert ran >= {(model, scheme) for model in FIVE for scheme in ("wfv", "rwfv")}


def test_the_paper_runs_on_a_kb_albert_folder(tmp_path, monkeypatch):
    from dartboard.data.simulation import simulate

    filings = simulate(n_days=150).filings
    monkeypatch.setattr(
        tiny, "CHARACTERS", sorted(set("".join(filings["title"] + filings["body"])) - set(" \n"))
    )
    monkeypatch.setenv("KB_ALBERT", str(tiny.kb_albert_v1(tmp_path / "weights")))
    run(
        ["experiment=disclosure_paper", "model=kb_albert", "model.epochs=1", "data.simulation.n_days=150"],
        jobs=1,
    )
    records = Tracker().records()
    assert sorted(record.metrics["paper_f1"] for record in records) == [0.683, 0.803]
    assert all(record.read("confusion_matrix.png") and record.tags["leaky"] == "true" for record in records)
