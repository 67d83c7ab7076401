import shutil
import subprocess
from pathlib import Path

import pytest
from market_tables import filings, prices
from shells import shell

from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.studies.label_diff import study
from dartboard.workspace import templates

FILINGS = filings(
    "대박 안내", "상호변경안내", {"title": "안내", "body": "호조. 파업."}, "소송등의판결(대박)", "기타"
)


def commit():
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", "add", "."], check=True)
    subprocess.run(["git", *identity, "commit", "-qm", "Change the rules"], check=True)


def edit(path, old, new):
    Path(path).write_text(Path(path).read_text(encoding="utf-8").replace(old, new, 1), encoding="utf-8")


def changes(*arguments, **options):
    found = study(Data(filings=FILINGS), "lexicon", *arguments, **options)
    return found.tables["changes"].select("filing_id", "old", "new", "cause").rows()


@pytest.fixture(autouse=True)
def workspace(own_folder):
    for name in ("label", "lexicon"):
        shutil.copytree(templates() / "conf" / name, Path("conf", name))
    subprocess.run(["git", "init", "-q"], check=True)
    commit()


def test_nothing_changes_until_something_is_edited():
    found = study(Data(filings=FILINGS), "lexicon")
    assert found.metrics["changed"] == 0
    assert "changes.csv" in found.outputs().files


def test_each_change_names_its_cause():
    edit("conf/lexicon/positive.txt", "증가,", "증가, 대박,")
    edit("conf/lexicon/titles.txt", "Stay: 거래정지", "Down: 상호변경\nStay: 거래정지")
    edit("conf/lexicon/subcategories.txt", "패소,", "패소, 대박,")
    assert changes() == [
        ("0000", "Stay", "Up", "gained 대박 (+1)"),
        ("0001", "Stay", "Down", "title rule 상호변경 relabelled"),
        ("0003", "Stay", "Down", "sub-category none → lawsuit: 대박 (-1)"),
    ]


def test_two_commits_are_compared_whatever_the_working_folder_holds():
    Path("params.yaml").write_text("labels: {lexicon: {threshold: 0.5}}")
    commit()
    shutil.rmtree("conf/lexicon")
    assert changes("HEAD~1", "HEAD") == [("0002", "Stay", "Up", "threshold 0.75 → 0.5")]
    assert changes("HEAD~1", "HEAD", overrides={"threshold": 0.9}) == []


def test_the_outcome_rule_can_be_compared_too():
    edit("conf/label/outcome.yaml", "horizon: 20", "horizon: 2")
    found = study(Data(filings=filings("기타"), prices=prices([1000, 1000, 800, *[1000] * 20])), "outcome")
    assert found.tables["causes"].select("cause", "old", "new").rows() == [("horizon 20 → 2", "Stay", "Down")]


def test_an_unknown_revision_and_a_broken_one_are_named():
    with pytest.raises(DartboardError, match="v9 is no git revision"):
        changes("v9")
    edit("conf/lexicon/titles.txt", "#", "Sideways: 합병 #")
    commit()
    with pytest.raises(DartboardError, match=r"In HEAD: titles\.txt, line 1"):
        changes("HEAD")


@pytest.mark.parametrize("by_dvc", [False, True])
def test_a_file_of_own_labels_is_diffed_from_git_or_dvc(by_dvc):
    Path("mine.csv").write_text("rcept_no,label\n0000,up\n0001,down\n0002,stay\n")
    if by_dvc:
        shell("dvc init -q && dvc config core.analytics false && dvc add -q mine.csv")
    commit()
    Path("mine.csv").write_text("rcept_no,label\n0000,상승\n0001,0\n0003,-1\n")
    found = study(Data(filings=FILINGS, labels="mine.csv"), "lexicon").tables["changes"]
    assert found.select("filing_id", "old", "new").rows() == [
        ("0001", "Down", "Stay"),
        ("0002", "Stay", "none"),
        ("0003", "none", "Down"),
    ]
